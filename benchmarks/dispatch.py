"""Times eager operations and tiny jitted calls on Kiln and stock XLA, waiting for each result.

A first call traces and compiles. Each figure is the median over several small sizes, each new to the process.

    build_tools/bazel run //benchmarks:dispatch
"""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import timing
from compare import timed

SIZES = [6, 9, 12, 16, 20]
TOLERANCE = 1e-5

# Each takes a square f32 matrix.
CASES: dict[str, Callable[[Any], Any]] = {
    "Eager `x + x`": lambda x: x + x,
    "Eager `x * 2.0`": lambda x: x * 2.0,
    "Eager `exp(x)`": jnp.exp,
    "Eager `x.sum(0)`": lambda x: x.sum(0),
    "Eager `x @ x`": lambda x: x @ x,
    "Eager `x[1:, 2]`": lambda x: x[1:, 2],
    "Eager `x.at[1].set(0)`": lambda x: x.at[1].set(0),
    "Eager `sort(x)`": jnp.sort,
    "Eager `zeros(shape)`": lambda x: jnp.zeros(x.shape),
    "Eager `normal(key, shape)`": lambda x: jax.random.normal(jax.random.key(0), x.shape),
    "To NumPy and back": lambda x: jax.device_put(np.array(x)),
    "Jitted `2 * x + 1`": jax.jit(lambda x: 2 * x + 1),
    "Jitted `softmax(tanh(x @ x))`": jax.jit(lambda x: jax.nn.softmax(jnp.tanh(x @ x))),
    "Jitted loop of 10 steps": jax.jit(lambda x: jax.lax.fori_loop(0, 10, lambda i, y: jnp.sin(y) + i, x)),
}


def start_backend() -> float:
    return timed(lambda: jnp.negative(np.ones(3)).block_until_ready())[0]


def prepare(name: str, size: int) -> timing.Work:
    return timing.jax_work(CASES[name], np.random.default_rng(0).standard_normal((size, size), np.float32))


def cells(stock: float, kiln: float, unit: float) -> list[str]:
    return [f"{stock / unit:.1f}", f"{kiln / unit:.1f}", f"{stock / kiln:.2f}x"]


def main() -> None:
    with timing.jax_process("cpu") as stock, timing.jax_process("kiln") as kiln:

        def row(name: str) -> list[str]:
            races = [
                timing.race(
                    [(process, partial(prepare, name, size)) for process in (stock, kiln)], TOLERANCE, 1
                )
                for size in SIZES
            ]
            before, after = (timing.Timing(*map(statistics.median, zip(*side))) for side in zip(*races))
            return [
                name,
                *cells(before.first_s, after.first_s, 1e-3),
                *cells(before.run_s, after.run_s, 1e-6),
            ]

        for process in (stock, kiln):
            process.ask(int)  # Waits until it has imported JAX.
        start = cells(stock.ask(start_backend), kiln.ask(start_backend), 1e-3)
        timing.print_table(
            [
                "Call",
                "First: stock (ms)",
                "Kiln (ms)",
                "Speed-up",
                "Later: stock (µs)",
                "Kiln (µs)",
                "Speed-up",
            ],
            [["Starting the backend, and one operation", *start, "", "", ""], *map(row, CASES)],
        )


if __name__ == "__main__":
    timing.run(main)
