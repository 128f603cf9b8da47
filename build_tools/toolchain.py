"""Installs the pinned toolchain (compiler, Bazel, LLVM, Python and libraries) from conda-forge.

The toolchain lives in the user's cache folder under the hash of its lock file, so every clone
shares it and Bazel's cache keys stay the same.

    python build_tools/toolchain.py          prints the toolchain's folder, installing it if needed
    python build_tools/toolchain.py --lock   rewrites toolchain.lock from toolchain.in
"""

from __future__ import annotations

import asyncio
import fcntl
import hashlib
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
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


@contextmanager
def _installer() -> Iterator[Any]:
    """Lends the rattler module, fetched by pip into a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        # A pip build environment hides pip from this interpreter through PYTHONPATH.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, INSTALLER]
        subprocess.run(command, check=True, stdout=sys.stderr, env=environment)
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


def ensure_installed() -> Path:
    """Returns the toolchain's folder, after installing it if this is its first use."""
    entries = _entries(LOCK_FILE)
    digest = hashlib.sha256("\n".join(entries).encode()).hexdigest()[:12]
    prefix = (cache_folder() / f"toolchain-{digest}").resolve()
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"Installing Kiln's toolchain into {prefix} (once; about 4 GB)", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            with _installer() as rattler, tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
                records = [_record(rattler, entry) for entry in entries]
                asyncio.run(rattler.install(records, prefix, cache_dir=Path(downloads), show_progress=True))
            complete.touch()
    return prefix


def _write_lock() -> None:
    with _installer() as rattler:
        wanted, system = _entries(HERE / "toolchain.in"), rattler.VirtualPackage.detect()
        records = asyncio.run(rattler.solve([CHANNEL], wanted, virtual_packages=system))
    lines = sorted(f"{record.subdir}/{record.file_name} {record.sha256.hex()}\n" for record in records)
    LOCK_FILE.write_text("# Written by `python build_tools/toolchain.py --lock`.\n" + "".join(lines))


if __name__ == "__main__":
    if sys.argv[1:] == ["--lock"]:
        _write_lock()
    else:
        print(ensure_installed())
