"""Compiles workloads for real GPUs, which need not be present, and has the vendors' tools check the result.

ptxas must accept the PTX with no register spilled, and every AMD code object must link.

    build_tools/bazel run //tests/gpu_kernels:assemble -- benchmarks/workloads
"""

import argparse
import os
import re
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
import kiln

from benchmarks.compare import find_workloads

TOOLS = Path(sys.base_prefix) / "bin"


def assemble(function: Any, arguments: Any) -> tuple[list[int], int]:
    """Returns each kernel's registers, and the bytes that all of them spill."""
    with tempfile.TemporaryDirectory() as folder:
        kiln.compile(function, *arguments, target="sm_90a", compiler_options={"xla_dump_to": folder})
        (ptx,) = Path(folder).glob("*.s")
        command = [str(TOOLS / "ptxas"), "-arch=sm_90a", "--verbose", str(ptx), "-o", os.devnull]
        report = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    spills = re.findall(r"(\d+) bytes spill stores", report)
    return [int(count) for count in re.findall(r"Used (\d+) registers", report)], sum(map(int, spills))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path, help="workload files or folders")
    parser.add_argument("-k", default="", metavar="REGEX", help="only matching family/name")
    options = parser.parse_args()
    os.environ["PATH"] = f"{TOOLS}{os.pathsep}{os.environ['PATH']}"  # For ld.lld.
    print(f"{'workload':34}{'kernels':>8}{'most registers':>16}{'bytes spilled':>15}{'gfx942 linked in':>18}")
    total_spilled = 0
    for file, name in find_workloads(options.paths, options.k):
        workload = runpy.run_path(str(file))[name]
        with jax.enable_x64(getattr(workload, "x64", False)):
            function, arguments = workload()
            registers, spilled = assemble(function, arguments)
            start = time.perf_counter()
            kiln.compile(function, *arguments, target="gfx942")
        seconds, most = time.perf_counter() - start, max(registers, default=0)
        print(
            f"{file.stem + '/' + name:34}{len(registers):8}{most:16}{spilled:15}{seconds:16.1f} s", flush=True
        )
        total_spilled += spilled
    return int(total_spilled > 0)


if __name__ == "__main__":
    sys.exit(main())
