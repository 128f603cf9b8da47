"""Results are compared with the same formula in f64, since the fused call rounds less often than HLO says."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tests.gpu_libraries.support import assert_close, is_nvidia, normal, on_stock, run

E4M3, E5M2 = (
    (jnp.float8_e4m3fn, jnp.float8_e5m2) if is_nvidia() else (jnp.float8_e4m3fnuz, jnp.float8_e5m2fnuz)
)
LIMIT = float(jnp.finfo(E4M3).max)


def check_fp8(function, wide, *arguments, tolerance=None):
    """`function` takes the type that it dequantises to first. Returns the attributes of the one call."""
    actual, (call,) = run(lambda *arguments: function(wide, *arguments), *arguments)
    expected = on_stock(lambda *arguments: function(jnp.float64, *arguments), *arguments)
    for got, want in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert_close(got, want, tolerance or max(float(jnp.finfo(got.dtype).eps), 2e-3))
    return call.split("metadata")[0]


def layer(m=32, k=48, n=64, lhs=E4M3, rhs=E4M3):
    return (normal(m, k) * 16).astype(lhs), (normal(k, n) * 16).astype(rhs), np.float32(2**-4), np.float32(96)


def scaled_dot(wide, x, w, x_scale, w_divisor):
    return (x.astype(wide) * x_scale.astype(wide)) @ (w.astype(wide) / w_divisor.astype(wide))


@pytest.mark.parametrize("wide", [jnp.bfloat16, jnp.float16, jnp.float32])
@pytest.mark.parametrize("sizes", [(32, 48, 64), (21, 50, 33)])
def test_gelu(wide, sizes):
    call = check_fp8(lambda *a: jax.nn.gelu(scaled_dot(*a)), wide, *layer(*sizes))
    assert all(word in call for word in ["f8e4m3", "fast_accumulation", '"gelu"'])


@pytest.mark.parametrize(
    ("lhs", "rhs", "is_fp8"), [(E4M3, E5M2, True), (E5M2, E4M3, True), (E5M2, E5M2, False)]
)
def test_operand_types(lhs, rhs, is_fp8):
    assert ("f8e" in check_fp8(scaled_dot, jnp.bfloat16, *layer(lhs=lhs, rhs=rhs))) == is_fp8


def test_exact_gelu_is_not_fused():
    call = check_fp8(lambda *a: jax.nn.gelu(scaled_dot(*a), approximate=False), jnp.float32, *layer())
    assert "f8e4m3" in call and "epilogue" not in call


def test_direct_dot_with_two_stored_scales_and_both_biases():
    def function(wide, x, w, x_scale, w_scale, bias, addend):
        z = lax.dot(x, w, preferred_element_type=wide) * x_scale.astype(wide) * w_scale.astype(wide)
        return jax.nn.relu(z + addend.astype(wide) + bias.astype(wide))

    x, w, scale, _ = layer()
    call = check_fp8(
        function, jnp.float32, x, w, scale, scale / 9, normal(64, dtype=jnp.bfloat16), normal(32, 64)
    )
    assert all(word in call for word in ["scales = 2", "addend", "bias", "relu"])


def test_rearranged_operands():
    def function(wide, x, w, scale, layer_number, mask):
        lhs = jnp.pad((x.astype(wide) * scale.astype(wide))[:, :20].swapaxes(1, 2), ((0, 0), (0, 0), (0, 4)))
        rhs = jnp.where(mask, lax.dynamic_index_in_dim(w.astype(wide), layer_number, keepdims=False), 0)
        return lhs @ rhs.reshape(2, 24, 32)

    arguments = (
        normal(2, 22, 40).astype(E4M3),
        normal(3, 48, 32).astype(E4M3),
        np.float32(3),
        2,
        normal(48, 32) > 0,
    )
    assert "f8e4m3" in check_fp8(function, jnp.bfloat16, *arguments)


@pytest.mark.parametrize("activation", [jax.nn.gelu, jax.nn.relu, lambda z: z], ids=["gelu", "relu", "none"])
@pytest.mark.parametrize("sizes", [(32, 48, 64), (32, 50, 33), (21, 48, 64)])
def test_fp8_result_and_amax(activation, sizes):
    def function(wide, x, w, x_scale, w_divisor, bias, history):
        y = activation(scaled_dot(wide, x, w, x_scale, w_divisor) + bias.astype(wide))
        amax = jnp.max(y if activation is jax.nn.relu else jnp.abs(y))
        return jnp.clip(y / jnp.max(history).astype(wide), -LIMIT, LIMIT).astype(E4M3), amax

    history = np.float32([2**-9, 2**-8])  # So small that some results saturate.
    call = check_fp8(
        function, jnp.bfloat16, *layer(*sizes), normal(sizes[2], dtype=jnp.bfloat16), history, tolerance=0.02
    )
    # Rows of padding would hold the bias, and count towards the amax.
    assert ("amax" in call and 'result = "f8e4m3' in call) == (sizes[0] % 16 == 0)


def test_scale_from_this_steps_amax():
    def function(wide, *arguments):
        y = scaled_dot(wide, *arguments)
        return jnp.clip(y * (LIMIT / jnp.max(jnp.abs(y))), -LIMIT, LIMIT).astype(E4M3)

    assert "amax" not in check_fp8(function, jnp.float32, *layer(), tolerance=0.02)


def test_a_bare_conversion_does_not_saturate():
    x, w, *_ = layer()
    result, (call,) = run(lambda x, w: x @ w, x, w)
    exact = np.float64(x) @ np.float64(w)
    assert np.isnan(np.float32(result)[np.abs(exact) > 1.1 * LIMIT]).all() and 'result = "f32' in call
    small = np.abs(exact) < LIMIT
    np.testing.assert_allclose(np.float32(result)[small], exact[small], rtol=0.07, atol=2)


def test_gradient_of_gelu_takes_the_auxiliary_output():
    def function(wide, *arguments):
        y, pull_back = jax.vjp(jax.nn.gelu, scaled_dot(wide, *arguments))
        return y, pull_back(y)

    assert "aux" in check_fp8(function, jnp.float32, *layer())


def test_block_scales():
    x, w = normal(2, 32, 64).astype(E4M3), normal(2, 48, 64).astype(E4M3)
    scales = [(2.0 ** np.round(normal(2, rows, 2))).astype(jnp.float8_e8m0fnu) for rows in (32, 48)]
    lhs, rhs = (np.float64(a) * np.repeat(np.float64(s), 32, -1) for a, s in zip((x, w), scales, strict=True))
    assert_close(run(jax.nn.scaled_matmul, x, w, *scales)[0], lhs @ rhs.swapaxes(1, 2))
