"""The PEP 517 backend that pip calls. Bazel builds the package, and this packs it."""

import base64
import hashlib
import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from bundle import bundle, bundle_abseil_headers
from metadata import core_metadata, read_project, write_metadata

ROOT = Path(__file__).resolve().parents[2]
PROJECT = read_project(ROOT / "pyproject.toml")
STEM = f"{PROJECT['name'].replace('-', '_')}-{PROJECT['version']}"
# The library does not link to Python. The packaged Abseil needs GCC 12's libstdc++, hence the platform.
TAG = "py3-none-manylinux_2_35_x86_64"


def _description() -> str:
    return (ROOT / PROJECT["readme"]).read_text(encoding="utf-8")


def _build_package(scratch: Path) -> Path:
    # pip may be building in a temporary clone, so leave neither a server nor an output tree behind. The disk
    # cache still makes a second build quick.
    bazel = [sys.executable, str(ROOT / "build_tools/bazel"), "--batch", f"--output_base={scratch / 'bazel'}"]
    build = ["build", f"--symlink_prefix={scratch}/", "//xla/python:site"]
    subprocess.run([*bazel, *build], cwd=ROOT, check=True)
    return scratch / "bin/xla/python/site"


def _write_wheel(contents: Path, record: str, wheel: Path) -> None:
    lines = []
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(path for path in contents.rglob("*") if path.is_file()):
            name, data = file.relative_to(contents).as_posix(), file.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            lines.append(f"{name},sha256={digest},{len(data)}\n")
            archive.write(file, name)
        archive.writestr(record, "".join(lines) + f"{record},,\n")


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Any = None) -> str:
    folder = Path(metadata_directory) / f"{STEM}.dist-info"
    write_metadata(PROJECT, folder, _description())
    (folder / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: kiln\nRoot-Is-Purelib: false\nTag: {TAG}\n"
    )
    for path in PROJECT["license-files"]:
        (folder / "licenses" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / path, folder / "licenses" / path)
    return folder.name


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    wheel = Path(wheel_directory) / f"{STEM}-{TAG}.whl"
    toolchain = subprocess.check_output(
        [sys.executable, ROOT / "build_tools/toolchain.py"], text=True
    ).strip()
    with tempfile.TemporaryDirectory() as scratch:
        contents = Path(scratch) / "contents"
        ignore = shutil.ignore_patterns("*.dist-info", "__pycache__")
        shutil.copytree(_build_package(Path(scratch)), contents, ignore=ignore, copy_function=shutil.copyfile)
        package = contents / "kiln"
        bundle(package / "libkiln.so", Path(toolchain), package / "libkiln_runtime.so")
        bundle_abseil_headers(package, Path(toolchain))
        _write_wheel(contents, f"{prepare_metadata_for_build_wheel(str(contents))}/RECORD", wheel)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    sdist = Path(sdist_directory) / f"{STEM}.tar.gz"
    with tarfile.open(sdist, "w:gz") as archive:
        for path in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
            archive.add(ROOT / path, f"{STEM}/{path}")
        metadata = core_metadata(PROJECT, _description()).encode()
        entry = tarfile.TarInfo(f"{STEM}/PKG-INFO")
        entry.size = len(metadata)
        archive.addfile(entry, io.BytesIO(metadata))
    return sdist.name
