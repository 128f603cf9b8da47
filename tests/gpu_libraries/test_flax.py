import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.gpu_libraries.support import assert_close, normal, on_stock, run


@pytest.mark.parametrize("operation", [nn.Fp8DotGeneralOp, nn.Fp8DirectDotGeneralOp])
@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float32])
def test_fp8_layers(operation, dtype):
    class Network(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = nn.gelu(
                nn.Dense(96, dtype=dtype, use_bias=dtype == jnp.bfloat16, dot_general_cls=operation)(x)
            )
            return nn.Dense(32, dtype=dtype, dot_general_cls=operation)(x)

    def loss(variables, x):
        return jnp.sum(jnp.square(Network().apply(variables, x).astype(np.float32)))

    with jax.enable_x64(False):
        x = normal(2, 24, 64, dtype=dtype)
        variables = on_stock(lambda x: Network().init(jax.random.key(0), x), x)
        for function, products in [(Network().apply, 2), (jax.grad(loss), 5)]:
            results, calls = run(function, variables, x)
            assert_close(results, on_stock(function, variables, x), tolerance=0.1)
            assert len(calls) == products and all('lhs = "f8e' in call for call in calls)
            assert sum("fast_accumulation" in call for call in calls) == 2  # Gradients ask for HIGHEST.
            assert sum('"gelu"' in call for call in calls) == 1
