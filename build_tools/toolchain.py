"""Installs the pinned toolchain (compiler, Bazel, LLVM, Python and libraries) from conda-forge.

The toolchain lives in the user's cache folder under the hash of its lock file, so every clone
shares it and Bazel's cache keys stay the same. So do the environments that only some targets need.

    python build_tools/toolchain.py [FILE]          prints the environment's folder, installing it if needed
    python build_tools/toolchain.py --lock [FILE]   rewrites a .lock file from the .in file beside it

FILE is toolchain.lock, another such list of conda-forge packages, or a .txt file of pinned PyPI
packages to add to the toolchain's Python.
"""

from __future__ import annotations

import argparse
import asyncio
import fcntl
import hashlib
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
LOCK_FILE = HERE / "toolchain.lock"
CHANNEL = "conda-forge"
INSTALLER = "py-rattler==0.30.0"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kiln"


def _entries(file: Path) -> list[str]:
    lines = (line.partition("#")[0].strip() for line in file.read_text().splitlines())
    return [line for line in lines if line]


def _pip_install(python: str | Path, *arguments: str) -> None:
    # A pip build environment hides pip from this interpreter through PYTHONPATH.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [python, "-m", "pip", "install", "--quiet", *arguments]
    subprocess.run(command, check=True, stdout=sys.stderr, env=environment)


@contextmanager
def _installer() -> Iterator[Any]:
    """Lends the rattler module, fetched by pip into a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        _pip_install(sys.executable, "--target", folder, INSTALLER)
        sys.path.insert(0, folder)
        yield importlib.import_module("rattler")


def _record(rattler: Any, entry: str) -> Any:
    path, sha256 = entry.split()
    subdir, file_name = path.split("/")
    name, version, build = file_name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    build_string, digest = rattler.BuildString(build), bytes.fromhex(sha256)
    package = rattler.PackageRecord(name, version, build_string, 0, subdir, sha256=digest)
    channel = rattler.Channel(CHANNEL).base_url
    return rattler.RepoDataRecord(package, file_name, channel + path, channel)


def _folder(name: str, entries: list[str]) -> Path:
    digest = hashlib.sha256("\n".join(entries).encode()).hexdigest()[:12]
    return (cache_folder() / f"{name}-{digest}").resolve()


def folder_of(lock_file: Path) -> Path:
    """Where a conda environment is, or will be once it is installed."""
    return _folder(lock_file.stem, _entries(lock_file))


def _install_once(name: str, entries: list[str], install: Callable[[Path], None]) -> Path:
    prefix = _folder(name, entries)
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"Installing Kiln's {name} environment into {prefix} (once)", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            install(prefix)
            complete.touch()
    return prefix


def ensure_installed(lock_file: Path = LOCK_FILE) -> Path:
    """Returns the folder of a conda environment, after installing it if this is its first use."""
    entries = _entries(lock_file)

    def install(prefix: Path) -> None:
        with _installer() as rattler, tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
            records = [_record(rattler, entry) for entry in entries]
            asyncio.run(rattler.install(records, prefix, cache_dir=Path(downloads), show_progress=True))

    return _install_once(lock_file.stem, entries, install)


def _ensure_extended(requirements_file: Path) -> Path:
    """Returns a virtual environment that has the toolchain's Python packages and exactly these others."""
    toolchain, entries = ensure_installed(), _entries(requirements_file)

    def install(prefix: Path) -> None:
        create = [
            f"{toolchain}/bin/python",
            "-m",
            "venv",
            "--system-site-packages",
            "--without-pip",
            str(prefix),
        ]
        subprocess.run(create, check=True)
        _pip_install(prefix / "bin/python", "--no-deps", *entries)

    return _install_once(requirements_file.stem, [toolchain.name, *entries], install)


def _write_lock(lock_file: Path) -> None:
    with _installer() as rattler:
        wanted, system = _entries(lock_file.with_suffix(".in")), rattler.VirtualPackage.detect()
        records = asyncio.run(rattler.solve([CHANNEL], wanted, virtual_packages=system))
    lines = sorted(f"{record.subdir}/{record.file_name} {record.sha256.hex()}\n" for record in records)
    lock_file.write_text("# Written by `python build_tools/toolchain.py --lock`.\n" + "".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, default=LOCK_FILE, metavar="FILE")
    parser.add_argument("--lock", action="store_true")
    options = parser.parse_args()
    if options.lock:
        _write_lock(options.file.with_suffix(".lock"))
    elif options.file.suffix == ".txt":
        print(_ensure_extended(options.file))
    else:
        print(ensure_installed(options.file))


if __name__ == "__main__":
    main()
