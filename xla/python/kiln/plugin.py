"""The entry point that JAX calls before it creates its backends."""

import functools
import os
import re
from collections.abc import Callable
from typing import Any

import jax
from jax._src import xla_bridge

NAME = "kiln"
OLDEST_JAX = "0.10.2"


def initialize() -> None:
    """Registers the backend, if JAX_PLATFORMS selects it. Otherwise changes nothing."""
    platforms = (jax.config.values["jax_platforms"] or "").split(",")
    if NAME not in platforms:
        return
    try:
        factory = _install(beside_stock="cpu" in platforms)
    except Exception as error:
        # JAX would only log an error raised here, and then say that it knows no such backend.
        factory = functools.partial(_fail, error)
    xla_bridge.register_backend_factory(NAME, factory, fail_quietly=False)


def _fail(error: Exception) -> Any:
    if isinstance(error, AttributeError | ImportError | TypeError):
        raise RuntimeError(
            f"this Kiln cannot serve JAX {jax.__version__}, whose internals have changed ({error}). "
            "Upgrade kiln-xla, or install an earlier JAX."
        ) from error
    raise error


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def _install(beside_stock: bool) -> Callable[[], Any]:
    if _release(jax.__version__) < _release(OLDEST_JAX):
        raise RuntimeError(
            f"Kiln needs JAX {OLDEST_JAX} or later, and this is {jax.__version__}. Run: pip install -U jax"
        )
    # Not at the top: loading the library takes time, and only those who select Kiln should pay for it.
    from jaxlib import _profiler, xla_client  # type: ignore[attr-defined]

    from kiln import _callbacks, _custom_calls, _library, _patches

    _library.hide_flags_from_jaxlib()
    _profiler.register_plugin_profiler(xla_client.load_pjrt_plugin_dynamically(NAME, str(_library.PATH)))
    _custom_calls.install(beside_stock)
    _callbacks.install()
    _patches.install()

    def create_client() -> Any:
        client = xla_bridge.make_pjrt_c_api_client(NAME, _client_options())
        if not beside_stock:
            xla_bridge._backends["cpu"] = client  # Callbacks and DLPack ask for a backend of this name.
        return client

    return create_client


def _client_options() -> dict[str, int]:
    """The settings that JAX itself applies only to its own CPU backend."""
    counts = re.findall(r"--xla_force_host_platform_device_count=(\d+)", os.environ.get("XLA_FLAGS", ""))
    device_count = jax.config.values["jax_num_cpu_devices"]
    return {
        "device_count": device_count if device_count >= 0 else int(counts[-1]) if counts else 1,
        "asynchronous": int(jax.config.values["jax_cpu_enable_async_dispatch"]),
    }
