"""What a function reads besides its arguments: closures, globals, and what those hold."""

import array
import operator
import random
import sysconfig
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cached_property, partial
from types import (
    BuiltinMethodType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from afjit._jit import bytecode, trees
from afjit._jit.constants import exact
from afjit.array import tracing, values
from afjit.array.core import Array

MAX_PLACES = 2000
_MAX_DEPTH = 8
#: What these hold is their own business, and nothing that a user changes.
_LIBRARIES = (
    *("afjit", "numpy", "scipy", "builtins", "logging", "threading", "unittest"),
    *("pathlib", "queue", "sys", "os", "enum", "typing", "abc", "warnings", "_io", "_pytest"),
)
_STANDARD = (sysconfig.get_path("stdlib"), "<frozen")
_CONTAINERS = (dict, list, deque, set)
GONE = object()


class Place:
    """Somewhere that holds a value, which `get` gives as `GONE` when it has none."""

    __slots__ = ("holder", "key")

    def __init__(self, holder: Any, key: Any = None) -> None:
        self.holder, self.key = holder, key

    def get(self) -> Any:
        raise NotImplementedError

    def set(self, value: Any) -> None:
        raise NotImplementedError


class _Entry(Place):
    def get(self) -> Any:
        # Indexing would add the key to a defaultdict.
        return dict.get(self.holder, self.key, GONE)

    def set(self, value: Any) -> None:
        if value is GONE:
            del self.holder[self.key]
        else:
            self.holder[self.key] = value


class _Item(Place):
    def get(self) -> Any:
        return self.holder[self.key] if self.key < len(self.holder) else GONE

    def set(self, value: Any) -> None:
        self.holder[self.key] = value


class _Cell(Place):
    def get(self) -> Any:
        try:
            return self.holder.cell_contents
        except ValueError:
            return GONE

    def set(self, value: Any) -> None:
        if value is GONE:
            del self.holder.cell_contents
        else:
            self.holder.cell_contents = value


class _Slot(Place):
    """The key is a descriptor, which also writes to a frozen dataclass."""

    def get(self) -> Any:
        try:
            return self.key.__get__(self.holder)
        except AttributeError:
            return GONE

    def set(self, value: Any) -> None:
        if value is GONE:
            self.key.__delete__(self.holder)
        else:
            self.key.__set__(self.holder, value)


class _ClassAttribute(Place):
    def get(self) -> Any:
        return vars(self.holder).get(self.key, GONE)

    def set(self, value: Any) -> None:
        if value is GONE:
            delattr(self.holder, self.key)
        else:
            setattr(self.holder, self.key, value)


class _PartialArguments(Place):
    def get(self) -> Any:
        return self.holder.args

    def set(self, value: Any) -> None:
        self.holder.__setstate__((self.holder.func, value, self.holder.keywords, vars(self.holder)))


class _Extent(Place):
    """A container's keys or length, which show the items that it gains."""

    def get(self) -> Any:
        return tuple(self.holder) if isinstance(self.holder, dict | set) else len(self.holder)


def is_same(now: Any, known: Any) -> bool:
    """Whether a place's value is as good as the one that it had."""
    if type(now) is tuple is type(known) and len(now) == len(known):
        if all(map(operator.is_, now, known)):
            return True
    return now is known or (type(now) is type(known) and exact(now) == exact(known))


def holds_arrays(value: Any) -> bool:
    """Whether this is an array, or a tuple with one, which can only be replaced as a whole."""
    leaves: list[Any] = []
    trees.flatten_tuples(value, leaves)
    return any(type(leaf) in values.PLAIN_ARRAYS or isinstance(leaf, Array) for leaf in leaves)


def _is_library(item: Any) -> bool:
    return str(getattr(item, "__module__", "")).partition(".")[0] in _LIBRARIES


def _is_users(function: FunctionType) -> bool:
    file = function.__code__.co_filename
    return not (_is_library(function) or "site-packages" in file or file.startswith(_STANDARD))


def _is_inert(value: Any) -> bool:
    """Whether a value can hold no stand-in."""
    if type(value) is tuple:
        return all(map(_is_inert, value))
    kinds = (int, float, complex, str, bytes, type(None), type, np.dtype, np.generic)
    return issubclass(type(value), kinds)


class Reach:
    """All that some functions and objects can reach, and the state that it was found in."""

    def __init__(self, roots: list[Any]) -> None:
        self._names: set[str] = set()
        # Code that is found late can name attributes of objects that were found early.
        while True:
            known = len(self._names)
            self._search(roots)
            if len(self._names) == known:
                break
        self.places = list(self._places.values())
        self._values = [place.get() for place in self.places]
        self._contents = [
            (p.holder, list(p.holder.items() if isinstance(p.holder, dict) else p.holder))
            for p in self.places
            if type(p) is _Extent
        ]
        self._states = [(g, tracing.state_of(g)) for g in self.generators]

    def _search(self, roots: list[Any]) -> None:
        self._places: dict[Any, Place] = {}
        #: By id, the names that lead to an object or a place. None is a way in that has no name.
        self._called: dict[int, set[str | None]] = defaultdict(set)
        self.usages: list[bytecode.Usage] = []
        self.generators: list[Any] = [np.random.mtrand._rand]
        #: Why some of it cannot be watched for changes, if so.
        self.unwatchable = ""
        self.names_an_order = False
        seen: dict[int, Any] = {}
        for _ in range(_MAX_DEPTH):
            reached = []
            for item in roots:
                if id(item) in seen:
                    continue
                seen[id(item)] = item
                for part, name in self._parts(item):
                    if isinstance(part, Place):
                        if len(self._places) >= MAX_PLACES:
                            self.unwatchable = f"reaches more than {MAX_PLACES} values"
                            return
                        part = self._places.setdefault(
                            (type(part), id(part.holder), part.key), part
                        )
                        self._called[id(part)].add(name)
                        if type(part) is _Extent:
                            continue
                        part = part.get()
                    self._called[id(part)].add(name)
                    reached.append(part)
            roots = reached

    def _parts(self, item: Any) -> Iterator[tuple[Any, str | None]]:
        """The places in an object and the objects fixed in it, each with its name in code."""
        kind = type(item)
        if kind is str:
            self.names_an_order |= item in bytecode.MEMORY_ORDERS
        elif isinstance(item, Array):
            return
        elif issubclass(kind, np.ndarray | bytearray | memoryview | array.array):
            if not values.holdable(item):
                self.unwatchable = f"reaches a {kind.__name__} that kernels cannot hold"
        elif issubclass(kind, (np.random.Generator, np.random.RandomState, random.Random)):
            if kind is not random.SystemRandom:
                self.generators.append(item)
        elif kind is FunctionType:
            yield from self._parts_of_function(item)
        elif issubclass(kind, ModuleType):
            if item.__name__.partition(".")[0] not in _LIBRARIES:
                yield from self._named_entries(vars(item))
        elif issubclass(kind, type):
            for base in item.__mro__:
                if not _is_library(base):
                    for name, value in list(vars(base).items()):
                        if name in self._names:
                            yield _ClassAttribute(base, name), name
                        elif name.startswith("__") and type(value) is FunctionType:
                            # A constructor does not run on an instance that exists.
                            if name != "__init__" or self._called[id(item)] - {None}:
                                yield value, None
        else:
            yield from ((part, None) for part in _fixed_parts(item))
            yield from self._parts_of_instance(item)

    def _named_entries(self, entries: dict[str, Any]) -> Iterator[tuple[Any, str]]:
        return ((_Entry(entries, name), name) for name in sorted(self._names & entries.keys()))

    def _parts_of_function(self, function: FunctionType) -> Iterator[tuple[Any, str | None]]:
        yield from self._named_entries(vars(function))
        if not _is_users(function):
            yield getattr(function, "__wrapped__", None), None
            return
        usage = bytecode.usage(function.__code__)
        self.usages.append(usage)
        self._names |= usage.names
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            yield _Cell(cell), name
        for name in sorted(usage.names & function.__globals__.keys() | usage.stored_globals):
            yield _Entry(function.__globals__, name), name
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                yield _Slot(function, vars(FunctionType)[name]), None

    def _parts_of_instance(self, item: Any) -> Iterator[tuple[Any, str | None]]:
        kind = type(item)
        if issubclass(kind, _CONTAINERS):
            yield _Extent(item), None
            if isinstance(item, dict):
                yield from ((_Entry(item, key), None) for key in list(item))
            elif not isinstance(item, set):
                yield from ((_Item(item, n), None) for n in range(len(item)))
        if issubclass(kind, partial):
            yield _PartialArguments(item), None
        attributes = getattr(item, "__dict__", None) if kind.__dictoffset__ else None
        if _is_library(kind):
            if type(attributes) is dict and "__wrapped__" in attributes:
                yield attributes["__wrapped__"], None
                yield from self._named_entries(attributes)
            return
        if type(attributes) is dict:
            yield _Extent(attributes), None
            yield from ((_Entry(attributes, name), name) for name in list(attributes))
        for base in kind.__mro__:
            if "__slots__" in vars(base) and not _is_library(base):
                for name, slot in vars(base).items():
                    if type(slot) is MemberDescriptorType:
                        yield _Slot(item, slot), name
        if kind is not SimpleNamespace:
            yield kind, None

    def _is_only_counted(self, thing: Any) -> bool:
        """Whether the code adds to this place or container, and reads it for nothing else."""
        names = self._called[id(thing)]
        return bool(names) and all(
            any(name in usage.counted for usage in self.usages)
            and not any(name in usage.read for usage in self.usages)
            for name in names
        )

    def guards(self, replaced: dict[Place, Any]) -> list[tuple[Place, Any]]:
        """After a trace: the places that a replay relies on, with their values.

        `replaced` has the stand-ins that were put in places. A change that the function made is
        `Irregular`, unless it is to a count of calls, on which no result can depend.
        """
        guards = []
        for place, before in zip(self.places, self._values):
            now = place.get()
            if place in replaced:
                if now is not replaced[place]:
                    raise tracing.Irregular("rebinds an array that it captures")
            elif self._is_only_counted(place.holder) or self._is_only_counted(place):
                if now is before or is_same(now, before):
                    if not self._is_only_counted(place.holder):
                        guards.append((place, now))
                elif type(place) is _Extent and isinstance(place.holder, list):
                    if not all(map(_is_inert, place.holder[before:])):
                        raise tracing.Irregular("stores a value in a list that it captures")
                elif type(now) is not int or type(before) is not int:
                    raise tracing.Irregular("changes a value that it captures")
            elif is_same(now, before):
                guards.append((place, now))
            else:
                raise tracing.Irregular("changes a value that it captures")
        return guards

    def rewind(self) -> None:
        """Take back the random numbers that were drawn since the search."""
        for generator, state in self._states:
            tracing.set_state(generator, state)

    def restore(self) -> None:
        """Take back every change since the search, so that the function can run in full."""
        self.rewind()
        for container, before in self._contents:
            mapping = isinstance(container, dict)
            now = list(container.items() if mapping else container)
            old = [part for pair in before for part in pair] if mapping else before
            new = [part for pair in now for part in pair] if mapping else now
            if len(old) != len(new) or not all(map(operator.is_, old, new)):
                container.clear()
                fill = container.extend if isinstance(container, list | deque) else container.update
                fill(dict(before) if mapping else before)
        for place, before in zip(self.places, self._values):
            if type(place) is not _Extent and place.get() is not before:
                place.set(before)


def _fixed_parts(item: Any) -> list[Any]:
    if isinstance(item, tuple | frozenset):
        return list(item)
    if isinstance(item, MethodType):
        return [item.__func__, item.__self__]
    if isinstance(item, BuiltinMethodType):
        return [] if isinstance(item.__self__, ModuleType) else [item.__self__]
    if isinstance(item, partial):
        return [item.func, item.keywords]
    if isinstance(item, property):
        return [item.fget, item.fset]
    if isinstance(item, staticmethod | classmethod):
        return [item.__func__]
    return [item.func] if isinstance(item, cached_property) else []
