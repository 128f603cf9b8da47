"""Calls from a program back into Python."""

import concurrent.futures

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback
from jax.experimental.buffer_callback import buffer_callback
from numpy.testing import assert_array_equal

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize(
    "name", ["bool", "int4", "uint8", "float8_e4m3fn", "bfloat16", "float32", "complex64"]
)
def test_pure_callback_with_a_strided_result(name):
    x = (X - 2).astype(np.int32).astype(name)
    result = jax.jit(lambda x: jax.pure_callback(lambda x: np.asarray(x).T, x.T, x))(x)
    assert np.asarray(result).tobytes() == x.T.tobytes()


def test_scalar_and_empty_arrays():
    arrays = np.float32(3), X[:0]
    scalar, empty = jax.jit(lambda *arrays: jax.pure_callback(lambda *same: same, arrays, *arrays))(*arrays)
    assert scalar == 3 and empty.shape == (0, 3)


def test_ordered_callbacks_keep_their_order_and_their_arguments():
    seen = []

    @jax.jit
    def count_from(first):
        jax.lax.fori_loop(
            first, first + 3, lambda i, _: io_callback(seen.append, None, i, ordered=True), None
        )

    count_from(0)
    count_from(3)
    jax.effects_barrier()
    assert seen == [0, 1, 2, 3, 4, 5]


def test_debug_print(capsys):
    jax.jit(lambda x: jax.debug.print("sum: {}", x.sum()))(X)
    jax.effects_barrier()
    assert capsys.readouterr().out == "sum: 15.0\n"


def test_an_exception_reaches_the_caller_and_ends_the_loop():
    calls = []

    def fail_at_two(i):
        calls.append(int(i))
        if i == 2:
            raise ValueError("two is too many")
        return i

    loop = jax.jit(
        lambda n: jax.lax.fori_loop(0, n, lambda i, total: total + io_callback(fail_at_two, i, i), 0)
    )
    with pytest.raises(jax.errors.JaxRuntimeError, match="ValueError: two is too many"):
        loop(100).block_until_ready()
    assert calls == [0, 1, 2]
    assert loop(2) == 1


def test_callbacks_reenter_from_many_threads():
    def factorial(n):
        one_less = lambda m: factorial(int(m) - 1) if m > 1 else np.int32(1)
        return jax.jit(lambda n: n * jax.pure_callback(one_less, n, n))(n)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(factorial, [2, 3, 4, 5])) == [2, 6, 24, 120]


def test_a_callback_keeps_denormals():
    stays_positive = lambda x: np.asarray(x) / np.float32(4) > 0
    smallest = np.finfo(np.float32).smallest_normal
    assert jax.jit(lambda x: jax.pure_callback(stays_positive, jax.ShapeDtypeStruct((), bool), x))(smallest)


def test_buffer_callback_writes_in_place():
    def double(context, out, x):
        assert out.writeable and not x.writeable
        np.multiply(np.asarray(x), 2, out=np.asarray(out))

    assert_array_equal(jax.jit(lambda x: buffer_callback(double, x)(x) + 1)(jnp.asarray(X)), 2 * X + 1)
