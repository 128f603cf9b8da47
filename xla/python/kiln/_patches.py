"""What jaxlib cannot ask of a plugin through PJRT. Other backends are not affected."""

import collections
import functools
import os
import re
import types
import weakref
from collections.abc import Callable
from typing import Any

from jax import lax
from jax._src import array, compiler, core, custom_partitioning, stages
from jax._src.interpreters import mlir
from jax._src.numpy import array_constructors
from jaxlib import _jax, gpu_solver, lapack

from kiln import _library

# DlpackCopy in xla/pjrt/buffer.cc, by the `copy` argument of from_dlpack.
_COPY_RULES = {None: 0, True: 1, False: 2}


def _is_kiln(device: Any) -> bool:
    return str(device).startswith(("kiln:", "kiln_"))


def _show_optimized_text() -> None:
    """Makes `compiled.as_text()` show Kiln's HLO. Through PJRT, only XLA's own operations can come back."""
    stock_as_text = stages.Executable.as_text

    @functools.wraps(stock_as_text)
    def as_text(self: Any) -> str:
        fingerprint = getattr(self.xla_extension_executable(), "fingerprint", None)
        return _library.optimized_text(fingerprint or b"") or stock_as_text(self)

    stages.Executable.as_text = as_text  # type: ignore[method-assign]


def _honour_dlpack_copy() -> None:
    """jaxlib's own way to copy fails on a plugin, so the request travels as the stream, which Kiln knows."""
    stock_import: Any = _jax.dlpack_managed_tensor_to_buffer

    def import_tensor(tensor: Any, device: Any, stream: Any, copy: bool | None = None, *rest: Any) -> Any:
        if _is_kiln(device):
            stream, copy = _COPY_RULES[copy], False
        return stock_import(tensor, device, stream, copy, *rest)

    _jax.dlpack_managed_tensor_to_buffer = import_tensor


def _lower_on_kiln(primitive: Any, rule: Callable[..., Any]) -> None:
    stock_rule: Any = mlir._lowerings[primitive].rule

    def lower(context: Any, *operands: Any, **parameters: Any) -> Any:
        backend = context.module_context.backend
        is_kiln = backend and _is_kiln(backend.devices()[0])
        return (rule if is_kiln else stock_rule)(context, *operands, **parameters)

    mlir.register_lowering(primitive, lower)


def _split_multiply_add() -> None:
    """Newer JAX lowers `fmuladd`, and so `polyval`, to an operation that Kiln's StableHLO version lacks.

    Its contract also allows a product and a sum.
    """
    if primitive := getattr(lax, "fmuladd_p", None):
        _lower_on_kiln(primitive, mlir.lower_fun(lambda a, b, c: a * b + c, multiple_results=False))


def _inline_custom_partitioning() -> None:
    """Its rules are for XLA's partitioner. Kiln partitions the function itself, like any other code."""

    def inline(context: Any, *operands: Any, call: Any, **_: Any) -> Any:
        return mlir.lower_fun(core.jaxpr_as_fun(call), multiple_results=True)(context, *operands)

    _lower_on_kiln(custom_partitioning.custom_partitioning_p, inline)


@functools.cache
def _load_lapack_for_gpus() -> None:
    """JAX's GPU rules for `eig` and pivoted QR run LAPACK on the host, and leave loading it to a plugin."""
    stock_initialize = gpu_solver.initialize_hybrid_kernels

    def initialize() -> None:
        lapack._lapack.initialize()
        stock_initialize()

    gpu_solver.initialize_hybrid_kernels = initialize


@functools.cache
def _finish_cuda_arrays() -> None:
    """JAX's `__cuda_array_interface__` names no stream to wait for, so the array must be ready."""
    array_type: Any = array.ArrayImpl
    stock_interface = array_type.__cuda_array_interface__

    def interface(self: Any) -> Any:
        description = stock_interface.__get__(self)
        if _is_kiln(self.device):
            self.block_until_ready()
        return description

    array_type.__cuda_array_interface__ = property(interface)


def _locate_cuda_arrays(vendor: str, platform: str) -> None:
    """`jnp.array` asks JAX's own GPU plugin which device holds a `__cuda_array_interface__`."""
    locator = types.SimpleNamespace(get_device_ordinal=functools.partial(_library.ordinal_of, platform))
    setattr(array_constructors, f"{vendor}_plugin_extension", locator)


class _RulesWithoutCusparse(collections.UserDict[Any, Any]):
    """A GPU's lowering rules, with the CPU's in place of those that cannot be traced without JAX's plugin.

    `jax.experimental.sparse` may register them at any time.
    """

    def __getitem__(self, primitive: Any) -> Any:
        if re.fullmatch(r"(coo|csr)_(todense|fromdense|matvec|matmat)|spsolve", primitive.name):
            return mlir._platform_specific_lowerings["cpu"].get(primitive) or mlir._lowerings[primitive]
        return super().__getitem__(primitive)


def refuse_compiles_after_fork(client: Any) -> None:
    """jaxlib 0.10 compiles on threads that it starts with a client, for which a child would wait for ever."""

    def refuse_in_child() -> None:
        stock_compile = compiler.backend_compile_and_load

        def compile_and_load(backend: Any, *rest: Any, **named: Any) -> Any:
            if backend is parents_client():
                raise RuntimeError(
                    "JAX 0.10 cannot compile in a forked process. Upgrade JAX, or compile before the fork."
                )
            return stock_compile(backend, *rest, **named)

        compiler.backend_compile_and_load = compile_and_load

    parents_client = weakref.ref(client)
    os.register_at_fork(after_in_child=refuse_in_child)


def install_for_gpu(vendor: str, platform: str, is_default: bool, beside_stock: bool) -> None:
    _load_lapack_for_gpus()
    _finish_cuda_arrays()
    if not beside_stock:
        rules: Any = mlir._platform_specific_lowerings
        rules[vendor] = _RulesWithoutCusparse(rules[vendor])
    if is_default:
        _locate_cuda_arrays(vendor, platform)


def install() -> None:
    _show_optimized_text()
    _honour_dlpack_copy()
    _split_multiply_add()
    _inline_custom_partitioning()
