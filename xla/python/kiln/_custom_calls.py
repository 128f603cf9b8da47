"""Passes the custom-call targets that are registered with JAX, LAPACK's among them, on to Kiln."""

import ctypes
from typing import Any

from jaxlib import _jax, xla_client

from kiln import _library

_STAGES = ("instantiate", "prepare", "initialize", "execute")

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _pointer(capsule: Any) -> int | None:
    if capsule is None:
        return None
    if type(capsule).__name__ != "PyCapsule":
        raise TypeError(f"a custom-call handler must be a PyCapsule, not {type(capsule).__name__}")
    return _capsule_pointer(capsule, _capsule_name(capsule))


def _encoded(name: str | bytes) -> bytes:
    return name.encode() if isinstance(name, str) else name


def install(beside_stock: bool) -> None:
    """JAX keeps only a platform's first handler, so with `beside_stock` this one serves stock XLA too."""

    def register_target(name: str, target: Any, platform: str, api_version: int = 0, traits: Any = 0) -> None:
        if beside_stock:
            _jax.register_custom_call_target(name, target, platform, api_version, traits)
        stages = target if isinstance(target, dict) else {"execute": target}
        _library.register_target(
            _encoded(name), api_version == 1, *(_pointer(stages.get(s)) for s in _STAGES)
        )

    def register_type(name: str, parts: Any) -> None:
        if beside_stock:  # Stock goes first, so that both use the id that it picks.
            _jax.register_custom_type(name, parts)
        _library.register_type(_encoded(name), _pointer(parts["type_id"]), _pointer(parts.get("type_info")))

    xla_client.register_custom_type_handler("cpu", register_type)
    xla_client.register_custom_call_handler("cpu", register_target)
