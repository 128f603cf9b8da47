"""Calls a program's Python callbacks on NumPy arrays."""

import contextlib
import ctypes
import math
import traceback
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import jax
import ml_dtypes
import numpy as np
from jax._src import config, mesh, sharding_impls
from jaxlib import xla_client

from kiln import _library


def _dtypes() -> dict[bytes, np.dtype]:
    """By their names in HLO text."""
    numpy_names = {"pred": "bool", "bf16": "bfloat16", "c64": "complex64", "c128": "complex128"}
    for bits in (2, 4, 8, 16, 32, 64):
        numpy_names |= {f"s{bits}": f"int{bits}", f"u{bits}": f"uint{bits}"}
    numpy_names |= {f"f{bits}": f"float{bits}" for bits in (16, 32, 64)}
    for name in dir(ml_dtypes):  # Such as float8_e4m3fn.
        if name.startswith("float"):
            numpy_names[name.replace("float", "f").replace("_", "")] = name
    return {hlo.encode(): np.dtype(name) for hlo, name in numpy_names.items()}


_DTYPES = _dtypes()


def _view(array: _library.Array) -> np.ndarray | None:
    """The program's own memory, which lasts only for the call. None for a token."""
    type_name = ctypes.string_at(array.type, array.type_size)
    if type_name == b"token":
        return None
    dtype, shape = _DTYPES[type_name], array.dimensions[: array.rank]
    size = dtype.itemsize * math.prod(shape)
    return np.ndarray(shape, dtype, (ctypes.c_char * size).from_address(array.data) if size else None)


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _call_with_values(callback: Callable[..., Any], operands: list[Any], results: list[Any]) -> None:
    # Copies, since the callback may keep its arguments.
    values = callback(*(None if operand is None else _read_only(operand.copy()) for operand in operands))
    for result, value in zip(results, values, strict=True):
        if result is not None:
            result[...] = value


class _Buffer(np.ndarray):
    """What `buffer_callback` expects of an operand or result."""

    @property
    def writeable(self) -> bool:
        return self.flags.writeable


class _ExecutionContext:
    """The first argument of a `buffer_callback`."""

    @property
    def stage(self) -> Any:
        from jax.experimental.buffer_callback import ExecutionStage

        return ExecutionStage.EXECUTE

    @property
    def stream(self) -> int:
        raise jax.errors.JaxRuntimeError("XLA FFI GPU context is not available: a CPU has no stream")


def _call_in_place(callback: Callable[..., Any], operands: list[Any], results: list[Any]) -> None:
    arrays = [*map(_read_only, operands), *results]
    callback(_ExecutionContext(), *(array.view(_Buffer) for array in arrays))


def _empty_meshes() -> list[tuple[Any, Any]]:
    """What `jax.set_mesh(None)` sets, though that refuses to while anything is being traced."""
    home: Any = config if hasattr(config, "device_context") else sharding_impls  # They moved in JAX 0.11.
    return [
        (home.abstract_mesh_context_manager, mesh.empty_abstract_mesh),
        (home.device_context, mesh.empty_concrete_mesh),
    ]


_EMPTY_MESHES = _empty_meshes()


@contextlib.contextmanager
def _outside_mesh() -> Iterator[None]:
    """A callback has its caller's thread, but not its mesh."""
    previous = [(setting, setting.swap_local(empty)) for setting, empty in _EMPTY_MESHES]
    try:
        yield
    finally:
        for setting, value in previous:
            setting.set_local(value)


@_library.Caller
def _caller(
    outcome: int, callback: Any, in_place: bool, arrays: Any, operand_count: int, result_count: int
) -> None:
    try:
        views = [_view(array) for array in arrays[: operand_count + result_count]]
        call = _call_in_place if in_place else _call_with_values
        with _outside_mesh():
            call(callback, views[:operand_count], views[operand_count:])
        _library.reply(outcome, None)
    except BaseException:
        _fail(outcome, "CpuCallback error calling callback")


def _fail(outcome: int, context: str) -> None:
    """Nothing can be raised through C, so the program fails and carries the exception's message."""
    _library.reply(outcome, f"{context}: {traceback.format_exc()}".encode(errors="replace"))


# Those of `jax.debug.inspect_array_sharding`, by the keys that programs know them by.
_sharding_callbacks: weakref.WeakValueDictionary[bytes, Callable[[Any], None]] = weakref.WeakValueDictionary()


@_library.Inspector
def _inspector(outcome: int, key: int, key_size: int, sharding: int, sharding_size: int) -> None:
    try:
        if callback := _sharding_callbacks.get(ctypes.string_at(key, key_size)):
            message = xla_client.OpSharding()
            message.ParseFromString(ctypes.string_at(sharding, sharding_size))
            callback(xla_client.HloSharding.from_proto(message))
        _library.reply(outcome, None)
    except BaseException:
        _fail(outcome, "Error calling inspect_sharding")


def install() -> None:
    _library.set_callers(_caller, _inspector)
    stock_encode = xla_client.encode_inspect_sharding_callback

    def encode(callback: Any) -> bytes:
        key: bytes = stock_encode(callback)
        _sharding_callbacks[key] = callback
        return key

    xla_client.encode_inspect_sharding_callback = encode
