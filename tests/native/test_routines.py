"""Each kind of step in native output, run from a C program: KILN_TEST_TARGET says for which processor."""

import os
import subprocess
import sys
from pathlib import Path

os.environ["JAX_PLATFORMS"] = "kiln"

import jax
import jax.numpy as jnp
import kiln
import numpy as np
import pytest
import scipy.linalg
from jax import lax

TARGET = os.environ.get("KILN_TEST_TARGET", "host")
random = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def wide_types():
    with jax.enable_x64():
        yield


@pytest.fixture
def run(tmp_path):
    """Gives a function's results, from a driver that also checks that no call allocates."""

    def run(function, *arguments):
        kiln.compile(function, *arguments, target=TARGET).save(tmp_path / "model.o", emit="object")
        shapes, tree = jax.tree.flatten(jax.eval_shape(function, *arguments))
        buffers = [*arguments, *(np.zeros(shape.shape, shape.dtype) for shape in shapes)]
        files = [tmp_path / str(number) for number in range(len(buffers))]
        for buffer, file in zip(buffers, files):
            file.write_bytes(np.asarray(buffer).tobytes())
        script = Path(__file__).with_name("run_model.sh")
        command = [script, sys.base_prefix, TARGET, tmp_path / "model.o", *files]
        subprocess.run(command, check=True, env={**os.environ, "KILN_NUM_THREADS": "3"})
        results = [
            np.fromfile(file, like.dtype).reshape(np.shape(like)) for like, file in zip(buffers, files)
        ]
        return tree.unflatten(results[len(arguments) :])

    return run


def normal(shape, dtype=np.float32):
    values = random.normal(size=shape)
    return (values + 1j * random.normal(size=shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def assert_close(actual, expected, tolerance=1e-5):
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


def test_products_of_every_type_and_transposes(run):
    a, b = random.integers(-9, 9, (150, 601)), random.integers(-9, 9, (601, 192))
    types = [("float32",) * 2, ("float64",) * 2, ("bfloat16", "float32"), ("int8", "int32")]

    def products(a, b_argument):
        plain = [
            jnp.dot(a.astype(given), b_argument.astype(given), preferred_element_type=sums)
            for given, sums in types
        ]
        return [*plain, a.astype("float32") @ b.astype("float32")], a.T

    results, transposed = run(products, a.astype(np.int8), b.astype(np.int8))
    for result in results:
        np.testing.assert_array_equal(result, a @ b)
    np.testing.assert_array_equal(transposed, a.T)


def test_loops_that_swap_their_carries_and_branches(run):
    def step(i, carries):
        old, new = carries
        return new, lax.cond(i % 2 == 0, lambda: jnp.roll(new, 1) + old, lambda: jnp.roll(new, -1) - old)

    old, new = random.integers(0, 9, (2, 300_000), np.int32)
    results = run(lambda n, *carries: lax.fori_loop(0, n, step, carries), np.int32(5), old, new)
    for i in range(5):
        old, new = new, np.roll(new, 1) + old if i % 2 == 0 else np.roll(new, -1) - old
    np.testing.assert_array_equal(results, [old, new])


def test_ffts(run):
    def transforms(fft, image, line, prime):
        return fft.irfft2(fft.rfft2(image) * 2), fft.fft(line), fft.rfft(prime), fft.rfft(prime[:, :63])

    arguments = normal((3, 192, 160)), normal(30_000, np.complex128), normal((3, 4099))
    for actual, expected in zip(
        run(lambda *a: transforms(jnp.fft, *a), *arguments), transforms(np.fft, *arguments)
    ):
        assert_close(actual, expected)


def test_sorts_and_top_k(run):
    line, rows = normal(70_000, np.float64).round(2), normal((40, 1000))
    order, ascending, (values, positions) = run(
        lambda line, rows: (jnp.argsort(line), jnp.sort(rows), lax.top_k(rows, 7)), line, rows
    )
    np.testing.assert_array_equal(order, np.argsort(line, kind="stable"))
    np.testing.assert_array_equal(ascending, np.sort(rows))
    np.testing.assert_array_equal(values, np.sort(rows)[:, :-8:-1])
    np.testing.assert_array_equal(positions, np.argsort(-rows)[:, :7])


def adjoint(matrices):
    return matrices.conj().swapaxes(-1, -2)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_linear_algebra_follows_lapack(run, dtype):
    square, wide, tall = normal((3, 70, 70), dtype), normal((9, 33), dtype), normal((60, 24), dtype)
    positive = square @ adjoint(square) + np.eye(70, dtype=dtype)
    bands = normal((3, 60), dtype)

    def decompose(square, wide, tall, positive, bands):
        return {
            "cholesky": jnp.linalg.cholesky(jnp.stack([positive[0], -positive[0]])),
            "lu": [jax.scipy.linalg.lu_factor(matrix) for matrix in (wide, tall)],
            "inverse": jnp.linalg.inv(positive),
            "qr": [tuple(jnp.linalg.qr(tall, "complete")), tuple(jnp.linalg.qr(wide))],
            "eigh": tuple(jnp.linalg.eigh(positive)),
            "eig": tuple(jnp.linalg.eig(jnp.stack([square[0], 0 * square[0]]))),
            "svd": [tuple(jnp.linalg.svd(tall)), tuple(jnp.linalg.svd(wide, full_matrices=False))],
            "singular": jnp.linalg.svd(square, compute_uv=False),
            "bands": lax.linalg.tridiagonal_solve(*bands, tall),
        }

    got = run(decompose, square, wide, tall, positive, bands)
    tolerance = 2000 * np.finfo(dtype).eps
    assert_close(got["cholesky"][0], np.linalg.cholesky(positive[0]), tolerance)
    assert np.isnan(got["cholesky"][1][-1]).all()
    for (factors, pivots), matrix in zip(got["lu"], (wide, tall)):
        expected_factors, expected_pivots = scipy.linalg.lu_factor(matrix)
        np.testing.assert_array_equal(pivots, expected_pivots)
        assert_close(factors, expected_factors, tolerance)
    assert_close(got["inverse"], np.linalg.inv(positive), tolerance)
    for actual, expected in zip(sum(got["qr"], ()), (*np.linalg.qr(tall, "complete"), *np.linalg.qr(wide))):
        assert_close(actual, expected, tolerance)
    values, vectors = got["eigh"]
    assert_close(values, np.linalg.eigvalsh(positive), tolerance)
    assert_close(vectors * values[:, None] @ adjoint(vectors), positive, tolerance)
    (values, _), (vectors, of_zeros) = got["eig"]
    np.testing.assert_array_equal(of_zeros, np.eye(70))
    assert_close(vectors * values @ np.linalg.inv(vectors), square[0], tolerance)
    for (u, values, vt), matrix in zip(got["svd"], (tall, wide)):
        assert_close(u[:, : len(values)] * values @ vt, matrix, tolerance)
        assert_close(adjoint(u) @ u, np.eye(len(u)), tolerance)
    assert_close(got["singular"], np.linalg.svd(square, compute_uv=False), tolerance)
    matrix = np.diag(bands[0, 1:], -1) + np.diag(bands[1]) + np.diag(bands[2, :-1], 1)
    assert_close(got["bands"], np.linalg.solve(matrix, tall), tolerance)


def test_every_kind_of_triangular_solve(run):
    a, b = normal((20, 20), np.complex128) + 9 * np.eye(20), normal((20, 20), np.complex128)
    names = "left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal"
    kinds = [dict(zip(names, map(bool, flags))) for flags in np.ndindex((2,) * 5)]
    results = run(lambda a, b: [lax.linalg.triangular_solve(a, b, **kind) for kind in kinds], a, b)
    for x, kind in zip(results, kinds):
        matrix = np.tril(a) if kind["lower"] else np.triu(a)
        if kind["unit_diagonal"]:
            np.fill_diagonal(matrix, 1)
        matrix = matrix.T if kind["transpose_a"] else matrix
        matrix = matrix.conj() if kind["conjugate_a"] else matrix
        assert_close(matrix @ x if kind["left_side"] else x @ matrix, b, 1e-9)


def test_reflectors_apply_on_either_side(run):
    a, c = normal((12, 5), np.complex128), normal((12, 12), np.complex128)
    (reflectors, taus), _ = scipy.linalg.qr(a, mode="raw")
    q, kinds = (
        scipy.linalg.qr(a)[0],
        [(left, transpose) for left in (True, False) for transpose in (False, True)],
    )
    results = run(
        lambda *x: [lax.linalg.ormqr(*x, left=left, transpose=transpose) for left, transpose in kinds],
        reflectors,
        taus,
        c,
    )
    assert_close(np.stack(results), np.stack([q @ c, adjoint(q) @ c, c @ q, c @ adjoint(q)]), 1e-12)


def convolve_exactly(x, weights, padding):
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x.astype(float), [(0, 0), *padding, (0, 0)]), (3, 3), (1, 2)
    )
    with np.errstate(invalid="ignore"):
        return np.einsum("bhwcij,ijck->bhwk", windows, weights)


@pytest.mark.parametrize(
    "shape, outputs, padding",
    [
        ((2, 19, 22, 48), 80, [(1, 1), (1, 1)]),
        ((1, 7, 7, 128), 128, [(1, 1), (1, 1)]),
        ((1, 30, 17, 64), 64, [(0, 0), (3, 1)]),
    ],
)
def test_winograd_keeps_special_values_in_their_windows(run, tmp_path, shape, outputs, padding):
    weights, x = normal((3, 3, shape[-1], outputs)), normal(shape)
    x[0, 0, 1, 3], x[0, 5, 6, 7] = np.inf, np.nan
    actual = run(
        lambda x: lax.conv_general_dilated(x, weights, (1, 1), padding, None, None, ("NHWC", "HWIO", "NHWC")),
        x,
    )
    assert b"kiln_winograd" in (tmp_path / "model.o").read_bytes()
    expected = convolve_exactly(x, weights, padding)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite])
    assert_close(actual[finite], expected[finite], 2e-6)
