"""kiln.profile. xla/profiler does the work."""

import ctypes
import json
import os
from collections.abc import Mapping, Sequence
from ctypes import CFUNCTYPE, POINTER, c_bool, c_double, c_size_t, c_void_p
from typing import Any

import numpy as np

from kiln import _c_api, _library, _sources
from kiln._tracing import Tracing


class _Bytes(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("size", c_size_t)]


def _view(data: bytes | np.ndarray) -> _Bytes:
    array = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data
    return _Bytes(array.ctypes.data, array.nbytes)


def _views(items: Sequence[bytes | np.ndarray]) -> tuple[Any, int]:
    return (_Bytes * len(items))(*map(_view, items)), len(items)


_Receiver = CFUNCTYPE(None, c_void_p, c_size_t)
_LIST = POINTER(_Bytes), c_size_t
_take = CFUNCTYPE(c_bool, _Bytes, _Bytes, *_LIST, *_LIST, c_double, c_size_t, _Receiver)(
    ("KilnPythonProfile", ctypes.CDLL(str(_library.PATH)))
)


class Profile:
    """`kernels`, `lines` and `buffers` are lists of dictionaries, with every figure for one run."""

    def __init__(self, table: str, html: str, trace: str, figures: str) -> None:
        self.table, self._html, self._trace = table, html, trace
        data = json.loads(figures)
        self.seconds: float = data["seconds"]
        self.peak_bytes: int = data["peak_bytes"]
        self.kernels, self.lines, self.buffers = data["kernels"], data["lines"], data["buffers"]

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Writes the tables, a roofline plot and the fused graph as one page."""
        _library.write_file(_c_api.text(path), self._html.encode())

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes one run as JSON that Perfetto opens."""
        _library.write_file(_c_api.text(path), self._trace.encode())

    def __repr__(self) -> str:
        return f"<kiln.Profile of {len(self.kernels)} kernels, {self.seconds * 1e3:.3g} ms a run>"


def profile(
    function: Any,
    /,
    *args: Any,
    target: str = "host",
    compiler_options: Mapping[str, Any] | None = None,
    seconds: float = 1,
    rows: int = 15,
    **kwargs: Any,
) -> Profile:
    """Compiles a JAX function, runs it for about `seconds`, and prints the first `rows` of each table."""
    tracing = Tracing(function, args, kwargs)
    source, name = tracing.bytecode(_c_api.lowering_platform(target.encode()).decode()), target.encode()
    if b"lapack_" in source:
        _sources.load_lapack()
    options = {**tracing.compiler_options, **(compiler_options or {})}
    flags = [str(word).encode() for pair in options.items() for word in pair]
    arrays = tracing.arrays(args, kwargs)
    texts: list[str] = []
    receive = _Receiver(
        lambda data, size: texts.append(ctypes.string_at(data, size).decode(errors="replace"))
    )
    if not _take(_view(source), _view(name), *_views(flags), *_views(arrays), seconds, rows, receive):
        raise _c_api.Error(texts[0])
    result = Profile(*texts)
    if rows > 0:
        print(result.table, end="")
    return result
