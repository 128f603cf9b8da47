"""The vendors' tools accept each kind of kernel, for each element type. The emulator cannot show that."""

import os
import sys

import jax
import jax.numpy as jnp
import kiln
import numpy as np
import pytest
from jax import lax

TYPES = [
    *("bool", "int4", "uint8", "int16", "int32", "uint64", "float4_e2m1fn", "float8_e4m3fn"),
    *("float8_e5m2fnuz", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
]


def kernels(x, places):
    is_complex = jnp.issubdtype(x.dtype, np.complexfloating)
    combine = lax.bitwise_xor if x.dtype == bool else lax.mul
    row = x[0]
    results = [
        x.T,
        lax.reduce(x, row[0], combine, (1,)),
        lax.while_loop(lambda y: y[0] != y[1], lambda y: combine(y, y[::-1]), row[:3]),
        lax.while_loop(lambda y: y[0] != y[1], lambda y: combine(y, y[::-1]), row),
        row.at[places].set(x),
        [(row.real if is_complex else row).astype(other) for other in TYPES],
    ]
    if not is_complex:
        results += [row.at[places].max(x), lax.sort(x), x.argmax(1)]
    if x.dtype != bool:
        results += [row.at[places].add(x), row.at[places].mul(x), lax.cumsum(x, 1), lax.div(x, x[::-1])]
    if jnp.issubdtype(x.dtype, np.floating):
        results += [lax.rem(x, x[::-1]), lax.pow(x, x[::-1]), lax.sin(x), lax.round(x), lax.rsqrt(x)]
    return results


@pytest.mark.parametrize("target", ["sm_80", "gfx90a"])
@pytest.mark.parametrize("dtype", TYPES)
def test_assembles(dtype, target, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", os.path.join(sys.base_prefix, "bin"), prepend=os.pathsep)  # For ld.lld.
    arguments = jax.ShapeDtypeStruct((96, 200), dtype), jax.ShapeDtypeStruct((96, 200), np.int32)
    with jax.enable_x64():
        options = {"xla_gpu_cuda_data_dir": sys.base_prefix}
        kiln.compile(kernels, *arguments, target=target, compiler_options=options).save(
            tmp_path / "kernels.kiln"
        )
    assert b"\x7fELF" in (tmp_path / "kernels.kiln").read_bytes()
