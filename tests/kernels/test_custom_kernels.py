"""Users' kernels in C++, and Pallas kernels in interpret mode. Also run with --platforms=kiln_emulator."""

from pathlib import Path

import jax
import jax.numpy as jnp
import kiln
import numpy as np
import pytest
from jax.experimental import pallas
from numpy.testing import assert_allclose, assert_array_equal

LIBRARY = Path(__file__).with_name("libkernels.so")
X = np.arange(1000, dtype=np.float32)


def reverse(x, like=None, **attributes):
    kiln.ops.load_kernels(LIBRARY)
    return jax.ffi.ffi_call("reverse", x if like is None else like)(x, **attributes)


def test_an_alias_does_not_overwrite_what_is_still_needed():
    x = jnp.array(X)
    assert_array_equal(jax.jit(lambda x: reverse(x, offset=0.5) - x)(x), X[::-1] + 0.5 - X)
    assert_array_equal(x, X)


def test_calls_in_a_loop_that_runs_again():
    """On a GPU, later runs replay a graph."""
    function = jax.jit(lambda x: jax.lax.fori_loop(0, 7, lambda _, x: reverse(x * 2, offset=1), x))
    for shift in range(3):
        assert_array_equal(function(X + shift), (X[::-1] + shift) * 128 + 127)


def test_checks_are_compile_errors():
    with pytest.raises(
        jax.errors.JaxRuntimeError, match="(?s)reverse: it takes one f32 array.*test_custom_kernels.py"
    ):
        jax.jit(reverse).lower(X.astype(np.int32)).compile()
    with pytest.raises(jax.errors.JaxRuntimeError, match="its result 0 must have the shape of its operand 0"):
        jax.jit(lambda x: reverse(x, like=x[1:])).lower(X).compile()


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [({"failure": "on fire"}, "on fire"), ({"offset": "1"}, "the attribute 'offset' must be a real number")],
)
def test_failures_reach_the_caller(attributes, cause):
    if jax.default_backend() != "cpu":
        pytest.skip("a kernel's failure is a fault of the emulated device")
    with pytest.raises(jax.errors.JaxRuntimeError, match=f"reverse: {cause}"):
        reverse(X, **attributes).block_until_ready()


def test_bad_libraries(tmp_path):
    with pytest.raises(RuntimeError, match="cannot load kernels: .*missing.so"):
        kiln.ops.load_kernels(tmp_path / "missing.so")
    with pytest.raises(RuntimeError, match="does not define KilnKernelAt"):
        kiln.ops.load_kernels(np._core._multiarray_umath.__file__)
    kiln.ops.load_kernels(LIBRARY)
    (tmp_path / "twin.so").write_bytes(LIBRARY.read_bytes())
    with pytest.raises(RuntimeError, match="'reverse' is already registered for host"):
        kiln.ops.load_kernels(tmp_path / "twin.so")


def test_pallas_with_a_grid_and_an_accumulator():
    def kernel(a, b, out):
        @pallas.when(pallas.program_id(2) == 0)
        def _():
            out[...] = jnp.zeros_like(out)

        out[...] += a[...] @ b[...]

    block = lambda place: pallas.BlockSpec((8, 8), place)
    multiply = pallas.pallas_call(
        kernel,
        jax.ShapeDtypeStruct((16, 24), np.float32),
        grid=(2, 3, 4),
        in_specs=[block(lambda i, j, k: (i, k)), block(lambda i, j, k: (k, j))],
        out_specs=block(lambda i, j, k: (i, j)),
        interpret=True,
    )
    a, b = X[:512].reshape(16, 32) % 7, X[:768].reshape(32, 24) % 5
    compiled = jax.jit(multiply).lower(a, b).compile()
    assert "callback" not in compiled.as_text()
    assert_allclose(compiled(a, b), a @ b)
