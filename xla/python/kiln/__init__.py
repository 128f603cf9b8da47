"""Kiln, an ahead-of-time compiler for JAX programs.

To run JAX on Kiln there is nothing to import: set JAX_PLATFORMS=kiln, or kiln,cpu to have stock XLA too.
`kiln.compile` compiles a function ahead of time, and `kiln.load` runs the saved result without JAX.
"""

import importlib
from typing import Any

# JAX imports this package in every process, so nothing is loaded until it is used.
_SUBMODULES = ["ops"]
_MODULES_BY_NAME: dict[str, str] = {
    "Error": "_c_api",
    "Function": "_function",
    "compare": "_compare",
    "compile": "_export",
    "load": "_function",
    "profile": "_profile",
}

__all__ = [*_SUBMODULES, *_MODULES_BY_NAME]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"kiln.{name}")
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module 'kiln' has no attribute {name!r}")
    return getattr(importlib.import_module(f"kiln.{_MODULES_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
