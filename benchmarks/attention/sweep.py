"""Times ragged paged attention over models, batches and block sizes, or compares two such runs.

build_tools/bazel run //benchmarks/attention:sweep -- --json before.json
build_tools/bazel run //benchmarks/attention:sweep -- --json after.json
build_tools/bazel run //benchmarks/attention:sweep -- --change before.json after.json
"""

import argparse
import itertools
import json
import re
import statistics
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).parents[1]))

import cases
import timing

BAR_WIDTH = 40
TOLERANCE = 1e-2


class Result(NamedTuple):
    name: str
    seconds: float
    bytes: int
    flops: int

    def rate(self) -> tuple[float, str]:
        """Decoding is limited by memory, and the other batches mostly by arithmetic."""
        amount, unit = (self.bytes, "GB/s") if " decode " in self.name else (self.flops, "GFLOP/s")
        return amount / self.seconds / 1e9, unit


def block_sizes(text: str) -> tuple[int, int] | None:
    if match := re.fullmatch(r"([1-9]\d*)x([1-9]\d*)", text):
        return int(match[1]), int(match[2])
    if text != "default":
        raise argparse.ArgumentTypeError(f"expected 'default' or PAGESxQUERIES, not {text!r}")
    return None


def positive(text: str) -> int:
    if int(text) <= 0:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def measure(options: argparse.Namespace) -> Iterator[Result]:
    """A case's block sizes take turns, and their results must agree."""
    for fixed in itertools.product(options.models, options.batches, options.caches, options.page_sizes):
        case = cases.Case(*fixed)._replace(
            longest=options.longest, skewed=options.skewed, cache_mib=options.cache_mib
        )
        variants = [case._replace(blocks=blocks) for blocks in options.blocks]
        with timing.jax_process(options.platform) as process:
            entries = [(process, partial(cases.with_kiln, variant)) for variant in variants]
            for variant, (_, seconds) in zip(variants, timing.race(entries, TOLERANCE, options.rounds)):
                yield Result(variant.describe(), seconds, *case.counts())


def print_chart(title: str, bars: Sequence[tuple[str, float]], digits: int = 0) -> None:
    if not bars:
        return
    width, most = max(len(name) for name, _ in bars), max(value for _, value in bars)
    print(f"```\n{title}")
    for name, value in bars:
        print(f"{name:{width}} {'#' * round(BAR_WIDTH * value / most)} {value:.{digits}f}")
    print("```\n")


def print_run(results: Iterator[Result]) -> list[Result]:
    done = []

    def row(result: Result) -> list[str]:
        done.append(result)
        rates = (f"{amount / result.seconds / 1e9:.1f}" for amount in (result.bytes, result.flops))
        return [result.name, f"{result.seconds * 1e3:.2f}", *rates]

    timing.print_table(["Case", "Time (ms)", "Cache read (GB/s)", "GFLOP/s"], map(row, results))
    for unit in ("GB/s", "GFLOP/s"):
        print_chart(unit, [(result.name, result.rate()[0]) for result in done if result.rate()[1] == unit])
    return done


def read_run(file: Path) -> dict[tuple[str, int, int], Result]:
    """Keyed so that only equal batches are compared."""
    try:
        results = [Result(**row) for row in json.loads(file.read_bytes())]
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"{file}: not a file that --json wrote: {error}")
    return {(result.name, result.bytes, result.flops): result for result in results}


def print_change(files: Sequence[Path]) -> None:
    before, after = map(read_run, files)
    pairs = [(before[key], after[key]) for key in before if key in after]
    if not pairs:
        sys.exit("The two runs have no case in common.")
    ratios = [(old.name, old.seconds / new.seconds) for old, new in pairs]
    rows = (
        [name, *("{:.1f} {}".format(*result.rate()) for result in pair), f"{ratio - 1:+.1%}"]
        for (name, ratio), pair in zip(ratios, pairs)
    )
    timing.print_table(["Case", "Before", "After", "Change"], rows)
    print_chart("Speed after, over speed before", ratios, digits=2)
    print(f"Geometric mean: {statistics.geometric_mean(ratio for _, ratio in ratios) - 1:+.1%}")
    if unmatched := len(before.keys() ^ after.keys()):
        print(f"{unmatched} cases are in only one of the runs.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--models", nargs="+", choices=cases.MODELS, default=list(cases.MODELS))
    parser.add_argument("--batches", nargs="+", choices=cases.BATCHES, default=cases.BATCHES)
    parser.add_argument("--caches", nargs="+", choices=cases.CACHE_TYPES, default=["bf16"])
    parser.add_argument("--page-sizes", nargs="+", type=positive, default=[16])
    parser.add_argument(
        "--blocks",
        nargs="+",
        type=block_sizes,
        default=[None, (8, 32), (32, 256)],
        help="'default' or PAGESxQUERIES",
    )
    parser.add_argument("--longest", type=positive, default=8192, help="the most keys of a sequence")
    parser.add_argument("--skewed", action="store_true", help="spread the lengths geometrically, not evenly")
    parser.add_argument("--cache-mib", type=positive, default=512, help="the least live cache")
    parser.add_argument("--rounds", type=positive, default=timing.ROUNDS)
    parser.add_argument("--platform", default="kiln", help="such as kiln_cuda")
    parser.add_argument("--json", type=Path, help="where to write the figures")
    parser.add_argument(
        "--change", type=Path, nargs=2, metavar=("BEFORE", "AFTER"), help="compare, and time nothing"
    )
    options = parser.parse_args()
    if options.change:
        return print_change(options.change)
    results = print_run(measure(options))
    if options.json:
        options.json.write_text(json.dumps([result._asdict() for result in results], indent=1))


if __name__ == "__main__":
    timing.run(main)
