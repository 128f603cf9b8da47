"""Exports ResNet-18, with the published weights of timm/resnet18.a1_in1k, as a library for C and C++.

python resnet18.py                      writes libresnet18.so and resnet18.h
python resnet18.py --classify cat.ppm   prints JAX's scores for a 224x224 image, as the two programs do
"""

import argparse
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

MODEL = "timm/resnet18.a1_in1k"
SIDE = 224
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)

Weights = dict[str, np.ndarray]


def load_weights(file: str | None = None) -> Weights:
    from safetensors.numpy import load_file

    if file is None:
        from huggingface_hub import hf_hub_download

        file = hf_hub_download(MODEL, "model.safetensors")
    weights: Weights = load_file(file)
    return weights


def convolve(weights: Weights, name: str, norm: str, x: jax.Array, stride: int = 1) -> jax.Array:
    """A convolution and the batch normalisation that follows it."""
    kernel = jnp.asarray(weights[f"{name}.weight"])
    padding = [(kernel.shape[-1] // 2,) * 2] * 2
    x = jax.lax.conv_general_dilated(
        x, kernel, (stride, stride), padding, None, None, ("NHWC", "OIHW", "NHWC")
    )
    scale = weights[f"{norm}.weight"] * jax.lax.rsqrt(weights[f"{norm}.running_var"] + 1e-5)
    return (x - weights[f"{norm}.running_mean"]) * scale + weights[f"{norm}.bias"]


def block(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    stride = 2 if f"{name}.downsample.0.weight" in weights else 1
    y = jax.nn.relu(convolve(weights, f"{name}.conv1", f"{name}.bn1", x, stride))
    y = convolve(weights, f"{name}.conv2", f"{name}.bn2", y)
    if stride > 1:
        x = convolve(weights, f"{name}.downsample.0", f"{name}.downsample.1", x, stride)
    return jax.nn.relu(x + y)


def resnet18(weights: Weights, images: jax.Array) -> jax.Array:
    """From normalised images, by row, column and colour, to the scores of ImageNet's classes."""
    x = jax.nn.relu(convolve(weights, "conv1", "bn1", images, stride=2))
    x = jax.lax.reduce_window(
        x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), [(0, 0), (1, 1), (1, 1), (0, 0)]
    )
    for layer in range(1, 5):
        x = block(weights, f"layer{layer}.1", block(weights, f"layer{layer}.0", x))
    return x.mean((1, 2)) @ weights["fc.weight"].T + weights["fc.bias"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--weights", metavar="FILE", help="a .safetensors file, in place of the download")
    parser.add_argument("--classify", metavar="IMAGE", type=Path)
    parser.add_argument("--target", default="host")
    options = parser.parse_args()
    weights = load_weights(options.weights)

    def classify(pixels: jax.Array) -> dict[str, jax.Array]:
        return {"scores": resnet18(weights, (pixels[None] / 255 - MEAN) / DEVIATION)[0]}

    if options.classify:
        pixels = np.frombuffer(options.classify.read_bytes()[-SIDE * SIDE * 3 :], np.uint8)
        scores = np.asarray(jax.jit(classify)(pixels.reshape(SIDE, SIDE, 3))["scores"])
        for label in np.argsort(-scores)[:5]:
            print(f"class {label}: {scores[label]:.4f}")
    else:
        import kiln

        compiled = kiln.compile(classify, np.zeros((SIDE, SIDE, 3), np.uint8), target=options.target)
        compiled.save("libresnet18.so", emit="shared")


if __name__ == "__main__":
    main()
