"""Prints the largest error, in ULPs, of each math function of a JAX backend.

The operands are drawn as in xla/codegen/testing/accuracy.h, and the reference is the C library's long double
function, or its double one for f32. Results that are not finite, normal numbers are left out.

    JAX_PLATFORMS=cpu python benchmarks/math_accuracy.py
"""

import argparse
import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import scipy.special
from jax import lax
from numpy.typing import NDArray

Array = NDArray[Any]


class LongDouble(ctypes.c_longdouble):
    """ctypes would round a plain c_longdouble result to a Python float."""


def erf(x: Array) -> Array:
    if x.dtype == np.float64:
        return np.asarray(scipy.special.erf(x))
    erfl = ctypes.CDLL("libm.so.6").erfl
    erfl.argtypes, erfl.restype = [ctypes.c_longdouble], LongDouble
    return np.frombuffer(b"".join(bytes(erfl(value)) for value in x.astype(float).tolist()), np.longdouble)


def complex_log1p(z: Array) -> Array:
    near_zero = np.log1p(2 * z.real + z.real**2 + z.imag**2) / 2 + 1j * np.angle(1 + z)
    return np.where(abs(z) < 0.5, near_zero, np.log(1 + z))


REAL: dict[str, Callable[..., Array]] = {
    **{
        name: getattr(np, name)
        for name in ["exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "tan", "cbrt"]
    },
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "erf": erf,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "pow": np.power,
    "atan2": np.arctan2,
    "rem": np.fmod,
}
COMPLEX: dict[str, Callable[..., Array]] = {
    **{
        name: getattr(np, name)
        for name in ["abs", "sqrt", "exp", "expm1", "log", "sin", "cos", "tan", "tanh"]
    },
    "log1p": complex_log1p,
    "div": np.divide,
}
BINARY = {"pow", "atan2", "rem", "div"}


def random_array(random: np.random.Generator, dtype: np.dtype[Any], count: int) -> Array:
    if dtype.kind == "c":
        parts = [random_array(random, np.finfo(dtype).dtype, count) for _ in range(2)]
        return np.stack(parts, axis=1).view(dtype).ravel()
    third = count // 3
    scaled = np.exp2(random.uniform(-12, 12, third)) * random.choice([-1, 1], third)
    bits = np.frombuffer(random.bytes(third * dtype.itemsize), dtype)
    return np.concatenate([bits, scaled, random.uniform(-4, 4, third)], dtype=dtype)


def batches(name: str, dtype: np.dtype[Any], stride: int, samples: int) -> Iterator[list[Array]]:
    if dtype == np.float32 and name not in BINARY:
        for first in range(0, 2**32, stride << 20):
            yield [(first + stride * np.arange(1 << 20)).astype(np.uint32).view(np.float32)]
        return
    random = np.random.default_rng(1)
    operands = [random_array(random, dtype, samples) for _ in range(2 if name in BINARY else 1)]
    if name == "pow":
        base, exponent = (operand[::2] for operand in operands)
        base[:] = abs(base)
        exponent[:] = random.uniform(-1, 1, base.size) * np.log(np.finfo(dtype).max) / np.log(base)
    yield operands


def largest_error(name: str, reference: Callable[..., Array], operands: list[Array]) -> float:
    limits = np.finfo(operands[0].dtype)
    wide = np.result_type(operands[0], np.float64 if limits.bits == 32 else np.longdouble)
    expected = reference(*(operand.astype(wide) for operand in operands))
    difference = np.asarray(getattr(lax, name)(*operands)) - expected
    size = np.maximum(abs(expected.real), abs(expected.imag))
    counts = (size > limits.tiny * 1.000001) & (size <= limits.max)
    for part in (part for operand in operands for part in (operand.real, operand.imag)):
        counts &= (part == 0) | (abs(part) >= limits.tiny)
    distance = np.maximum(abs(difference.real), abs(difference.imag))[counts]
    if operands[0].dtype.kind == "c":
        distance[distance < limits.tiny] = 0  # The smaller part may be flushed.
    errors = np.ldexp(distance, limits.nmant + 1 - np.frexp(size[counts])[1])
    return float(np.where(np.isnan(errors), np.inf, errors).max(initial=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--stride", type=int, default=257, help="between the bit patterns of an f32 operand")
    parser.add_argument("--samples", type=int, default=600_000, help="for every other function")
    arguments = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    np.seterr(all="ignore")
    for dtype in map(np.dtype, ["float32", "float64", "complex64", "complex128"]):
        for name, reference in (COMPLEX if dtype.kind == "c" else REAL).items():
            all_operands = batches(name, dtype, arguments.stride, arguments.samples)
            error = max(largest_error(name, reference, operands) for operands in all_operands)
            print(f"{dtype.name:10} {name:8} {error:8.3g}", flush=True)


if __name__ == "__main__":
    main()
