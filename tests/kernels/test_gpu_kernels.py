"""PTX and hsaco from Python. The test drivers check each module and launch, and run a Python body for it."""

from pathlib import Path

import jax
import kiln
import numpy as np
import pytest

DRIVERS = Path(__file__).parents[2] / "xla/stream_executor/test_drivers"
PROGRAM = """
import ctypes, kiln, pathlib, pytest
folder, platform, library = pathlib.Path({folder!r}), {platform!r}, {library!r}
driver = ctypes.CDLL(str(folder / library))
driver.KilnTestDriverTakeRefusals.restype = ctypes.c_char_p
ints = lambda address: np.ctypeslib.as_array((ctypes.c_int * 4).from_address(address))

@ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_void_p))
def body(arguments):
    ints(arguments[2])[:] = ints(arguments[0]) + ints(arguments[1])

driver.KilnTestDriverDefineKernel(b"Add", body)
code = {{"cuda": (folder / "kernels.cuda").read_text(), "rocm": (folder / "kernels.rocm").read_bytes()}}
add, x = kiln.ops.GpuKernel("Add", **code), np.int32([1, 2, 3, 4])

one = {{"results": x, "blocks": 1, "threads": 1}}
twice = jax.jit(lambda x: add(add(x, x, results=x, blocks=(2, 3), threads=64), x, aliases={{0: 0}}, **one))
for shift in range(3):
    assert (np.asarray(twice(x + shift)) == 3 * (x + shift)).all()
assert driver.KilnTestDriverCount(b"LaunchGraph") == 2

# The third argument is now scratch memory.
jax.block_until_ready(add(x, **one, scratch_bytes=16))
assert driver.KilnTestDriverCount(b"Add") == 7 and not driver.KilnTestDriverTakeRefusals()

# And now a scalar, which these drivers take for an address.
sums = jnp.array(x).block_until_ready()
add(x, **one, aliases={{0: 0}}, scalars=[np.uint64(sums.unsafe_buffer_pointer())]).block_until_ready()
assert (ints(sums.unsafe_buffer_pointer()) == 2 * x).all()

for kernel, launch, cause in [
    (kiln.ops.GpuKernel("Subtract", **code), {{}}, "Subtract"),
    (kiln.ops.GpuKernel("Add", **{{platform: b"nonsense"}}), {{}}, "kiln_launch"),
    (kiln.ops.GpuKernel("Add"), {{}}, f"'Add' has no code for {{platform}}"),
    (add, {{"blocks": 0}}, "blocks must be from 1"),
    (add, {{"threads": (1, 1, 1, 1)}}, "threads has 4 dimensions"),
    (add, {{"threads": (64, 64)}}, "4096 threads"),
    (add, {{"shared_bytes": 1 << 20}}, "shared memory"),
]:
    with pytest.raises(jax.errors.JaxRuntimeError, match=cause):
        jax.jit(lambda x: kernel(x, x, **one | launch)).lower(x).compile()
"""


@pytest.mark.parametrize(("platform", "library"), [("cuda", "libcuda.so.1"), ("rocm", "libamdhip64.so.7")])
def test_launches(platform, library, run_python):
    program = PROGRAM.format(folder=str(DRIVERS), platform=platform, library=library)
    run_python(program, JAX_PLATFORMS=f"kiln_{platform}", LD_LIBRARY_PATH=DRIVERS)


def test_misuse_on_the_host():
    kernel, x = kiln.ops.GpuKernel("f", cuda="..."), np.ones(4, np.float32)
    with pytest.raises(jax.errors.JaxRuntimeError, match="the kernel 'f' has no code for host"):
        kernel(x, results=x, blocks=1, threads=1)
    with pytest.raises(TypeError, match="must have a NumPy type"):
        kernel(x, results=x, blocks=1, threads=1, scalars=[1])
