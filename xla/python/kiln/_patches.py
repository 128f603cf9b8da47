"""What jaxlib cannot ask of a plugin through PJRT. Other backends are not affected."""

import functools
from typing import Any

from jax import lax
from jax._src import stages
from jax._src.interpreters import mlir
from jaxlib import _jax

from kiln import _library

# DlpackCopy in xla/pjrt/buffer.cc, by the `copy` argument of from_dlpack.
_COPY_RULES = {None: 0, True: 1, False: 2}


def _is_kiln(device: Any) -> bool:
    return str(device).startswith("kiln:")


def _show_optimized_text() -> None:
    """Makes `compiled.as_text()` show Kiln's HLO. Through PJRT, only XLA's own operations can come back."""
    stock_as_text = stages.Executable.as_text

    @functools.wraps(stock_as_text)
    def as_text(self: Any) -> str:
        fingerprint = getattr(self.xla_extension_executable(), "fingerprint", None)
        return _library.optimized_text(fingerprint or b"") or stock_as_text(self)

    stages.Executable.as_text = as_text  # type: ignore[method-assign]


def _honour_dlpack_copy() -> None:
    """jaxlib's own way to copy fails on a plugin, so the request travels as the stream, which a CPU lacks."""
    stock_import: Any = _jax.dlpack_managed_tensor_to_buffer

    def import_tensor(tensor: Any, device: Any, stream: Any, copy: bool | None = None, *rest: Any) -> Any:
        if _is_kiln(device):
            stream, copy = _COPY_RULES[copy], False
        return stock_import(tensor, device, stream, copy, *rest)

    _jax.dlpack_managed_tensor_to_buffer = import_tensor


def _split_multiply_add() -> None:
    """Newer JAX lowers `fmuladd`, and so `polyval`, to an operation that Kiln's StableHLO version lacks.

    Its contract also allows a product and a sum.
    """
    primitive = getattr(lax, "fmuladd_p", None)
    if primitive is None:
        return
    stock_rule: Any = mlir._lowerings[primitive].rule
    split_rule = mlir.lower_fun(lambda a, b, c: a * b + c, multiple_results=False)

    def lower(context: Any, *operands: Any) -> Any:
        backend = context.module_context.backend
        rule = split_rule if backend and _is_kiln(backend.devices()[0]) else stock_rule
        return rule(context, *operands)

    mlir.register_lowering(primitive, lower, platform="cpu")


def install() -> None:
    _show_optimized_text()
    _honour_dlpack_copy()
    _split_multiply_add()
