"""Plants faults in the compiler, and reports how many random programs it takes to find each.

Run it in a checkout that nothing else is editing or building. It changes the sources, builds
//tests:random_programs_test once, and puts them back. In that build an environment variable turns on one
fault at a time.

    python build_tools/plant_faults.py [--first_seed N] [--seed_count N] [PART_OF_A_NAME ...]
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VARIABLE = "KILN_PLANTED_FAULT"


@dataclass(frozen=True)
class Fault:
    name: str
    file: str
    code: str  # As the file has it, with the expression to replace between « and ».
    wrong: str


# fmt: off
FAULTS = [
    Fault("x + 0 is x, even for -0", "passes/simplify_elementwise.cc",
          "«IsNeverNegativeZero(x)»))", "true"),
    Fault("a narrowing conversion is skipped", "passes/simplify_elementwise.cc",
          "«IsWidening(source.type(), x.type())»", "true"),
    Fault("a slice of a slice ignores the first stride", "passes/simplify_pieces.cc",
          "bounds.starts[axis] * «strides[axis]»;", "1"),
    Fault("a scatter at the last start is dropped", "passes/simplify_indexing.cc",
          "«sizes[axis] - window[axis]»);\n    in_bounds", "sizes[axis] - window[axis] - 1"),
    Fault("a loop of 8 trips is unrolled 7 times", "passes/unroll_loops.cc",
          "trip < «*trips»;", "std::min(*trips, 7)"),
    Fault("a stack that a loop fills in part loses its other rows", "fusion/loop_carries.cc",
          "«whole[i] != counter.trips»", "false"),
    Fault("an update overwrites an array that is still to be read", "buffers/copy_elision.cc",
          "«TryOrder(source.accessors, target.writers[1])»", "true"),
    Fault("a stencil is computed in place", "buffers/copy_elision.cc",
          "«*access.position == written»", "true"),
    Fault("swapped carries are freed inside their loop", "buffers/packing.cc",
          "«step.kind == Step::Kind::kWhile»", "false"),
    Fault("the last tile of a ragged axis is one short", "fusion/tiling.cc",
          "last_extent = «loops[i].extent % cut->size»",
          "std::max<int64_t>(loops[i].extent % cut->size - 1, 1)"),
    Fault("stages share tiles that overlap", "fusion/tiling.cc",
          "«FloorModulo(range.low, period) + (range.high - range.low) < stride»", "true"),
    Fault("the last vector of an update in place overlaps the one before", "backends/cpu/stage_emitter.cc",
          "Stage::Kind::kMap && «!in_place_»", "true"),
    Fault("packed weights lose their panels' order", "backends/cpu/weight_packing.cc",
          "rhs->index.Stride(loop) * «step»", "1"),
    Fault("private copies of a scatter each start from the old sums", "passes/privatize_scatters.cc",
          "starts = «adds»", "false"),
    Fault("Winograd's padding is transposed", "backends/cpu/winograd_selection.cc",
          '"left", «problem->left»', "problem->top"),
    Fault("a GPU's merge sort is not stable", "backends/gpu/merge_sort.cc",
          "«is_first», Precedes", "graph_.Elementwise(Opcode::kNot, ElementType::kPred, {is_first})"),
    Fault("a GPU's long scan carries the wrong total", "backends/gpu/lone_stages.cc",
          "(piece + 1) * piece_length - «1»", "2"),
    Fault("a GPU's stages meet at no barrier", "backends/gpu/kernel_emitter.cc",
          "&& «schedule_.threads > 1») dialect_->Barrier();", "false"),
]
# fmt: on


def planted(source: str, fault: Fault) -> str:
    before, right, after = re.split("[«»]", fault.code)
    if source.count(before + right + after) != 1:
        sys.exit(f"xla/{fault.file} must hold this once: {before}{right}{after}")
    choice = f"(KILN_IS_PLANTED({FAULTS.index(fault)}) ? ({fault.wrong}) : ({right}))"
    return source.replace(before + right + after, before + choice + after)


def build(faults: list[Fault], command: list[str], test: Path) -> None:
    originals = {ROOT / "xla" / fault.file: (ROOT / "xla" / fault.file).read_text() for fault in faults}
    prelude = f'#include <cstdlib>\n#define KILN_IS_PLANTED(n) (std::atoi(std::getenv("{VARIABLE}")) == n)\n'
    try:
        for path, source in originals.items():
            for fault in faults:
                source = planted(source, fault) if path == ROOT / "xla" / fault.file else source
            path.write_text(prelude + source)
        subprocess.run([*command, "//tests:random_programs_test"], cwd=ROOT, check=True)
        shutil.copy(ROOT / "bazel-bin/tests/random_programs_test", test)
    finally:
        for path, source in originals.items():
            path.write_text(source)


def first_failure(test: Path, fault: Fault | None, first_seed: int, count: int) -> int | None:
    """The seed of the first program that fails. The test is stopped before it shrinks that."""
    number = FAULTS.index(fault) if fault else -1
    environment = os.environ | {VARIABLE: str(number), "TEST_TMPDIR": str(test.parent)}
    flags = [f"--first_seed={first_seed}", f"--seed_count={count}"]
    with subprocess.Popen(
        [test, *flags], env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        for line in process.stdout or []:
            if found := re.match(r"seed (\d+) fails", line):
                os.killpg(process.pid, signal.SIGKILL)
                return int(found[1])
    return None


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="plant only the faults whose names hold one of these")
    parser.add_argument("--first_seed", type=int, default=0)
    parser.add_argument("--seed_count", type=int, default=2000)
    parser.add_argument("--build", default="build_tools/bazel build", help="the command that builds a target")
    arguments = parser.parse_args()
    faults = [fault for fault in FAULTS if any(name in fault.name for name in arguments.names or [""])]
    survivors = 0
    with tempfile.TemporaryDirectory() as folder:
        test = Path(folder) / "random_programs_test"
        build(faults, arguments.build.split(), test)
        for fault in faults:
            seed = first_failure(test, fault, arguments.first_seed, arguments.seed_count)
            if seed is not None and first_failure(test, None, seed, 1) is not None:
                sys.exit(f"seed {seed} fails with no fault planted")
            survivors += seed is None
            print(
                f"{'never' if seed is None else seed - arguments.first_seed + 1:>6}  {fault.name}", flush=True
            )
    sys.exit(survivors > 0)


if __name__ == "__main__":
    main()
