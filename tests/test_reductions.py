"""An initial value counts once, whatever the combiner, the padding and the number of lanes."""

import jax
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
