"""Handing true ndarrays to code that is not the user's.

`rewriting` makes the user's code pass whatever it calls through `callee`, and whatever it returns
through `returned`. The standard library is given afjit arrays: it only holds them. Where it
calls a function for the user, as `map` does, that function passes through `callee` too.
"""

import builtins
import sys
import types
from functools import partial
from itertools import starmap
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from afjit.arrays import arguments, crossing, values
from afjit.arrays.apply import Ufunc
from afjit.arrays.records import Records
from afjit.arrays.table import Routine
from afjit.arrays.values import Value
from afjit.host import native
from afjit.host.native import Function
from afjit.ir.dtypes import Integer

#: A module is the user's if it has this name among its globals.
MARK = "__afjit_callee__"
_MAX_DEPTH = 4
_PYTHONS_OWN = frozenset(map(id, [*vars(builtins).values(), *vars(types).values()]))
_THREAD_POOLS = ("ThreadPoolExecutor", "ThreadPool")
_POOL_MODULES = ("concurrent.futures.", "multiprocessing.")
_foreign_modules: dict[Any, bool] = {}


def _is_foreign(module: Any) -> bool:
    known = _foreign_modules.get(module)
    if known is None:
        top = str(module).partition(".")[0]
        known = top != "afjit" and top not in sys.stdlib_module_names
        known = known and not hasattr(sys.modules.get(module), MARK)
        _foreign_modules[module] = known
    return known


def _is_foreign_class(cls: Any) -> bool:
    module = cls.__module__
    # A C extension that names no module for its class gets this one.
    return id(cls) not in _PYTHONS_OWN if module == "builtins" else _is_foreign(module)


def _runs_foreign_code(function: Any) -> bool:
    kind = type(function)
    if kind is MethodType:
        return _runs_foreign_code(function.__func__)
    if kind is FunctionType:
        scope: dict[str, Any] = function.__globals__
        # Generated code, such as a dataclass's, may be in no module.
        return MARK not in scope and _is_foreign(function.__module__ or "builtins")
    if kind is BuiltinFunctionType:
        owner = function.__self__
        if owner is None or type(owner) is ModuleType:
            return _is_foreign(function.__module__)
        if type(owner) is list or type(owner) is dict:
            return False
        return _is_foreign_class(owner if isinstance(owner, type) else type(owner))
    if isinstance(function, Function):
        return False
    if kind is partial:
        return _runs_foreign_code(function.func)
    if isinstance(function, type):
        return _is_foreign_class(function) or _inherits_foreign_code(function, "__init__")
    return _is_foreign_class(kind) or _inherits_foreign_code(kind, "__call__")


def _inherits_foreign_code(cls: Any, name: str) -> bool:
    method = getattr(cls, name, None)
    if type(method) is FunctionType:
        return _runs_foreign_code(method)
    return _is_foreign(getattr(method, "__objclass__", object).__module__)


def plain(item: Any) -> Any:
    """NumPy's form of an afjit array, scalar, function or class. Anything else as it is."""
    if isinstance(item, Value):
        return crossing.lend(item) if values.is_mutable(item) else values.read(item)[()]
    if type(item) is Records:
        return item.__array__()
    if isinstance(item, (Ufunc, Routine)):
        return item.original or item
    return np.ndarray if item is values.array_class() else item


def _handed(item: Any, changes: list[Any], depth: Integer) -> Any:
    """As `plain`, inside containers too. `changes` gets `(container, key, old, new)` for each.

    Lists and dicts stay the same objects, since the callee may be meant to change them.
    """
    kind = type(item)
    if kind is not tuple and kind is not list and kind is not dict:
        new = plain(item)
        if new is not item:
            changes.append((None, None, item, new))
        return new
    if not depth or (kind is not dict and arguments.is_data(item)):
        return item
    if kind is tuple:
        before = len(changes)
        parts = [_handed(part, changes, depth - 1) for part in item]
        return item if len(changes) == before else tuple(parts)
    for key, old in list(item.items()) if kind is dict else enumerate(item):
        new = _handed(old, changes, depth - 1)
        if new is not old:
            item[key] = new
            changes.append((item, key, old, new))
    return item


def _undo(changes: list[Any]) -> None:
    for container, key, old, new in changes:
        if type(container) is dict:
            if container.get(key) is new:
                container[key] = old
        elif container is not None and key < len(container) and container[key] is new:
            container[key] = old


def call_with_ndarrays(function: Any, args: tuple[Any, ...], kwargs: Any) -> Any:
    changes: list[Any] = []
    try:
        args = _handed(args, changes, _MAX_DEPTH)
        if kwargs is None:
            result = function(*args)
        else:
            result = function(*args, **_handed(kwargs, changes, _MAX_DEPTH))
    finally:
        _undo(changes)
    for change in changes:
        if result is change[3]:
            return change[2]
    return result


class Handing(Function):
    """Calls a function with ndarrays in the place of afjit arrays."""

    function: Any

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
        return call_with_ndarrays(self.function, args, kwargs)


native.quicken(Handing)


def callee(function: Any) -> Any:
    """What the user's code calls in the place of `function`."""
    if function is map or function is starmap or _is_a_thread_pools(function):
        return partial(_passing_on, function)
    if not _runs_foreign_code(function) or not callable(function):
        return function
    handing: Handing = Handing()
    handing.function = function
    return handing


def _is_a_thread_pools(method: Any) -> bool:
    if type(method) is not MethodType:
        return False
    pool = type(method.__self__)
    return pool.__name__ in _THREAD_POOLS and pool.__module__.startswith(_POOL_MODULES)


def _passing_on(caller: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a part of the standard library that calls its first argument for the user."""
    return caller(*map(callee, args[:1]), *args[1:], **kwargs)


def returned(value: Any) -> Any:
    """What a function of the user's gives to its caller in the place of `value`."""
    kind = type(value)
    if isinstance(value, Value) or kind is Records or kind is tuple or kind is list or kind is dict:
        frame = sys._getframe(0)
        caller = frame.f_back
        scope = {} if caller is None else caller.f_globals
        if MARK not in scope and _is_foreign(scope.get("__name__", "builtins")):
            return _copied(value, _MAX_DEPTH)
    return value


def _copied(item: Any, depth: Integer) -> Any:
    """As `plain`, in a copy of each container that holds an array."""
    kind = type(item)
    if kind is not tuple and kind is not list and kind is not dict:
        return plain(item) if isinstance(item, Value) or kind is Records else item
    if not depth or (kind is not dict and arguments.is_data(item)):
        return item
    olds = list(item.values() if kind is dict else item)
    news = [_copied(old, depth - 1) for old in olds]
    if all([new is old for new, old in zip(news, olds)]):
        return item
    return dict(zip(item, news)) if kind is dict else kind(news)


#: The names that rewritten code needs among its globals.
HOOKS = {MARK: callee, "__afjit_returned__": returned, "__afjit_plain__": plain}
