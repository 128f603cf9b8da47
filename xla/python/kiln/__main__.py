"""The `kiln` command. xla/tools does the work, and calls back for the little that needs JAX."""

import ctypes
import importlib
import importlib.metadata
import os
import signal
import sys
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

from kiln import _library


class _Text(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("size", c_size_t)]

    def read(self) -> bytes:
        return (ctypes.c_char * self.size).from_address(self.data).raw if self.size else b""


# As xla/tools/main.h declares them.
_Receiver = CFUNCTYPE(None, c_void_p, c_char_p, c_size_t)
_Caller = CFUNCTYPE(c_bool, _Text, POINTER(_Text), c_size_t, _Receiver, c_void_p)
_Main = CFUNCTYPE(c_int, POINTER(c_char_p), c_size_t, c_char_p, _Caller)


@_Caller
def _call(function: _Text, arguments: Any, count: int, receive: Any, receiver: int) -> bool:
    module, _, name = function.read().decode().rpartition(".")
    try:
        service = getattr(importlib.import_module(f"kiln.{module}"), name)
        succeeded, replies = True, service(*(text.read() for text in arguments[:count])) or []
    except Exception as error:
        succeeded, replies = False, [str(error)]
    for reply in replies:
        data = reply if isinstance(reply, bytes) else reply.encode(errors="replace")
        receive(receiver, data, len(data))
    return succeeded


def main() -> int:
    # Python's own handlers could not run until the command was over.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))  # Where `bazel run` was typed.
    words = [os.fsencode(word) for word in sys.argv[1:]]
    version = importlib.metadata.version("kiln-xla").encode()
    run = _Main(("KilnPythonMain", ctypes.CDLL(str(_library.PATH))))
    return run((c_char_p * len(words))(*words), len(words), version, _call)


if __name__ == "__main__":
    sys.exit(main())
