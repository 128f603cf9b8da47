"""The functions of xla/pjrt/kernels/bridge.cc, and the tuning table's part in JAX's persistent cache."""

import contextlib
import ctypes
import functools
import hashlib
import re
from collections.abc import Mapping, Sequence
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np
from jax._src import cache_key

from kiln import _library


class _NamedArray(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("type", c_char_p),
        ("dimensions", POINTER(c_int64)),
        ("rank", c_int64),
        ("element_count", c_int64),
        ("data", c_void_p),
    ]


_Receiver = CFUNCTYPE(None, c_void_p, c_size_t)
_HLO_PREFIXES = {"float": "f", "bfloat": "bf", "int": "s", "uint": "u", "complex": "c", "bool": "pred"}

load_kernels = _library._declare_fallible("LoadKernels", c_char_p)
_check_attention = _library._declare_fallible("CheckAttention", POINTER(_NamedArray), c_size_t)
_tuning_text = _library._declare_fallible("TuningText", c_char_p, _Receiver)


def _described(name: bytes | None, array: Any) -> _NamedArray:
    """Only a NumPy array has data."""
    hlo_type = re.sub("^[a-z]+", lambda word: _HLO_PREFIXES.get(word[0], word[0]), array.dtype.name)
    dimensions = (c_int64 * array.ndim)(*array.shape)
    data = array.ctypes.data if isinstance(array, np.ndarray) else None
    return _NamedArray(name, hlo_type.replace("_", "").encode(), dimensions, array.ndim, array.size, data)


def check_attention(operands: Sequence[Any], attributes: Mapping[str, Any]) -> None:
    arrays: list[Any] = [(None, operand) for operand in operands]
    arrays += [(name.encode(), np.array(value)) for name, value in attributes.items()]
    _check_attention((_NamedArray * len(arrays))(*(_described(*entry) for entry in arrays)), len(arrays))


def key_cache_by_tuning_table() -> None:
    """JAX's key knows the table's path at most, and a program depends on what the table says."""
    stock_key = cache_key.get

    @functools.wraps(stock_key)
    def get(module: Any, devices: Any, options: Any, backend: Any, *rest: Any, **named: Any) -> str:
        key = stock_key(module, devices, options, backend, *rest, **named)
        if "kiln " not in backend.platform_version:
            return key
        flag = dict(options.env_option_overrides).get("xla_tuning_table")
        texts = [b"unreadable"]  # Then a compile that needs it fails, and says why.
        with contextlib.suppress(RuntimeError):
            receive = _Receiver(lambda text, size: texts.append(ctypes.string_at(text, size)))
            _tuning_text(None if flag is None else str(flag).encode(), receive)
        return f"{key}-{hashlib.sha256(texts[-1]).hexdigest()[:16]}" if texts[-1] else key

    cache_key.get = get  # type: ignore[assignment]
