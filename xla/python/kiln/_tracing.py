"""From a JAX function to StableHLO for any platform, and to the names and pytrees that StableHLO lacks."""

import functools
import inspect
import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax._src.interpreters import mlir
from jax.extend.core import jaxpr_as_fun
from jax.tree_util import DictKey, GetAttrKey
from jaxlib import _jax

from kiln import _sources, _trees


def _is_json(key: Any) -> bool:
    return all(map(_is_json, key)) if isinstance(key, tuple) else isinstance(key, str | int | float | None)


def _kind_and_keys(node: Any, keys: Sequence[Any]) -> tuple[str, list[Any]]:
    if isinstance(node, tuple) and hasattr(node, "_fields"):
        return "namedtuple", list(node._fields)
    if isinstance(node, Mapping) and all(isinstance(key, DictKey) and _is_json(key.key) for key in keys):
        return "dict", [key.key for key in keys]
    if type(node) not in (tuple, list) and all(isinstance(key, GetAttrKey) for key in keys):
        return "object", [key.name for key in keys]
    return type(node).__name__ if type(node) in (tuple, list) else "node", list(range(len(keys)))


def _describe(tree: Any, positions: Iterator[int]) -> _trees.Description:
    if tree is None:
        return None
    if jax.tree_util.all_leaves([tree]):
        return next(positions)
    pairs = _trees.children_of(tree)
    kind, keys = _kind_and_keys(tree, [key for key, _ in pairs])
    children = [_describe(child, positions) for _, child in pairs]
    return {"kind": kind, "name": type(tree).__name__, "keys": keys, "children": children}


def _leaf_names(name: str, tree: Any) -> list[str]:
    return [name + jax.tree_util.keystr(path) for path, _ in jax.tree_util.tree_leaves_with_path(tree)]


def _exported_leaf_names(exported: jax.export.Exported) -> list[str]:
    """They survive as the locations of those parameters that the program uses."""
    with mlir.make_ir_context():
        module = exported.mlir_module(serialized=False)
        functions: Any = mlir.ir.SymbolTable(module.operation)
        name = "_wrapped_jax_export_main" if "_wrapped_jax_export_main" in functions else "main"
        parameters = list(functions[name].arguments)
        kept = exported.module_kept_var_idx
        locations = dict(zip(reversed(kept), reversed([str(parameter.location) for parameter in parameters])))
    names = (locations.get(i, "") for i in range(len(exported.in_avals)))
    return [name.removeprefix('loc("') if name.startswith('loc("') else "" for name in names]


def _positional_names(
    function: Any, given: int, trees: Sequence[Any], leaf_names: Sequence[str]
) -> list[str]:
    """A name is empty where the argument can only be passed by position."""
    if given == len(trees) and callable(function):
        try:
            parameters = inspect.signature(function).parameters.values()
        except ValueError:  # Some built-in functions have none.
            return [""] * given
        names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        return (names + [""] * given)[:given]
    # Static arguments are gone, or the function is. What is left names each array: "params['w']".
    names, rest = [], iter(leaf_names)
    for tree in trees:
        own = list(itertools.islice(rest, len(jax.tree.leaves(tree))))
        names.append(re.findall(r"\w*", max(own, default=""))[0])
    return [name if names.count(name) == 1 else "" for name in names]


def _is_key(value: Any) -> bool:
    return hasattr(value, "dtype") and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)


def _key_data(leaf: Any) -> Any:
    return jax.random.key_data(leaf) if _is_key(leaf) else leaf


class Tracing:
    """`function` is any callable or a jax.export.Exported. Its arguments need only shapes and types."""

    def __init__(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        is_exported = isinstance(function, jax.export.Exported)
        jitted: Any = (
            function
            if isinstance(function, jax.stages.Wrapped)
            else jax.jit(function.call if is_exported else function)
        )
        traced: Any = jitted.trace(*args, **kwargs)
        positional, keyword = traced.args_info
        self._static_positions, self._keywords = jitted._jit_info.static_argnums, set(keyword)
        self.argument_tree: Any = jax.tree.structure(
            (*positional, *(keyword[name] for name in sorted(keyword)))
        )
        self.result_tree: Any = jax.tree.structure(traced.out_info)
        self.compiler_options = dict(traced._params.get("compiler_options_kvs", ()))

        leaf_names = (
            _exported_leaf_names(function) if is_exported else traced.jaxpr.jaxpr.debug_info.arg_names
        )
        names = _positional_names(function, len(args), positional, leaf_names or ())
        arguments = [*zip(names, positional), *sorted(keyword.items())]
        self.parameter_names = [
            leaf for i, (name, tree) in enumerate(arguments) for leaf in _leaf_names(name or f"arg{i}", tree)
        ]
        self.result_names = _leaf_names("result", traced.out_info)
        positions = itertools.count()
        described = [[name, _describe(tree, positions)] for name, tree in arguments]
        trees = {
            "positional": described[: len(positional)],
            "keyword": described[len(positional) :],
            "result": _describe(traced.out_info, itertools.count()),
        }
        self.metadata = json.dumps({"pytrees": trees}, separators=(",", ":"))

        # Every array must be a parameter, used or not, whatever the function's own jit says.
        evaluate = jaxpr_as_fun(traced.jaxpr)
        flat = lambda *leaves: evaluate(*leaves)
        flat.__name__ = function.fun_name if is_exported else traced.fun_name
        donated = [i for i, leaf in enumerate(jax.tree.leaves(traced.args_info)) if leaf.donated]
        specs = [
            jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type)
            for aval in traced.jaxpr.in_avals
        ]
        self._traced = jax.jit(flat, keep_unused=True, donate_argnums=donated).trace(*specs)

    def arrays(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[np.ndarray]:
        """The program's arguments, given those that it was traced with."""
        dynamic = jax.tree.leaves(
            (
                [tree for i, tree in enumerate(args) if not {i, i - len(args)} & set(self._static_positions)],
                {name: tree for name, tree in kwargs.items() if name in self._keywords},
            )
        )
        return [
            np.require(_key_data(leaf), None if _is_key(aval) else aval.dtype, ["C", "A"])
            for leaf, aval in zip(dynamic, self._traced.jaxpr.in_avals, strict=True)
        ]

    def on_arrays(self) -> Any:
        """The program as a jitted function that takes and returns those, and donates none."""
        evaluate, avals = jaxpr_as_fun(self._traced.jaxpr), self._traced.jaxpr.in_avals

        def flat(*arrays: Any) -> list[Any]:
            leaves = [
                jax.random.wrap_key_data(array, impl=aval.dtype._impl) if _is_key(aval) else array
                for array, aval in zip(arrays, avals)
            ]
            return [_key_data(leaf) for leaf in evaluate(*leaves)]

        return jax.jit(flat)

    def bytecode(self, platform: str) -> bytes:
        """`platform` is "cpu", "cuda" or "rocm". JAX needs no backend of that kind."""
        rules = None
        if primitive := getattr(jax.lax, "fmuladd_p", None):  # Its operation is newer than Kiln's StableHLO.
            rules = ((primitive, mlir.lower_fun(lambda a, b, c: a * b + c, multiple_results=False)),)
        parameters = mlir.LoweringParameters(override_lowering_rules=rules, hoist_constants_as_args=False)
        lower: Any = functools.partial(self._traced.lower, _private_parameters=parameters)
        try:
            lowered = lower(lowering_platforms=(platform,))
        except ValueError:
            # JAX lowers a callback only for a platform that it has. Kiln is to refuse it by name, on any.
            lowered = lower(lowering_platforms=("cpu",))
            if not lowered._lowering.compile_args["host_callbacks"]:
                raise
        if lowered._lowering.compile_args.get("mut"):
            raise TypeError("the function uses a jax.Ref from outside it, which exists only in this process")
        module = lowered.compiler_ir()
        if lowered._lowering.compile_args["shape_poly_state"].uses_dim_vars:
            module = _jax.mlir.refine_polymorphic_shapes(mlir.module_to_bytecode(module), enable_shardy=True)
        return _sources.serialize(module)[0]
