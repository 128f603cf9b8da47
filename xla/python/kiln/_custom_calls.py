"""Passes the custom-call targets that are registered with JAX, LAPACK's among them, on to Kiln."""

import ctypes
import functools
import sys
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


def _register_target(platform: str, name: str | bytes, target: Any, api_version: int) -> None:
    stages = target if isinstance(target, dict) else {"execute": target}
    pointers = [_pointer(stages.get(stage)) for stage in _STAGES]
    _library.register_target(_encoded(name), platform.encode(), api_version == 1, *pointers)


def _register_type(name: str | bytes, parts: Any) -> None:
    _library.register_type(_encoded(name), _pointer(parts["type_id"]), _pointer(parts.get("type_info")))


def install(beside_stock: bool) -> None:
    """JAX keeps only a platform's first handler, so with `beside_stock` this one serves stock XLA too."""

    def register_target(name: str, target: Any, platform: str, api_version: int = 0, traits: Any = 0) -> None:
        if beside_stock:
            _jax.register_custom_call_target(name, target, platform, api_version, traits)
        _register_target("host", name, target, api_version)

    def register_type(name: str, parts: Any) -> None:
        if beside_stock:  # Stock goes first, so that both use the id that it picks.
            _jax.register_custom_type(name, parts)
        _register_type(name, parts)

    xla_client.register_custom_type_handler("cpu", register_type)
    xla_client.register_custom_call_handler("cpu", register_target)


def _targets_of_jaxlib(vendor: str) -> list[tuple[str, Any, int]]:
    """Those that come with JAX's own GPU plugin, if that is installed."""
    from jaxlib import gpu_linalg, gpu_prng, gpu_solver, gpu_sparse

    modules: list[Any] = [gpu_linalg, gpu_prng, gpu_solver, gpu_sparse]
    return [entry for module in modules for entry in module.registrations().get(vendor, [])]


@functools.cache
def install_for_gpu(vendor: str, platform: str) -> None:
    """Gives `platform` the targets registered for `vendor`, "CUDA" or "ROCM".

    This watches the registrations and installs no handler, since JAX's own GPU plugin may want that place. It
    comes after all plugins have started, so that a type has the id that the other plugin gives it.
    """
    of_jaxlib = _targets_of_jaxlib(vendor)
    names_of_jaxlib = {name for name, _, _ in of_jaxlib}
    if platform != "emulator":  # They launch real kernels.
        for entry in of_jaxlib:
            _register_target(platform, *entry)

    def note_target(name: str, target: Any, api_version: int) -> None:
        if name not in names_of_jaxlib:
            _register_target(platform, name, target, api_version)

    def is_ours(name: str) -> bool:
        return xla_client.xla_platform_names.get(name, name).upper() == vendor

    def queued(table: str) -> list[Any]:
        kept = getattr(sys.modules.get("jax_plugins"), "kiln_queues", {}).get((table, vendor), [])
        waiting = [
            queue for key, queue in getattr(xla_client, table).items() if is_ours(key) and queue is not kept
        ]
        return [entry for queue in (kept, *waiting) for entry in queue]

    for name, parts in queued("_custom_type_id"):
        _register_type(name, parts)
    for name, target, api_version, _ in queued("_custom_callback"):
        note_target(name, target, api_version)

    stock_register_target: Any = xla_client.register_custom_call_target
    stock_register_type: Any = xla_client.register_custom_type

    @functools.wraps(stock_register_target)
    def register_target(
        name: str, fn: Any, platform: str = "cpu", api_version: int = 0, *rest: Any, **named: Any
    ) -> None:
        stock_register_target(name, fn, platform, api_version, *rest, **named)
        if is_ours(platform):
            note_target(name, fn, api_version)

    @functools.wraps(stock_register_type)
    def register_type(type_name: str, type_id: Any, platform: str = "cpu") -> None:
        stock_register_type(type_name, type_id, platform)
        if is_ours(platform):
            _register_type(type_name, type_id)

    xla_client.register_custom_call_target = register_target
    xla_client.register_custom_type = register_type
