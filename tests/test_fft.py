"""Fourier transforms through JAX, against NumPy in double precision."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

KINDS = ["fftn", "ifftn", "rfftn", "irfftn"]


def operand(kind, shape, dtype=np.float32):
    real, imaginary = np.random.default_rng(0).standard_normal((2, *shape)).astype(dtype)
    return real if kind == "rfftn" else real + 1j * imaginary


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    # A GPU's library does not scale, so there an inverse rounds once more, and twice more on the emulator.
    tolerance = (4 if jax.default_backend() == "cpu" else 6) * np.finfo(actual.dtype).eps
    assert np.linalg.norm(np.asarray(actual) - expected) <= tolerance * np.linalg.norm(expected)


def check(kind, x, **arguments):
    actual = jax.jit(lambda x: getattr(jnp.fft, kind)(x, **arguments))(x)
    assert actual.real.dtype == x.real.dtype
    assert_close(actual, getattr(np.fft, kind)(x.astype(np.result_type(x, np.float64)), **arguments))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "shape, axes",
    [
        ((2,), (0,)),
        ((33, 400), (1,)),
        ((20, 839), (1,)),
        ((100_003,), (0,)),
        ((1 << 20,), (0,)),
        ((2, 1000, 24), (1,)),
        ((30, 50, 7), (2, 0)),
        ((40, 45, 50), (0, 1, 2)),
        ((3, 4, 5, 6, 7), (0, 1, 2, 3, 4)),
    ],
)
def test_shapes(kind, dtype, shape, axes):
    with jax.enable_x64():
        check(kind, operand(kind, shape, dtype), axes=axes)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "shape, axes", [((200, 128, 128), (0, 1, 2)), ((2048, 1600), (0,)), ((3200, 2048), (1,))]
)
def test_arrays_larger_than_the_caches(kind, shape, axes):
    check(kind, operand(kind, shape), axes=axes)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_padding_cropping_and_scaling(kind, norm):
    check(kind, operand(kind, (6, 20, 9)), s=(15, 11), axes=(1, 0), norm=norm)


def test_leading_axes_are_transformed_where_they_are():
    def convolve(x, kernel):
        spectrum = jnp.fft.rfft(x, 64, axis=0) * jnp.fft.rfft(kernel, 64, axis=0)
        return jnp.fft.irfft(spectrum, axis=0, norm="ortho")[:63] / 8

    x, kernel = operand("rfftn", (2, 32, 5))
    compiled = jax.jit(convolve).lower(x, kernel).compile()
    assert " transpose(" not in compiled.as_text() or jax.default_backend() == "gpu"
    expected = np.stack([np.convolve(a, b) for a, b in zip(np.float64(x.T), kernel.T, strict=True)], 1)
    assert_close(compiled(x, kernel), expected)


@pytest.mark.parametrize("length", [16, 17])
def test_gradient_of_energy(length):
    def energy(x):
        return jnp.sum(jnp.fft.irfft(jnp.fft.rfft(x, axis=0), length, axis=0) ** 2)

    x = operand("rfftn", (length, 3))
    assert_close(jax.jit(jax.grad(energy))(x), 2 * x)


def test_nan_stays_in_its_line():
    x = operand("rfftn", (5, 64))
    x[2, 7] = np.nan
    assert np.isnan(jnp.fft.rfft(x)).any(axis=1).tolist() == [False, False, True, False, False]


def test_empty_batch():
    assert jnp.fft.rfft(np.zeros((0, 8), np.float32)).shape == (0, 5)
