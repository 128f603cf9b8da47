"""Times ragged paged attention, with Llama 3.1 8B's heads, beside the machine's limits and other libraries.

build_tools/bazel run //benchmarks/attention:limits -- [decode] [prefill] [mixed]
"""

import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1]))

import cases
import numpy as np
import timing
from cases import Case
from compare import timed

BENCHMARKS = Path(__file__).parents[1]
TOLERANCE = 1e-2
GEMM_SIZE = 2048
DECODE_ROUNDS, DECODE_CALLS = 9, 30
STOCK_BLOCKS = [
    (8, 16, 256),
    (8, 64, 64),
    (4, 4, 256),
    (8, 32, 128),
]  # Pages to decode, pages to prefill, queries.

_decode: list[timing.Work] = []


def fastest_decode() -> float:
    """The best of many, as read_bandwidth's figure is."""
    if not _decode:
        _decode.append(cases.with_kiln(Case(batch="decode")))
    return min(timed(_decode[0].call)[0] for _ in range(DECODE_CALLS))


def decode(kiln: timing.Process) -> None:
    """A shared machine's bandwidth changes from second to second, so the two take turns."""
    size, rounds = Case(batch="decode").counts()[0], []
    for _ in range(DECODE_ROUNDS):
        rate = size / kiln.ask(fastest_decode) / 1e9
        limit = float(subprocess.check_output(BENCHMARKS / "read_bandwidth").split()[0])
        rounds.append((rate, limit, rate / limit))
    rate, limit, share = map(statistics.median, zip(*rounds))
    timing.print_table(
        ["Decode", "Cache read (GB/s)", "Read bandwidth (GB/s)", "Share"],
        [["Kiln", f"{rate:.1f}", f"{limit:.0f}", f"{share:.0%}"]],
    )


def with_gemm() -> timing.Work:
    import jax

    matrix = cases.random_bf16((GEMM_SIZE, GEMM_SIZE), seed=0).view(jax.numpy.bfloat16)
    return timing.Work(timing.jax_work(jax.jit(jax.numpy.matmul), matrix, matrix).call, to_array=None)


def prefill(kiln: timing.Process) -> None:
    case = Case(batch="prefill")
    timings = timing.race([(kiln, partial(cases.with_kiln, case)), (kiln, with_gemm)], TOLERANCE, rounds=3)
    rate, limit = (
        flops / run_s / 1e9 for flops, (_, run_s) in zip([case.counts()[1], 2 * GEMM_SIZE**3], timings)
    )
    timing.print_table(
        ["Prefill", "GFLOP/s", "Kiln's bf16 GEMM", "Share"],
        [["Kiln", f"{rate:.0f}", f"{limit:.0f}", f"{rate / limit:.0%}"]],
    )


def with_stock(case: Case, blocks: tuple[int, int, int]) -> timing.Work:
    import jax
    import plain_jax

    q, *rest = case.operands()
    work = timing.jax_work(jax.jit(partial(plain_jax.attention, blocks)), q.view(jax.numpy.bfloat16), *rest)
    return timing.Work(work.call, partial(np.asarray, dtype=np.float32))


def with_pytorch(case: Case, gathers: bool) -> timing.Work:
    """Unless it `gathers` them in each call, each sequence's K and V are contiguous beforehand."""
    import torch

    torch.set_grad_enabled(False)
    attend = torch.nn.functional.scaled_dot_product_attention
    q_bits, cache_bits, lengths, table, starts, _ = case.operands()
    q, cache = (torch.from_numpy(bits.view(np.int16)).view(torch.bfloat16) for bits in (q_bits, cache_bits))
    kv_heads, size = cache.shape[2] // 2, cache.shape[3]
    pages = [torch.from_numpy(row[: -(-length // case.page_size)]) for row, length in zip(table, lengths)]
    room = torch.empty_like(cache[: table.shape[1]])  # Reused, since fresh memory is slow.

    def gather(s: int) -> Any:
        rows = torch.index_select(cache, 0, pages[s], out=room[: len(pages[s])]).view(
            1, -1, kv_heads, 2, size
        )
        return rows[:, : lengths[s]].permute(3, 0, 2, 1, 4)

    contiguous = [] if gathers else [gather(s).contiguous() for s in range(len(lengths))]
    masks = [
        torch.full((count, length), -torch.inf, dtype=q.dtype).triu(length - count + 1)
        for count, length in zip(np.diff(starts), lengths)
    ]

    def sequence(s: int) -> Any:
        (k, v), queries = gather(s) if gathers else contiguous[s], q[starts[s] : starts[s + 1]]
        if len(queries) == 1:  # A group's heads become its rows, so that K and V are read once.
            return attend(queries.view(1, kv_heads, -1, size), k, v).view(queries.shape)
        return attend(queries.transpose(0, 1)[None], k, v, masks[s], enable_gqa=True)[0].transpose(0, 1)

    return timing.Work(
        lambda: torch.cat([sequence(s) for s in range(len(lengths))]), lambda out: out.float().numpy()
    )


def mixed(kiln: timing.Process) -> None:
    install: list[str | Path] = [
        sys.executable,
        BENCHMARKS.parent / "build_tools/toolchain.py",
        BENCHMARKS / "peers/pytorch.lock",
    ]
    python, case = (
        Path(subprocess.check_output(install, text=True).strip(), "bin/python"),
        Case(batch="mixed"),
    )
    with timing.jax_process("cpu") as stock, timing.Process(python) as pytorch:
        entries = {
            "Kiln": (kiln, partial(cases.with_kiln, case)),
            "PyTorch, a call for each sequence": (pytorch, partial(with_pytorch, case, True)),
            "PyTorch, with the pages gathered beforehand": (pytorch, partial(with_pytorch, case, False)),
        }
        entries |= {
            f"Plain JAX on stock XLA, blocks {b}": (stock, partial(with_stock, case, b)) for b in STOCK_BLOCKS
        }
        seconds = [run_s for _, run_s in timing.race(list(entries.values()), TOLERANCE, rounds=3)]
    timing.print_table(
        ["Mixed", "Time (ms)", "Over Kiln's"],
        ([name, f"{time * 1e3:.0f}", f"{time / seconds[0]:.2f}x"] for name, time in zip(entries, seconds)),
    )


def main() -> None:
    parts = {part.__name__: part for part in (decode, prefill, mixed)}
    if not set(sys.argv[1:]) <= parts.keys():
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        with timing.jax_process("kiln") as kiln:
            parts[name](kiln)


if __name__ == "__main__":
    timing.run(main)
