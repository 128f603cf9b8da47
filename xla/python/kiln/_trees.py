"""Takes pytrees apart and puts them together without JAX, from their descriptions in an artifact.

A description is None, the position of an array, or {"kind", "name", "keys", "children"}: see docs/export.md.
"""

import collections
import operator
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Description = Any


def _keys(description: Description) -> list[Any]:
    def restore(key: Any) -> Any:  # JSON has no tuples.
        return tuple(map(restore, key)) if isinstance(key, list) else key

    return [restore(key) for key in description["keys"]]


def children_of(node: Any) -> list[tuple[Any, Any]]:
    """The keys and children of any node that is registered with JAX."""
    pairs, _ = sys.modules["jax"].tree_util.tree_flatten_with_path(node, lambda child: child is not node)
    return [(path[0], child) for path, child in pairs if path]


def _splitter(description: Description, place: str) -> Callable[[Any], Sequence[Any]]:
    kind, keys = description["kind"], _keys(description)
    is_named = kind in ("dict", "namedtuple", "object")
    expected = f"a {description['name']} " + (f"with {keys}" if is_named else f"of {len(keys)}")

    def split(value: Any) -> Sequence[Any]:
        try:
            if is_named and (type(value) is dict or isinstance(value, Mapping)):
                if len(value) == len(keys):
                    return [value[key] for key in keys]
            elif kind in ("namedtuple", "object") and type(value) is not tuple:
                return [getattr(value, key) for key in keys]
            elif kind != "dict" and isinstance(value, tuple | list):
                if len(value) == len(keys):
                    return value
            elif kind == "node" and "jax" in sys.modules and len(pairs := children_of(value)) == len(keys):
                return [child for _, child in pairs]
        except (AttributeError, KeyError):
            pass
        found = f" with {list(value)}" if isinstance(value, Mapping) else ""
        found += f" of {len(value)}" if isinstance(value, tuple | list) else ""
        raise TypeError(f"{place} must be {expected}, and is a {type(value).__name__}{found}")

    return split


def flattener(description: Description, place: str) -> Callable[[Any, list[Any]], None]:
    """Returns a function that appends a tree's arrays to a list. `place` names the tree in errors."""
    if isinstance(description, int):
        return lambda value, leaves: leaves.append(value)
    if description is None:

        def expect_none(value: Any, leaves: list[Any]) -> None:
            if value is not None:
                raise TypeError(f"{place} must be None, as it was when the function was compiled")

        return expect_none

    split, children = _splitter(description, place), description["children"]
    if all(isinstance(child, int) for child in children):
        return lambda value, leaves: leaves.extend(split(value))
    parts = [flattener(child, f"{place}[{key!r}]") for key, child in zip(_keys(description), children)]

    def flatten(value: Any, leaves: list[Any]) -> None:
        for part, child in zip(parts, split(value)):
            part(child, leaves)

    return flatten


def builder(description: Description) -> Callable[[Sequence[Any]], Any]:
    """Returns a function that makes the tree from a list of arrays. It imports no class."""
    if description is None:
        return lambda leaves: None
    if isinstance(description, int):
        return operator.itemgetter(description)
    kind, keys = description["kind"], _keys(description)
    parts = [builder(child) for child in description["children"]]
    make: Callable[[list[Any]], Any] = list if kind == "list" else tuple
    if kind == "dict":
        make = lambda children: dict(zip(keys, children))
    elif kind == "object":
        make = lambda children: types.SimpleNamespace(**dict(zip(keys, children)))
    elif kind == "namedtuple":
        make = collections.namedtuple(description["name"], keys, rename=True)._make  # type: ignore[attr-defined]
    return lambda leaves: make([part(leaves) for part in parts])
