"""kiln.compare."""

import functools
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax._src import xla_bridge

from kiln import _sources
from kiln._function import Function, compile_sources
from kiln._tracing import Tracing


@dataclass(frozen=True)
class Times:
    """In seconds. Neither includes tracing, and `run` is a median."""

    compile: float
    run: float


@dataclass(frozen=True)
class Comparison:
    kiln: Times
    stock: Times
    # By result: the relative L2 error of floats, and the share that differs of anything else.
    errors: dict[str, float]

    def __str__(self) -> str:
        lines = [f"{'':8}{'Kiln':>12}{'stock XLA':>12}{'speed-up':>10}"]
        for figure in ("compile", "run"):
            ours, theirs = getattr(self.kiln, figure), getattr(self.stock, figure)
            lines.append(f"{figure:8}{ours * 1e3:9.3f} ms{theirs * 1e3:9.3f} ms{theirs / ours:9.2f}x")
        worst = sorted(self.errors.items(), key=lambda entry: -entry[1])[:5]
        return "\n".join(lines + [f"error   {error:12.1e}  in {name}" for name, error in worst])


def _error(actual: np.ndarray, expected: np.ndarray) -> float:
    if not jax.numpy.issubdtype(expected.dtype, np.inexact):
        return float(np.sum(actual != expected) / max(expected.size, 1))
    actual, expected = actual.astype(np.complex128), expected.astype(np.complex128)
    finite = np.isfinite(actual) & np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return float("inf")
    return float(np.linalg.norm(actual[finite] - expected[finite]) / (np.linalg.norm(expected[finite]) or 1))


def _timed(action: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def _median_times(calls: list[Callable[[], Any]], seconds: float) -> list[float]:
    """In alternating rounds, so that a change in the machine's load reaches both."""
    rounds = 3
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, taken in zip(calls, times):
            time.sleep(0.01)  # The other's threads stop spinning.
            end = time.perf_counter() + seconds / rounds / len(calls)
            taken.append(_timed(call)[0])
            while time.perf_counter() < end:
                taken.append(_timed(call)[0])
    return [statistics.median(taken) for taken in times]


@functools.cache
def _stock_device() -> Any:
    """Of a client of its own, since JAX_PLATFORMS may have left stock XLA out. Its first compile is slow."""
    jax.devices()
    device = xla_bridge.make_cpu_client().local_devices()[0]
    jax.jit(lambda x: x + 1)(jax.device_put(1, device))
    compile_sources(lambda _: b"main { x = f32[9] parameter(0)  y = f32[9] negate(x) }", ["host"])
    return device


def compare(function: Any, /, *args: Any, seconds: float = 1, **kwargs: Any) -> Comparison:
    """Runs a JAX function on the CPU with Kiln and with stock XLA, and prints their times and differences."""
    device, tracing = _stock_device(), Tracing(function, args, kwargs)
    source, arrays = tracing.bytecode("cpu"), tracing.arrays(args, kwargs)
    if b"lapack_" in source:
        _sources.load_lapack()

    def compile_on_kiln() -> Function:
        compiled = Function(compile_sources(lambda _: source, ["host"]))
        compiled.target  # noqa: B018 (This loads it.)
        return compiled

    kiln_compile, on_kiln = _timed(compile_on_kiln)
    placed = jax.device_put(arrays, device)
    with jax.default_device(device):
        stock_compile, on_stock = _timed(tracing.on_arrays().lower(*placed).compile)
    calls: list[Callable[[], Any]] = [
        lambda: on_kiln(*arrays),
        lambda: jax.block_until_ready(on_stock(*placed)),
    ]
    actual, expected = (jax.tree.leaves(call()) for call in calls)
    errors = {
        name: _error(a, np.asarray(b))
        for name, a, b in zip(tracing.result_names, actual, expected, strict=True)
    }
    kiln_run, stock_run = _median_times(calls, seconds)
    comparison = Comparison(Times(kiln_compile, kiln_run), Times(stock_compile, stock_run), errors)
    print(comparison)
    return comparison
