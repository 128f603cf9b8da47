"""Targets of the XLA FFI: jaxlib's LAPACK routines and a user's own."""

import ctypes

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

X = np.ones((2, 3), np.float32)


@pytest.fixture(scope="module", autouse=True)
def register_targets(request):
    library = ctypes.CDLL(str(request.path.with_name("libffi_targets.so")))
    library.counter_type_id.restype = library.counter_type_info.restype = ctypes.c_void_p
    capsule = jax.ffi.pycapsule
    jax.ffi.register_ffi_target("scale_by_position", capsule(library.scale_by_position))
    jax.ffi.register_ffi_type(
        "counter",
        {"type_id": capsule(library.counter_type_id()), "type_info": capsule(library.counter_type_info())},
    )
    jax.ffi.register_ffi_target(
        "count", {"instantiate": capsule(library.make_counter), "execute": capsule(library.count)}
    )


def scale_by_position(x, factor, **options):
    return jax.ffi.ffi_call("scale_by_position", x, **options)(x, factor=np.float32(factor))


def test_attributes_and_layouts():
    assert_array_equal(scale_by_position(X, 2), [[0, 2, 4], [6, 8, 10]])
    by_columns = scale_by_position(X, 1, input_layouts=[(1, 0)], output_layouts=(1, 0))
    assert_array_equal(by_columns, [[0, 2, 4], [1, 3, 5]])


def test_an_error_reaches_the_caller_through_later_programs():
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="the factor is negative"):
        np.asarray(scale_by_position(X, -1) + 1)


def test_state_lasts_from_run_to_run():
    count = jax.jit(jax.ffi.ffi_call("count", jax.ShapeDtypeStruct((), np.int32), has_side_effect=True))
    assert [int(count()) for _ in range(3)] == [0, 1, 2]


def test_lapack():
    matrices = np.random.default_rng(0).standard_normal((3, 20, 20), np.float32) + 6 * np.eye(
        20, dtype=np.float32
    )
    assert_allclose(jnp.linalg.inv(matrices), np.linalg.inv(matrices), atol=1e-5)
    assert_allclose(jnp.linalg.svdvals(matrices), np.linalg.svd(matrices, compute_uv=False), rtol=1e-4)
    assert_allclose(jnp.matmul(*jnp.linalg.qr(matrices)), matrices, atol=1e-5)
