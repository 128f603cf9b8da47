"""Makes a shared library independent of the toolchain that built it."""

import shutil
import struct
import subprocess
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


def bundle(library: Path, toolchain: Path) -> None:
    """Strips `library`, and puts the libraries that it needs beside it under private names."""

    def run(tool: str, *arguments: str | Path) -> str:
        return subprocess.check_output([toolchain / "bin" / tool, *arguments], text=True)

    run("llvm-strip", "--strip-unneeded", library)
    onednn = library.with_name(_private_name(ONEDNN))
    run("llvm-strip", "--strip-unneeded", toolchain / "lib" / ONEDNN, "-o", onednn)
    _allow_older_runtime(onednn)
    run("patchelf", "--set-soname", onednn.name, onednn)
    pending = [library, onednn]
    while pending:
        file = pending.pop()
        for soname in run("patchelf", "--print-needed", file).split():
            if soname.startswith(SYSTEM_LIBRARIES):
                continue
            copy = library.with_name(_private_name(soname))
            if not copy.exists():
                shutil.copyfile(toolchain / "lib" / soname, copy)
                run("patchelf", "--set-soname", copy.name, copy)
                pending.append(copy)
            run("patchelf", "--replace-needed", soname, copy.name, file)
        run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", file)
