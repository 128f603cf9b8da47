"""Prints how the time and the memory of a compile grow, from programs of the usual size to ten times that.

Each compile is `kiln compile` in a process of its own. Its time is processor time on all threads, and its
memory the peak resident size, both less those of a program that does nothing.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from programs import FAMILIES


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def _write(family: str, size: int, path: Path) -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"
    source = FAMILIES[family].source(size)
    path.write_bytes(source.encode() if isinstance(source, str) else source)


def _compile(program: Path, target: str, most_seconds: int) -> Cost | None:
    command = [
        sys.executable,
        "-m",
        "kiln",
        "compile",
        str(program),
        "--target",
        target,
        "-o",
        f"{program}.kiln",
    ]
    # A program for several devices cannot be exported.
    child = subprocess.Popen(command + ["--emit", "asm"] * program.name.startswith("sharded"))
    resource.prlimit(child.pid, resource.RLIMIT_CPU, (most_seconds, most_seconds))
    _, status, usage = os.wait4(child.pid, 0)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024) if status == 0 else None


def _cells(small: Cost | None, large: Cost | None, idle: Cost) -> list[str]:
    if small is None or large is None:
        return ["failed"] * 6
    cells = []
    for a, b, base, digits in zip(small, large, idle, (2, 0), strict=True):
        ratio = f"{(b - base) / (a - base):.1f}" if a > base else ""
        cells += [f"{a - base:.{digits}f}", f"{b - base:.{digits}f}", ratio]
    return cells


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "families", nargs="*", choices=list(FAMILIES), metavar="FAMILY", help=", ".join(FAMILIES)
    )
    parser.add_argument("--targets", default="host,sm_90", help="separated by commas")
    parser.add_argument("--scale", type=float, default=1, help="multiplies both sizes")
    parser.add_argument("--most-seconds", type=int, default=120, help="that one compile may take")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leaves the programs there")
    options = parser.parse_args()

    failed = False
    print("| Program | Larger size | Target | 1x s | 10x s | Ratio | 1x MiB | 10x MiB | Ratio |")
    print("| --- | --- | --- |" + " ---: |" * 6)
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        (folder / "idle").write_text("main { x = f32[4096] parameter(0)  y = negate(x) }")
        idle = {target: _compile(folder / "idle", target, 10) for target in options.targets.split(",")}
        for name in options.families or FAMILIES:
            family = FAMILIES[name]
            sizes = [round(family.usual_size * options.scale * times) for times in (1, 10)]
            paths = [folder / f"{name}_{size}" for size in sizes]
            # A child's peak memory starts from its parent's, so this process must stay small.
            with multiprocessing.Pool(1) as pool:
                pool.starmap(_write, zip([name] * 2, sizes, paths, strict=True))
            for target, base in idle.items():
                small, large = (_compile(path, target, options.most_seconds) for path in paths)
                failed |= small is None or large is None
                cells = [
                    name,
                    f"{sizes[1]:,} {family.unit}",
                    target,
                    *_cells(small, large, base or Cost(0, 0)),
                ]
                print("|", " | ".join(cells), "|", flush=True)
            for path in paths:
                Path(f"{path}.kiln").unlink(missing_ok=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
