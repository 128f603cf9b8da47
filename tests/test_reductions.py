"""An initial value counts once and terms keep their order, whatever the combiner and the number of lanes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal


def add_pairs(a, b):
    return a[0] + b[0], a[1] + b[1]


@pytest.mark.parametrize("size", [3, 100, 100_000])
def test_reduce_of_pairs(size):
    x = np.arange(size, dtype=np.int32) % 7

    def sums(x):
        return lax.reduce((x, 2 * x), (np.int32(5), np.int32(1)), add_pairs, (0,))

    for function in (sums, jax.jit(sums)):
        assert_array_equal(function(x), (x.sum() + 5, 2 * x.sum() + 1))


@pytest.mark.parametrize("size, dilation", [(2, 3), (20, 1), (40, 1)])
def test_windows_skip_padding_and_holes(size, dilation):
    x = np.arange(40, dtype=np.int32)
    spread = np.zeros(39 * dilation + 1, np.int32)
    spread[::dilation] = x
    expected = np.convolve(spread, np.ones(size, np.int32))[: spread.size]

    def sums(x):
        window = (size,), (1,), [(size - 1, 0)], (dilation,)
        pair = lax.reduce_window((x, x), (np.int32(5), np.int32(0)), add_pairs, *window)
        return *pair, lax.reduce_window(x, np.int32(1), lax.add, *window)

    for results in (sums(x), jax.jit(sums)(x), jax.jit(lambda: sums(x))()):
        assert_array_equal(results, (expected + 5, expected, expected + 1))


def test_a_window_is_combined_in_order():
    x = np.arange(35, dtype=np.int32).reshape(5, 7) % 10

    def digits(x):
        window = (2, 2), (2, 1), [(1, 0), (-1, 0)], (1, 1), (1, 3)
        return lax.reduce_window(x, np.int32(7), lambda total, digit: 10 * total + digit, *window)

    rows = [x[:1], x[1:3], x[3:5]]
    expected = [[int("7" + "".join(map(str, row[:, [j, j + 3]].flat))) for j in (1, 2, 3)] for row in rows]
    for function in (digits, jax.jit(digits)):
        assert_array_equal(function(x), expected)


def compose(first, second):
    """Of maps x -> a x + b, which is associative and far from commutative."""
    return second[0] * first[0], second[0] * first[1] + second[1]


def compose_along_last_axis(a, b):
    later = np.cumprod(a[..., ::-1], axis=-1, dtype=np.uint32)[..., ::-1]
    return later[..., 0], (later[..., 1:] * b[..., :-1]).sum(-1, np.uint32) + b[..., -1]


def affine_maps(*shape):
    a, b = np.random.default_rng(0).integers(0, 2**32, (2, *shape), np.uint32)
    return a | 1, b


@pytest.mark.parametrize(
    "shape, axes",
    [((100,), (0,)), ((300_001,), (0,)), ((3, 700), (1,)), ((700, 40), (0,)), ((30, 5, 3000), (2, 0))],
)
@pytest.mark.parametrize("transposed", [False, True])
def test_a_combiner_need_not_commute(shape, axes, transposed):
    maps = affine_maps(*shape)

    def composition(*maps):
        maps = tuple(x.T if transposed else x for x in maps)
        return lax.reduce(maps, (np.uint32(1), np.uint32(0)), compose, axes)

    kept = [axis for axis in range(len(shape)) if axis not in axes]
    rows = [x.transpose(kept + sorted(axes)).reshape([shape[axis] for axis in kept] + [-1]) for x in maps]
    results = jax.jit(composition)(*(x.T.copy() if transposed else x for x in maps))
    assert_array_equal(results, compose_along_last_axis(*rows))


def test_nor_need_that_of_a_window():
    maps = affine_maps(6, 200)

    def compositions(*maps):
        return lax.reduce_window(maps, (np.uint32(1), np.uint32(0)), compose, (2, 100), (2, 100), "VALID")

    windows = [x.reshape(3, 2, 2, 100).swapaxes(1, 2).reshape(3, 2, 200) for x in maps]
    assert_array_equal(jax.jit(compositions)(*maps), compose_along_last_axis(*windows))


@pytest.mark.parametrize("shape", [(40, 64), (700, 512)])
def test_argmax_of_a_transpose_finds_its_first_nan(shape):
    x = np.zeros(shape, np.float32)
    x[0, 19] = x[20, 3] = x[1, 35] = np.nan
    assert jax.jit(lambda x: x.T.argmax())(x) == x.T.argmax()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_sum_of_negative_zeros_from_negative_zero(dtype):
    x = np.full(100, -0.0, dtype)
    assert np.signbit(jax.jit(lambda x: lax.reduce((x,), (x[0],), lambda a, b: (a[0] + b[0],), (0,)))(x))


@pytest.mark.parametrize("padding", [(1, 1), (99, 0), (0, 99)])
def test_an_initial_value_counts_once_though_the_combiner_does_not_commute(padding):
    def last_set(a, b):
        return lax.select(b != 0, b, a)

    x = np.zeros(100, np.int32)
    x[[3, 70, 99]] = 5, 6, 7
    size = sum(padding) + 1
    result = jax.jit(lambda x: lax.reduce_window(x, np.int32(-1), last_set, (size,), (1,), [padding]))(x)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, padding), size)
    assert_array_equal(result, [[-1, *window[window != 0]][-1] for window in windows])


def test_a_combiner_with_a_loop_is_not_tried_out():
    def greatest_common_divisor(a, b):
        """By subtraction, which never ends on two zeros."""
        step = lambda pair: (jnp.minimum(*pair), abs(pair[0] - pair[1]))
        unfinished = lambda pair: (pair[0] != 0) == (pair[1] != 0)
        return sum(lax.while_loop(unfinished, step, (a, b)))

    x = np.arange(2, 102, dtype=np.int32) * 6
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"cannot compile while .* inside a combiner"):
        jax.jit(lambda x: lax.reduce(x, np.int32(0), greatest_common_divisor, (0,)))(x)
