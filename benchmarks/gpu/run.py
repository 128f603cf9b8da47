"""Checks and times Kiln beside stock JAX on a GPU.

Every workload's results are compared at `highest` matmul precision. Then each is timed at the default,
where the two may round differently. Other options are those of compare.py.

    python run.py [--platform cuda|rocm|emulator] [-k REGEX] [--check-only] [--run 2 --floor 0.95 --compile 3]
"""

import argparse
import os
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).absolute().parents[1]
# In a bundle, Kiln is beside the benchmarks. Worker processes inherit the search path.
sys.path[:0] = [str(folder) for folder in (BENCHMARKS, BENCHMARKS.parent / "site") if folder.is_dir()]

import compare  # noqa: E402

WORKLOADS = [BENCHMARKS / "gpu/fp8.py", BENCHMARKS / "workloads"]
EMULATED_FP8_SHAPE = "64,128,96"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--platform", choices=["cuda", "rocm", "emulator"], default="cuda")
    own, rest = parser.parse_known_args()
    if own.platform == "emulator":
        os.environ.setdefault("FP8_SHAPE", EMULATED_FP8_SHAPE)
    baseline = "cpu" if own.platform == "emulator" else own.platform
    defaults = [f"--baseline={baseline}", f"--candidate=kiln_{own.platform}"]
    return compare.make_parser().parse_args([*map(str, WORKLOADS), *defaults, *rest])


def main() -> int:
    options = parse_options()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Two processes share the GPU.
    failed = 0
    if not options.time_only:
        print(f"Results of {options.candidate} against {options.baseline}, at highest precision:", flush=True)
        os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"
        checking = argparse.Namespace(**{**vars(options), "check_only": True})
        for file, name in compare.find_workloads(options.paths, options.k):
            try:
                compare.measure(file, name, checking)
                verdict = "agree"
            except RuntimeError as error:
                failed, verdict = 1, f"FAILED: {error}"
            print(f"{file.stem + '/' + name:46} {verdict}", flush=True)
    if not options.check_only:
        print(f"Times of {options.baseline} and {options.candidate}, at default precision:", flush=True)
        os.environ.pop("JAX_DEFAULT_MATMUL_PRECISION", None)
        options.time_only = True
        failed |= compare.compare(options)
    return failed


if __name__ == "__main__":
    sys.exit(main())
