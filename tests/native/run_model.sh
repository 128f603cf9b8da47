#!/bin/sh
# run_model.sh TOOLCHAIN TARGET OBJECT FILE...
# Links driver.c with a model's object, as a C program, and runs it: for Arm, under QEMU.
set -e
here=$(dirname "$0") toolchain=$1 target=$2 object=$3
shift 3
if [ "$target" = aarch64 ]; then
  "$toolchain/bin/clang" --target=aarch64-conda-linux-gnu -fuse-ld=lld "$here/driver.c" "$object" -lm -pthread -o "$object.run"
  qemu=$("$toolchain/bin/python" "$here/../../build_tools/toolchain.py" "$here/qemu.lock")
  exec "$qemu/bin/qemu-execve-aarch64" -L "$toolchain/aarch64-conda-linux-gnu/sysroot" "$object.run" "$@"
fi
"$toolchain/bin/clang" -fuse-ld=lld "$here/driver.c" "$object" -lm -pthread -o "$object.run"
exec "$object.run" "$@"
