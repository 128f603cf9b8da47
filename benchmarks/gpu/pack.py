"""Packs the GPU benchmarks and a stripped Kiln into one archive, for a machine that has only JAX.

build_tools/bazel run //benchmarks/gpu:pack -- kiln-gpu.tar.xz
"""

import argparse
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from kiln import _library

ROOT = Path(__file__).absolute().parents[2]
sys.path.insert(0, str(ROOT / "build_tools/packaging"))

from bundle import bundle  # noqa: E402

FILES = ["compare.py", "gpu/fp8.py", "gpu/run.py"]
LARGEST_MIB = 64


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("archive", type=Path, help="the .tar.xz file to write")
    archive = parser.parse_args().archive
    with tempfile.TemporaryDirectory() as scratch:
        contents = Path(scratch, "kiln-gpu")
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(
            ROOT / "xla/python/site", contents / "site", ignore=ignore, copy_function=shutil.copyfile
        )
        shutil.copytree(ROOT / "benchmarks/workloads", contents / "benchmarks/workloads", ignore=ignore)
        (contents / "benchmarks/gpu").mkdir()
        for name in FILES:
            shutil.copyfile(ROOT / "benchmarks" / name, contents / "benchmarks" / name)
        for name in ["LICENSE", "third_party/NOTICE"]:
            shutil.copyfile(ROOT / name, contents / Path(name).name)
        package = contents / "site/kiln"
        for other in set(package.glob("*.so")) - {package / _library.PATH.name}:
            other.unlink()
        bundle(package / _library.PATH.name, Path(sys.prefix))
        with tarfile.open(archive, "w:xz", preset=3) as file:
            file.add(contents, contents.name)
    size = archive.stat().st_size / 2**20
    print(f"{archive}: {size:.1f} MiB. Unpack it, and run: python kiln-gpu/benchmarks/gpu/run.py")
    if size >= LARGEST_MIB:
        sys.exit(f"that is over {LARGEST_MIB} MiB")
    return 0


if __name__ == "__main__":
    sys.exit(main())
