"""The arguments of a call of a NumPy function: the arrays in them, and how much work they mean."""

from functools import cache
from inspect import Parameter, signature
from typing import Any

import numpy as np

from afjit.arrays import values
from afjit.arrays.values import Value
from afjit.base.settings import settings
from afjit.host import native
from afjit.ir.dtypes import Integer

#: How the size of a call's work follows from its arguments. Each is a guess that must be quick:
#: one that is too high leaves the choice to the routine, and one too low only forgoes a kernel.
SIZES = (
    "largest",  # the largest array
    "unknown",  # only the routine can tell
    "shape",  # the first is a shape
    "square",  # the first is the side of a matrix, or a vector that long
    "pairs",  # the first two multiply, whether they are arrays or counts
    "broadcast",  # the arrays broadcast
    "contraction",  # a matrix product
    "range",  # start, stop and step
    "samples",  # the third is a count
    "data",  # the first is copied from a list, if it is one
    "like",  # the result is like the first, unless a shape is given
    "joined",  # the largest array, but the routine is asked whenever one is not at hand
    "target",  # the largest array, but NumPy writes to the first even if it is read-only
)
_LARGEST, _UNKNOWN, _SHAPE, _SQUARE, _PAIRS = range(5)
_BROADCAST, _CONTRACTION, _RANGE, _SAMPLES, _DATA, _LIKE, _JOINED, _TARGET = range(5, 13)

#: Stands for an argument that is not small, or that NumPy may not be given unseen.
_LARGE = object()
_INERT = (str, type, np.dtype, slice, type(...), np.ufunc)
_PROTOCOLS = [(n, getattr(np.ndarray, n)) for n in ("__array_function__", "__array_ufunc__")]

#: These change their first argument, which has this name.
IN_PLACE = {
    "at": "a",
    "copyto": "dst",
    "fill_diagonal": "a",
    "place": "arr",
    "put": "a",
    "put_along_axis": "arr",
    "putmask": "a",
    "shuffle": "x",
}


def arrays_in(items: Any, found: list[Any]) -> list[Any]:
    """Add the afjit arrays and ndarrays in nested lists and tuples to `found`."""
    for item in items:
        if isinstance(item, (Value, np.ndarray)):
            found.append(item)
        elif (type(item) is list or type(item) is tuple) and not is_data(item):
            arrays_in(item, found)
    return found


def is_overridden(items: Any) -> bool:
    """Whether one of these, or of their items, has its own form of NumPy's functions."""
    for item in items:
        kind = type(item)
        if kind is list or kind is tuple:
            if not is_data(item) and is_overridden(item):
                return True
        elif not (item is None or isinstance(item, Value) or native.is_number(item)):
            for name, plain in _PROTOCOLS:
                if getattr(kind, name, plain) is not plain:
                    return True
    return False


def is_data(items: Any) -> bool:
    """Whether this is a long list of numbers or words, which holds no array that matters here."""
    if len(items) < 64:
        return False
    first = items[0]
    while (type(first) is list or type(first) is tuple) and first:
        first = first[0]
    return native.is_number(first) or type(first) is str


def written_by(function: Any, args: Any, kwargs: Any) -> tuple[Any, ...]:
    """The arguments, other than `out=`, that this call of a NumPy function changes."""
    name = function.__name__
    if name in IN_PLACE:
        return args[:1] or (kwargs.get(IN_PLACE[name]),)
    if name == "nan_to_num" and not (args[1] if len(args) > 1 else kwargs.get("copy", True)):
        return args[:1] or (kwargs.get("x"),)
    if isinstance(function, np.ufunc):
        return args[function.nin :]
    if len(args) < 2:
        return ()
    place = _place_of_out(getattr(function, "__func__", function))
    if place is not None and hasattr(function, "__func__"):
        place -= 1
    return () if place is None else args[place : place + 1]


@cache
def _place_of_out(function: Any) -> Any:
    try:
        parameters = signature(function).parameters
    except (TypeError, ValueError):
        return None
    if "out" not in parameters or parameters["out"].kind is Parameter.KEYWORD_ONLY:
        return None
    return list(parameters).index("out")


def may_reach() -> bool:
    """Whether afjit is free to give large work to NumPy at once."""
    if not settings.host_below_is_default or settings.asks_for_kernels():
        return False
    return not values.keeps_scalars_lazy()


def for_numpy(
    items: tuple[Any, ...],
    guarded: bool,
    but_first: bool = False,
    reach: Integer = 0,
    evaluates: bool = False,
) -> Any:
    """The items with ndarrays for afjit arrays, or None unless all are small and at hand.

    With `guarded`, memory that something else may be reading is marked as read-only. Larger arrays
    are taken too, up to `reach` bytes, and with `evaluates` even if they are pending.
    """
    result: Any = None
    place = 0
    for item in items:
        host = _for_numpy(item, guarded and not (but_first and place == 0), reach, evaluates)
        if host is _LARGE:
            return None
        if host is not item:
            result = native.replaced(items, result, place, host)
        place += 1
    return items if result is None else result


def read_if_small(item: object) -> Any:
    """As `values.small`, but a pending array is evaluated, unless kernels are asked for."""
    host = values.small(item)
    if host is None and values.is_array(item) and values.selection_of(item) is None:
        array: Value = item  # type: ignore[assignment]
        if values.size_of(array) < settings.host_below and not settings.asks_for_kernels():
            return values.in_memory(array)
    return host


def _within_reach(item: Any, reach: Integer, evaluates: bool) -> Any:
    if not values.is_array(item) or values.selection_of(item) is not None:
        return None
    if values.size_of(item) > reach // values.dtype_of(item).itemsize:
        return None
    host = values.at_hand(item)
    return values.in_memory(item) if host is None and evaluates else host


def _for_numpy(item: Any, guarded: bool, reach: Integer, evaluates: bool) -> Any:
    if isinstance(item, Value):
        host = read_if_small(item)
        if host is None and reach:
            host = _within_reach(item, reach, evaluates)
        if host is None:
            return _LARGE
        if guarded and not values.is_own(item) and values.is_private(item):
            return values.writable(item)
        guarded = guarded and native.is_ndarray(host) and not values.is_own(item)
        return native.based_on(host, host, False) if guarded else host
    if item is None or native.is_number(item):
        return item
    if type(item) is list or type(item) is tuple:
        if is_data(item) or not settings.host_below:
            return _LARGE if len(item) >= settings.host_below else item
        given = tuple(item)
        hosts = for_numpy(given, guarded, False, reach, evaluates)
        if hosts is None or hosts is given:
            return _LARGE if hosts is None else item
        return hosts if item is given else list(hosts)
    if native.is_ndarray(item):
        return item if native.size(item) < settings.host_below or item.nbytes <= reach else _LARGE
    return item if type(item) is str or isinstance(item, _INERT) else _LARGE


def is_small_work(rule: Integer, hosts: tuple[Any, ...], reach: Integer) -> bool:
    """Whether a call on arguments that are each small is small, by one of `SIZES`.

    Its result may also have as many doubles as fit in `reach` bytes.
    """
    limit = max(settings.host_below, reach // 8)
    if rule == _LARGEST or rule == _JOINED or not hosts:
        return (rule == _LARGEST or len(hosts) > 0) and limit > 0
    first, size = hosts[0], 1.0
    if rule == _SHAPE:
        size = count_of(first)
    elif rule == _SQUARE:
        size = count_of(first) * count_of(first)
    elif rule == _DATA:
        return not native.is_ndarray(first) and limit > 0
    elif rule == _TARGET:
        return native.is_ndarray(first) and native.is_writable(first)
    elif rule == _LIKE:
        return len(hosts) < 4 and limit > 0
    elif rule == _SAMPLES:
        size = count_of(hosts[2]) if len(hosts) > 2 else 50.0
    elif rule == _RANGE:
        for item in hosts[:3]:
            if type(item) is not int and type(item) is not float:
                return False
        size = count_of(first) if len(hosts) == 1 and type(first) is int else abs(hosts[-1])
        size = hosts[1] - first if len(hosts) > 1 else size
        size = size / hosts[2] if len(hosts) > 2 and hosts[2] else size
    elif rule == _BROADCAST:
        for item in hosts[1:]:
            if native.is_ndarray(item) and native.is_ndarray(first):
                size *= native.broadcast_size(first, item) / max(native.size(first), 1.0)
            elif native.is_ndarray(item):
                first = item
        size *= native.size(first) if native.is_ndarray(first) else 1
    elif len(hosts) > 1:
        size = count_of(first) * count_of(hosts[1])
        if rule == _CONTRACTION and size >= limit and native.is_ndarray(first) and first.ndim:
            size /= first.shape[-1] ** 2
    return size < limit


def count_of(item: Any) -> Any:
    """The size of an array, or the product of some counts."""
    if type(item) is int:
        return native.clamped(item)
    if native.is_ndarray(item):
        return native.size(item)
    count = 1.0
    if type(item) is tuple or type(item) is list:
        for part in item:
            count *= count_of(part)
    elif isinstance(item, np.integer):
        count = float(item)
    return count
