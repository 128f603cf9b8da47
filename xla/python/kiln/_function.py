"""Calls an artifact on NumPy arrays. Nothing here needs JAX."""

import functools
import itertools
import json
import os
import struct
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from kiln import _arrays, _c_api, _sources, _trees
from kiln._arrays import ArrayInfo, address
from kiln._c_api import Handle

_CONTIGUOUS_AND_ALIGNED = 0x101  # NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_ALIGNED

Runner = Callable[[list[Any]], list[np.ndarray]]


def compile_sources(
    source_for: Callable[[str], bytes], targets: Iterable[str], flags: Sequence[str] = ()
) -> Handle:
    """Returns an artifact. `source_for` gives the program for one of JAX's platforms."""
    artifact = _c_api.create_artifact()
    modules: dict[bytes, Handle] = {}
    for target in map(_c_api.text, targets):
        if (platform := _c_api.lowering_platform(target)) not in modules:
            source = source_for(platform.decode())
            modules[platform] = _c_api.parse_module(source, len(source), None)
        _c_api.compile_artifact(artifact, modules[platform], target, *_c_api.texts(flags))
    if not modules:
        raise ValueError("there is no target to compile for")
    return artifact


def _runner(executable: Handle, parameters: Sequence[ArrayInfo], results: Sequence[ArrayInfo]) -> Runner:
    """Does beforehand all that it can, since a call may last only microseconds."""
    expected = [(i, info.dtype, info.shape) for i, info in enumerate(parameters)]
    allocators = [_arrays.allocator(info) for info in results]
    argument_count, result_count = len(parameters), len(results)
    pack_arguments, pack_results = (struct.Struct(f"{n}P").pack for n in (argument_count, result_count))

    def run(arguments: list[Any]) -> list[np.ndarray]:
        for i, dtype, shape in expected:
            array = arguments[i]
            if not (
                type(array) is np.ndarray
                and array.dtype is dtype
                and array.shape == shape
                and array.flags.num & _CONTIGUOUS_AND_ALIGNED == _CONTIGUOUS_AND_ALIGNED
            ):
                arguments[i] = _arrays.conform(array, parameters[i])
        outputs = [allocate() for allocate in allocators]
        packed_arguments, packed_outputs = (
            pack_arguments(*map(address, arguments)),
            pack_results(*map(address, outputs)),
        )
        if status := _c_api.run(executable, packed_arguments, argument_count, packed_outputs, result_count):
            _c_api.fail(status)
        return outputs

    return run


def _converter(source: ArrayInfo, destination: ArrayInfo) -> Callable[[Any], Any]:
    if source == destination:
        return lambda array: array
    text = f"main {{ x = {source} parameter(0)  y = {destination} convert(x) }}".encode()
    executable = _c_api.load_executable(compile_sources(lambda _: text, ["host"]), None, 0)
    run = _runner(executable, [source], [destination])
    return lambda array: run([array])[0]


def _widening_runner(
    executable: Handle, parameters: Sequence[ArrayInfo], results: Sequence[ArrayInfo]
) -> Runner:
    """Without ml_dtypes, arrays of its types come and go in wider types, and Kiln converts them."""
    run = _runner(executable, parameters, results)
    if all(info.widened() == info for info in (*parameters, *results)):
        return run
    narrowers = [_converter(info.widened(), info) for info in parameters]
    wideners = [_converter(info, info.widened()) for info in results]

    def run_widened(arguments: list[Any]) -> list[np.ndarray]:
        outputs = run([narrow(array) for narrow, array in zip(narrowers, arguments)])
        return [widen(array) for widen, array in zip(wideners, outputs)]

    return run_widened


def _warn(message: str) -> None:
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe()))
    inside = itertools.takewhile(lambda module: module in (__name__, "functools"), modules)
    warnings.warn(message, RuntimeWarning, stacklevel=len(list(inside)) + 1)


class Function:
    """A compiled program, from `kiln.compile` or `kiln.load`. Many threads may call it at once.

    `parameters` and `results` list its arrays, and `targets` what it was compiled for.
    """

    def __init__(self, artifact: Handle, target: str | None = None, device: int = 0) -> None:
        self._artifact, self._request = artifact, (_c_api.text(target or ""), device)
        self.targets = tuple(name.decode() for name in _c_api.each(_c_api.artifact_target, artifact))
        self.results = tuple(map(ArrayInfo.read, _c_api.each(_c_api.artifact_result, artifact)))
        self.parameters = tuple(map(ArrayInfo.read, _c_api.each(_c_api.artifact_parameter, artifact)))

        metadata = _c_api.artifact_metadata(artifact)
        trees = json.loads(metadata)["pytrees"] if metadata.startswith(b'{"pytrees"') else self._flat_trees()
        arguments = trees["positional"] + trees["keyword"]
        self._positional_count = len(trees["positional"])
        self._names = [name for name, _ in arguments]
        self._labels = [name or f"argument {i}" for i, name in enumerate(self._names)]
        self._is_flat = all(isinstance(tree, int) for _, tree in arguments)
        self._flatteners = [
            _trees.flattener(tree, label) for (_, tree), label in zip(arguments, self._labels)
        ]
        self._build = _trees.builder(trees["result"])

    def _flat_trees(self) -> dict[str, Any]:
        positions = list(range(len(self.results)))
        result = {"kind": "tuple", "keys": positions, "children": positions}
        positional = [[info.name, i] for i, info in enumerate(self.parameters)]
        return {"positional": positional, "keyword": [], "result": 0 if len(positions) == 1 else result}

    @functools.cached_property
    def _executable(self) -> Handle:
        try:
            executable = _c_api.load_executable(self._artifact, *self._request)
        except _c_api.Error:
            if sys.modules.get("jaxlib") is None:
                raise
            _sources.adopt_ffi_targets()  # Unless JAX_PLATFORMS names Kiln, only stock XLA has heard of them.
            executable = _c_api.load_executable(self._artifact, *self._request)
        if warning := _c_api.executable_warning(executable):
            _warn(warning.decode(errors="replace"))
        return executable

    @functools.cached_property
    def _run(self) -> Runner:
        named = [info._replace(name=info.name or f"argument {i}") for i, info in enumerate(self.parameters)]
        return _widening_runner(self._executable, named, self.results)

    @property
    def target(self) -> str:
        """The one that runs on this machine."""
        return _c_api.executable_target(self._executable).decode()

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        rest = self._names[len(args) :]
        if len(args) > self._positional_count or len(kwargs) != len(rest) or kwargs.keys() != set(rest):
            given = f"{len(args)} by position" + (f" and {', '.join(kwargs)} by name" if kwargs else "")
            raise TypeError(f"the arguments are ({self._signature()}), and the call gives {given}")
        return (*args, *(kwargs[name] for name in rest))

    def _signature(self) -> str:
        positional, keyword = self._labels[: self._positional_count], self._labels[self._positional_count :]
        return ", ".join(positional + ["*"] * bool(keyword) + keyword)

    def _flatten(self, args: tuple[Any, ...]) -> list[Any]:
        leaves: list[Any] = []
        for flatten, tree in zip(self._flatteners, args):
            flatten(tree, leaves)
        return leaves

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs or not len(args) == self._positional_count == len(self._names):
            args = self._bind(args, kwargs)
        return self._build(self._run(list(args) if self._is_flat else self._flatten(args)))

    def save(self, path: str | os.PathLike[str], emit: str = "artifact", name: str | None = None) -> None:
        """Writes an artifact, or with `emit` "shared" or "object" the C function `name` and its header."""
        if emit == "artifact":
            _c_api.save_artifact(self._artifact, _c_api.text(path))
        else:
            _c_api.save_native(self._artifact, *map(_c_api.text, (path, emit, name or "")))

    def __deepcopy__(self, memo: Any) -> "Function":
        return self

    def __repr__(self) -> str:
        return f"<kiln.Function({self._signature()}) for {', '.join(self.targets)}>"


def load(path: str | os.PathLike[str], *, target: str | None = None, device: int = 0) -> Function:
    """Opens an artifact, which is machine code: load only what you would run as a program.

    By default this picks the best of its targets that the machine supports. `device` numbers the GPUs.
    """
    os.stat(path)  # For Python's own exception.
    function = Function(_c_api.open_artifact(_c_api.text(path)), target, device)
    function._executable  # noqa: B018 (An error belongs here, not at the first call.)
    return function
