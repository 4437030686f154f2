"""Nested tuples, lists and dicts, as their leaves and a hashable structure."""

from collections.abc import Iterator
from typing import Any


def flatten(tree: Any, leaves: list[Any]) -> Any:
    """Add the leaves of `tree` to `leaves`, and return its structure."""
    kind = type(tree)
    if kind is dict:
        return dict, tuple([flatten(value, leaves) for value in tree.values()]), tuple(tree)
    if kind is list or kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return kind, tuple([flatten(item, leaves) for item in tree]), None
    leaves.append(tree)
    return None


def rebuild(structure: Any, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, parts, keys = structure
    items = [rebuild(part, leaves) for part in parts]
    if kind is dict:
        return dict(zip(keys, items))
    return kind(items) if kind is list or kind is tuple else kind(*items)


def paths(structure: Any, prefix: str) -> list[str]:
    """How the user would write each leaf."""
    if structure is None:
        return [prefix]
    _, parts, keys = structure
    labels = range(len(parts)) if keys is None else keys
    return [path for part, key in zip(parts, labels) for path in paths(part, f"{prefix}[{key!r}]")]
