"""The `kiln` command. xla/tools does the work, and calls back for the little that needs jaxlib."""

import ctypes
import importlib.metadata
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

from kiln import _library


def _serialize(program: int, size: int) -> bytes:
    from jaxlib import _jax
    from jaxlib.mlir.dialects import stablehlo

    source = ctypes.string_at(program, size)
    return _jax.mlir.serialize_portable_artifact(source, stablehlo.get_current_version(), True)


def _load_lapack() -> bytes:
    from jaxlib import lapack, xla_client

    from kiln import _custom_calls

    lapack._lapack.initialize()
    _custom_calls.install(beside_stock=False)
    for name, target, api_version in lapack.registrations()["cpu"]:
        xla_client.register_custom_call_target(name, target, "cpu", api_version)
    return b""


def _service(action: Callable[..., bytes]) -> Callable[..., bool]:
    """Makes `action` hand its result, or its exception's message, to C."""
    replies = []  # Keeps them alive.

    def serve(*arguments: Any) -> bool:
        *request, reply, reply_size = arguments
        try:
            succeeded, text = True, action(*request)
        except Exception as error:
            succeeded, text = False, str(error).encode(errors="replace")
        replies.append(text)
        reply[0], reply_size[0] = text, len(text)
        return succeeded

    return serve


def main() -> int:
    # Python's own handlers could not run until the command was over.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))  # Where `bazel run` was typed.
    words = [os.fsencode(word) for word in sys.argv[1:]]
    services = _library.Services(
        importlib.metadata.version("kiln-xla").encode(),
        _library.Serializer(_service(_serialize)),
        _library.LapackLoader(_service(_load_lapack)),
    )
    return _library.run_command((ctypes.c_char_p * len(words))(*words), len(words), services)


if __name__ == "__main__":
    sys.exit(main())
