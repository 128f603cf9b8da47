"""The plugin's shared library, and the functions that xla/pjrt/python_bridge.cc exports from it."""

import ctypes
import functools
import importlib
import threading
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p, py_object
from pathlib import Path
from typing import Any

PATH = Path(__file__).with_name("libkiln.so")
_library = ctypes.CDLL(str(PATH))


class Array(ctypes.Structure):
    """An operand or result of a callback."""

    _fields_ = [
        ("type", c_void_p),
        ("type_size", c_size_t),
        ("dimensions", POINTER(c_int64)),
        ("rank", c_size_t),
        ("data", c_void_p),
    ]


Caller = CFUNCTYPE(None, c_void_p, py_object, c_bool, POINTER(Array), c_size_t, c_size_t)
Inspector = CFUNCTYPE(None, c_void_p, c_void_p, c_size_t, c_void_p, c_size_t)
_TextReceiver = CFUNCTYPE(None, c_char_p)


def _declare(name: str, result: Any, *parameters: Any) -> Any:
    return CFUNCTYPE(result, *parameters)(("KilnPython" + name, _library))


def _declare_fallible(name: str, *parameters: Any) -> Callable[..., None]:
    function = _declare(name, c_char_p, *parameters)

    def call(*arguments: Any) -> None:
        if (message := function(*arguments)) is not None:
            raise RuntimeError(message.decode(errors="replace"))

    return call


set_callers = _declare("SetCallers", None, Caller, Inspector)
reply = _declare("Reply", None, c_void_p, c_char_p)
hide_flags_from_jaxlib = _declare_fallible("HideFlagsFromJaxlib")
register_target = _declare_fallible("RegisterTarget", c_char_p, c_char_p, c_bool, *[c_void_p] * 4)
register_type = _declare_fallible("RegisterType", c_char_p, c_void_p, c_void_p)
_ordinal_of = _declare_fallible("OrdinalOf", c_char_p, c_void_p, POINTER(c_int))
_optimized_text = _declare_fallible("OptimizedText", c_char_p, _TextReceiver)
_write_file = _declare_fallible("WriteFile", c_char_p, c_char_p, c_size_t)


def write_file(path: bytes, contents: bytes) -> None:
    """Whole or not at all."""
    try:
        _write_file(path, contents, len(contents))
    except RuntimeError as error:
        raise OSError(str(error)) from None


def ordinal_of(platform: str, address: int) -> int:
    """Of the GPU whose memory holds this address."""
    ordinal = c_int()
    _ordinal_of(platform.encode(), address, ordinal)
    return ordinal.value


def optimized_text(fingerprint: bytes) -> str | None:
    """The HLO of the executable with this fingerprint, if it is one of Kiln's."""
    received: list[bytes] = []
    _optimized_text(fingerprint, _TextReceiver(received.append))
    return received[0].decode(errors="replace") if received else None


def _catch_interrupts() -> None:
    """Lets Ctrl-C stop compiled code whenever it would raise KeyboardInterrupt, and at no other time.

    Setting a handler removes Kiln's, and Jupyter does so for each cell. So this follows every such call.
    """
    signals: Any = importlib.import_module("_signal")  # Modules may already hold `signal.signal` by name.
    catch, stock_set_handler = _declare("CatchInterrupts", None, ctypes.c_ulong), signals.signal

    def catch_if_raising() -> None:
        if signals.getsignal(signals.SIGINT) is signals.default_int_handler:
            catch(threading.main_thread().ident)

    @functools.wraps(stock_set_handler)
    def set_handler(number: int, handler: Any) -> Any:
        previous = stock_set_handler(number, handler)
        if number == signals.SIGINT:
            catch_if_raising()
        return previous

    signals.signal = set_handler
    catch_if_raising()


_catch_interrupts()
