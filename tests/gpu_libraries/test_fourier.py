import jax.numpy as jnp
import numpy as np
import pytest

from tests.gpu_libraries.support import assert_close, normal, run, with_and_without_libraries


@with_and_without_libraries
@pytest.mark.parametrize(
    ("name", "shape", "dtype", "options"),
    [
        ("fft", (3, 360), np.complex64, {}),
        ("fft", (2 * 17 * 19,), np.complex128, {}),
        ("ifft", (2, 2 * 131), np.complex64, {}),
        ("fft", (257, 3), np.complex128, {"axis": 0}),
        ("ifft", (2, 12, 5), np.complex64, {"axis": 1}),
        ("fftn", (4, 1, 6, 5), np.complex64, {}),
        ("ifftn", (6, 2, 9), np.complex128, {"axes": (2, 0)}),
        ("rfft", (3, 50), np.float32, {}),
        ("rfft", (4, 1), np.float32, {}),
        ("rfftn", (7, 3, 10), np.float64, {"axes": (2, 0)}),
        ("irfft", (3, 26), np.complex64, {}),
        ("irfft", (9, 2), np.complex128, {"n": 17, "axis": 0}),
        ("irfft", (3, 2), np.complex64, {}),
        ("irfftn", (2, 6, 5, 4), np.complex64, {"axes": (1, 2, 3)}),
    ],
)
def test_transforms(name, shape, dtype, options, libraries):
    x = normal(*shape, dtype=dtype)
    # The operand is returned too, since the library's real inverse overwrites its own.
    (result, same), calls = run(
        lambda x: (getattr(jnp.fft, name)(x, **options), x + 0), x, libraries=libraries
    )
    wide = x.astype(np.promote_types(dtype, np.float64))
    assert_close(result, getattr(np.fft, name)(wide, **options), 8 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(same, x)
    assert bool(calls) == (libraries and shape[-1] > 1)
