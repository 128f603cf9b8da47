"""NumPy's view of a program's parameters and results."""

import ctypes
import functools
import math
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kiln import _c_api

# Fresh memory of this size comes from the system a page at a time, so it is better taken from Kiln's pool.
_SMALLEST_POOLED = 64 << 10
# Every NumPy extension is compiled to find an array's address here, and each public way is ten times slower.
_DATA_OFFSET = object.__basicsize__
_pointer_at = ctypes.c_size_t.from_address

_NUMBERS = ["bool", "int", "float", "complex"]
_KINDS = {"pred": "bool", "s": "int", "u": "uint", "f": "float", "bf": "bfloat", "c": "complex"}


def address(array: np.ndarray) -> int:
    return _pointer_at(id(array) + _DATA_OFFSET).value


def _dtype_name(hlo_type: str) -> str:
    kind, bits, variety = re.findall(r"([a-z]+)(\d*)(.*)", hlo_type)[0]
    return _KINDS.get(kind, "bool") + bits + (variety and "_" + variety)


@functools.cache
def _dtype(hlo_type: str) -> np.dtype:
    name = _dtype_name(hlo_type)
    if hasattr(np, name):
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        return np.dtype("V2" if hlo_type == "bf16" else "V1")
    return np.dtype(getattr(ml_dtypes, name))


@functools.cache
def _generality(dtype: np.dtype) -> int:
    """Each kind of number converts to those after it. What is not a number comes last."""
    return next((i for i, kind in enumerate(_NUMBERS) if kind in dtype.name), len(_NUMBERS))


class ArrayInfo(NamedTuple):
    """A parameter or result."""

    name: str
    type: str  # As in HLO text: "f32".
    shape: tuple[int, ...]

    @classmethod
    def read(cls, pointer: Any) -> "ArrayInfo":
        info = pointer.contents
        shape = (0,) if info.type == b"token" else tuple(info.dimensions[: info.rank])
        return cls(info.name.decode(errors="replace"), info.type.decode(), shape)

    def __str__(self) -> str:
        return f"{self.type}[{','.join(map(str, self.shape))}]"

    @property
    def dtype(self) -> np.dtype:
        """Raw bytes, for a type that NumPy lacks if ml_dtypes is not installed."""
        return _dtype(self.type)

    def widened(self) -> "ArrayInfo":
        """Of a type that NumPy has, and that holds each of this one's values."""
        if not self.dtype.name.startswith("void"):
            return self
        return self._replace(type={"s": "s8", "u": "u8"}.get(self.type[0], "f32"))


def _same_integers(first: np.ndarray, second: np.ndarray) -> bool:
    """A value that a conversion wraps lay outside the new type's range, and so did one of the extremes."""
    return (int(first.min()), int(first.max())) == (int(second.min()), int(second.max()))


def conform(value: Any, parameter: ArrayInfo) -> np.ndarray:
    """`value` as the program wants it, in its own memory if that will do."""
    dtype = parameter.dtype
    if not isinstance(given := getattr(value, "dtype", dtype), np.dtype) and str(given).startswith("key<"):
        value = sys.modules["jax"].random.key_data(value)
    array = np.asarray(value)
    if array.shape != parameter.shape or (array.size and _generality(array.dtype) > _generality(dtype)):
        error = TypeError if array.shape == parameter.shape else ValueError
        raise error(f"{parameter.name} must be {parameter}, and is {array.dtype} of shape {array.shape}")
    if array.dtype == dtype:
        return array if array.flags.c_contiguous and array.flags.aligned else array.copy()
    converted = array.astype(dtype, order="C")
    if array.size and _NUMBERS[_generality(dtype)] == "int" and not _same_integers(converted, array):
        raise OverflowError(f"{parameter.name} has values that do not fit in {parameter.type}")
    return converted


def allocator(result: ArrayInfo) -> Callable[[], np.ndarray]:
    shape, dtype = result.shape, result.dtype
    size = math.prod(shape) * dtype.itemsize
    if size < _SMALLEST_POOLED:
        return functools.partial(np.empty, shape, dtype)
    view = (ctypes.c_char * size).from_address

    def allocate() -> np.ndarray:
        buffer = _c_api.allocate_buffer(size)
        memory: Any = view(_c_api.buffer_data(buffer))
        memory.owner = buffer
        return np.ndarray(shape, dtype, memory)

    return allocate
