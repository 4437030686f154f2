"""The function forms of indexing: `take` and its kin, and writes under a mask."""

from math import prod
from typing import Any

import numpy as np

from afjit.arrays import arguments, fallback, maps, values
from afjit.arrays.array import Array, Ours
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.maps import choose
from afjit.arrays.table import implements
from afjit.arrays.writes import assign, to_scalar
from afjit.ir import builders
from afjit.ir.dtypes import BOOL, INT64, WEAK
from afjit.ir.graph import FILL, GATHER
from afjit.ir.layout import Layout
from afjit.ir.node import node
from afjit.routines import gathers, lanes
from afjit.routines.concatenation import resized
from afjit.routines.ufuncs import clip, store
from afjit.routines.views import axis_of, ravel


def _finished(result: Any, out: Any) -> Any:
    """NumPy's `take` and `compress` give C order, where indexing may not."""
    if out is not None:
        return store(result, out, "equiv")
    return result if result.flags.c_contiguous else result.copy("C")


def _with_axis(a: Any, axis: Any) -> tuple[Array, int]:
    a = as_array(a)
    if axis is None or not a.ndim:
        a = ravel(a)
    return a, axis_of(0 if axis is None else axis, a.ndim)


@implements(np.take, size="joined")
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
    (a, axis), index = _with_axis(a, axis), as_array(indices)
    extent = a.shape[axis]
    if not extent or mode not in ("raise", "wrap", "clip"):
        raise Unsupported
    if index.dtype.kind not in "iub" and (index.size or not isinstance(indices, list | tuple)):
        raise Unsupported
    if values.is_small(a.size // extent * index.size) and fallback.is_small([a, index]):
        raise Unsupported
    index = index.astype(INT64, copy=False)
    if mode != "raise":
        index = index % extent if mode == "wrap" else clip(index, 0, extent - 1)
    before = (slice(None),) * axis
    if not index.ndim:
        return _finished(a[(*before, int(index))].copy(), out)
    return _finished(gathers.gather(a, (*before, index), in_c_order=True), out)


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    array, index = as_array(arr), as_array(indices)
    array, axis = (ravel(array), 0) if axis is None else (array, axis_of(axis, array.ndim))
    if index.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if index.ndim != array.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    others = resized(array.shape, axis, 1)
    fits = all(1 in pair or pair[0] == pair[1] for pair in zip(others, index.shape))
    shape = builders.broadcast_shapes(others, index.shape) if fits else (0,)
    base, layout = values.parts(array)
    large = not values.is_small(prod(shape), 1) and array.size
    # NumPy's result follows the order of the indices.
    turned = maps.common_order([index], index.shape) is not None
    if not large or turned or base.kind is FILL or base.dtype != array.dtype:
        key = list(np.indices(others, sparse=True))
        return array[(*key[:axis], index, *key[axis + 1 :])]
    # Plain indexing would check the positions along the other axes too.
    position = gathers.checked(index, axis, array.shape[axis]) * layout.strides[axis]
    rows = Layout(others, layout.strides, layout.offset)
    positions = values.node_of(as_array(position + values.owner(builders.positions(rows))))
    return values.owner(node(GATHER, None, (base, positions), shape, array.dtype))


@implements(np.compress)
def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    (a, axis), mask = _with_axis(a, axis), as_array(condition)
    if mask.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    if mask.size > a.shape[axis]:
        raise Unsupported
    before = (slice(None),) * axis
    result = a[(*before, slice(mask.size))][(*before, mask.astype(BOOL, copy=False))]
    # Asking for the order of a pending selection would gather it.
    return result if out is None and result.ndim == 1 else _finished(result, out)


@implements(np.extract)
def extract(condition: Any, arr: Any) -> Any:
    return compress(ravel(as_array(condition)), arr)


def _target(item: Any, *sources: Any) -> Array:
    if type(item) is not Array or fallback.is_small(arguments.arrays_in(sources, [item])):
        raise Unsupported
    return item


def _write_on_host(function: Any, target: Any, *args: Any) -> None:
    if isinstance(target, Ours):
        fallback.run(function, (target, *args), {}, writes=[target])
    else:
        # Filling an ndarray is a way to read an array, and no kernel could do it instead.
        function(target, *[values.read(x) if isinstance(x, Ours) else x for x in args])


@implements(np.copyto, takes_all=True)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    try:
        target = _target(dst, src, where)
        source: Any = np.empty((), target.dtype) if type(src) in WEAK else as_array(src)
        mask = None if where is True else as_array(where)
        if mask is not None and mask.dtype != BOOL:
            raise Unsupported
    except Unsupported:
        return _write_on_host(np.copyto, dst, src, casting, where)
    if type(src) in WEAK:
        np.copyto(source, src, casting)
        source = source[()]
    elif not np.can_cast(source.dtype, target.dtype, casting):
        np.copyto(np.empty(1, target.dtype), np.zeros(1, source.dtype), casting)
    if mask is not None:
        if builders.broadcast_shapes(mask.shape, target.shape) != target.shape:
            raise ValueError(
                f"could not broadcast where mask from shape {mask.shape} into shape {target.shape}"
            )
        source = choose(mask, lanes.cast(source, target.dtype, mask), target)
    assign(target, source)


@implements(np.putmask, takes_all=True)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    try:
        target, chosen = _target(a, mask, values), as_array(mask)
        source = _repeated(values, target)
    except Unsupported:
        return _write_on_host(np.putmask, a, mask, values)
    if chosen.size != target.size:
        raise ValueError("putmask: mask and data must be the same size")
    assign(target, choose(chosen.reshape(target.shape), source, target))


def _repeated(item: Any, target: Array) -> Any:
    """The values of `putmask`, if they need no more repeating than a broadcast gives."""
    if type(item) in WEAK:
        return to_scalar(item, target.dtype)
    source = as_array(item)
    if source.size not in (1, target.size) or not np.can_cast(source.dtype, target.dtype):
        raise Unsupported
    return source.reshape(() if source.size == 1 else target.shape).astype(target.dtype)
