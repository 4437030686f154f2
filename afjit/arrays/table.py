"""The table of routines: for each NumPy function, what afjit does with a call of it.

Methods, the namespace, NumPy's protocols and the manual all read it. An entry exists from its
first mention, so the array class can name routines that a higher floor implements.
"""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from operator import getitem
from time import perf_counter
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from afjit.arrays import arguments, crossing, fallback, recording, short_calls, values
from afjit.arrays.fallback import Unsupported
from afjit.arrays.values import Value
from afjit.base import observers
from afjit.base.counters import totals
from afjit.base.observers import watching
from afjit.base.settings import settings
from afjit.host import native
from afjit.host.native import Method
from afjit.ir.dtypes import Integer

#: By NumPy's function or ufunc, or by the name of a method.
TABLE: dict[Any, "Routine"] = {}

#: Keywords that leave the size of a result as the other arguments make it.
_NEUTRAL = frozenset(["dtype", "axis", "order", "mode", "endpoint", "indexing"])
_METHOD_SIZES = {"dot": "contraction", "repeat": "pairs"}
_BROADCAST, _CONTRACTION = map(arguments.SIZES.index, ("broadcast", "contraction"))
_SHORT_CUTS = {
    getattr(holder, name): getattr(import_module("afjit.arrays.recording"), name.upper())
    for holder in (np, np.ndarray)
    for name in """sum max min any all mean var std cumsum argmin argmax copy flatten astype array
    asarray where roll diff gradient pad clip concatenate stack vstack hstack column_stack empty
    zeros ones full ravel empty_like zeros_like ones_like full_like transpose swapaxes expand_dims
    reshape""".split()
    if hasattr(holder, name)
} | {
    np.amax: recording.MAX,
    np.amin: recording.MIN,
    np.linalg.norm: recording.NORM,
    np.ndarray.transpose: recording.TRANSPOSE_METHOD,
    np.ndarray.reshape: recording.RESHAPE_METHOD,
}


class Routine(Method):
    """afjit's form of a NumPy function. Small work is NumPy's; the rest is the implementation's.

    With no implementation, or one that raises `Unsupported`, NumPy does all of it.
    """

    def __init__(self, original: Any, name: str) -> None:
        self.original, self.name = original, name
        self.numpy = getattr(original, "_implementation", original)
        #: Whether NumPy lets the arguments' own types take over the call.
        self.dispatches = self.numpy is not original or isinstance(
            getattr(original, "__self__", original), np.ufunc
        )
        self.implementation: Any = None
        #: "fused", "view", "library", "fallback" or "host", as in the manual.
        self.how = "library" if fallback.is_library(name) else "fallback"
        #: Its place in `arguments.SIZES`, or -1 if no call is NumPy's alone.
        self.size = -1 if original is None else arguments.SIZES.index("largest")
        if name.endswith(".at"):
            self.size = arguments.SIZES.index("target")
        #: The implementation is called even for small arrays, and for those that no kernel holds.
        self.takes_all = False
        #: A call with two arguments or fewer does not write to the first.
        self.reads = False
        #: For a call with so many arguments at most: as in `arguments.for_numpy`.
        self.plain_arguments, self.reach, self.evaluates = 0, 0, False
        #: It gives a view of its first argument, whatever that array's size and strides.
        self.only_views = False
        self.guarded, self.direct = True, short_calls.NUMBERS.get(original, -1)
        self.short_cut = _SHORT_CUTS.get(original, recording.NO_SHORT_CUT)
        #: What the namespace offers for it.
        self.public: Any = self
        self.__name__ = self.__qualname__ = name.rpartition(".")[2]
        self.__module__, self.__doc__ = "afjit", getattr(original, "__doc__", None)
        if original is not None:
            self.__wrapped__ = original

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
        if self.original is None and self.implementation is not None and kwargs is None:
            return self.implementation(*args)
        result = None
        if self.direct >= 0 and args:
            result = short_calls.tried(self.direct, self.name, args, kwargs)
        if result is None and self.short_cut:
            result = recording.short_cut(self.short_cut, args, kwargs)
        if result is None and self.only_views and args:
            result = short_calls.viewed(self.numpy, args, kwargs)
        if result is not None:
            return result
        if self.how == "view" and args and values.is_array(args[0]):
            if values.selection_of(args[0]) is None and values.at_hand(args[0]) is None:
                return self.general(args, kwargs)
        # NumPy copies a read-only array for some functions, so that mark is left off if it can be.
        unmarked = self.reads and len(args) <= 2 and (kwargs is None or _NEUTRAL.issuperset(kwargs))
        hosts: Any = None if self.size < 0 else arguments.for_numpy(args, self.guarded, unmarked)
        count = len(args) + (0 if kwargs is None else len(kwargs))
        reach = self.reach if count <= self.plain_arguments and not watching else 0
        is_large = hosts is None or not arguments.is_small_work(self.size, hosts, 0)
        if is_large and reach and arguments.may_reach():
            if hosts is None:
                hosts = arguments.for_numpy(args, self.guarded, unmarked, reach, self.evaluates)
            if hosts is None or not arguments.is_small_work(self.size, hosts, reach):
                return self.general(args, kwargs)
        elif is_large:
            return self.general(args, kwargs)
        if self.size == _CONTRACTION and len(args) > 1:
            if short_calls.are_lazy_twins(args, hosts[0], hosts[1]):
                return self.general(args, kwargs)
        named: Any = None if kwargs is None else self._small_keywords(kwargs, reach * is_large)
        if named is None and kwargs is not None:
            return self.general(args, kwargs)
        result = native.direct(self.direct, hosts) if self.direct >= 0 and named is None else None
        if native.is_ndarray(result):
            if native.is_fresh(result) and native.size(result) < settings.host_below:
                totals.host_runs += 1
                return values.hosted(result)
            if not native.is_fresh(result) and isinstance(args[0], Value):
                totals.host_runs += 1
                return values.viewing(args[0], result)
        start = perf_counter() if watching else None
        try:
            if result is None:
                result = self.numpy(*hosts) if named is None else self.numpy(*hosts, **named)
        except ValueError as error:
            if not fallback.is_refusal(error):
                raise
            return self.general(args, kwargs)
        if start is not None:
            observers.report("small", "", start)
        if is_large or (native.is_ndarray(result) and native.size(result) >= settings.host_below):
            fallback.count(self.name, self.how == "library", self.how != "fallback")
        else:
            totals.host_runs += 1
        if named is not None and kwargs is not None:
            args, hosts = args + tuple(kwargs.values()), hosts + tuple(named.values())
        return fallback.brought_back(result, args, hosts, self.guarded, True)

    def _small_keywords(self, kwargs: dict[str, Any], reach: Integer) -> Any:
        if "device" in kwargs or "saturate" in kwargs:
            return None
        given = tuple(kwargs.values())
        if self.size > 0 and not _NEUTRAL.issuperset(kwargs):
            if self.size != _BROADCAST or not all([native.is_number(item) for item in given]):
                return None
        hosts = arguments.for_numpy(given, self.guarded, False, reach)
        return None if hosts is None else kwargs if hosts is given else dict(zip(kwargs, hosts))

    def general(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
        named: dict[str, Any] = {} if kwargs is None else kwargs
        like = named.get("like")
        if like is not None and not isinstance(like, Value):
            return self.original(*args, **named)
        if self.original is None and self.implementation is None:
            raise AttributeError(f"afjit.Array cannot {self.name}")
        if self.dispatches and arguments.is_overridden((*args, *named.values())):
            return self.in_numpy(args, named, self.original)
        if self.implementation is not None and (self.takes_all or self._suits(args, named)):
            try:
                result = self._implement(args, named)
            except Unsupported:
                pass
            else:
                return values.finished(result)
        return self.in_numpy(args, named, self.original)

    def _implement(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        reads = self.dispatches and self.how == "fused" and self.name not in arguments.IN_PLACE
        lent = crossing.borrowed(args) if reads else None
        if lent is None:
            return self.implementation(*args, **kwargs)
        result = None
        try:
            result = self.implementation(*lent, **kwargs)
        finally:
            result = crossing.repay(args, lent, result)
        return result

    def in_numpy(self, args: tuple[Any, ...], kwargs: dict[str, Any], function: Any) -> Any:
        writes = arguments.written_by(self.original, args, kwargs)
        return fallback.run(function, args, kwargs, writes, self.how == "library", self.name)

    def _suits(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        found = arguments.arrays_in(kwargs.values(), arguments.arrays_in(args, []))
        for array in found:
            if not isinstance(array, Value) and not values.holdable(array):
                return False
        return self.size != 0 or self.how == "view" or not fallback.is_small(found)

    def __repr__(self) -> str:
        return f"<function {self.__name__}>"

    def __eq__(self, other: Any) -> bool:
        return other is self or (other is self.original and other is not None)

    def __hash__(self) -> int:
        return hash(self.name if self.original is None else self.original)

    def __reduce__(self) -> Any:
        if self.original is not None:
            return getitem, ((self.original,), 0)
        if getattr(sys.modules.get(self.__module__), self.__name__, None) is self:
            return self.__name__
        holder = getattr(self.original, "__self__", None)
        return getattr, (routine(holder).public if holder else values.array_class(), self.__name__)


class Builtin(Routine):
    """One of NumPy's functions in C. As the attribute of a class, it does not become a method."""

    def __get__(self, instance: Any, owner: Any) -> Any:  # type: ignore[override]
        return self


native.quicken(Routine)
native.quicken(Builtin)


def routine(original: Any, name: str = "") -> Routine:
    """The entry for a NumPy function."""
    known = TABLE.get(original)
    if known is None:
        kind = Builtin if isinstance(original, BuiltinFunctionType) else Routine
        known = TABLE[original] = kind(original, name or fallback.name_of(original))
    return known


def method(name: str, function: Any = None) -> Routine:
    """The entry for a method of the array class, which may be `function` by another spelling."""
    known = TABLE.get(name)
    if known is None:
        original = getattr(np.ndarray, name, None)
        plain = callable(original) and not name.startswith("__")
        known = TABLE[name] = Routine(original if plain else None, name)
    if function is not None:
        known.implementation, known.takes_all = partial(_as_function, routine(function)), True
        known.size = arguments.SIZES.index(_METHOD_SIZES.get(name, "largest"))
        known.reads = True
        known.guarded = name not in ("diagonal", "ravel", "squeeze", "swapaxes")
    return known


def _as_function(function: Routine, /, *args: Any, **kwargs: Any) -> Any:
    return function.general(args, kwargs)


def ufunc_method(ufunc: Any, name: str) -> Any:
    """`add.reduce` and its kin. Their implementations take the ufunc first."""
    entry, general = routine(getattr(ufunc, name)), routine(getattr(np.ufunc, name))
    if general.implementation is not None and routine(ufunc).how == "fused" and not ufunc.signature:
        entry.implementation, entry.takes_all = partial(general.implementation, ufunc), True
    entry.how = "library" if name == "at" else entry.how
    entry.size = arguments.SIZES.index("pairs") if name == "outer" else entry.size
    return partial(entry)


def implements(
    original: Any, how: str = "fused", size: str = "largest", takes_all: bool = False
) -> Callable[[Callable[..., Any]], Any]:
    """Declare the implementation of a NumPy function, or of the array's method of this name."""
    return partial(_declare, original, how, size, takes_all)


def _declare(original: Any, how: str, size: str, takes_all: bool, function: Any) -> Any:
    entry: Routine = method(original) if isinstance(original, str) else routine(original)
    entry.implementation, entry.how, entry.takes_all = function, how, takes_all
    # A view that NumPy takes of a guarded array would not show whether it should be writable.
    entry.guarded = how != "view" and not entry.only_views
    entry.reads = entry.dispatches and entry.name not in (*arguments.IN_PLACE, "nan_to_num")
    entry.reads |= size == "data"
    entry.takes_all |= entry.original is None
    if entry.size >= 0 and not entry.name.endswith(".at"):
        entry.size = -1 if size == "unknown" else arguments.SIZES.index(size)
    if function.__doc__ and not isinstance(function, partial):
        entry.__doc__, entry.__wrapped__ = function.__doc__, function
    return entry.public


def recent(name: str, module: Any = np) -> Any:
    """A function that older NumPy releases lack. There, a stand-in that says so when called."""

    def missing(*args: Any, **kwargs: Any) -> Any:
        raise AttributeError(f"NumPy {np.__version__} has no {name}. Upgrade NumPy to use it.")

    missing.__name__, missing.__module__ = name, module.__name__
    return getattr(module, name, missing)
