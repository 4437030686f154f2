"""What a function reads besides its arguments: closures, globals, and what those hold."""

from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from afjit._jit import trees
from afjit.array.core import Array

MAX_PLACES = 2000
_MAX_DEPTH = 5
#: What these hold is their own business, and nothing that a user changes.
_LIBRARIES = ("afjit", "numpy", "scipy", "builtins", "logging", "threading", "unittest")
GONE = object()


class Place(NamedTuple):
    """A variable, an attribute or an item. A closure's cell has no key."""

    holder: Any
    key: Any
    name: str

    def get(self) -> Any:
        try:
            return self.holder.cell_contents if self.key is GONE else self.holder[self.key]
        except (LookupError, ValueError):
            return GONE

    def set(self, value: Any) -> None:
        if self.key is GONE:
            self.holder.cell_contents = value
        else:
            self.holder[self.key] = value


def holds_arrays(value: Any) -> bool:
    """Whether this is an array, or a tuple with one, which can only be replaced as a whole."""
    leaves = [value]
    if isinstance(value, tuple):
        trees.flatten(value, leaves)
    return any(type(leaf) is np.ndarray or isinstance(leaf, Array) for leaf in leaves)


def places(roots: list[Any]) -> list[Place]:
    """The places that these functions and objects can reach, nearest first."""
    found: dict[tuple[int, Any], Place] = {}
    names: set[str] = set()
    seen: set[int] = set()
    for _ in range(_MAX_DEPTH):
        reached = []
        for item in sorted(roots, key=lambda item: not isinstance(item, FunctionType)):
            if id(item) in seen or holds_arrays(item):
                continue
            seen.add(id(item))
            if isinstance(item, MethodType):
                reached += [item.__func__, item.__self__]
            elif isinstance(item, tuple):
                reached += item
            elif hasattr(type(item), "__wrapped__") or hasattr(type(item), "graph"):
                reached.append(getattr(item, "__wrapped__", None))
            else:
                for place in _places_in(item, names):
                    if len(found) < MAX_PLACES:
                        found[id(place.holder), place.key] = place
                        reached.append(place.get())
                if not isinstance(item, FunctionType) and not _is_library(type(item)):
                    methods = vars(type(item))
                    reached += [methods[name] for name in (*names, "__call__") if name in methods]
        roots = reached
    return list(found.values())


def _is_library(item: Any) -> bool:
    return str(getattr(item, "__module__", "")).partition(".")[0] in _LIBRARIES


def _names(code: CodeType) -> set[str]:
    inner = [_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*inner)


def _places_in(item: Any, names: set[str]) -> Iterator[Place]:
    if isinstance(item, FunctionType):
        if not _is_library(item) and "site-packages" not in item.__code__.co_filename:
            used = _names(item.__code__)
            names |= used
            for name, cell in zip(item.__code__.co_freevars, item.__closure__ or ()):
                yield Place(cell, GONE, name)
            yield from (
                Place(item.__globals__, n, n) for n in sorted(used & item.__globals__.keys())
            )
    elif type(item) is dict:
        yield from (Place(item, key, repr(key)) for key in list(item)[:MAX_PLACES])
    elif type(item) is list:
        yield from (Place(item, n, f"[{n}]") for n in range(min(len(item), MAX_PLACES)))
    elif isinstance(item, ModuleType):
        if item.__name__.partition(".")[0] not in _LIBRARIES:
            yield from (Place(vars(item), n, n) for n in sorted(names & vars(item).keys()))
    elif not _is_library(type(item)) and type(getattr(item, "__dict__", None)) is dict:
        yield from (Place(vars(item), name, name) for name in list(vars(item)))
