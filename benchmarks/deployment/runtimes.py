"""Times ResNet-18 as Kiln's native output beside ONNX Runtime, OpenVINO and IREE, on one image.

Each runtime gets the published weights, its own preferred layout and every core. Scores are checked against
those of stock JAX.
"""

import ctypes
import os
import statistics
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

sys.path += [str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "examples/resnet18")]
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1", JAX_PLATFORMS="cpu")

import numpy as np
import timing
from timing import THREADS, Process, Work

ROUNDS = 7
timing.ROUND_SECONDS = 0.2
IMAGE = np.random.default_rng(0).normal(size=(1, 224, 224, 3)).astype(np.float32)
CHANNELS_FIRST = np.ascontiguousarray(IMAGE.transpose(0, 3, 1, 2))


def model() -> Any:
    import resnet18

    return partial(resnet18.resnet18, resnet18.load_weights())


def onnx_model() -> bytes:
    """The same network, node for node as PyTorch exports it."""
    import resnet18
    from onnx import TensorProto, helper, numpy_helper

    weights = resnet18.load_weights()
    nodes: list[Any] = []

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"value{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def convolve(name: str, norm: str, x: str, stride: int = 1) -> str:
        padding = weights[f"{name}.weight"].shape[-1] // 2
        x = node("Conv", x, f"{name}.weight", strides=[stride] * 2, pads=[padding] * 4)
        parts = "weight", "bias", "running_mean", "running_var"
        return node("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    x = node("Relu", convolve("conv1", "bn1", "image", 2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for name in (f"layer{layer}.{block}" for layer in range(1, 5) for block in range(2)):
        stride = 2 if f"{name}.downsample.0.weight" in weights else 1
        y = node("Relu", convolve(f"{name}.conv1", f"{name}.bn1", x, stride))
        y = convolve(f"{name}.conv2", f"{name}.bn2", y)
        if stride > 1:
            x = convolve(f"{name}.downsample.0", f"{name}.downsample.1", x, stride)
        x = node("Relu", node("Add", y, x))
    x = node("Gemm", node("Flatten", node("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1)
    graph = helper.make_graph(
        nodes,
        "resnet18",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, CHANNELS_FIRST.shape)],
        [helper.make_tensor_value_info(x, TensorProto.FLOAT, [1, 1000])],
        [numpy_helper.from_array(array, name) for name, array in weights.items() if array.ndim > 0],
    )
    return bytes(
        helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
        ).SerializeToString()
    )


def xla() -> Work:
    import jax

    return timing.jax_work(jax.jit(model()), IMAGE)


def kiln_native(**flags: str) -> Work:
    import kiln

    with tempfile.TemporaryDirectory() as folder:
        kiln.compile(model(), IMAGE, compiler_options=flags).save(f"{folder}/libmodel.so", emit="shared")
        library = ctypes.CDLL(f"{folder}/libmodel.so")
    library.model_create_workspace.restype = ctypes.c_void_p
    scores = np.empty((1, 1000), np.float32)
    call = partial(
        library.model_run, IMAGE.ctypes, scores.ctypes, ctypes.c_void_p(library.model_create_workspace())
    )
    return Work(call, lambda _: scores)


def onnx_runtime() -> Work:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(onnx_model(), options, providers=["CPUExecutionProvider"])
    return Work(lambda: session.run(None, {"image": CHANNELS_FIRST})[0])


def open_vino(precision: str) -> Work:
    import openvino

    core = openvino.Core()
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": THREADS,
        "INFERENCE_PRECISION_HINT": precision,
    }
    request = core.compile_model(core.read_model(onnx_model()), "CPU", settings).create_infer_request()
    return Work(lambda: request.infer([CHANNELS_FIRST], share_inputs=True, share_outputs=True)[0])


def iree() -> Work:
    import jax
    from iree import compiler, runtime

    flags = ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3", "--iree-opt-data-tiling"]
    text = jax.jit(model()).lower(IMAGE).as_text()
    binary = compiler.compile_str(
        text, target_backends=["llvm-cpu"], input_type="stablehlo", extra_args=flags
    )
    runtime.flags.parse_flags(f"--task_topology_group_count={THREADS}")
    module = runtime.load_vm_flatbuffer(binary, driver="local-task")
    return Work(lambda: module.main(IMAGE).to_host())


RUNTIMES = {
    "Kiln": kiln_native,
    "Kiln without Winograd": partial(kiln_native, xla_disable_hlo_passes="winograd"),
    "ONNX Runtime": onnx_runtime,
    "OpenVINO": partial(open_vino, "f32"),
    "OpenVINO in bf16": partial(open_vino, "bf16"),
    "IREE": iree,
    "XLA": xla,
}


work: Work  # In a serving process.


def scores_of(prepare: Any) -> np.ndarray:
    global work
    work = prepare()
    assert work.to_array
    return work.to_array(work.call())


def take_turn() -> float:
    return timing.time_round(work.call)


def main() -> None:
    names = [name for name in RUNTIMES if name in ("Kiln", "XLA", *sys.argv[1:]) or not sys.argv[1:]]
    with ExitStack() as stack:
        processes = {name: stack.enter_context(Process()) for name in names}
        scores = {name: process.ask(scores_of, RUNTIMES[name]) for name, process in processes.items()}
        turns = [{name: process.ask(take_turn) for name, process in processes.items()} for _ in range(ROUNDS)]
    times = {name: statistics.median(turn[name] for turn in turns) for name in names}
    errors = {
        name: np.linalg.norm(scores[name] - scores["XLA"]) / np.linalg.norm(scores["XLA"]) for name in names
    }
    timing.print_table(
        ["Runtime", "ms", "Relative to Kiln", "Error"],
        (
            [name, f"{times[name] * 1e3:.2f}", f"{times[name] / times['Kiln']:.2f}", f"{errors[name]:.0e}"]
            for name in names
        ),
    )
    if any(error > (5e-2 if "bf16" in name else 1e-4) for name, error in errors.items()):
        sys.exit("The scores differ")


if __name__ == "__main__":
    timing.run(main)
