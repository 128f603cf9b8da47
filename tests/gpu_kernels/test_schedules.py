"""The GPU's schedules on the emulator, beside stock XLA, at odd sizes that span many blocks."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

random = np.random.default_rng(0)


def floats(*shape, dtype=np.float32):
    return random.standard_normal(shape).astype(dtype)


def integers(high, *shape, dtype=np.int32):
    return random.integers(0, high, shape).astype(dtype)


def complexes(*shape):
    return floats(*shape) + 1j * floats(*shape)


def check(function, *arguments, tolerance=2e-5, **options):
    """Returns the optimised program."""
    with jax.enable_x64():
        compiled = jax.jit(function, compiler_options=options).lower(*arguments).compile()
        actual = compiled(*arguments)
        expected = jax.jit(function)(*jax.device_put(arguments, jax.devices("cpu")[0]))
    for got, want in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert got.dtype == want.dtype
        if jnp.issubdtype(want.dtype, jnp.inexact):
            got, want = np.asarray(got, np.complex128), np.asarray(want, np.complex128)
            np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.nanmax(np.abs(want)))
        else:
            np.testing.assert_array_equal(got, want)
    return compiled.as_text()


def layer_norm(x, scale):
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * scale


def pendulums(state):
    return lax.scan(lambda s, _: (s + 0.01 * jnp.sin(s[::-1]), s.sum()), state, length=50)


CASES = {
    "map": (lambda x, b: jnp.tanh(x + b) > 0.3, floats(516, 1024), floats(1024)),
    "map_odd": (lambda x, b: x * b[:, None], floats(301, 1001), floats(301)),
    "map_half": (lambda x: x * 2, floats(1 << 20, dtype=jnp.bfloat16)),
    "map_complex": (lambda x: x * x.conj()[::-1], complexes(300_000)),
    "stencil": (lambda x: jnp.pad(x, 1)[2:, 1:-1] + jnp.roll(x, 1, 1) - x, floats(600, 512)),
    "transpose": (lambda x, y: x.T + y, floats(333, 517), floats(517, 333)),
    "transpose_two": (lambda x, y: (x + y * y).transpose(0, 2, 1), floats(5, 70, 200), floats(5, 70, 200)),
    "transpose_bytes": (lambda x: x.transpose(2, 0, 1), integers(100, 30, 20, 256, dtype=np.int8)),
    "sum": (jnp.sum, np.abs(floats(1_000_003))),
    "sum_rows": (lambda x: x.sum(1), floats(700, 300)),
    "sum_long_rows": (lambda x: x.sum(1), floats(3, 100_000, dtype=np.float64)),
    "sum_short_rows": (lambda x: x.sum(1), floats(30_000, 6)),
    "sum_columns": (lambda x: x.sum(0), floats(3001, 130)),
    "sum_even_columns": (lambda x: x.sum(0), floats(512, 1000)),
    "sum_few_columns": (lambda x: x.sum(0), complexes(50_000, 3)),
    "sum_ends": (lambda x: x.sum((0, 2)), floats(50, 37, 90)),
    "any": (lambda x: (x > 3).any(1), floats(200, 1000)),
    "argmax_rows": (lambda x: x.argmax(1), integers(50, 40, 5000)),
    "argmax_columns": (lambda x: x.argmin(0), integers(50, 5000, 40)),
    "argmax_all": (jnp.argmax, integers(1000, 400_000)),
    "softmax": (jax.nn.softmax, floats(301, 1000)),
    "softmax_columns": (lambda x: jax.nn.softmax(x, 0), floats(100, 2000)),
    "softmax_wide": (jax.nn.log_softmax, floats(4, 50_257)),
    "norm_gradient": (
        jax.grad(lambda *a: (layer_norm(*a) ** 3).sum(), (0, 1)),
        floats(515, 384),
        floats(384),
    ),
    "pooling": (
        lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, 5, 5), (1, 2, 2), "SAME"),
        floats(9, 90, 90),
    ),
    "matrix_vector": (lambda a, x: (a @ x, x @ a), floats(520, 520), floats(520)),
    "cumsum": (jnp.cumsum, integers(9, 1_200_001)),
    "cumsum_rows": (lambda x: lax.cumsum(x, 1, reverse=True), floats(70, 2500)),
    "cumsum_columns": (lambda x: jnp.cumsum(x, 0), floats(90, 1000)),
    "cumsum_long_columns": (lambda x: jnp.cumsum(x, 0), floats(1000, 300)),
    "cummax_long_columns": (lambda x: lax.cummax(x, 0), floats(9000, 5)),
    "gather": (lambda x, i: x[i], floats(1000, 64), integers(1000, 3000)),
    "scatter_add": (lambda x, i, u: x.at[i].add(u), floats(50, 64), integers(60, 3000), floats(3000, 64)),
    "scatter_complex": (
        lambda x, i, u: x.at[i].add(u),
        complexes(500),
        integers(500, 40_000),
        complexes(40_000),
    ),
    "scatter_complex_product": (lambda x, i: x.at[i].mul(1j), complexes(500), integers(500, 40_000)),
    "scatter_max": (lambda x, i, u: x.at[i].max(u), floats(500), integers(500, 40_000), floats(40_000)),
    "scatter_bytes": (lambda x, i: x.at[i].add(1), integers(9, 501, dtype=np.uint8), integers(501, 40_000)),
    "scatter_set": (
        lambda x, i, u: x.at[i].set(u),
        floats(50_000),
        random.permutation(50_000),
        floats(50_000),
    ),
    "sort": (jnp.sort, floats(70_001)),
    "argsort_rows": (jnp.argsort, integers(50, 37, 700)),
    "argsort_short_rows": (jnp.argsort, floats(5000, 7)),
    "sort_pairs": (
        lambda *a: lax.sort(a, num_keys=2),
        integers(9, 3, 3000),
        integers(9, 3, 3000),
        floats(3, 3000),
    ),
    "top_k": (lambda x: lax.top_k(x, 40), integers(5000, 5, 20_001).astype(np.float32)),
    "top_1": (lambda x: lax.top_k(x, 1), floats(300, 100)),
    "top_most": (lambda x: lax.top_k(x, 2500), integers(500, 9000)),
    "loop_in_thread": (pendulums, floats(3)),
    "loop_in_block": (pendulums, floats(700)),
    "loop_of_launches": (pendulums, floats(20_000)),
    "branches": (
        lambda x: lax.fori_loop(0, 9, lambda i, x: lax.cond(i % 3 == 0, jnp.flip, jnp.cumsum, x) / 9, x),
        floats(90),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_schedule(name):
    check(*CASES[name])


@pytest.mark.parametrize("shape", [(512, 16, 512), (70, 301, 90), (16, 20_000, 16)])
def test_products_without_libraries(shape):
    rows, depth, columns = shape
    check(
        lambda a, b: jax.nn.relu(a @ b),
        floats(rows, depth),
        floats(depth, columns),
        xla_gpu_use_libraries=False,
    )


def test_deterministic_scatter_adds_in_order():
    places, terms = integers(5, 3000), floats(3000)
    add = jax.jit(
        lambda i, u: jnp.zeros(5).at[i].add(u), compiler_options={"xla_gpu_deterministic_ops": True}
    )
    expected = np.zeros(5, np.float32)
    np.add.at(expected, places, terms)
    np.testing.assert_array_equal(add(places, terms), expected)


def test_a_kernel_may_use_more_arrays_than_a_launch_takes():
    keys, others = integers(50, 9), [integers(99, 9, dtype=(np.int8, np.int32)[i % 2]) for i in range(300)]
    check(lambda *a: lax.sort(a, num_keys=1), keys, *others)


def by_hand(q, k, v, bias):
    logits = 9 * jnp.tanh(jnp.einsum("bqhd,bkhd->bhqk", q, k) / 9) + bias
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(logits), v)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, jnp.bfloat16])
def test_attention_is_fused(dtype):
    tolerance = 3e-2 if dtype == jnp.bfloat16 else 4e-3
    q, k, v = (floats(2, 70, heads, 64, dtype=dtype) for heads in (4, 2, 2))
    causal = lambda *a: jax.nn.dot_product_attention(*a, is_causal=True, implementation="xla")  # noqa: E731
    if dtype != np.float16:  # Stock's CPU has no such product.
        assert "attention of" in check(causal, q, k, v, tolerance=tolerance)
    q, k, v = floats(1, 33, 3, 20) / 3, floats(1, 130, 3, 20), floats(1, 130, 3, 40)
    arguments = (array.astype(dtype) for array in (q, k, v, floats(3, 1, 130)))
    assert "attention of" in check(by_hand, *arguments, tolerance=tolerance)


def test_attention_that_needs_its_scores_or_all_its_bits_is_not_fused():
    arguments = floats(1, 64, 2, 32), floats(1, 64, 2, 32), floats(1, 64, 2, 32), floats(64, 64)
    with jax.default_matmul_precision("highest"):
        assert "attention of" not in check(by_hand, *arguments)
    gradient = jax.value_and_grad(lambda *a: (by_hand(*a) ** 2).sum())
    assert "attention of" not in check(gradient, *arguments, tolerance=4e-3)


def test_half_precision_attention_keeps_its_small_probabilities():
    q, k, v = (
        np.full((1, rows, 1, 16), value, np.float16) for rows, value in [(32, 0), (512, 0), (512, 1000)]
    )
    bias = np.full(512, -17.5, np.float16)
    bias[0], v[0, 0] = 0, 0
    fused = jax.jit(by_hand).lower(q, k, v, bias).compile()
    assert "attention of" in fused.as_text()
    np.testing.assert_allclose(fused(q, k, v, bias), 511_000 * np.exp(-17.5), rtol=2e-3)
