"""Operations that the passes replace by others, against NumPy and SciPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def inlined(function, *arguments):
    """Runs `function` once in a loop and once on a batch, where no LAPACK call may remain."""
    for mapped in (lambda *xs: lax.map(lambda x: function(*x), xs), jax.vmap(function)):
        compiled = jax.jit(mapped).lower(*arguments).compile()
        assert "custom-call" not in compiled.as_text()
        yield compiled(*arguments)


@pytest.mark.parametrize("reverse", [False, True])
def test_cumulative_operations(reverse):
    x = normal(37, 5)
    order = slice(None, None, -1 if reverse else 1)
    for function, ufunc in [(lax.cumsum, np.add), (lax.cummax, np.maximum), (lax.cumlogsumexp, np.logaddexp)]:
        assert_allclose(function(x, reverse=reverse), ufunc.accumulate(x[order])[order], atol=1e-5)


def test_a_long_cumulative_sum_is_not_quadratic():
    assert_array_equal(jnp.cumsum(np.ones(1 << 22, np.int32)), np.arange(1 << 22) + 1)


@pytest.mark.parametrize("size, stride", [(2, 2), (3, 2), (4, 1)])
def test_gradient_of_max_pooling(size, stride):
    x = normal(9, 10).round()  # With ties, which the first element wins.
    expected = np.zeros_like(x)
    for i in range(0, 9 - size + 1, stride):
        for j in range(0, 10 - size + 1, stride):
            row, column = divmod(x[i : i + size, j : j + size].argmax(), size)
            expected[i + row, j + column] += 1
    pool = lambda x: lax.reduce_window(x, -np.inf, lax.max, (size, size), (stride, stride), "VALID").sum()
    assert_array_equal(jax.grad(pool)(x), expected)


@pytest.mark.parametrize("order", [1, 3, 6])
def test_tiny_cholesky(order):
    x = normal(64, order, order)
    matrices = x @ x.mT + np.eye(order, dtype=np.float32)
    expected = np.linalg.cholesky(matrices)
    matrices[5, -1, -1] = -1
    expected[5] = np.tril(np.full((order, order), np.nan))
    for factors in inlined(jnp.linalg.cholesky, matrices):
        assert_allclose(factors, expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(3, 3), (2, 4), (4, 2)])
def test_tiny_lu(shape):
    matrices = normal(64, *shape)
    expected = [scipy.linalg.lu_factor(matrix) for matrix in matrices]
    for factors, pivots, _ in inlined(lax.linalg.lu, matrices):
        assert_allclose(factors, [factor for factor, _ in expected], atol=1e-5)
        assert_array_equal(pivots, [rows for _, rows in expected])


@pytest.mark.parametrize(
    "left_side, lower, transpose", [(True, True, False), (True, False, True), (False, True, True)]
)
def test_tiny_triangular_solve(left_side, lower, transpose):
    a, b = normal(64, 4, 4) + 6 * np.eye(4, dtype=np.float32), normal(64, 4, 4)
    triangle = np.tril(a) if lower else np.triu(a)
    inverse = np.linalg.inv(triangle.mT if transpose else triangle)
    solve = lambda a, b: lax.linalg.triangular_solve(
        a, b, left_side=left_side, lower=lower, transpose_a=transpose
    )
    for solution in inlined(solve, a, b):
        assert_allclose(solution, inverse @ b if left_side else b @ inverse, atol=1e-5)


def test_triangular_solve_of_a_type_that_lapack_lacks():
    a, b = np.triu(normal(20, 20) + 8 * np.eye(20)).astype(np.float16), normal(20, 3).astype(np.float16)
    expected = np.linalg.solve(a.astype(float), b.astype(float))
    assert_allclose(lax.linalg.triangular_solve(a, b, left_side=True), expected, atol=1e-3)


def test_transposed_convolution():
    x, kernel = normal(7), normal(5)
    dilated = np.zeros(19, np.float32)
    dilated[::3] = x
    result = lax.conv_general_dilated(x[None, None], kernel[None, None], [1], [(4, 4)], lhs_dilation=[3])
    assert_allclose(result[0, 0], np.correlate(dilated, kernel, "full"), atol=1e-6)


def test_complex_product_and_bitcast():
    x = normal(5, 12).view(np.complex64)
    assert_allclose(jnp.asarray(x) @ x.T, x @ x.T, atol=1e-5)
    assert_array_equal(lax.bitcast_convert_type(normal(9), np.uint8), normal(9, 1).view(np.uint8))


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_operations_that_newer_jax_lowers_to_newer_stablehlo(dtype):
    x = jnp.array([1, 2, 4], dtype)
    assert jnp.polyval(jnp.array([2, -3, 1], dtype), x).tolist() == [0, 3, 21]
    assert jnp.exp2(x).tolist() == pytest.approx([2, 4, 16], rel=2 * float(jnp.finfo(dtype).eps))
    assert jnp.log2(x).tolist() == pytest.approx([0, 1, 2], rel=2 * float(jnp.finfo(dtype).eps))
