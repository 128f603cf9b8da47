"""A large fp8 layer: [M, K] x [K, N] with scales, into bfloat16. FP8_SHAPE=M,K,N gives another size."""

import os

import jax
import jax.numpy as jnp
import numpy as np

_M, _K, _N = map(int, os.environ.get("FP8_SHAPE", "8192,4096,16384").split(","))


def _layer(activation, weight_is_k_minor):
    rng = np.random.default_rng(0)

    def quantized(*shape):
        return (rng.standard_normal(shape, np.float32) * 16).astype(jnp.float8_e4m3fn)

    def layer(x, w, x_scale, w_scale):
        x, w = x.astype(jnp.bfloat16) * x_scale, w.astype(jnp.bfloat16) * w_scale
        return activation(jnp.einsum("mk,nk->mn" if weight_is_k_minor else "mk,kn->mn", x, w))

    weight = quantized(_N, _K) if weight_is_k_minor else quantized(_K, _N)
    return layer, (quantized(_M, _K), weight, np.array(2**-4, jnp.bfloat16), np.array(2**-10, jnp.bfloat16))


def gemm():
    """The product alone, with the weight stored K-minor as the tensor cores want it."""
    return _layer(lambda z: z, weight_is_k_minor=True)


def gemm_gelu():
    """The same with GELU."""
    return _layer(jax.nn.gelu, weight_is_k_minor=True)


def gemm_gelu_transposing():
    """The same with the weight stored N-minor, so that each call transposes it."""
    return _layer(jax.nn.gelu, weight_is_k_minor=False)


gemm.tol = gemm_gelu.tol = gemm_gelu_transposing.tol = 2e-2
