"""kiln.compile, the only part of export that needs JAX."""

from collections.abc import Mapping, Sequence
from typing import Any

from kiln import _c_api
from kiln._function import Function, compile_sources
from kiln._tracing import Tracing


class _TracedFunction(Function):
    """Has JAX's own pytrees, which rebuild results in their classes and check arguments' static fields."""

    def __init__(self, artifact: _c_api.Handle, tracing: Tracing) -> None:
        super().__init__(artifact)
        self._argument_tree, self._build = tracing.argument_tree, tracing.result_tree.unflatten

    def _flatten(self, args: tuple[Any, ...]) -> list[Any]:
        return self._argument_tree.flatten_up_to(args)


def compile(
    function: Any,
    /,
    *args: Any,
    target: str | Sequence[str] = "host",
    compiler_options: Mapping[str, Any] | None = None,
    **kwargs: Any,
) -> Function:
    """Compiles a JAX function, or a `jax.export.Exported`, for arguments of these shapes and types.

    `target` is one or several of "host", "x86-64-v3", "x86-64-v4", "aarch64" and GPUs such as "sm_90a".
    `compiler_options` are flags, as for `jax.jit`. The result takes and returns NumPy arrays.
    """
    tracing = Tracing(function, args, kwargs)
    flags = [
        f"{name}={value}" for name, value in {**tracing.compiler_options, **(compiler_options or {})}.items()
    ]
    artifact = compile_sources(
        tracing.bytecode, target.split(",") if isinstance(target, str) else target, flags
    )
    names = *_c_api.texts(tracing.parameter_names), *_c_api.texts(tracing.result_names)
    _c_api.describe_artifact(artifact, *names, tracing.metadata.encode())
    return _TracedFunction(artifact, tracing)
