"""Whether a `jit` function could write to an argument's memory through some other ndarray.

Pending work reads an argument where it lies, and would see such a write.
"""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

import numpy as np

from afjit.arrays import arguments
from afjit.arrays.table import Routine
from afjit.arrays.values import Value
from afjit.host import native
from afjit.host.native import Function
from afjit.interop.ownership import is_installed

#: A function that reaches more objects than this is taken to reach everything.
_MOST_OBJECTS = 5000
_INERT = (int, float, complex, str, bytes, np.generic, np.dtype, np.ufunc, CodeType)
_OURS = (Value, Function, Routine, BuiltinFunctionType)


class Reach:
    """The ndarrays that a function gets to by globals, closures and its arguments' attributes."""

    def __init__(self, function: Callable[..., object], given: object) -> None:
        self.function, self.given = function, given

    def can_write(self, array: np.ndarray, is_locked: bool) -> bool:
        """With `is_locked`, `array` itself refuses writes."""
        return self._found is None or any(
            other.flags.writeable and native.overlap(array, other)
            for other in self._found
            if other is not array or not is_locked
        )

    @cached_property
    def _found(self) -> list[np.ndarray] | None:
        found: list[np.ndarray] = []
        home = str(getattr(self.function, "__module__", "")).partition(".")[0]
        waiting, seen = [self.function, *_unconverted(self.given, set())], set()
        while waiting:
            item = waiting.pop()
            if id(item) in seen or issubclass(type(item), _INERT):
                continue
            seen.add(id(item))
            if issubclass(type(item), np.ndarray):
                found.append(item)  # type: ignore[arg-type]
            else:
                waiting += _held_by(item, home)
            if len(seen) + len(waiting) > _MOST_OBJECTS:
                return None
        return found


def _unconverted(item: object, seen: set[int]) -> Iterator[object]:
    """The parts of the arguments that reach the function as they are."""
    if isinstance(item, tuple) and (type(item) is tuple or hasattr(item, "_fields")):
        parts: Iterable[object] = item
    elif type(item) is dict or type(item) is list:
        is_plain = id(item) in seen or (type(item) is list and arguments.is_data(item))
        parts = () if is_plain else item.values() if type(item) is dict else item
        seen.add(id(item))
    else:
        parts = ()
        if not native.holdable(item):
            yield item
    for part in parts:
        yield from _unconverted(part, seen)


def _held_by(item: object, home: str) -> Iterable[object]:
    if type(item) is BuiltinFunctionType and not isinstance(item.__self__, ModuleType):
        return [item.__self__]
    if issubclass(type(item), (*_OURS, ModuleType)):
        return ()
    if type(item) is FunctionType:
        held = [*(item.__closure__ or ()), item.__defaults__, item.__kwdefaults__]
        is_own = _is_the_users(item.__globals__.get("__name__"), home)
        return [*held, *_named(item, home)] if is_own else held
    if issubclass(type(item), type):
        is_own = _is_the_users(item.__module__, home)
        return [*vars(item).values(), *item.__bases__] if is_own else ()  # type: ignore[attr-defined]
    if type(item) is list and arguments.is_data(item):
        return ()
    return gc.get_referents(item)


def _named(function: FunctionType, home: str) -> Iterator[object]:
    """The globals that its code names, and what it may name in the user's other modules."""
    names, scopes = _names(function.__code__), [function.__globals__]
    for scope in scopes:
        for item in [scope[name] for name in names if name in scope]:
            if not isinstance(item, ModuleType):
                yield item
            elif _is_the_users(item.__name__, home) and not any(
                vars(item) is each for each in scopes
            ):
                scopes.append(vars(item))


@lru_cache(maxsize=1024)
def _names(code: CodeType) -> frozenset[str]:
    inner = [_names(each) for each in code.co_consts if type(each) is CodeType]
    return frozenset(code.co_names).union(*inner)


@lru_cache(maxsize=1024)
def _is_the_users(module: object, home: str) -> bool:
    """A library has only the arrays that it is given. `home` is the `jit` function's package."""
    top, file = str(module).partition(".")[0], getattr(sys.modules.get(str(module)), "__file__", "")
    if top == home:
        return True
    return top != "afjit" and top not in sys.stdlib_module_names and not is_installed(file or "")
