"""What Kiln needs of JAX to read and run a program outside its plugin."""

import contextlib
import importlib.util
import re
from typing import Any

from kiln import _c_api


def serialize(program: Any) -> list[bytes]:
    """From StableHLO in any form that MLIR reads to the portable bytecode."""
    from jaxlib import _jax

    return [_jax.mlir.serialize_portable_artifact(program, _c_api.stablehlo_version().decode(), True)]


def read_export(serialized: bytes, platform: bytes, *dimensions: bytes) -> list[bytes | str]:
    """Returns the bytecode, the metadata, the number of parameters, and their names and the results'.

    Each of `dimensions` is NAME=SIZE.
    """
    import jax

    from kiln._tracing import Tracing

    try:
        exported: Any = jax.export.deserialize(bytearray(serialized))
    except ImportError as error:
        raise ImportError("JAX needs flatbuffers to read an export. Run: pip install flatbuffers") from error
    if platform.decode() not in exported.platforms:
        raise ValueError(
            f"it was exported for {', '.join(exported.platforms)}, and this target needs {platform.decode()}"
        )
    sizes = _sizes(exported, [dimension.decode() for dimension in dimensions])
    specs = []
    with jax.enable_x64(True):  # Or JAX would narrow the types of a program that has wide ones.
        for aval in exported.in_avals:
            shape = _VARIABLE.sub(lambda match: sizes[match[0]], ",".join(map(str, aval.shape)))
            specs.append(jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), aval.dtype))
        tracing = Tracing(exported, *exported.in_tree.unflatten(specs))
        bytecode = tracing.bytecode(platform.decode())
    names = tracing.parameter_names
    return [bytecode, tracing.metadata, str(len(names)), *names, *tracing.result_names]


_VARIABLE = re.compile(r"\b[^\W\d]\w*\b(?!\()")  # In a size such as 2*b + floordiv(n, 2).


def _sizes(exported: Any, dimensions: list[str]) -> dict[str, str]:
    sizes = {}
    for dimension in dimensions:
        name, _, sizes[name] = dimension.partition("=")
        if not sizes[name].isdecimal():
            raise ValueError(f"--dimension takes NAME=SIZE, not {dimension!r}")
    variables = sorted({name for aval in exported.in_avals for name in _VARIABLE.findall(str(aval.shape))})
    if unknown := sizes.keys() - variables:
        raise ValueError(f"it has no dimension named {min(unknown)}; it has {', '.join(variables) or 'none'}")
    if missing := [f"--dimension {name}=SIZE" for name in variables if name not in sizes]:
        raise ValueError(
            f"its shapes are polymorphic, and Kiln compiles for fixed ones: add {' '.join(missing)}"
        )
    return sizes


def adopt_ffi_targets() -> None:
    """Registers the targets that stock XLA has. LAPACK's are left out, since they may not be initialised."""
    from jaxlib import _jax

    from kiln import _custom_calls

    for name, target in _jax.custom_call_targets("cpu").items():
        if not name.startswith("lapack_"):
            with contextlib.suppress(RuntimeError):  # Kiln already has one of that name.
                _custom_calls._register_target(
                    "host", name, target, api_version=int(isinstance(target, dict))
                )


def load_lapack() -> None:
    """Registers jaxlib's LAPACK routines as targets of custom calls. Without it, Kiln has its own."""
    if importlib.util.find_spec("jaxlib") is None:
        return
    from jaxlib import lapack, xla_client

    from kiln import _custom_calls

    lapack._lapack.initialize()
    _custom_calls.install(beside_stock=False)
    for name, target, api_version in lapack.registrations()["cpu"]:
        xla_client.register_custom_call_target(name, target, "cpu", api_version)
