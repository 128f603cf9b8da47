"""Times gemm_f32 beside the machine's FMA peak, and bf16 products and convolutions beside PyTorch's.

JAX's images have their channels innermost. PyTorch gets whichever of its two layouts is faster.

    build_tools/bazel run //benchmarks:products
"""

import ctypes
import math
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import timing
from timing import THREADS, Work

HERE = Path(__file__).parent
PEAK_STEPS = 20_000_000  # Tens of milliseconds, so that waking the threads does not count.
F32_TOLERANCE, BF16_TOLERANCE = 1e-5, 1e-2


class Product(NamedTuple):
    rows: int
    depth: int
    columns: int
    batch: tuple[int, ...] = ()

    def describe(self) -> str:
        return (
            "".join(f"{n} of " for n in self.batch)
            + f"{self.rows}x{self.depth} by {self.depth}x{self.columns}"
        )

    def flops(self) -> int:
        return 2 * math.prod(self.batch) * self.rows * self.depth * self.columns

    def shapes(self) -> list[tuple[int, ...]]:
        return [(*self.batch, self.rows, self.depth), (*self.batch, self.depth, self.columns)]

    def in_jax(self, lhs: Any, rhs: Any) -> Any:
        return lhs @ rhs

    def in_pytorch(self, lhs: Any, rhs: Any) -> list[Callable[[], Any]]:
        return [partial(lhs.matmul, layout) for layout in (rhs, rhs.mT.contiguous().mT)]

    def to_jax_order(self, result: np.ndarray) -> np.ndarray:
        return result


class Convolution(NamedTuple):
    images: int
    side: int
    channels: int
    features: int
    window: int
    groups: int = 1

    def describe(self) -> str:
        kind = f"{self.window}x{self.window}" + (" depthwise" if self.groups > 1 else "")
        return f"{kind} on {self.images} of {self.side}x{self.side}x{self.channels}, to {self.features}"

    def flops(self) -> int:
        return 2 * self.images * self.side**2 * math.prod(self.shapes()[1])

    def shapes(self) -> list[tuple[int, ...]]:
        filters = (self.window, self.window, self.channels // self.groups, self.features)
        return [(self.images, self.side, self.side, self.channels), filters]

    def in_jax(self, images: Any, filters: Any) -> Any:
        from jax import lax

        axes = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(
            images, filters, (1, 1), "SAME", dimension_numbers=axes, feature_group_count=self.groups
        )

    def in_pytorch(self, images: Any, filters: Any) -> list[Callable[[], Any]]:
        import torch

        convolve = partial(torch.nn.functional.conv2d, padding=self.window // 2, groups=self.groups)
        operands = images.permute(0, 3, 1, 2), filters.permute(3, 2, 0, 1)
        return [
            partial(convolve, *(operand.contiguous(memory_format=layout) for operand in operands))
            for layout in (torch.contiguous_format, torch.channels_last)
        ]

    def to_jax_order(self, result: np.ndarray) -> np.ndarray:
        return result.transpose(0, 2, 3, 1)


Case = Product | Convolution
GEMM_F32 = Product(1536, 2048, 1536)
BF16_CASES: list[Case] = [
    Product(512, 512, 512),
    Product(2048, 2048, 2048),
    Product(8, 2048, 2048),
    Product(8192, 256, 64),
    Product(128, 64, 128, batch=(96,)),
    Convolution(8, 56, 64, 64, window=3),
    Convolution(8, 14, 256, 256, window=3),
    Convolution(8, 28, 512, 128, window=1),
    Convolution(8, 56, 128, 128, window=3, groups=128),
]


def operands(case: Case) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    return [random.standard_normal(shape, np.float32) for shape in case.shapes()]


def with_jax(case: Case, dtype: str) -> Work:
    import jax

    work = timing.jax_work(jax.jit(case.in_jax), *(operand.astype(dtype) for operand in operands(case)))
    return Work(work.call, partial(np.asarray, dtype=np.float32))


def with_pytorch(case: Case, dtype: str) -> Work:
    import torch

    torch.set_grad_enabled(False)
    calls = case.in_pytorch(*(torch.from_numpy(array).to(getattr(torch, dtype)) for array in operands(case)))
    for call in calls:
        call()
    return Work(min(calls, key=timing.time_round), lambda result: case.to_jax_order(result.float().numpy()))


def pytorch_version() -> str:
    import torch

    return str(torch.__version__)


def multiply_adds(steps: int) -> int:
    """Runs the peak loop on every core, and returns the number of operations done."""
    loop = ctypes.CDLL(str(HERE / "libfma_peak.so")).RunMultiplyAdds
    loop.argtypes, loop.restype = [ctypes.c_int64], ctypes.c_int64
    with ThreadPoolExecutor(THREADS) as pool:
        return sum(pool.map(loop, [steps] * THREADS))


def peak_loop() -> Work:
    return Work(partial(multiply_adds, PEAK_STEPS), to_array=None)


def main() -> None:
    install = [sys.executable, f"{HERE.parent}/build_tools/toolchain.py", f"{HERE}/peers/pytorch.lock"]
    python = Path(subprocess.check_output(install, text=True).strip(), "bin/python")
    with (
        timing.jax_process("kiln") as kiln,
        timing.Process(python) as pytorch,
        timing.jax_process("cpu") as stock,
    ):
        names = ["Kiln", f"PyTorch {pytorch.ask(pytorch_version)}", "Stock"]

        def entries(case: Case, dtype: str) -> list[tuple[timing.Process, Callable[[], Work]]]:
            libraries = [(kiln, with_jax), (pytorch, with_pytorch), (stock, with_jax)]
            return [(process, partial(prepare, case, dtype)) for process, prepare in libraries]

        def bf16_row(case: Case) -> list[str]:
            timings = timing.race(entries(case, "bfloat16"), BF16_TOLERANCE)
            rates = [case.flops() / run_s / 1e9 for _, run_s in timings]
            return [case.describe(), *(f"{rate:.0f}" for rate in rates), f"{rates[0] / rates[1]:.2f}x"]

        with timing.Process() as peak:
            timings = timing.race([(peak, peak_loop), *entries(GEMM_F32, "float32")], F32_TOLERANCE)
        flops = [multiply_adds(1) * PEAK_STEPS] + [GEMM_F32.flops()] * len(names)
        rates = [count / run_s / 1e9 for count, (_, run_s) in zip(flops, timings)]
        timing.print_table(
            [f"`gemm_f32` on {THREADS} threads", "GFLOP/s", "Of the peak"],
            (
                [name, f"{rate:.0f}", f"{rate / rates[0]:.0%}"]
                for name, rate in zip(["FMA peak", *names], rates)
            ),
        )
        timing.print_table(["bf16, in GFLOP/s", *names, "Kiln over PyTorch"], map(bf16_row, BF16_CASES))


if __name__ == "__main__":
    timing.run(main)
