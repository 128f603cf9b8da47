"""Makes a shared library independent of the toolchain that built it."""

import shutil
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


def _private_name(soname: str) -> str:
    """The loader matches libraries by soname, so another package's copy would be taken for Kiln's."""
    return "libkiln_" + soname.removeprefix("lib")


def bundle(library: Path, toolchain: Path) -> None:
    """Strips `library`, and puts the libraries that it needs beside it under private names."""

    def run(tool: str, *arguments: str | Path) -> str:
        return subprocess.check_output([toolchain / "bin" / tool, *arguments], text=True)

    run("llvm-strip", "--strip-unneeded", library)
    pending = [library]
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
