"""Calls that are too short for the table's longer way: on small arrays, and views of any at hand.

Each function gives None, before it has had any effect, for arguments that are not plain.
"""

from collections.abc import Callable

import numpy as np

from afjit.arrays import arguments, values
from afjit.arrays.values import Value
from afjit.base.counters import totals
from afjit.base.observers import watching
from afjit.base.settings import settings
from afjit.host import native
from afjit.ir.dtypes import Integer
from afjit.runtime.storage import policy

Arguments = tuple[object, ...]
Keywords = dict[str, object] | None

#: By NumPy's function: its number in `native`.
NUMBERS = {
    getattr(np, name): getattr(native, name.upper())
    for name in """empty zeros ones arange array asarray concatenate where extract matmul
    empty_like shape ndim size linspace roll flip""".split()
} | {
    getattr(holder, name): getattr(native, name.upper())
    for holder in (np, np.ndarray)
    for name in "dot argmax argmin any all sum max min mean ravel cumsum".split()
}
NUMBERS |= {
    getattr(np.ndarray, n): getattr(native, n.upper()) for n in ("astype", "copy", "reshape")
}
NUMBERS |= {np.amax: native.MAX, np.amin: native.MIN}
NUMBERS |= {np.linalg.norm: native.NORM, np.count_nonzero: native.COUNT}
#: Up to so many elements, a call that nothing could fuse with need not let other threads run.
_BRIEF = 1 << 20
#: Of a vector, it makes a matrix.
_DIAG = getattr(np.diag, "_implementation", np.diag)


def tried(which: Integer, name: str, args: Arguments, kwargs: Keywords) -> object:
    """The result of the function with this number and name."""
    if which >= native.MATMUL:
        return None if watching else _reduced(which, name, args, kwargs)
    if kwargs is not None:
        return None
    if which <= native.RESHAPE:
        return _made(which, args)
    if which == native.WHERE:
        return np.where(*args) if _are_three_numbers(args) else None  # type: ignore[call-overload]
    if len(args) > 1:
        return None
    if values.is_array(args[0]):
        return _of_an_array(which, args[0])  # type: ignore[arg-type]
    if (which == native.ARRAY or which == native.ASARRAY) and _is_numbers(args[0]):
        made = native.direct(native.ARRAY, args) if settings.host_below else None
        totals.host_runs += made is not None
        return None if made is None else values.take(made, True)
    return None


def _of_an_array(which: Integer, array: Value) -> object:
    if which == native.ASARRAY:
        return array
    if which == native.ARRAY:
        return _made(native.COPY, (array,))
    if which == native.SHAPE:
        return values.shape_of(array)
    if which == native.NDIM:
        return array.ndim
    return values.size_of(array) if which == native.SIZE else None


def _made(which: Integer, args: Arguments) -> object:
    """A small new array, or a view of one."""
    if which <= native.ONES:
        made = native.filled(which, args[0], policy.fuse_from()) if len(args) == 1 else None
    else:
        if not values.is_array(args[0]):
            return None
        array: Value = args[0]  # type: ignore[assignment]
        if array._storage is not None or array._host is None:
            return None
        if which >= native.FLIP:
            made = native.direct(which, args, array._host)
            return None if made is None else values.viewing(array, made)
        if not values.is_own(array) or native.size(array._host) >= policy.fuse_from():
            return None
        made = native.direct(which, args, array._host)
    if made is None:
        return None
    totals.host_runs += 1
    return values.hosted(made)


def _reduced(which: Integer, name: str, args: Arguments, kwargs: Keywords) -> object:
    """A reduction or a product of what is at hand, where fusing has nothing to give."""
    axis: object = None
    keeps: object = False
    unused = 0 if kwargs is None else len(kwargs)
    if kwargs is not None:
        axis, keeps = kwargs.get("axis"), kwargs.get("keepdims", False)
        unused -= ("axis" in kwargs) + ("keepdims" in kwargs)
    if unused or type(keeps) is not bool or len(args) > 2:
        return None
    if len(args) == 2 and (which == native.NORM or (kwargs is not None and "axis" in kwargs)):
        return None
    axis = args[1] if len(args) == 2 and which > native.NORM else axis
    limit = settings.host_below if axis is None and not keeps else policy.fuse_from()
    host = values.below(args[0], limit)
    if host is None and which < native.SUM and arguments.may_reach():
        limit = _BRIEF
        host = values.below(args[0], limit)
    if host is None and limit == _BRIEF and which <= native.NORM and kwargs is None:
        host = _evaluated(args[0])
    if not native.is_ndarray(host):
        return None
    if which > native.DOT:
        result = native.reduced(which, host, axis, keeps)
    elif len(args) == 2 and kwargs is None:
        other = values.below(args[1], limit)
        if other is None and arguments.may_reach():
            limit, other = _BRIEF, _evaluated(args[1])
        result = None if are_lazy_twins(args, host, other) else native.product(which, host, other)
    else:
        return None
    if result is None:
        return None
    if limit == _BRIEF and which <= native.NORM:
        totals.library_calls[name] += 1
    else:
        totals.host_runs += 1
    return values.take(result, True) if native.is_ndarray(result) else result


def _evaluated(item: object) -> np.ndarray | None:
    """An operand of a product, which no sweep could take."""
    if not values.is_array(item) or values.selection_of(item) is not None:
        return None
    array: Value = item  # type: ignore[assignment]
    return values.in_memory(array) if values.size_of(array) < _BRIEF else None


def viewed(function: Callable[..., object], args: Arguments, kwargs: Keywords) -> object:
    """The view that one of NumPy's functions takes of an array that is at hand."""
    if not values.is_array(args[0]) or policy.suspended:
        return None
    array: Value = args[0]  # type: ignore[assignment]
    host = values.at_hand(array)
    if (
        host is None
        or not _are_plain(args[1:])
        or not (kwargs is None or _are_plain(kwargs.values()))
    ):
        return None
    if function is _DIAG and native.rank(host) != 2:
        return None
    given = native.replaced(args, None, 0, host)
    result = function(*given) if kwargs is None else function(*given, **kwargs)
    if result is host:
        return array
    if not native.is_view_of(result, host):
        return None
    if array._storage is None or native.is_writable(result) or not native.is_writable(host):
        return values.viewing(array, result)
    # A window is always open to writes. The array knows that it is locked.
    native.set_writable(result, True)
    view = values.viewing(array, result)
    values.lock_writes(view, True)
    return view


def _are_plain(items: object) -> bool:
    """Whether these are integers, or tuples of them."""
    for item in items:  # type: ignore[attr-defined]
        if type(item) is not int and item is not None:
            if type(item) is not tuple or not _are_plain(item):
                return False
    return True


def _is_numbers(items: object) -> bool:
    """Whether this looks like nested lists of numbers."""
    if type(items) is not list and type(items) is not tuple:
        return False
    return len(items) > 0 and not native.is_ndarray(items[0]) and not isinstance(items[0], Value)


def _are_three_numbers(args: Arguments) -> bool:
    """As in `column.map(lambda x: where(x > 0, 1, 0))`, where only a true ndarray is unwrapped."""
    if len(args) != 3 or not native.is_number(args[0]):
        return False
    return native.is_number(args[1]) and native.is_number(args[2])


def are_lazy_twins(args: Arguments, first: object, second: object) -> bool:
    """For a matrix times its own transpose NumPy has another routine, which a copy must not get."""
    if not (values.is_array(args[0]) and values.is_array(args[1]) and native.is_ndarray(second)):
        return False
    one: Value = args[0]  # type: ignore[assignment]
    other: Value = args[1]  # type: ignore[assignment]
    return one._storage is not other._storage and native.overlap(first, second)
