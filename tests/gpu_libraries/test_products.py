import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tests.gpu_libraries.support import assert_close, check, is_nvidia, normal, run

SIZES = {"b": 3, "c": 2, "m": 40, "i": 2, "n": 56, "j": 3, "k": 36, "l": 2}


@pytest.mark.parametrize(
    "formula",
    [
        *("mk,kn->mn", "km,kn->mn", "mk,nk->nm", "km,nk->mn", "bmk,bkn->bmn", "mbk,nbk->bmn", "kbm,kbn->mbn"),
        *("mkb,bkn->bmn", "bcmk,cbkn->bcmn", "imkl,lkjn->imjn", "mlik,klnj->mijn", "bmck,bnck->bmcn"),
    ],
)
def test_layouts(formula):
    operands = [normal(*(SIZES[letter] for letter in side)) for side in formula.split("->")[0].split(",")]
    assert len(check(lambda x, y: jnp.einsum(formula, x, y), *operands)) == 1


@pytest.mark.parametrize(
    ("lhs", "rhs", "result"),
    [
        (jnp.bfloat16, jnp.bfloat16, jnp.bfloat16),
        (jnp.bfloat16, jnp.bfloat16, jnp.float32),
        (jnp.float16, jnp.float16, jnp.float16),
        (jnp.float16, jnp.bfloat16, jnp.float32),
        (jnp.int8, jnp.bfloat16, jnp.bfloat16),
        (jnp.int8, jnp.int8, jnp.int32),
        (jnp.float32, jnp.float32, jnp.float64),
        (jnp.float64, jnp.float64, jnp.float64),
        (jnp.complex64, jnp.complex64, jnp.complex64),
        (jnp.complex128, jnp.complex128, jnp.complex128),
    ],
)
def test_types(lhs, rhs, result):
    x, y = (
        normal(*shape, dtype=jnp.promote_types(t, np.float32)) * 9
        for shape, t in [((45, 50), lhs), ((50, 37), rhs)]
    )
    x, y = x.astype(lhs), y.astype(rhs)
    product, calls = run(lambda x, y: lax.dot(x, y, precision="highest", preferred_element_type=result), x, y)
    assert product.dtype == result
    assert_close(product, x.astype(np.complex128) @ y.astype(np.complex128))
    assert len(calls) == 1 or not is_nvidia()


EPILOGUES = {
    "alpha": (lambda z, b, c: z * 0.3, ["alpha"]),
    "bias": (lambda z, b, c: b + z, ["bias"]),
    "addend": (lambda z, b, c: c - 0.1 * z, ["addend", "alpha"]),
    "relu": (lambda z, b, c: jax.nn.relu(z + c + b), ["addend", "bias", "relu"]),
    "gelu": (lambda z, b, c: jax.nn.gelu(z + b), ["bias", "gelu"]),
    "scale after bias": (lambda z, b, c: (z + b) * 3, ["bias"]),
    "exact gelu": (lambda z, b, c: jax.nn.gelu(z, approximate=False), []),
    "leaky relu": (lambda z, b, c: jax.nn.leaky_relu(z), []),
    "relu and its operand": (lambda z, b, c: (jax.nn.relu(z), z), []),
    "gelu and its operand": (lambda z, b, c: (z * 2, jax.nn.gelu(z)), ["aux", "gelu"]),
}


@pytest.mark.parametrize("name", EPILOGUES)
def test_epilogues(name):
    epilogue, fused = EPILOGUES[name]
    arguments = normal(2, 20, 48), normal(48, 56), normal(56), normal(2, 20, 56)
    (call,) = check(lambda x, w, b, c: epilogue(x @ w, b, c), *arguments)
    attributes = call.split("metadata")[0]
    assert [
        word for word in ["addend", "alpha", "aux", "bias", "gelu", "relu"] if word in attributes
    ] == sorted(fused)


@pytest.mark.parametrize("activation", [jax.nn.gelu, jax.nn.relu], ids=["gelu", "relu"])
def test_training_step(activation):
    def loss(layers, x):
        for w, b in layers:
            x = x + activation(x @ w + b)
        return jnp.mean(x * x)

    layers = [(normal(48, 48, seed=i) / 7, normal(48, seed=i)) for i in range(2)]
    calls = check(jax.value_and_grad(loss), layers, normal(40, 48))
    assert sum("epilogue" in call for call in calls) == 2


def test_sum_of_products_in_a_loop():
    def step(h, x, w, u):
        return jnp.tanh(x @ w + h @ u), None

    arguments = normal(40, 48), normal(5, 40, 64), normal(64, 48) / 8, normal(48, 48) / 7
    calls = check(lambda h, xs, w, u: lax.scan(lambda h, x: step(h, x, w, u), h, xs)[0], *arguments)
    assert any("addend" in call for call in calls)


def test_threads_and_replays_share_one_plan():
    function = jax.jit(
        lambda x, w, b: jnp.dot(jnp.dot(x, w, precision="highest") + b, w, precision="highest")
    )
    x, w, results = normal(40, 48), normal(48, 48), {}

    def work(number):
        results[number] = [np.asarray(function(x, w, normal(48, seed=number))) for _ in range(4)]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for number in range(4):
        assert_close(results[number], 4 * [(x @ w + normal(48, seed=number)) @ w])


def test_relu_of_negative_zero_is_positive():
    x, y = np.zeros((64, 128), np.float32), normal(128, 64)
    result, (call,) = run(lambda x, y: jnp.maximum(x @ y * -3, 0), x, y)
    assert "relu" in call
    assert not np.signbit(result).any()
