"""Building reduction and scan nodes, with NumPy's rules for types, axes and empty input."""

from functools import cache, lru_cache
from math import prod
from typing import Any

import numpy as np

from afjit.arrays import arguments, fallback, maps, tracing, values
from afjit.arrays.array import Array
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.table import implements
from afjit.ir import builders
from afjit.ir.dtypes import FLOAT16, FLOAT32, INT64, KERNEL_DTYPES, DType, Shape
from afjit.ir.graph import FILL, REDUCE, SCAN, Reduction
from afjit.ir.layout import Layout, contiguous
from afjit.ir.node import Node, node
from afjit.ir.ops import BY_UFUNC, Op
from afjit.ir.sites import must_check
from afjit.routines import exactness, lanes, masks, ufuncs
from afjit.routines.views import axes_of, axis_of

MISSING: Any = np._NoValue


@cache
def _result_dtype(ufunc: Any, source: DType, dtype: DType | None) -> DType:
    result = ufunc.reduce(np.zeros(1, source), dtype=dtype)
    if not isinstance(result, np.generic) or result.dtype not in KERNEL_DTYPES:
        raise Unsupported
    return result.dtype


def _op_of(ufunc: Any) -> Op:
    op = BY_UFUNC.get(ufunc)
    if op is None or op.identity is None or must_check():
        raise Unsupported
    return op


def _ordered(array: Array) -> tuple[Node, tuple[int, ...]]:
    """An array's node with the axes in memory order, so that the planner can go by its shape."""
    order = maps.common_order([array], array.shape)
    return values.node_of(array, order), order or tuple(range(array.ndim))


def _result(value: Node, order: tuple[int, ...], axes: tuple[int, ...], keepdims: bool) -> Array:
    """`value` has the axes of `order` that `_shape` leaves."""
    return values.result_of(value, _order_left(order, axes, keepdims))


@lru_cache(maxsize=1024)
def _order_left(order: Shape, axes: Shape, keepdims: bool) -> Shape | None:
    kept = [axis for axis in order if keepdims or axis not in axes]
    return None if kept == sorted(kept) else tuple([sorted(kept).index(axis) for axis in kept])


@lru_cache(maxsize=1024)
def _shape(shape: Shape, places: tuple[int, ...], keepdims: bool) -> Shape:
    return tuple(
        [1 if p in places else n for p, n in enumerate(shape) if keepdims or p not in places]
    )


def _fold(op: Op, array: Array, axes: tuple[int, ...], dtype: DType, keepdims: bool) -> Array:
    x, order = _ordered(array)
    places = tuple(sorted(map(order.index, axes)))
    shape = _shape(x.shape, places, keepdims)
    # As in NumPy, half precision is accumulated in single.
    wide = FLOAT32 if dtype == FLOAT16 else dtype
    x = builders.cast_node(builders.cast_node(x, dtype), wide)
    assert op.identity is not None
    if 0 in x.shape:
        result = builders.fill(op.identity(wide), shape)
    elif prod(x.shape) == prod(shape):
        result = builders.select(x, contiguous(shape), wide)
        if op.name == "add" and wide.kind in "fc":
            return _result(builders.cast_node(result, dtype), order, axes, keepdims) + 0
    else:
        result = node(REDUCE, Reduction(op, places), (x,), shape, wide)
    return _result(builders.cast_node(result, dtype), order, axes, keepdims)


def reduce(
    ufunc: Any,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = MISSING,
    where: Any = True,
) -> Any:
    """`ufunc.reduce`."""
    op, keepdims = _op_of(ufunc), keepdims is not MISSING and bool(keepdims)
    if type(out) is tuple:
        (out,) = out
    if type(axis) in (list, bool) or initial is None:
        raise Unsupported
    if where is MISSING:
        where = True
    # Without an identity, an empty selection is an error, which takes its length to know.
    exact, given, selection = exactness.is_required(), (axis, dtype, out, keepdims), array
    options = {} if initial is MISSING else {"initial": initial}
    options |= dict(zip(("axis", "dtype", "out", "keepdims"), given))
    unmasked = where is True
    pending = _as_masked(array, axis) if where is True and not keepdims else None
    if pending and (not exact or _suits_a_mask(ufunc, pending[0], dtype, out)):
        if ufunc.identity is not None or initial is not MISSING:
            array, axis, where = pending
        elif dtype is None and out is None and not tracing.here() and pending[2].any():
            array, axis, where = pending
            initial = op.identity(array.dtype)  # type: ignore[misc]
        exact = exact and where is True
    array = exactness.operand(array)
    if fallback.is_small([array] if where is True else arguments.arrays_in([where], [array])):
        raise Unsupported
    axes = () if not array.ndim and axis in (0, -1) else axes_of(axis, array.ndim)
    if dtype is None and out is not None:
        dtype = np.result_type(array.dtype, out.dtype)
    dtype = _result_dtype(ufunc, array.dtype, None if dtype is None else np.dtype(dtype))
    if ufunc.identity is None and initial is MISSING:
        if where is not True:
            raise ValueError(
                f"reduction operation '{ufunc.__name__}' does not have an identity, so to use a "
                "where mask one has to specify 'initial'"
            )
        if any(array.shape[axis] == 0 for axis in axes):
            raise _no_identity(ufunc)
    if where is not True:
        where = as_array(where)
        if (
            where.dtype.kind != "b"
            or builders.broadcast_shapes(where.shape, array.shape) != array.shape
        ):
            raise Unsupported
    mask = None if where is True else where
    if exact and not _is_exact(ufunc, array, axes, dtype, out, initial, mask):
        return exactness.in_numpy(ufunc.reduce, array, where=where, **options)
    if mask is not None:
        array = as_array(maps.choose(mask, lanes.cast(array, dtype, mask), op.identity(dtype)))  # type: ignore[misc]
    start = None
    if initial is not MISSING:
        start = ufunc.reduce(np.zeros(0, dtype), dtype=dtype, initial=initial)
        if ufunc is np.multiply and dtype.kind in "fc" and dtype != FLOAT16 and array.size:
            # It is the first factor, and may be what keeps the product in range.
            array, start = _first_times(array.astype(dtype), axes, start), None
    result = _fold(op, array, axes, dtype, keepdims)
    if start is not None:
        result = ufuncs.call(ufunc, (start, result), {})
    if unmasked and mask is not None and exactness.has_ties(ufunc, dtype):
        if exactness.is_required() and not result.all():
            return exactness.in_numpy(ufunc.reduce, selection, **options)
    return result if out is None else ufuncs.store(result, out, "unsafe")


def _suits_a_mask(ufunc: np.ufunc, source: Array, dtype: object, out: object) -> bool:
    """Whether reducing a selection where it lies gives the same as reducing it gathered."""
    if dtype is not None or out is not None:
        return False
    result = _result_dtype(ufunc, source.dtype, None)
    return exactness.is_order_free(ufunc, source.dtype, result, source.size)


def _is_exact(
    ufunc: np.ufunc,
    array: Array,
    axes: Shape,
    dtype: DType,
    out: Array | None,
    initial: object,
    mask: Array | None,
) -> bool:
    """Whether the fused reduction has NumPy's bits and warnings."""
    source = array.dtype
    # NumPy rounds to half precision after each call of its loop.
    if dtype == FLOAT16:
        return False
    # NumPy warns of such a cast in the name of the reduction, and rounds partial results to `out`.
    if source.kind in "fc" and dtype.kind != "b" and not np.can_cast(source, dtype):
        return False
    if out is not None and out.dtype != dtype and dtype.kind in "fc":
        return False
    if exactness.has_ties(ufunc, dtype):
        return initial is MISSING and out is None and source == dtype
    if exactness.is_order_free(ufunc, dtype, dtype, 0):
        return True
    if initial is not MISSING:
        return False
    if exactness.is_order_free(ufunc, source, dtype, prod([array.shape[axis] for axis in axes])):
        return True
    # The strides of `out` have a say in the order of NumPy's loops, and in 2.0 their direction.
    if out is not None and (sum([n > 1 for n in out.shape]) > 1 or exactness.is_reversed(array)):
        return False
    return exactness.keeps_order(ufunc, array, axes, dtype, mask)


def _first_times(array: Array, axes: tuple[int, ...], factor: Any) -> Array:
    """`array`, with the elements that come first along `axes` multiplied by `factor`."""
    steps = tuple([int(axis in axes) for axis in range(array.ndim)])
    distance = values.owner(builders.positions(Layout(array.shape, steps)))
    return as_array(maps.choose(distance == 0, factor * array, array))


def _no_identity(ufunc: Any) -> ValueError:
    return ValueError(
        f"zero-size array to reduction operation {ufunc.__name__} which has no identity"
    )


def _as_masked(item: Any, axis: Any) -> tuple[Array, tuple[int, ...], Array] | None:
    """A reduction over the selected axis of `source[mask]`, as one of `source` under `where=`."""
    pending = masks.unselected(item)
    if pending is None:
        return None
    source, mask = pending
    first, *others = sorted(axes_of(axis, item.ndim)) or [1]
    # Finding the selected rows costs little beside reading them all.
    if first != 0 or (source.size > 2 * mask.size and not tracing.here()):
        return None
    axes = (*range(mask.ndim), *[axis + mask.ndim - 1 for axis in others])
    return source, axes, masks.spread(mask, source.ndim)


def unselect(item: Any, axis: Any, keepdims: Any, where: Any) -> tuple[Array, Any, Any]:
    """The array, axes and mask to reduce, without gathering a pending selection if possible."""
    plain = where is MISSING or where is True
    fuses = plain and (keepdims is MISSING or not keepdims) and not exactness.is_required()
    pending = _as_masked(item, axis) if fuses else None
    return pending or (exactness.operand(item), axis, True if plain else where)


def pick(ufunc: Any, array: Array, axis: Any, keepdims: bool) -> Array:
    """`argmin` or `argmax`."""
    if type(axis) is bool:
        raise Unsupported
    if axis is None or (not array.ndim and axis in (0, -1)):
        axes, strides = tuple(range(array.ndim)), contiguous(array.shape).strides
    else:
        axes = (axis_of(axis, array.ndim),)
        strides = tuple([int(axis in axes) for axis in range(array.ndim)])
    if any(array.shape[axis] == 0 for axis in axes):
        raise ValueError(f"attempt to get arg{ufunc.__name__[:3]} of an empty sequence")
    x, order = _ordered(array)
    places = tuple(sorted(map(order.index, axes)))
    shape = _shape(x.shape, places, keepdims)
    if prod(x.shape) == prod(shape) or x.kind is FILL:
        result = builders.fill(INT64.type(0), shape)
    else:
        positions = builders.positions(Layout(array.shape, strides).transposed(order))
        reduction = Reduction(BY_UFUNC[ufunc], places, pick=True)
        result = node(REDUCE, reduction, (x, positions), shape, INT64)
    # Unlike NumPy's other reductions, these give C order whatever that of the operand.
    picked = _result(result, order, axes, keepdims)
    return picked if _order_left(order, axes, keepdims) is None else picked.copy("C")


def accumulate(ufunc: Any, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
    """`ufunc.accumulate`."""
    op, array = _op_of(ufunc), as_array(array)
    if type(out) is tuple:
        (out,) = out
    if (
        not array.ndim
        or axis is None
        or isinstance(axis, tuple | bool)
        or fallback.is_small([array])
    ):
        raise Unsupported
    if dtype is None and out is not None:
        dtype = np.result_type(array.dtype, out.dtype)
    dtype = _result_dtype(ufunc, array.dtype, None if dtype is None else np.dtype(dtype))
    x, order = _ordered(array)
    place = order.index(axis_of(axis, array.ndim))
    x = builders.cast_node(x, dtype)
    if x.shape[place] > 1 and 0 not in x.shape:
        x = node(SCAN, Reduction(op, (place,)), (x,), x.shape, dtype)
    result = values.ordered(x, order)
    return result if out is None else ufuncs.store(result, out, "unsafe")


def reduce_segments(ufunc: Any, array: Array, bounds: Array) -> Array:
    """Reduce `array[bounds[i]:bounds[i + 1]]` for each `i`. The int64 bounds ascend from 0."""
    op, x, shape = BY_UFUNC[ufunc], values.node_of(array), (bounds.size - 1,)
    if not array.size or not shape[0]:
        return values.owner(builders.fill(op.identity(x.dtype), shape))  # type: ignore[misc]
    reduction = Reduction(op, (0,), segmented=True)
    return values.owner(node(REDUCE, reduction, (x, values.node_of(bounds)), shape, x.dtype))


implements(np.ufunc.reduce)(reduce)
implements(np.ufunc.accumulate)(accumulate)
