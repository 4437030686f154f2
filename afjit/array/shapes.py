"""Functions that rearrange axes without a kernel, and questions that need no values."""

from collections.abc import Callable
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from afjit.array import fallback, sharing, values
from afjit.array.core import Array
from afjit.array.declarations import recent, registered
from afjit.array.fallback import Unsupported, as_array
from afjit.array.views import restride
from afjit.ir.dtypes import Shape
from afjit.ir.layout import Layout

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


@lru_cache(maxsize=1024)
def _outline(shape: Shape, strides: Shape) -> Any:
    """An ndarray whose elements take no bytes, so that it has a layout and no memory to read."""
    return _at_address(_ORIGIN, shape, strides, 0)


def _view(function: Callable[..., Any], item: Any, *args: Any, **kwargs: Any) -> Any:
    """The view, or views, that a NumPy function makes.

    NumPy is shown the array's outline, so the rules and the errors are its own.
    """
    try:
        array = as_array(item)
    except Unsupported:
        return fallback.run(function, (item, *args), kwargs)
    on_host = values.storage_of(array) is None
    if on_host:
        shown = array._host
    else:
        extents, strides, offset = values.layout_of(array)
        shown = _outline(extents, strides)

    def same_view(view: Any) -> Any:
        if view is shown:
            return array
        if type(view) is not np.ndarray:
            return view if on_host else array[()]
        if on_host:
            return values.hosted(view)
        address, locked = view.__array_interface__["data"]
        layout = Layout(view.shape, view.strides, offset + address - _ORIGIN)
        return values.view_of(array, layout, array.dtype, locked)

    result = function(shown, *args, **kwargs)
    if isinstance(result, list | tuple):
        return type(result)(map(same_view, result))
    return same_view(result)


@registered(np.swapaxes, "view")
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    return _view(np.swapaxes, a, axis1, axis2)


@registered(np.moveaxis, "view")
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    return _view(np.moveaxis, a, source, destination)


@registered(np.rollaxis, "view")
def rollaxis(a: Any, axis: Any, start: Any = 0) -> Any:
    return _view(np.rollaxis, a, axis, start)


@registered(_matrix_transpose, "view")
def matrix_transpose(x: Any, /) -> Any:
    return _view(_matrix_transpose, x)


@registered(np.squeeze, "view")
def squeeze(a: Any, axis: Any = None) -> Any:
    return _view(np.squeeze, a, axis)


@registered(np.expand_dims, "view")
def expand_dims(a: Any, axis: Any) -> Any:
    return _view(np.expand_dims, a, axis)


def _each(function: Callable[..., Any], items: tuple[Any, ...]) -> Any:
    results = tuple([_view(function, item) for item in items])
    return results[0] if len(results) == 1 else results


@registered(np.atleast_1d, "view")
def atleast_1d(*arys: Any) -> Any:
    return _each(np.atleast_1d, arys)


@registered(np.atleast_2d, "view")
def atleast_2d(*arys: Any) -> Any:
    return _each(np.atleast_2d, arys)


@registered(np.atleast_3d, "view")
def atleast_3d(*arys: Any) -> Any:
    return _each(np.atleast_3d, arys)


@registered(np.flip, "view")
def flip(m: Any, axis: Any = None) -> Any:
    return _view(np.flip, m, axis)


@registered(np.fliplr, "view")
def fliplr(m: Any) -> Any:
    return _view(np.fliplr, m)


@registered(np.flipud, "view")
def flipud(m: Any) -> Any:
    return _view(np.flipud, m)


@registered(np.rot90, "view")
def rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Any:
    return _view(np.rot90, m, k, axes)


@registered(np.diagonal, "view")
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    return _view(np.diagonal, a, offset, axis1, axis2)


def _split(function: Callable[..., Any], array: Any, cuts: Any, *axis: Any) -> Any:
    return _view(function, array, cuts.tolist() if isinstance(cuts, Array) else cuts, *axis)


@registered(np.split, "view")
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    return _split(np.split, ary, indices_or_sections, axis)


@registered(np.array_split, "view")
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    return _split(np.array_split, ary, indices_or_sections, axis)


@registered(np.hsplit, "view")
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split(np.hsplit, ary, indices_or_sections)


@registered(np.vsplit, "view")
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split(np.vsplit, ary, indices_or_sections)


@registered(np.dsplit, "view")
def dsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split(np.dsplit, ary, indices_or_sections)


@registered(_unstack, "view")
def unstack(x: Any, /, *, axis: Any = 0) -> Any:
    if not ndim(x):
        raise ValueError("Input array must be at least 1-d.")
    return tuple(moveaxis(x, axis, 0))


@registered(_sliding_window_view, "view")
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Any:
    return _view(_sliding_window_view, x, window_shape, axis, subok=subok, writeable=writeable)


@registered(np.broadcast_arrays, "view")
def broadcast_arrays(*args: Any, subok: bool = False) -> Any:
    try:
        arrays = [as_array(item) for item in args]
    except Unsupported:
        return fallback.run(np.broadcast_arrays, args, {"subok": subok})
    common = np.broadcast_shapes(*[array.shape for array in arrays])
    return tuple(
        array
        if array.shape == common and values.is_mutable(array)
        else restride(array, lambda layout: layout.broadcast(common))
        for array in arrays
    )


@registered(np.shape, "view")
def shape(a: Any) -> Shape:
    return a.shape if isinstance(a, Array) else np.shape(_without_values(a))


@registered(np.ndim, "view")
def ndim(a: Any) -> int:
    return a.ndim if isinstance(a, Array) else np.ndim(_without_values(a))


@registered(np.size, "view")
def size(a: Any, axis: Any = None) -> int:
    return a.size if isinstance(a, Array) and axis is None else np.size(_without_values(a), axis)


def _without_values(item: Any) -> Any:
    """An argument with each array in it replaced by zeros that take no memory."""
    if isinstance(item, Array):
        return np.broadcast_to(item.dtype.type(0), item.shape)
    if type(item) in (list, tuple) and fallback.arrays_in([item], []):
        return [_without_values(part) for part in item]
    return item


def _typed(item: Any) -> Any:
    return item.dtype if isinstance(item, Array) else item


@registered(np.result_type, "view")
def result_type(*arrays_and_dtypes: Any) -> Any:
    return np.result_type(*map(_typed, arrays_and_dtypes))


@registered(np.can_cast, "view")
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    return np.can_cast(_typed(from_), _typed(to), casting)


@registered(np.iscomplexobj, "view")
def iscomplexobj(x: Any) -> bool:
    return x.dtype.kind == "c" if isinstance(x, Array) else np.iscomplexobj(_without_values(x))


@registered(np.isrealobj, "view")
def isrealobj(x: Any) -> bool:
    return not iscomplexobj(x)


@registered(np.isscalar, "view")
def isscalar(element: Any) -> bool:
    if isinstance(element, Array):
        return not element.ndim and not values.is_mutable(element)
    return np.isscalar(element)


def _overlap(test: Callable[..., Any], a: Any, b: Any, max_work: Any) -> bool:
    storages = [values.storage_of(x) if isinstance(x, Array) else None for x in (a, b)]
    if storages[0] is not storages[1]:
        return False
    shown = []
    for x in (a, b):
        if storages[0] is None:
            shown.append(x._host if isinstance(x, Array) else x)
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


@registered(np.shares_memory, "view")
def shares_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    """Whether a write to one array could show in the other."""
    return _overlap(np.shares_memory, a, b, max_work)


@registered(np.may_share_memory, "view")
def may_share_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    """Whether a write to one array could show in the other, judged by their bounds."""
    # Libraries ask this of a snapshot and its source, to learn whether they need a copy to write.
    return _overlap(np.may_share_memory, sharing.source_of(a), sharing.source_of(b), max_work)
