"""Functions that rearrange axes without a kernel, and questions that need no values."""

from collections.abc import Callable
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from afjit.arrays import arguments, fallback, values
from afjit.arrays.array import Array, Ours
from afjit.arrays.fallback import Unsupported, as_viewed
from afjit.arrays.table import implements, recent
from afjit.ir.dtypes import Shape
from afjit.ir.layout import Layout
from afjit.routines.views import restride

__all__ = [
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "can_cast",
    "diagonal",
    "dsplit",
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "hsplit",
    "iscomplexobj",
    "isrealobj",
    "isscalar",
    "matrix_transpose",
    "may_share_memory",
    "moveaxis",
    "ndim",
    "result_type",
    "rollaxis",
    "rot90",
    "shape",
    "shares_memory",
    "size",
    "split",
    "squeeze",
    "swapaxes",
    "unstack",
    "vsplit",
]

_ORIGIN = 1 << 30

_matrix_transpose = recent("matrix_transpose")
_unstack = recent("unstack")
_sliding_window_view = np.lib.stride_tricks.sliding_window_view


def _at_address(address: int, shape: Shape, strides: Shape, itemsize: int) -> Any:
    interface = {
        "version": 3,
        "typestr": f"|V{itemsize}",
        "shape": shape,
        "strides": strides,
        "data": (address, False),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


_SPLITS = (np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit)


@lru_cache(maxsize=1024)
def _outline(shape: Shape, strides: Shape) -> Any:
    """An ndarray whose elements take no bytes, so that it has a layout and no memory to read."""
    return _at_address(_ORIGIN, shape, strides, 0)


def _view(function: Callable[..., Any], item: Any, *args: Any, **kwargs: Any) -> Any:
    """The view, or views, that a NumPy function makes.

    NumPy is shown the array's outline, so the rules and the errors are its own.
    """
    try:
        array = as_viewed(item)
    except Unsupported:
        return fallback.run(function, (item, *args), kwargs)
    values.settle(array)
    # Many pieces are cut sooner from the memory itself, where that is at hand.
    shown = values.at_hand(array) if function in _SPLITS else values.host_of(array)
    on_host = shown is not None
    if not on_host:
        extents, strides, offset = values.layout_of(array)
        shown = _outline(extents, strides)

    def same_view(view: Any) -> Any:
        if view is shown:
            return item if isinstance(item, np.ndarray) else array
        if type(view) is not np.ndarray:
            return view if on_host else array[()]
        if on_host:
            return values.viewing(array, view)
        address, locked = view.__array_interface__["data"]
        layout = Layout(view.shape, view.strides, offset + address - _ORIGIN)
        return values.view_of(array, layout, array.dtype, locked)

    result = function(shown, *args, **kwargs)
    if isinstance(result, list | tuple):
        return type(result)(map(same_view, result))
    return same_view(result)


@implements(np.swapaxes, "view", takes_all=True)
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    return _view(np.swapaxes, a, axis1, axis2)


@implements(np.moveaxis, "view", takes_all=True)
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    return _view(np.moveaxis, a, source, destination)


@implements(np.rollaxis, "view", takes_all=True)
def rollaxis(a: Any, axis: Any, start: Any = 0) -> Any:
    return _view(np.rollaxis, a, axis, start)


@implements(_matrix_transpose, "view", takes_all=True)
def matrix_transpose(x: Any, /) -> Any:
    return _view(_matrix_transpose, x)


@implements(np.squeeze, "view", takes_all=True)
def squeeze(a: Any, axis: Any = None) -> Any:
    return _view(np.squeeze, a, axis)


@implements(np.expand_dims, "view", takes_all=True)
def expand_dims(a: Any, axis: Any) -> Any:
    return _view(np.expand_dims, a, axis)


def _each(function: Callable[..., Any], items: tuple[Any, ...]) -> Any:
    results = tuple([_view(function, item) for item in items])
    return results[0] if len(results) == 1 else results


@implements(np.atleast_1d, "view", takes_all=True)
def atleast_1d(*arys: Any) -> Any:
    return _each(np.atleast_1d, arys)


@implements(np.atleast_2d, "view", takes_all=True)
def atleast_2d(*arys: Any) -> Any:
    return _each(np.atleast_2d, arys)


@implements(np.atleast_3d, "view", takes_all=True)
def atleast_3d(*arys: Any) -> Any:
    return _each(np.atleast_3d, arys)


@implements(np.flip, "view", takes_all=True)
def flip(m: Any, axis: Any = None) -> Any:
    return _view(np.flip, m, axis)


@implements(np.fliplr, "view", takes_all=True)
def fliplr(m: Any) -> Any:
    return _view(np.fliplr, m)


@implements(np.flipud, "view", takes_all=True)
def flipud(m: Any) -> Any:
    return _view(np.flipud, m)


@implements(np.rot90, "view", takes_all=True)
def rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Any:
    return _view(np.rot90, m, k, axes)


@implements(np.diagonal, "view", takes_all=True)
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    return _view(np.diagonal, a, offset, axis1, axis2)


def _split(function: Callable[..., Any], array: Any, cuts: Any, *axis: Any) -> Any:
    return _view(function, array, cuts.tolist() if isinstance(cuts, Ours) else cuts, *axis)


@implements(np.split, "view", takes_all=True)
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    return _split(np.split, ary, indices_or_sections, axis)


@implements(np.array_split, "view", takes_all=True)
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    return _split(np.array_split, ary, indices_or_sections, axis)


@implements(np.hsplit, "view", takes_all=True)
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split(np.hsplit, ary, indices_or_sections)


@implements(np.vsplit, "view", takes_all=True)
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split(np.vsplit, ary, indices_or_sections)


@implements(np.dsplit, "view", takes_all=True)
def dsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split(np.dsplit, ary, indices_or_sections)


@implements(_unstack, "view", takes_all=True)
def unstack(x: Any, /, *, axis: Any = 0) -> Any:
    if not ndim(x):
        raise ValueError("Input array must be at least 1-d.")
    return tuple(moveaxis(x, axis, 0))


@implements(_sliding_window_view, "view", takes_all=True)
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Any:
    return _view(_sliding_window_view, x, window_shape, axis, subok=subok, writeable=writeable)


@implements(np.broadcast_arrays, "view", takes_all=True)
def broadcast_arrays(*args: Any, subok: bool = False) -> Any:
    try:
        arrays = [as_viewed(item) for item in args]
    except Unsupported:
        return fallback.run(np.broadcast_arrays, args, {"subok": subok})
    common = np.broadcast_shapes(*[array.shape for array in arrays])
    return tuple(
        array
        if array.shape == common and values.is_mutable(array)
        else restride(array, lambda layout: layout.broadcast(common))
        for array in arrays
    )


@implements(np.shape, "view", "unknown", takes_all=True)
def shape(a: Any) -> Shape:
    return a.shape if isinstance(a, Ours) else np.shape(_without_values(a))


@implements(np.ndim, "view", "unknown", takes_all=True)
def ndim(a: Any) -> int:
    return a.ndim if isinstance(a, Ours) else np.ndim(_without_values(a))


@implements(np.size, "view", "unknown", takes_all=True)
def size(a: Any, axis: Any = None) -> int:
    return a.size if isinstance(a, Ours) and axis is None else np.size(_without_values(a), axis)


def _without_values(item: Any) -> Any:
    """An argument with each array in it replaced by zeros that take no memory."""
    if isinstance(item, Ours):
        return np.broadcast_to(item.dtype.type(0), item.shape)
    if type(item) in (list, tuple) and arguments.arrays_in([item], []):
        return [_without_values(part) for part in item]
    return item


def _typed(item: Any) -> Any:
    return item.dtype if isinstance(item, Ours) else item


@implements(np.result_type, "view", "unknown", takes_all=True)
def result_type(*arrays_and_dtypes: Any) -> Any:
    return np.result_type(*map(_typed, arrays_and_dtypes))


@implements(np.can_cast, "view", "unknown", takes_all=True)
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    return np.can_cast(_typed(from_), _typed(to), casting)


@implements(np.iscomplexobj, "view", "unknown", takes_all=True)
def iscomplexobj(x: Any) -> bool:
    return x.dtype.kind == "c" if isinstance(x, Ours) else np.iscomplexobj(_without_values(x))


@implements(np.isrealobj, "view", "unknown", takes_all=True)
def isrealobj(x: Any) -> bool:
    return not iscomplexobj(x)


@implements(np.isscalar, "view", "unknown", takes_all=True)
def isscalar(element: Any) -> bool:
    if isinstance(element, Ours):
        return not element.ndim and not values.is_mutable(element)
    return np.isscalar(element)


def _source_of(item: Any) -> Any:
    """The afjit array that `item` is a snapshot of, or of part of. Any other item is its own."""
    base = item
    while isinstance(base, np.ndarray):
        base = base.base
    # NumPy pairs an object with the capsule that its `__array_struct__` gave.
    return base[0] if base is not item and type(base) is tuple and type(base[0]) is Array else item


def _overlap(test: Callable[..., Any], a: Any, b: Any, max_work: Any) -> bool:
    storages = [values.storage_of(x) if isinstance(x, Ours) else None for x in (a, b)]
    if storages[0] is not storages[1]:
        # Only memory that is on loan shows in another array.
        if any(storage is not None and not storage.loans for storage in storages):
            return False
        storages = [None, None]
    shown = []
    for x in (a, b):
        if storages[0] is None:
            shown.append(values.read(x) if isinstance(x, Ours) else x)
            continue
        extents, strides, offset = values.layout_of(x)
        steps = tuple([stride * x.itemsize for stride in strides])
        # NumPy compares the addresses, and does not read them.
        shown.append(_at_address(_ORIGIN + offset * x.itemsize, extents, steps, x.itemsize))
    try:
        return test(*shown) if max_work is None else test(*shown, max_work)
    finally:
        # A debugger would print what a traceback's frame holds.
        shown.clear()


@implements(np.shares_memory, "view", "unknown", takes_all=True)
def shares_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    """Whether a write to one array could show in the other."""
    return _overlap(np.shares_memory, a, b, max_work)


@implements(np.may_share_memory, "view", "unknown", takes_all=True)
def may_share_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    """Whether a write to one array could show in the other, judged by their bounds."""
    # Libraries ask this of a snapshot and its source, to learn whether they need a copy to write.
    return _overlap(np.may_share_memory, _source_of(a), _source_of(b), max_work)
