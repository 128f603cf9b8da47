"""Factors that LAPACK defines exactly are compared with stock XLA's, and the others by what they satisfy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.lax import linalg as internal
from jax.lax import linalg

from tests.gpu_libraries.support import (
    assert_close,
    check,
    is_nvidia,
    normal,
    on_stock,
    run,
    with_and_without_libraries,
)

SQUARE = pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((13, 13), np.float32),
        ((2, 3, 10, 10), np.complex128),
        ((5, 3, 3), np.complex64),
        ((1, 1), np.float64),
    ],
)
ANY = pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((14, 9), np.float32),
        ((2, 10, 13), np.complex128),
        ((3, 11, 11), np.float64),
        ((5, 4, 3), np.complex64),
    ],
)


def adjoint(a):
    return np.conj(np.swapaxes(a, -1, -2))


def assert_orthonormal(columns):
    assert_close(
        adjoint(columns) @ columns,
        np.broadcast_to(np.eye(columns.shape[-1]), (adjoint(columns) @ columns).shape),
    )


@with_and_without_libraries
@SQUARE
def test_cholesky(shape, dtype, libraries):
    a = normal(*shape, dtype=dtype)
    a = a @ adjoint(a) + np.eye(shape[-1], dtype=dtype)
    if len(shape) > 2:
        a[1] *= -1  # Gives NaN there, and only there.
    calls = check(jnp.linalg.cholesky, a, libraries=libraries)
    assert len(calls) == (libraries and is_nvidia() and shape[-1] > 8)


@with_and_without_libraries
@ANY
def test_lu(shape, dtype, libraries):
    a = normal(*shape, dtype=dtype)
    a[..., 1] = 0  # A singular matrix is factorised all the same.
    (factors, _, permutation), _ = run(linalg.lu, a, libraries=libraries)
    count = min(shape[-2:])
    lower = np.tril(factors, -1)[..., :count] + np.eye(shape[-2], count, dtype=dtype)
    assert_close(lower @ np.triu(factors)[..., :count, :], np.take_along_axis(a, permutation[..., None], -2))
    if not (libraries and np.iscomplexobj(a)):  # Libraries differ on which complex pivot is the largest.
        check(linalg.lu, a, libraries=libraries)


@with_and_without_libraries
@pytest.mark.parametrize("left_side", [True, False])
@pytest.mark.parametrize(
    ("batch", "dtype", "options"),
    [
        ((), np.float32, {"lower": True}),
        ((2,), np.complex64, {"transpose_a": True, "conjugate_a": True}),
        ((), np.complex128, {"lower": True, "transpose_a": True, "unit_diagonal": True}),
    ],
)
def test_triangular_solve(batch, dtype, options, left_side, libraries):
    a = normal(*batch, 12, 12, dtype=dtype) / 4 + 2 * np.eye(12, dtype=dtype)
    b = normal(*batch, *((12, 5) if left_side else (5, 12)), dtype=dtype)
    check(
        lambda a, b: linalg.triangular_solve(a, b, left_side=left_side, **options), a, b, libraries=libraries
    )


@with_and_without_libraries
@ANY
def test_qr(shape, dtype, libraries):
    a = normal(*shape, dtype=dtype)
    check(lambda a: (linalg.qr(a), linalg.qr(a * 1e25, full_matrices=False)[0]), a, libraries=libraries)


@with_and_without_libraries
@pytest.mark.parametrize(
    ("left", "transpose", "dtype"), [(True, True, np.complex64), (False, False, np.float64)]
)
def test_ormqr(left, transpose, dtype, libraries):
    def function(a, c):
        return internal.ormqr(*internal.geqrf(a), c, left=left, transpose=transpose)

    c = normal(*((12, 4) if left else (4, 12)), dtype=dtype)
    check(function, normal(12, 9, dtype=dtype), c, libraries=libraries)


@with_and_without_libraries
@SQUARE
def test_eigh(shape, dtype, libraries):
    a = normal(*shape, dtype=dtype)[..., : shape[-1] // 2 + 1]
    a = a @ adjoint(a) - np.eye(shape[-1], dtype=dtype)  # Half of the eigenvalues are equal.
    lower = shape[-1] % 2 == 1
    half = np.tril(a) if lower else np.triu(a)
    (vectors, values), _ = run(
        lambda a: linalg.eigh(a, lower=lower, symmetrize_input=False), half, libraries=libraries
    )
    assert_close(values, np.linalg.eigvalsh(a.astype(np.complex128)))
    assert_close(vectors * values[..., None, :] @ adjoint(vectors), a)
    assert_orthonormal(vectors)


@with_and_without_libraries
@ANY
@pytest.mark.parametrize(("full", "algorithm"), [(True, None), (False, linalg.SvdAlgorithm.QR)])
def test_svd(shape, dtype, full, algorithm, libraries):
    a = normal(*shape, dtype=dtype)
    a[..., 0], a[..., 1] = 0, a[..., 2]

    def function(a):
        return linalg.svd(a, full_matrices=full, algorithm=algorithm), linalg.svd(
            a, compute_uv=False, algorithm=algorithm
        )

    ((u, values, vt), alone), _ = run(function, a, libraries=libraries)
    count = min(shape[-2:])
    assert_close([values, alone], 2 * [np.linalg.svd(a.astype(np.complex128), compute_uv=False)])
    assert_close(u[..., :count] * values[..., None, :] @ vt[..., :count, :], a)
    assert_orthonormal(u)
    assert_orthonormal(adjoint(vt))


@with_and_without_libraries
def test_nan_spoils_only_its_own_matrix(libraries):
    a = np.stack(2 * [np.eye(5, dtype=np.float32) + 1])
    a[0, 2, 2] = np.nan
    results, _ = run(lambda a: (jnp.linalg.eigh(a), jnp.linalg.svd(a)), a, libraries=libraries)
    for result in jax.tree.leaves(results):
        assert np.isnan(result[0]).any() and np.isfinite(result[1]).all()


@SQUARE
@pytest.mark.parametrize("lower", [True, False])
def test_tridiagonal(shape, dtype, lower):
    a = normal(*shape, dtype=dtype)
    check(lambda a: linalg.tridiagonal(a, lower=lower), a + adjoint(a), tolerance=300 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("dtype", "perturb"), [(np.float64, False), (np.complex128, False), (np.float64, True)]
)
def test_tridiagonal_solve(dtype, perturb):
    below, diagonal, above = (normal(2, 20, dtype=dtype, seed=seed) for seed in range(3))
    diagonal[:, ::3] = 0  # Needs pivoting.
    b = normal(2, 20, 3, dtype=dtype)
    check(
        lambda *a: linalg.tridiagonal_solve(*a, perturb_singular=perturb),
        below,
        diagonal,
        above,
        b,
        tolerance=1e-11,
    )


def test_perturbed_solve_finds_the_null_vector():
    diagonal, beside = np.float64([1, 2, 2, 1]), -np.ones(4)
    x, _ = run(
        lambda *a: linalg.tridiagonal_solve(*a, perturb_singular=True),
        beside,
        diagonal,
        beside,
        np.ones((4, 1)),
    )
    assert_close(x / x[0], np.ones((4, 1)), 1e-12)


def test_long_permutation():
    pivots = np.int32([np.random.default_rng(seed).integers(np.arange(37), 50) for seed in range(2)])
    check(lambda pivots: linalg.lu_pivots_to_permutation(pivots, 50), pivots)


def test_cholesky_update_and_symmetric_product():
    a = normal(9, 9)
    check(linalg.cholesky_update, np.linalg.cholesky(a @ a.T + np.eye(9, dtype=np.float32)).T, normal(9))
    check(lambda a, c: linalg.symmetric_product(a, c, alpha=2.0, beta=0.5), normal(9, 4), a + a.T)


def test_host_routines():
    check(lambda a: linalg.qr(a, pivoting=True), normal(2, 7, 5))
    for dtype in [np.float32, np.complex128]:
        check(linalg.eig, normal(2, 6, 6, dtype=dtype))


def test_threefry_kernel():
    with jax._src.config.threefry_gpu_kernel_lowering(True):
        check(lambda seed: jax.random.bits(jax.random.key(seed), (3, 7)), 5)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (3, 0)])
def test_empty_matrices(shape):
    check(lambda a: (linalg.lu(a), linalg.qr(a), linalg.svd(a)), normal(*shape))


@with_and_without_libraries
def test_programs_lowered_for_a_cpu(libraries):
    def function(a, b):
        positive = a @ a.T + 12 * jnp.eye(12)
        solutions = (
            jnp.linalg.solve(positive, b),
            jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(positive), b),
        )
        return solutions, jnp.linalg.qr(a), jnp.linalg.eigvalsh(positive), jnp.linalg.pinv(a[:7])

    arguments = normal(12, 12, dtype=np.float64), normal(12, 3, dtype=np.float64)
    checks = [jax.export.DisabledSafetyCheck.platform()]
    exported = jax.export.export(jax.jit(function), platforms=["cpu"], disabled_checks=checks)(*arguments)
    assert "lapack_dgetrf" in exported.mlir_module()
    results, calls = run(exported.call, *arguments, libraries=libraries)
    assert_close(results, on_stock(function, *arguments))
    assert bool(calls) == (libraries and is_nvidia())
