"""Programs whose weights are constants: they are folded and packed when compiled, and may use Winograd."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

random = np.random.default_rng(0)


def whole(*shape):
    return random.integers(-4, 5, shape).astype(np.float32)


def optimized(function, *arguments, **flags):
    return jax.jit(function).lower(*arguments).compile(flags).as_text()


def convolve(x, weights, layouts=("NHWC", "HWIO", "NHWC"), stride=1, **options):
    return lax.conv_general_dilated(
        x, weights, (stride, stride), "SAME", dimension_numbers=layouts, **options
    )


@pytest.mark.parametrize("rows", [1, 2, 13, 61, 1100])
@pytest.mark.parametrize("depth, columns", [(70, 64), (1100, 192), (90, 100)])
def test_packed_products(rows, depth, columns):
    x, plain, transposed = whole(rows, depth), whole(depth, columns), whole(columns, depth)
    first, second = jax.jit(lambda x: (jax.nn.relu(x @ plain + 1), jnp.einsum("md,nd->mn", x, transposed)))(x)
    np.testing.assert_array_equal(first, np.maximum(x @ plain + 1, 0))
    np.testing.assert_array_equal(second, x @ transposed.T)


def test_weights_with_other_readers_keep_their_order():
    x, weights, batched = whole(3, 20, 128), whole(128, 128), whole(3, 128, 128)

    def function(numpy, x, rows):
        table = numpy.asarray(weights)
        return x @ table + table[rows], x @ numpy.asarray(batched)[:, ::-1]

    for actual, expected in zip(
        jax.jit(lambda *a: function(jnp, *a))(x, np.arange(20)), function(np, x, np.arange(20))
    ):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    "layouts", [("NHWC", "OIHW", "NHWC"), ("NCHW", "OIHW", "NCHW"), ("HWNC", "WHOI", "CNWH")]
)
@pytest.mark.parametrize("stride", [1, 2])
def test_convolutions_agree_with_those_of_arguments(layouts, stride):
    sizes = {"N": 2, "H": 13, "W": 18, "C": 48}, {"O": 128, "I": 48, "H": 3, "W": 3}
    x, weights = (whole(*(size[axis] for axis in layout)) for size, layout in zip(sizes, layouts))

    def function(x, weights=weights):
        return convolve(x, weights, layouts, stride)

    assert ("kiln_winograd" in optimized(function, x)) == (stride == 1)
    np.testing.assert_allclose(
        jax.jit(function)(x), jax.jit(function)(x, weights), atol=2e-3 if stride == 1 else 0
    )


def test_winograd_keeps_to_the_default_precision_and_finite_constants():
    x, weights = whole(1, 16, 16, 32), whole(3, 3, 32, 32)
    assert "winograd" in optimized(lambda x: convolve(x, weights), x)
    assert "winograd" not in optimized(lambda x: convolve(x, weights), x, xla_disable_hlo_passes="winograd")
    assert "winograd" not in optimized(lambda x: convolve(x, weights, precision="highest"), x)
    assert "winograd" not in optimized(lambda x: convolve(x, weights, precision="high"), x)
    assert "winograd" not in optimized(convolve, x, weights)
    weights[0, 0, 0, 0] = np.inf
    assert "winograd" not in optimized(lambda x: convolve(x, weights), x)


def test_an_input_under_a_mask_does_not_reach_the_output():
    x, weights = whole(1, 16, 16, 32), whole(3, 3, 32, 32)
    weights[::2, :, :, 5] = 0
    x[:, 1::2] *= 2.0**80
    actual = jax.jit(lambda x: convolve(x, weights))(x)
    np.testing.assert_array_equal(actual[:, ::2, :, 5], convolve(x, weights)[:, ::2, :, 5])


def test_winograd_overflows_only_where_the_sum_does():
    x, weights = np.full((1, 16, 16, 32), 2.0**127, np.float32), whole(3, 3, 32, 32) * 2.0**-20
    x[:, ::2] *= -1
    np.testing.assert_array_equal(jax.jit(lambda x: convolve(x, weights))(x), convolve(x, weights))


def test_what_follows_from_weights_is_folded_unless_it_grows():
    x, weights, variance = whole(16, 128), whole(128, 128), np.full(128, 4, np.float32) ** whole(128)

    def normalized(x):
        return x @ (jnp.abs(weights) / jnp.sqrt(variance))

    assert not any(word in optimized(normalized, x) for word in (" abs(", " sqrt(", " divide("))
    np.testing.assert_array_equal(jax.jit(normalized)(x), x @ (np.abs(weights) / np.sqrt(variance)))
    quantized = weights.astype(np.int8)
    assert "s8[128,128]" in optimized(lambda x: x @ (jnp.asarray(quantized) * variance), x)
