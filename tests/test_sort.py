"""Sorts and top-k through JAX, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

DTYPES = [np.bool_, np.int8, np.uint16, np.int32, np.uint32, np.int64, jnp.bfloat16, np.float32, np.float64]


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64():
        yield


def with_ties(shape, dtype, seed=0):
    """Few distinct values, and among floats both zeros, infinities and NaNs of both signs."""
    rng = np.random.default_rng(seed)
    x = rng.integers(-20, 20, shape)
    if jnp.issubdtype(dtype, jnp.floating):
        x = np.where(
            rng.random(shape) < 0.2, rng.choice([-0.0, np.inf, -np.inf, np.nan, -np.nan], shape), x / 4
        )
    return x.astype(dtype)


def stable_order(x, axis=-1):
    return np.argsort(x.astype(np.float32) if x.dtype == jnp.bfloat16 else x, axis, kind="stable")


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert np.asarray(actual).tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape, axis", [((50, 7), 1), ((3, 300, 5), 1), ((70_000,), 0), ((4, 1), 1), ((0, 3), 1)]
)
def test_sort_and_argsort(dtype, shape, axis):
    x = with_ties(shape, dtype)
    values, order = jax.jit(lambda x: (jnp.sort(x, axis), jnp.argsort(x, axis)))(x)
    np.testing.assert_array_equal(order, stable_order(x, axis))
    assert_same_bits(values, np.take_along_axis(x, stable_order(x, axis), axis))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(64, 2000), (300_000,)])
def test_distinct_values_descending(dtype, shape):
    x = np.random.default_rng(0).standard_normal(shape).astype(dtype)
    assert_same_bits(jnp.sort(x, descending=True), -np.sort(-x))
    np.testing.assert_array_equal(jnp.argsort(x, descending=True), stable_order(-x))


@pytest.mark.parametrize(
    "dtypes", [(np.int8, np.float32), (np.int32, np.int32), (np.float64, np.bool_, np.int64)]
)
def test_several_keys(dtypes):
    keys = [with_ties((3, 500), dtype, seed) for seed, dtype in enumerate(dtypes)]
    np.testing.assert_array_equal(jnp.lexsort(keys), np.lexsort(keys))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex(dtype):
    x = (with_ties(200, np.int32) + 1j * with_ties(200, np.int32, seed=1)).astype(dtype)
    assert_same_bits(jnp.sort(x), np.sort(x))


@pytest.mark.parametrize("dtype", DTYPES[1:])
@pytest.mark.parametrize("shape, k", [((100, 8), 2), ((3, 8192), 40), ((2, 3, 100), 100), ((4, 5), 0)])
def test_top_k(dtype, shape, k):
    x = np.random.default_rng(0).integers(0, 100, shape).astype(dtype)
    values, positions = lax.top_k(x, k)
    expected = stable_order(-x.astype(np.float64))[..., :k]
    np.testing.assert_array_equal(positions, expected)
    assert_same_bits(values, np.take_along_axis(x, expected, -1))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_top_k_is_in_total_order(dtype):
    x = np.array([-0.0, -np.nan, 1, np.nan, 0.0, -np.inf, np.inf], dtype)
    assert lax.top_k(x, 7)[1].tolist() == [3, 6, 2, 4, 0, 5, 1]


def test_comparators_become_keys():
    text = (
        jax.jit(lambda *keys: jnp.lexsort(keys))
        .lower(np.zeros(9, np.float32), np.zeros(9, np.int32))
        .compile()
    )
    assert text.as_text().count(" sort(") == 1
