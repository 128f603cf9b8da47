import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tests.gpu_libraries.support import check, is_nvidia, normal

NHWC, NCHW = ("NHWC", "HWIO", "NHWC"), ("NCHW", "OIHW", "NCHW")


@pytest.mark.parametrize(
    ("image", "kernel", "layout", "options"),
    [
        ((2, 12, 11, 8), (3, 3, 8, 12), NHWC, {"window_strides": (1, 1), "padding": "SAME"}),
        ((4, 12, 11, 8), (3, 3, 8, 12), NHWC, {"window_strides": (2, 2), "padding": "SAME"}),
        ((4, 8, 17, 15), (12, 8, 3, 2), NCHW, {"window_strides": (3, 2), "padding": ((2, 2), (-1, 3))}),
        (
            (4, 8, 15, 16),
            (12, 8, 3, 3),
            NCHW,
            {"window_strides": (2, 1), "padding": "VALID", "rhs_dilation": (2, 3)},
        ),
        (
            (4, 13, 13, 12),
            (3, 3, 4, 15),
            NHWC,
            {"window_strides": (2, 2), "padding": "SAME", "feature_group_count": 3},
        ),
        (
            (2, 7, 6, 8),
            (4, 3, 8, 12),
            NHWC,
            {"window_strides": (1, 1), "padding": ((4, 1), (0, 2)), "lhs_dilation": (2, 3)},
        ),
        ((3, 80, 12), (5, 12, 16), ("NWC", "WIO", "NWC"), {"window_strides": (2,), "padding": "SAME"}),
        ((2, 4, 7, 8, 9), (6, 4, 3, 3, 3), None, {"window_strides": (1, 2, 1), "padding": "SAME"}),
    ],
)
def test_convolution_and_gradients(image, kernel, layout, options):
    def function(x, w):
        y, pull_back = jax.vjp(
            lambda x, w: lax.conv_general_dilated(x, w, dimension_numbers=layout, **options), x, w
        )
        return y, pull_back(jnp.sin(y))

    calls = check(function, normal(*image), normal(*kernel) / 8)
    assert len(calls) == 3 or not is_nvidia()


@pytest.mark.parametrize(
    ("operand", "result"), [(jnp.bfloat16, None), (jnp.float16, np.float32), (np.float64, None)]
)
def test_types(operand, result):
    def function(x, w):
        return lax.conv(x, w, (1, 1), "SAME", preferred_element_type=result)

    calls = check(function, normal(2, 8, 10, 10, dtype=operand), normal(8, 8, 3, 3, dtype=operand))
    assert len(calls) == 1 or not is_nvidia()
