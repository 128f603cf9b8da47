"""Makes a shared library independent of the toolchain that built it."""

import re
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

# Every manylinux system has these. A second copy of the C++ runtime would break the process's exceptions.
SYSTEM_LIBRARIES = (
    "ld-linux",
    "libc.",
    "libdl.",
    "libgcc_s.",
    "libm.",
    "libpthread.",
    "librt.",
    "libstdc++.",
)

# Kiln opens this with dlopen, so no library lists it as needed.
ONEDNN = "libdnnl.so.3"

_ABSEIL_OPTIONS = "absl/base/options.h"


def _private_name(soname: str) -> str:
    """The loader matches libraries by soname, so another package's copy would be taken for Kiln's."""
    return "libkiln_" + soname.removeprefix("lib")


def _elf_hash(name: bytes) -> bytes:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return struct.pack("<I", value)


def _allow_older_runtime(library: Path) -> None:
    """Makes a stripped library call std::terminate in place of a wrapper that only libstdc++ 14 has."""
    old_version, new_version = b"CXXABI_1.3.15", b"GLIBCXX_3.4"
    no_flags = bytes(2)  # These follow the hash in the record of a needed version.
    contents = library.read_bytes()
    for old, new in [
        (b"__cxa_call_terminate\0", b"_ZSt9terminatev"),
        (old_version + b"\0", new_version),
        (_elf_hash(old_version) + no_flags, _elf_hash(new_version)),
    ]:
        if contents.count(old) != 1:
            raise RuntimeError(f"{library.name} should hold {old!r} exactly once")
        contents = contents.replace(old, new.ljust(len(old), b"\0"))
    library.write_bytes(contents)


def _abseil_namespace(toolchain: Path) -> str:
    options = (toolchain / "include" / _ABSEIL_OPTIONS).read_text()
    return re.findall(r"^#define ABSL_OPTION_INLINE_NAMESPACE_NAME (\w+)", options, re.MULTILINE)[0]


def _private_namespace(namespace: str) -> str:
    return "kiln" + namespace[4:]  # Mangled names hold its length.


def _private_symbol(symbol: str, abseil_namespace: str) -> str:
    """The Abseil, Highway or zstd of a program that links Kiln would take over the public names."""
    symbol = symbol.replace(abseil_namespace, _private_namespace(abseil_namespace))
    return re.sub(r"^ZSTD_", "kiln_ZSTD_", symbol.replace("3hwy", "8kiln_hwy"))


def bundle(library: Path, toolchain: Path, *others: Path) -> None:
    """Strips libraries in one folder, and puts those that they need beside them under private names."""

    def run(tool: str, *arguments: str | Path) -> str:
        return subprocess.check_output([toolchain / "bin" / tool, *arguments], text=True)

    def rename_symbols(file: Path) -> None:
        symbols = {line.partition("@")[0] for line in run("llvm-nm", "--dynamic", "-j", file).split()}
        pairs = [f"{old} {new}\n" for old in symbols if (new := _private_symbol(old, namespace)) != old]
        if pairs:
            with tempfile.NamedTemporaryFile("w") as table:
                table.writelines(sorted(pairs))
                table.flush()
                run("patchelf", "--rename-dynamic-symbols", table.name, file)

    namespace = _abseil_namespace(toolchain)
    run("llvm-strip", "--strip-unneeded", library, *others)
    onednn = library.with_name(_private_name(ONEDNN))
    run("llvm-strip", "--strip-unneeded", toolchain / "lib" / ONEDNN, "-o", onednn)
    _allow_older_runtime(onednn)
    pending = [library, *others, onednn]
    while pending:
        file = pending.pop()
        changes = ["--set-soname", file.name, "--force-rpath", "--set-rpath", "$ORIGIN"]
        for soname in run("patchelf", "--print-needed", file).split():
            if soname.startswith(SYSTEM_LIBRARIES):
                continue
            copy = library.with_name(_private_name(soname))
            if not copy.exists():
                shutil.copyfile(toolchain / "lib" / soname, copy)
                pending.append(copy)
            changes += ["--replace-needed", soname, copy.name]
        rename_symbols(file)
        run("patchelf", *changes, file)


def bundle_abseil_headers(package: Path, toolchain: Path) -> None:
    """Copies those that Kiln's headers need, to match the bundled libraries, for users without Abseil."""
    pending = list((package / "include").rglob("*.h"))
    while pending:
        for name in re.findall(r'^\s*#\s*include "(absl/[^"]+)"', pending.pop().read_text(), re.MULTILINE):
            source, copy = toolchain / "include" / name, package / "abseil" / name
            if source.exists() and not copy.exists():  # Some are only for other systems.
                copy.parent.mkdir(parents=True, exist_ok=True)
                pending.append(Path(shutil.copyfile(source, copy)))
    options, namespace = package / "abseil" / _ABSEIL_OPTIONS, _abseil_namespace(toolchain)
    notice = "// Changed for Kiln: the inline namespace has another name.\n"
    options.write_text(notice + options.read_text().replace(namespace, _private_namespace(namespace)))
