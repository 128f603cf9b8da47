"""Generates text with the published weights of distilbert/distilgpt2, in plain JAX with a KV cache.

pip install '.[examples]'
python examples/distilgpt2.py "The history of the city of London began when"
python examples/distilgpt2.py --compare
"""

import argparse
import functools
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

MODEL = "distilbert/distilgpt2"
COMPARISON_ROUNDS = 3

Weights = dict[str, Any]
Cache = list[tuple[Any, Any]]  # Each layer's keys and values, by head, position and feature.


class Sizes(NamedTuple):
    layers: int
    heads: int


def layer_norm(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    centered = x - x.mean(-1, keepdims=True)
    normal = centered * jax.lax.rsqrt(jnp.square(centered).mean(-1, keepdims=True) + 1e-5)
    return normal * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def linear(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


@functools.partial(jax.jit, donate_argnames="cache")
def extend(weights: Weights, cache: Cache, tokens: jax.Array, start: int) -> tuple[jax.Array, Cache]:
    """Reads `tokens`, the first of which is at position `start`, and returns the likeliest next one."""
    heads, capacity, features = cache[0][0].shape
    positions = start + jnp.arange(len(tokens))
    is_visible = jnp.arange(capacity) <= positions[:, None]
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][positions]
    extended = []
    for layer, (keys, values) in enumerate(cache):
        projected = linear(weights, f"h.{layer}.attn.c_attn", layer_norm(weights, f"h.{layer}.ln_1", x))
        queries, new_keys, new_values = projected.reshape(-1, 3, heads, features).transpose(1, 2, 0, 3)
        keys = jax.lax.dynamic_update_slice_in_dim(keys, new_keys, start, axis=1)
        values = jax.lax.dynamic_update_slice_in_dim(values, new_values, start, axis=1)
        extended.append((keys, values))
        scores = jnp.einsum("hqf,hkf->hqk", queries, keys) * features**-0.5
        attended = jnp.einsum("hqk,hkf->qhf", jax.nn.softmax(jnp.where(is_visible, scores, -jnp.inf)), values)
        x += linear(weights, f"h.{layer}.attn.c_proj", attended.reshape(x.shape))
        hidden = linear(weights, f"h.{layer}.mlp.c_fc", layer_norm(weights, f"h.{layer}.ln_2", x))
        x += linear(weights, f"h.{layer}.mlp.c_proj", jax.nn.gelu(hidden))
    logits = weights["wte.weight"] @ layer_norm(weights, "ln_f", x[-1])
    return logits.argmax(keepdims=True), extended


def generate(weights: Weights, sizes: Sizes, prompt: list[int], count: int) -> Iterator[int]:
    """Yields `count` greedy tokens, computed on the device that holds `weights`."""
    embedding = weights["wte.weight"]
    shape = (sizes.heads, len(prompt) + count, embedding.shape[1] // sizes.heads)
    zeros = functools.partial(jnp.zeros, shape, device=embedding.device)
    cache = [(zeros(), zeros()) for _ in range(sizes.layers)]
    tokens, start = jnp.array(prompt, device=embedding.device), 0
    for _ in range(count):
        following, cache = extend(weights, cache, tokens, start)
        tokens, start = following, start + len(tokens)
        yield following.item()


def download() -> tuple[Weights, Sizes, Any]:
    """The weights, their sizes and the tokenizer."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
    weights = {
        name.removeprefix("transformer."): array
        for name, array in load_file(hf_hub_download(MODEL, "model.safetensors")).items()
        if not name.endswith(".attn.bias")  # A stored causal mask.
    }
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    return weights, Sizes(config["n_layer"], config["n_head"]), tokenizer


def compare(weights: Weights, sizes: Sizes, prompt: list[int], count: int) -> bool:
    """Prints each backend's best decoding speed, and says whether their tokens are equal."""
    placed = {backend: jax.device_put(weights, jax.devices(backend)[0]) for backend in ("cpu", "kiln")}
    tokens, speeds = {}, dict.fromkeys(placed, 0.0)
    for _ in range(1 + COMPARISON_ROUNDS):  # The first round compiles.
        for backend in placed:
            stream = generate(placed[backend], sizes, prompt, count)
            first, start = next(stream), time.perf_counter()
            tokens[backend] = [first, *stream]
            speeds[backend] = max(speeds[backend], (count - 1) / (time.perf_counter() - start))
    are_equal = tokens["kiln"] == tokens["cpu"]
    print(f"stock XLA {speeds['cpu']:7.1f} tokens/s")
    print(f"Kiln      {speeds['kiln']:7.1f} tokens/s, {speeds['kiln'] / speeds['cpu']:.2f}x")
    print(f"The {count} greedy tokens {'are equal' if are_equal else 'DIFFER'}.")
    return are_equal


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("prompt", nargs="?", default="The history of the city of London began when")
    parser.add_argument("--tokens", type=int, default=64, help="how many to generate")
    parser.add_argument("--compare", action="store_true", help="check tokens and speed against stock XLA")
    options = parser.parse_args()

    jax.config.update("jax_platforms", "kiln,cpu" if options.compare else "kiln")
    weights, sizes, tokenizer = download()
    prompt = tokenizer.encode(options.prompt).ids
    room = len(weights["wpe.weight"]) - len(prompt)
    if not prompt or not 2 <= options.tokens <= room:
        parser.error(f"the prompt must not be empty, and --tokens must be from 2 to {room}")
    if options.compare:
        sys.exit(0 if compare(weights, sizes, prompt, options.tokens) else 1)
    print(tokenizer.decode([*prompt, *generate(jax.device_put(weights), sizes, prompt, options.tokens)]))


if __name__ == "__main__":
    main()
