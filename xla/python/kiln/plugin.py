"""The entry point that JAX calls before it creates its backends."""

import contextlib
import functools
import importlib.metadata
import os
import re
from collections.abc import Callable
from typing import Any

import jax
from jax._src import distributed, xla_bridge

HOST = "kiln"
# For each GPU backend, the platform whose lowering it receives.
GPU_VENDORS = {"kiln_cuda": "cuda", "kiln_rocm": "rocm", "kiln_emulator": "cuda"}
OLDEST_JAX = "0.10.2"


def initialize() -> None:
    """Registers the backends that JAX_PLATFORMS selects. If it selects none, this changes nothing."""
    platforms = (jax.config.values["jax_platforms"] or "").split(",")
    selected = [name for name in dict.fromkeys(platforms) if name == HOST or name in GPU_VENDORS]
    if not selected:
        return
    create: Callable[[str, list[str]], Any] = _create_client
    try:
        _install(selected, platforms)
    except Exception as error:
        # JAX would only log an error raised here, and then say that it knows no such backend.
        create = functools.partial(_fail, error)
    for name in selected:
        xla_bridge.register_backend_factory(
            name, functools.partial(create, name, platforms), fail_quietly=False
        )


def _fail(error: Exception, *_: Any) -> Any:
    if isinstance(error, AttributeError | ImportError | TypeError):
        raise RuntimeError(
            f"this Kiln cannot serve JAX {jax.__version__}, whose internals have changed ({error}). "
            "Upgrade kiln-xla, or install an earlier JAX."
        ) from error
    raise error


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def _install(selected: list[str], platforms: list[str]) -> None:
    if _release(jax.__version__) < _release(OLDEST_JAX):
        raise RuntimeError(
            f"Kiln needs JAX {OLDEST_JAX} or later, and this is {jax.__version__}. Run: pip install -U jax"
        )
    # Not at the top: loading the library takes time, and only those who select Kiln should pay for it.
    from jaxlib import _profiler, xla_client  # type: ignore[attr-defined]

    from kiln import _callbacks, _custom_calls, _kernels, _library, _patches

    _library.hide_flags_from_jaxlib()
    api = xla_client.load_pjrt_plugin_dynamically(HOST, str(_library.PATH))
    _profiler.register_plugin_profiler(api)
    _custom_calls.install(beside_stock=True)  # `kiln.compare` starts stock XLA even if it is not selected.
    _callbacks.install()
    _patches.install()
    _kernels.key_cache_by_tuning_table()
    for name in filter(GPU_VENDORS.__contains__, selected):
        xla_client.load_pjrt_plugin_with_c_api(name, api)
        vendor = GPU_VENDORS[name]
        _patches.install_for_gpu(
            vendor,
            name.removeprefix("kiln_"),
            is_default=name == platforms[0],
            beside_stock=_has_stock(vendor, platforms),
        )


def _has_stock(platform: str, platforms: list[str]) -> bool:
    return any(platform in xla_bridge.expand_platform_alias(name) for name in platforms)


def _create_client(name: str, platforms: list[str]) -> Any:
    from jaxlib import xla_client

    from kiln import _custom_calls, _patches

    options = _host_options() if name == HOST else _gpu_options(name)
    if distributed.global_state.num_processes > 1:
        options |= _cluster_options()
    client = xla_bridge.make_pjrt_c_api_client(name, options)
    if _release(jax.__version__) < _release("0.11.0"):
        _patches.refuse_compiles_after_fork(client)
    reported = GPU_VENDORS.get(name, "cpu")
    if name != HOST:
        _custom_calls.install_for_gpu(reported.upper(), name.removeprefix("kiln_"))
    # JAX also asks for a backend by the platform that it reports, and for "cpu" to serve callbacks.
    if not _has_stock(reported, platforms):
        xla_bridge._backends.setdefault(reported, client)
    if not {HOST, "cpu"} & {*platforms, *xla_bridge._backends}:
        if not xla_client.pjrt_plugin_initialized(HOST):
            xla_client.initialize_pjrt_plugin(HOST)
        xla_bridge._backends["cpu"] = xla_client.make_c_api_client(HOST, _host_options())
    return client


def _virtual_devices() -> dict[str, Any]:
    """Without this setting, the library goes by its flags."""
    count = jax.config.values["jax_num_cpu_devices"]
    return {"device_count": count} if count >= 0 else {}


def _host_options() -> dict[str, Any]:
    """The settings that JAX itself applies only to its own CPU backend."""
    return {**_virtual_devices(), "asynchronous": int(jax.config.values["jax_cpu_enable_async_dispatch"])}


def _cluster_options() -> dict[str, Any]:
    options = {"start_timeout_minutes": jax.config.values["jax_cpu_get_global_topology_timeout_minutes"]}
    # The mpich package puts its library where the dynamic linker does not look.
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("mpich") or ():
            if file.name == "libmpi.so.12":
                options["mpi_library"] = str(file.locate())
    return options


def _gpu_options(name: str) -> dict[str, Any]:
    """The settings that JAX itself applies only to its own GPU plugins."""
    from jaxlib import xla_client

    options = {**xla_client.generate_pjrt_gpu_plugin_options(), "platform": name.removeprefix("kiln_")}
    if name == "kiln_emulator":
        warp_size = os.environ.get("KILN_EMULATOR_WARP_SIZE") or "32"
        if warp_size not in ("32", "64"):
            raise ValueError(f"KILN_EMULATOR_WARP_SIZE must be 32 or 64, not {warp_size!r}")
        options["platform"] = "emulator" if warp_size == "32" else "emulator64"
        options |= _virtual_devices()
    visible = jax.config.values[f"jax_{GPU_VENDORS[name]}_visible_devices"]
    if visible != "all":
        options["visible_devices"] = [int(ordinal) for ordinal in visible.split(",")]
    return options
