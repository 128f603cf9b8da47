"""Eager mode and JAX's transformations."""

import concurrent.futures

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify
from numpy.testing import assert_allclose, assert_array_equal

X = np.linspace(-2, 2, 35, dtype=np.float32).reshape(5, 7)


def test_eager():
    assert_allclose(jnp.tanh(X).sum(axis=1) + 3, np.tanh(X).sum(axis=1) + 3, rtol=1e-5)


def test_jit_of_vmap_of_grad():
    derivative = jax.jit(jax.vmap(jax.grad(lambda row: jnp.sum(jnp.sin(row) * row))))
    assert_allclose(derivative(X), np.cos(X) * X + np.sin(X), atol=1e-6)


def test_results_that_are_arguments_constants_repeats_or_empty():
    same, constant, first, second, empty = jax.jit(lambda x: (x, 7, *[x + 1] * 2, x[:0]))(X)
    assert_array_equal(same, X)
    assert constant == 7
    assert_array_equal([first, second], [X + 1, X + 1])
    assert empty.shape == (0, 7)
    assert jax.jit(lambda: None)() is None


def test_random_bits_are_those_of_stock():
    assert jax.random.bits(jax.random.key(0), 3).tolist() == [4070199207, 4202968722, 1427181096]


def test_exported_function_with_a_symbolic_size():
    any_rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 7"), X.dtype)
    assert_allclose(jax.export.export(jax.jit(lambda x: x.T @ x))(any_rows).call(X), X.T @ X, atol=1e-5)


def test_debug_nans():
    with jax.debug_nans(True), pytest.raises(FloatingPointError):
        jax.jit(jnp.log)(X)


def test_checkify():
    error, _ = jax.jit(checkify.checkify(lambda x, i: x[i], errors=checkify.index_checks))(X, 9)
    assert "out-of-bounds" in error.get()


def test_a_program_runs_on_its_arguments_device():
    second = jax.devices()[1]
    result = jax.device_put(jnp.asarray(X) + 1, second) * 2
    assert result.device == second
    assert_array_equal(result, (X + 1) * 2)


def test_running_out_of_memory_is_an_exception():
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        jnp.ones((2**24, 2**24)).block_until_ready()


def test_many_threads_compile_run_and_donate():
    shared = jnp.ones(50_000)
    accumulate = jax.jit(lambda total, x: total + x, donate_argnums=0)

    def work(number):
        total = jax.jit(lambda x: x * number)(shared)
        for _ in range(200):
            total = accumulate(total, shared)
        return np.unique(total).tolist()

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [[200 + number] for number in range(8)]


def test_half_precision_rounds_after_each_operation_as_in_numpy():
    x, y = np.random.default_rng(0).standard_normal((2, 1000)).astype(np.float16)

    def formula(x, y):
        return (x + y) * x - y

    np.testing.assert_array_equal(jax.jit(formula)(x, y), formula(x, y))
