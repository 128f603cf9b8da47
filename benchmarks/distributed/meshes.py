"""Times all-reduce and the small GPT's training step on Kiln and on stock JAX, on the same meshes.

Stock JAX uses Gloo between processes. The two take turns, and each is stopped while the other runs.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

sys.path[:0] = [str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "examples/distributed")]

import timing  # noqa: E402

SIZES = [4, 1 << 10, 1 << 15, 1 << 20, 1 << 23, 1 << 26]  # Bytes on each device.
STRATEGIES = ["data-parallel", "fully-sharded", "tensor-parallel"]
ROUND_SECONDS = 0.15

_work: list[Callable[[], Any]] = []  # In a serving process, what is being timed.


def join(address: str, processes: int, process: int, devices: int) -> None:
    import jax

    jax.config.update("jax_num_cpu_devices", devices)
    if processes > 1:
        jax.distributed.initialize(address, processes, process, coordinator_bind_address=address)
    jax.devices()
    if process == 0:
        time.sleep(0.5)  # It is stopped once it answers, and the others may still need its coordinator.


def prepare_all_reduce(size: int) -> float:
    import jax

    mesh, spec = jax.sharding.Mesh(np.array(jax.devices()), ("i",)), jax.sharding.PartitionSpec
    shape = (jax.device_count() * size // 4,)
    x = jax.make_array_from_callback(
        shape, jax.NamedSharding(mesh, spec("i")), lambda _: np.ones(size // 4, "f")
    )
    total = jax.jit(
        jax.shard_map(lambda x: jax.lax.psum(x, "i"), mesh=mesh, in_specs=spec("i"), out_specs=spec())
    )
    _work[:] = [lambda: total(x).block_until_ready()]
    return float(np.asarray(_work[0]()).mean())


def prepare_step(strategy: str) -> float:
    import jax
    import train_gpt

    trainer = train_gpt.Trainer(jax.devices(), train_gpt.STRATEGIES[strategy])
    tokens = trainer.place_batch(train_gpt.make_batch(0))
    _work[:] = [lambda: trainer.step(tokens).block_until_ready()]
    return [float(_work[0]()) for _ in range(2)][-1]


def take_turn(calls: int) -> float:
    """All processes must make the same number of calls. The first absorbs their different starts."""
    ends = []
    for _ in range(calls + 1):
        _work[0]()
        ends.append(time.perf_counter())
    return float(np.median(np.diff(ends)))


@contextmanager
def cluster(platform: str, processes: int, devices: int) -> Iterator[Callable[..., float]]:
    """Lends a function that calls another in every process, and returns the largest result."""
    from train_gpt import free_loopback_address

    address = free_loopback_address()
    with ThreadPoolExecutor(processes) as pool, ExitStack() as stack:
        members = [stack.enter_context(timing.jax_process(platform)) for _ in range(processes)]

        def ask(function: Callable[..., Any], *arguments: Any) -> float:
            return max(pool.map(lambda member: member.ask(function, *arguments), members))

        list(pool.map(lambda i: members[i].ask(join, address, processes, i, devices), range(processes)))
        yield ask


def race(
    clusters: list[Callable[..., float]], prepare: Callable[[Any], float], case: Any, rounds: int
) -> list[str]:
    stock, kiln = (ask(prepare, case) for ask in clusters)
    np.testing.assert_allclose(kiln, stock, rtol=1e-4)
    calls = [max(3, min(500, int(ROUND_SECONDS / ask(take_turn, 2)))) for ask in clusters]
    turns = [[ask(take_turn, count) for ask, count in zip(clusters, calls)] for _ in range(rounds)]
    stock, kiln = (statistics.median(times) for times in zip(*turns))
    return [f"{1e3 * stock:.3g}", f"{1e3 * kiln:.3g}", f"{stock / kiln:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meshes", nargs="+", default=["1x4", "2x1"], help="each PROCESSESxDEVICES")
    parser.add_argument("--sizes", nargs="*", type=int, default=SIZES)
    parser.add_argument("--strategies", nargs="*", default=STRATEGIES)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    cases: list[tuple[str, Any, Any]] = [
        (f"all-reduce, {size} B", prepare_all_reduce, size) for size in options.sizes
    ]
    cases += [(f"step, {strategy}", prepare_step, strategy) for strategy in options.strategies]
    for mesh in options.meshes:
        processes, devices = map(int, mesh.split("x"))
        with cluster("cpu", processes, devices) as stock, cluster("kiln", processes, devices) as kiln:
            rows = (
                [name, *race([stock, kiln], prepare, case, options.rounds)] for name, prepare, case in cases
            )
            timing.print_table([f"{processes} x {devices} devices", "Stock ms", "Kiln ms", "Ratio"], rows)


if __name__ == "__main__":
    timing.run(main)
