"""Kiln's C interface, as xla/api/kiln/c_api.h declares it."""

import ctypes
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any, NoReturn

from kiln import _library

_functions = ctypes.CDLL(str(_library.PATH))


class Error(RuntimeError):
    """Kiln could not compile, save, load or run a program."""

    __module__ = "kiln"


class _ArrayInfo(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("type", c_char_p), ("rank", c_size_t), ("dimensions", POINTER(c_int64))]


def _declare(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters)(("Kiln" + name, _functions))


_status_message = _declare("StatusMessage", c_char_p, c_void_p)
_status_free = _declare("StatusFree", None, c_void_p)


def fail(status: int) -> NoReturn:
    message = _status_message(status).decode(errors="replace")
    _status_free(status)
    raise Error(message)


def _declare_fallible(name: str, *parameters: Any) -> Callable[..., None]:
    function = _declare(name, c_void_p, *parameters)

    def call(*arguments: Any) -> None:
        if status := function(*arguments):
            fail(status)

    return call


class Handle(c_void_p):
    """Owns an object of the library."""

    free: Callable[[Any], None]

    def __del__(self) -> None:
        self.free(self)

    def __reduce__(self) -> NoReturn:  # ctypes would copy the address, which would then be freed twice.
        raise TypeError("a compiled function cannot be pickled: use its save method, and kiln.load")


def _declare_maker(kind: str, verb: str, *parameters: Any) -> Callable[..., Handle]:
    make = _declare_fallible(kind + verb, *parameters, POINTER(c_void_p))
    owner = type(kind, (Handle,), {"free": _declare(kind + "Free", None, c_void_p)})

    def call(*arguments: Any) -> Handle:
        handle = owner()
        make(*arguments, handle)
        return handle

    return call


def text(value: str | bytes | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise ValueError(f"{value!r} holds a null character")
    return encoded


def texts(values: Sequence[str]) -> tuple[Any, int]:
    return (c_char_p * len(values))(*map(text, values)), len(values)


def each(function: Callable[[Handle, int], Any], artifact: Handle) -> Iterator[Any]:
    """The parameters, results or targets."""
    return itertools.takewhile(bool, (function(artifact, position) for position in itertools.count()))


_TEXTS = POINTER(c_char_p), c_size_t

open_artifact = _declare_maker("Artifact", "Open", c_char_p)
create_artifact = _declare_maker("Artifact", "Create")
compile_artifact = _declare_fallible("ArtifactCompile", c_void_p, c_void_p, c_char_p, *_TEXTS)
describe_artifact = _declare_fallible("ArtifactDescribe", c_void_p, *_TEXTS, *_TEXTS, c_char_p)
save_artifact = _declare_fallible("ArtifactSave", c_void_p, c_char_p)
save_native = _declare_fallible("ArtifactSaveNative", c_void_p, c_char_p, c_char_p, c_char_p)
artifact_parameter = _declare("ArtifactParameter", POINTER(_ArrayInfo), c_void_p, c_size_t)
artifact_result = _declare("ArtifactResult", POINTER(_ArrayInfo), c_void_p, c_size_t)
artifact_target = _declare("ArtifactTarget", c_char_p, c_void_p, c_size_t)
artifact_metadata = _declare("ArtifactMetadata", c_char_p, c_void_p)

load_executable = _declare_maker("Executable", "Load", c_void_p, c_char_p, c_int)
executable_target = _declare("ExecutableTarget", c_char_p, c_void_p)
executable_warning = _declare("ExecutableWarning", c_char_p, c_void_p)
# Returns a status, for the caller to pass to `fail`. The lists of addresses are packed into bytes.
run = _declare("ExecutableRun", c_void_p, c_void_p, c_char_p, c_size_t, c_char_p, c_size_t)

allocate_buffer = _declare_maker("Buffer", "Allocate", c_size_t)
buffer_data = _declare("BufferData", c_void_p, c_void_p)

parse_module = _declare_maker("Module", "Parse", c_char_p, c_size_t, c_char_p)
stablehlo_version = _declare("StableHloVersion", c_char_p)
lowering_platform = _declare("LoweringPlatform", c_char_p, c_char_p)
