"""Programs large enough to be tiled, streamed and updated in place, against NumPy in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal


def integers(*shape, seed=0):
    """Floats whose sums and products are exact in any order."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(np.float32)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize("rows", [1024, 1023, 1021, 2])
@pytest.mark.parametrize("columns", [1024, 1001, 400_003])
def test_reductions_down_the_columns(rows, columns):
    rows = min(rows, 6) if columns > 100_000 else rows
    matrix, vector = integers(rows, columns), integers(rows, seed=1)
    product, largest, where = jax.jit(lambda m, v: (v @ m, m.max(0), m.argmax(0)))(matrix, vector)
    assert_array_equal(product, vector @ matrix)
    assert_array_equal(largest, matrix.max(0))
    assert_array_equal(where, matrix.argmax(0))


@pytest.mark.parametrize("size", [7, 100, 5000, 300_001])
def test_argmax_finds_the_first_nan(size):
    x = normal(size)
    x[[size // 3, size // 3 + 1, size // 2, size - 1]] = np.nan
    assert jax.jit(jnp.argmax)(x) == size // 3


def test_a_long_sum_does_not_drift():
    x = np.full(30_000_000, 0.1, np.float32)
    assert_allclose(jax.jit(jnp.sum)(x), x.sum(dtype=np.float64), rtol=2e-5)
    assert_allclose(jax.jit(lambda x: x.reshape(-1, 16).sum(0))(x), x[::16].sum(dtype=np.float64), rtol=2e-5)


@pytest.mark.parametrize("length", [97, 700])
def test_attention(length):
    q, k, v = (normal(3, length, 40, seed=seed) for seed in range(3))
    visible = np.tri(length, dtype=bool)

    def attend(q, k, v, xp):
        scores = xp.where(visible, q @ k.swapaxes(1, 2) / 6, -np.inf)
        weights = xp.exp(scores - scores.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True) @ v

    expected = attend(*(x.astype(np.float64) for x in (q, k, v)), np)
    assert_allclose(jax.jit(lambda *qkv: attend(*qkv, jnp))(q, k, v), expected, atol=1e-5)


def test_unrounded_bfloat16_is_closer_and_consistent():
    dtype = jnp.bfloat16
    a, b = normal(300, 70).astype(dtype), normal(300, 70, seed=1).astype(dtype)

    def chain(a, b):
        y = (a * b + a) * b - a
        return y, (y == y.max(1, keepdims=True)).any(1)

    y, finds_its_maximum = jax.jit(chain)(a, b)
    exact = chain(a.astype(np.float64), b.astype(np.float64))[0]
    assert_allclose(np.asarray(y, np.float64), exact, rtol=float(jnp.finfo(dtype).eps), atol=1e-5)
    assert finds_its_maximum.all()


@pytest.mark.parametrize("shape", [(9, 11), (150, 203)])
def test_stencils_in_a_loop(shape):
    def step(previous, u, xp):
        ring = xp.roll(u, 1, 0) - xp.roll(u, -3, 1) + xp.pad(u, 1)[2:, :-2] - previous
        inner = u[2:, 1:-1] - u[1:-1, :-2]
        if xp is jnp:
            return u.at[1:-1, 1:-1].set(inner), ring % 7
        u = u.copy()
        u[1:-1, 1:-1] = inner
        return u, ring % 7

    state = integers(*shape), integers(*shape, seed=1)
    actual = jax.jit(lambda state: lax.fori_loop(0, 11, lambda _, s: step(*s, jnp), state))(state)
    for _ in range(11):
        state = step(*state, np)
    assert_array_equal(actual, state)


def test_points_in_three_dimensions():
    def forces(x):
        delta = (x[:, None] - x) % 3
        return (delta * (delta**2).sum(-1, keepdims=True)).sum(1), delta.max(0)

    x = integers(150, 3)
    assert_array_equal(jax.jit(forces)(x), forces(x))


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_that_stops_short_keeps_the_rest_of_its_output(reverse):
    def fill(trips):
        def write(i, rows):
            return rows.at[19 - i if reverse else i].set(i * jnp.ones(300))

        return lax.fori_loop(0, trips, write, jnp.full((20, 300), -1.0))[:, 7]

    for trips in (19, 20):
        expected = np.where(np.arange(20) < trips, np.arange(20), -1)
        assert_array_equal(jax.jit(fill, static_argnums=0)(trips), expected[::-1] if reverse else expected)


def test_gradient_of_a_recurrence():
    def loss(weights, inputs):
        return lax.scan(lambda h, x: (jnp.clip(h @ weights + x, -9, 9), h.sum()), inputs[0], inputs)[1].sum()

    def unrolled(weights, inputs):
        h, total = inputs[0], 0
        for x in inputs:
            h, total = jnp.clip(h @ weights + x, -9, 9), total + h.sum()
        return total

    for batch in ((), (3,)):
        weights, inputs = normal(64, 64) / 8, normal(6, *batch, 64, seed=1)
        expected = jax.jit(jax.grad(unrolled))(weights, inputs)
        assert_allclose(jax.jit(jax.grad(loss))(weights, inputs), expected, atol=1e-4)


def test_histograms():
    where = np.random.default_rng(0).integers(0, 110, 200_000)
    weights = integers(200_000, seed=1) * np.float32(where % 7)
    sums, peaks = jax.jit(lambda i, w: (jnp.ones(100).at[i].add(w), jnp.ones(100).at[i].max(w)))(
        where, weights
    )
    assert_array_equal(sums, 1 + np.bincount(where, weights)[:100])
    assert_array_equal(peaks, [max(1, weights[where == i].max()) for i in range(100)])


def test_half_precision_scatter_accumulates_in_single():
    counts = jax.jit(lambda i: jnp.zeros(2, jnp.bfloat16).at[i].add(1))(np.zeros(1024, np.int32))
    assert_array_equal(counts, [1024, 0])


def test_large_bitcasts_between_widths():
    x = normal(3000, 5)
    halves = jax.jit(lambda x: lax.bitcast_convert_type(-x, jnp.uint16).at[0, 0, 0].add(0))(x)
    assert_array_equal(halves, (-x).view(np.uint16).reshape(3000, 5, 2))
    assert_array_equal(jax.jit(lambda h: -lax.bitcast_convert_type(h, jnp.float32))(halves), x)


@pytest.mark.parametrize("side", [255, 256, 601])
def test_gram_matrices(side):
    x = integers(2, 512, side)
    tall, wide = jax.jit(lambda x, y: (x.mT @ x, y @ y.T))(x, x[0].T.copy())
    assert_array_equal(tall, x.mT @ x)
    assert_array_equal(wide, x[0].T @ x[0])


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
@pytest.mark.parametrize("shape", [(3, 30, 41, 64), (2, 33, 18, 50)])
def test_depthwise_convolution(shape, dtype):
    x, taps = integers(*shape), integers(3, 3, 1, shape[3], seed=1)
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    expected = sum(
        padded[:, i : i + shape[1], j : j + shape[2]] * taps[i, j] for i in range(3) for j in range(3)
    )
    layout = {"dimension_numbers": ("NHWC", "HWIO", "NHWC"), "feature_group_count": shape[3]}
    actual = lax.conv_general_dilated(x.astype(dtype), taps.astype(dtype), (1, 1), "SAME", **layout)
    assert_array_equal(np.asarray(actual, np.float32), expected)


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16, jnp.float8_e5m2, jnp.float8_e4m3fn])
def test_moving_narrow_floats_keeps_the_bits_of_nans(dtype):
    word = np.dtype(f"u{np.dtype(dtype).itemsize}")
    bits = np.arange(np.iinfo(word).max + 1).astype(word)
    odd = np.arange(bits.size) % 2 == 1

    def move(numpy, x):
        return (
            numpy.where(odd, x, x[::-1]),
            numpy.concatenate([x[-8:], x[:-8]])[::3],
            numpy.pad(x, 3)[1:-1],
            x[bits[::-1] // 2 * 2],
            x.reshape(16, -1).T,
        )

    for moved, expected in zip(
        jax.jit(lambda x: move(jnp, x))(bits.view(dtype)), move(np, bits), strict=True
    ):
        assert_array_equal(np.asarray(moved).view(word), expected)
    through = jax.jit(lambda b: jnp.where(odd, b.view(dtype), b[::-1].view(dtype)).view(word))
    assert_array_equal(through(bits), np.where(odd, bits, bits[::-1]))


def test_a_split_sum_beside_another_result():
    """The two programs have the same kernel, with their arrays numbered differently."""
    x, y = integers(2, 1 << 20)
    total, product = jax.jit(lambda x, y: (x.sum(), x * y))(x, y)

    def other_way(x, y):
        total = x.sum()
        return x * y, total

    product_again, total_again = jax.jit(other_way)(x, y)
    assert total == total_again == x.sum()
    assert_array_equal([product, product_again], [x * y, x * y])


def test_trees_of_sums_do_not_unfold():
    def in_pairs(x):
        while x.size > 1:
            x = x[::2] + x[1::2]
        return x[0]

    def by_axes(numpy, x):
        while x.ndim > 0:
            x = numpy.sum(x, 0) if x.ndim % 2 else numpy.max(x, 0)
        return x

    x = integers(*[2] * 20)
    assert jax.jit(in_pairs)(x.ravel()) == x.sum()
    assert jax.jit(lambda x: by_axes(jnp, x))(x) == by_axes(np, x)


@pytest.mark.parametrize("rows", [[6], [6, 35, 10, 21]])
def test_a_long_chain_of_shuffles(rows):
    def shuffle(x):
        for i in range(100):
            x = x.reshape(rows[i % len(rows)], -1)[::-1].T.ravel()
        return x

    x = np.arange(210, dtype=np.int32)
    assert_array_equal(jax.jit(shuffle)(x), shuffle(x))


@pytest.mark.parametrize("shape", [(), (19,), (20_001,)])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_a_function_that_is_called_gives_the_bits_of_one_that_is_inlined(shape, dtype):
    def sines(x):
        for _ in range(20):
            x = jnp.sin(x)
        return x

    x = (normal(*shape) * 1e6).astype(dtype)
    assert_array_equal(jax.jit(sines)(x), sines(x))


@pytest.mark.parametrize("exponent", [4.0, -2.0, -4.0, 0.2])
def test_a_constant_power_of_one_double(exponent):
    with jax.enable_x64():
        result = jax.jit(lambda x: lax.pow(x, np.float64(exponent)))(np.float64(1.7))
    assert_allclose(result, 1.7**exponent, rtol=1e-15)


@pytest.mark.parametrize("checked", ["1", "start"])
@pytest.mark.parametrize("isa", ["AVX2", "SSE4_2"])
def test_vectors_that_overhang_an_array_read_only_the_array(run_python, isa, checked):
    run_python(
        """
        def shifts(xp, x):
            views = [x, x[::-1], x[::3], x[::-2]]
            return [xp.pad(view, margin) for view in views for margin in (1, 45)] + [xp.roll(x, 7)]

        for dtype in (np.int8, jnp.bfloat16, np.complex64):
            x = (np.arange(1021) % 101 + 1).astype(dtype)
            for result, expected in zip(jax.jit(lambda x: shifts(jnp, x))(x), shifts(np, x), strict=True):
                assert (np.asarray(result) == expected).all()
        """,
        KILN_CHECKED=checked,
        KILN_FLAGS=f"--xla_cpu_max_isa={isa}",
    )
