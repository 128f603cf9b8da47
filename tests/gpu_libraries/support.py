"""Runs a function on Kiln's GPU backend and on stock XLA's CPU."""

import os
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

with_and_without_libraries = pytest.mark.parametrize("libraries", [True, False], ids=["library", "generated"])


def is_nvidia():
    """The emulator with warps of 64 stands for an AMD GPU."""
    return jax.devices()[0].client.platform != "rocm" and os.environ.get("KILN_EMULATOR_WARP_SIZE") != "64"


def normal(*shape, dtype=np.float32, seed=0):
    random = np.random.default_rng([seed, *shape])
    values = random.normal(size=shape)
    if jnp.issubdtype(dtype, np.complexfloating):
        values = values + 1j * random.normal(size=shape)
    return values.astype(dtype)


def run(function, *arguments, libraries=True):
    """The results, and the line of HLO of each library call."""
    compiled = jax.jit(function).lower(*arguments).compile({"xla_gpu_use_libraries": libraries})
    calls = re.findall(r'custom_call_target="(?:cu|hip)\w+\..*', compiled.as_text())
    assert libraries or not calls
    return jax.device_get(compiled(*arguments)), calls


def on_stock(function, *arguments):
    return jax.device_get(jax.jit(function)(*jax.device_put(arguments, jax.devices("cpu")[0])))


def tolerance_of(dtype):
    """Relative to the norm of a result."""
    return 50 * float(jnp.finfo(dtype).eps) if jnp.finfo(dtype).bits >= 32 else float(jnp.finfo(dtype).eps)


def assert_close(actual, expected, tolerance=None):
    for got, want in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert got.shape == want.shape
        if not jnp.issubdtype(got.dtype, np.inexact):
            np.testing.assert_array_equal(got, want)
            continue
        limit = tolerance or tolerance_of(got.dtype)
        got, want = got.astype(np.complex128), want.astype(np.complex128)
        np.testing.assert_array_equal(np.isnan(got), np.isnan(want))
        assert np.linalg.norm(np.nan_to_num(got - want)) <= limit * np.linalg.norm(np.nan_to_num(want))


def check(function, *arguments, libraries=True, tolerance=None):
    """Compares with stock XLA at full precision, and returns the library calls."""
    with jax.default_matmul_precision("highest"):
        actual, calls = run(function, *arguments, libraries=libraries)
        assert_close(actual, on_stock(function, *arguments), tolerance)
    return calls
