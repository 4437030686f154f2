"""Joining, rolling, padding and repeating arrays."""

from math import prod
from typing import Any

import numpy as np

from afjit.arrays import fallback, values
from afjit.arrays.array import Array, Ours
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.maps import runs_on_host
from afjit.arrays.table import implements
from afjit.arrays.writes import to_scalar, warn_if_imaginary_is_lost
from afjit.base.counters import totals
from afjit.ir import builders
from afjit.ir.dtypes import KERNEL_DTYPES, WEAK, Shape
from afjit.ir.layout import Layout, contiguous
from afjit.ir.node import Node
from afjit.routines import exactness
from afjit.routines.concatenation import MAX_PARTS, framed, join, joined, piece, resized, rolled
from afjit.routines.shapes import atleast_1d, atleast_2d, atleast_3d
from afjit.routines.ufuncs import store
from afjit.routines.views import axis_of, axis_order, ravel, shape_of

__all__ = [
    "append",
    "column_stack",
    "concat",
    "concatenate",
    "dstack",
    "hstack",
    "pad",
    "repeat",
    "roll",
    "stack",
    "tile",
    "vstack",
]


def _arrays(items: Any) -> list[Array]:
    if not isinstance(items, list | tuple | Ours):
        raise Unsupported
    if not len(items):
        raise ValueError("need at least one array to concatenate")
    return [as_array(item) for item in items]


def _joined_shape(shapes: list[Shape], axis: int) -> Shape:
    first = shapes[0]
    for place, shape in enumerate(shapes):
        if len(shape) != len(first) or resized(shape, axis, first[axis]) != first:
            raise ValueError(
                "all the input array dimensions except for the concatenation axis must match "
                f"exactly, but the array at index 0 has shape {first} and the array at index "
                f"{place} has shape {shape}"
            )
    return resized(first, axis, sum([shape[axis] for shape in shapes]))


def _evaluated(arrays: list[Array]) -> list[Array]:
    """Evaluate together those that are pending, which reading would do one by one."""
    if pending := [array for array in arrays if values.ready(array) is None]:
        values.realise(pending)
    return arrays


def _concatenate(
    arrays: list[Array],
    axis: Any,
    out: Any = None,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    # However large their total, small parts are copied sooner than kernels are launched for them.
    if out is None and fallback.is_small(arrays):
        totals.host_runs += 1
        hosts = [values.read(array) for array in _evaluated(arrays)]
        made = np.concatenate(hosts, axis, dtype=dtype, casting=casting)
        return values.take(made, fresh=True) if made.dtype in KERNEL_DTYPES else made
    if not arrays[0].ndim:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = axis_of(axis, arrays[0].ndim)
    shape = _joined_shape([array.shape for array in arrays], axis)
    if out is not None:
        if dtype is not None or not isinstance(out, Ours | np.ndarray):
            raise Unsupported
        dtype = out.dtype
    dtypes = {array.dtype for array in arrays}
    dtype = np.result_type(*dtypes) if dtype is None else np.dtype(dtype)
    if dtype not in KERNEL_DTYPES:
        raise Unsupported
    for source in dtypes - {dtype}:
        if not np.can_cast(source, dtype, casting):
            raise TypeError(
                f"Cannot cast array data from {source!r} to {dtype!r} according to the rule "
                f"{casting!r}"
            )
        warn_if_imaginary_is_lost(source, dtype)
    if len(arrays) > MAX_PARTS:
        _evaluated([array for array in arrays if values.is_small(array.size)])
    result = join(arrays, axis, dtype, shape)
    return result if out is None else store(result, out)


@implements(np.concatenate, size="joined")
def concatenate(
    arrays: Any,
    /,
    axis: Any = 0,
    out: Any = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    parts = _arrays(arrays)
    if axis is None:
        if not isinstance(arrays, Ours) and not WEAK.isdisjoint(map(type, arrays)):
            # Python numbers are weak here, and only here.
            raise Unsupported
        parts, axis = [ravel(part) for part in parts], 0
    return _concatenate(parts, axis, out, dtype, casting)


concat = concatenate


@implements(np.stack, size="joined")
def stack(
    arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    parts = _arrays(arrays)
    if len({part.shape for part in parts}) > 1:
        raise ValueError("all input arrays must have the same shape")
    axis = axis_of(axis, parts[0].ndim + 1)
    key = (*(slice(None),) * axis, None)
    return _concatenate([part[key] for part in parts], axis, out, dtype, casting)


@implements(np.vstack, size="joined")
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    return _concatenate([atleast_2d(part) for part in _arrays(tup)], 0, None, dtype, casting)


@implements(np.hstack, size="joined")
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    parts = [atleast_1d(part) for part in _arrays(tup)]
    return _concatenate(parts, int(parts[0].ndim > 1), None, dtype, casting)


@implements(np.dstack, size="joined")
def dstack(tup: Any) -> Any:
    return _concatenate([atleast_3d(part) for part in _arrays(tup)], 2)


@implements(np.column_stack, size="joined")
def column_stack(tup: Any) -> Any:
    return _concatenate([part if part.ndim > 1 else atleast_2d(part).T for part in _arrays(tup)], 1)


@implements(np.append, size="joined")
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    parts = _arrays((arr, values))
    if axis is None:
        parts, axis = [ravel(part) for part in parts], 0
    return _concatenate(parts, axis)


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = as_array(a)
    if axis is None:
        return roll(ravel(a), shift, 0).reshape(a.shape)
    a = exactness.as_copied(a)
    if type(shift) is int and type(axis) is int:
        return rolled(a, {axis_of(axis, a.ndim): shift})
    pairs: Any
    if (
        type(shift) is tuple is type(axis)
        and {*map(type, shift + axis)} == {int}
        and len(shift) == len(axis)
    ):
        pairs = zip(shift, axis)
    elif (pairs := np.broadcast(np.asarray(shift), np.asarray(axis))).ndim > 1:
        raise ValueError("'shift' and 'axis' should be scalars or 1D sequences")
    shifts = dict.fromkeys(range(a.ndim), 0)
    for distance, along in pairs:
        shifts[axis_of(along, a.ndim)] += int(distance)
    return rolled(a, shifts)


def _half_turn(x: Any, axes: Any, sign: int) -> Array:
    x = as_array(x)
    if not x.ndim:
        raise Unsupported
    shifts = dict.fromkeys(range(x.ndim), 0)
    for axis in range(x.ndim) if axes is None else shape_of(axes):
        shifts[axis % x.ndim] += sign * (x.shape[axis] // 2)
    return rolled(exactness.as_copied(x), shifts)


@implements(np.fft.fftshift)
def fftshift(x: Any, axes: Any = None) -> Any:
    return _half_turn(x, axes, 1)


@implements(np.fft.ifftshift)
def ifftshift(x: Any, axes: Any = None) -> Any:
    return _half_turn(x, axes, -1)


def _borders(inside: Node, axis: int, before: int, after: int, mode: str) -> tuple[Node, Node]:
    """The two borders that a mode takes from the array itself."""
    extent = inside.shape[axis]
    if mode == "edge" or extent == 1:
        return piece(inside, axis, 0, before, 0), piece(inside, axis, extent - 1, after, 0)
    skipped = int(mode == "reflect")
    if max(before, after) > extent - skipped:
        raise Unsupported
    if mode == "wrap":
        return piece(inside, axis, extent - before, before), piece(inside, axis, 0, after)
    return (
        piece(inside, axis, before - 1 + skipped, before, -1),
        piece(inside, axis, extent - 1 - skipped, after, -1),
    )


def _on_each_side(given: Any, ndim: int) -> Any:
    return np.broadcast_to(np.asarray(given), (ndim, 2))


@implements(np.pad, size="pairs")
def pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Any:
    array = as_array(array)
    constants: Any = kwargs.pop("constant_values", 0) if mode == "constant" else None
    if mode in ("reflect", "symmetric") and kwargs.get("reflect_type") == "even":
        del kwargs["reflect_type"]
    known = mode in ("constant", "edge", "wrap", "reflect", "symmetric")
    if not known or kwargs or isinstance(pad_width, dict) or not array.ndim:
        raise Unsupported
    widths = _on_each_side(pad_width, array.ndim)
    if widths.dtype.kind != "i":
        raise TypeError("`pad_width` must be of integral type.")
    widths = widths.tolist()
    if min(map(min, widths)) < 0:
        raise ValueError("index can't contain negative values")
    size = prod([extent + sum(pair) for extent, pair in zip(array.shape, widths)])
    if runs_on_host([array], size):
        raise Unsupported
    if mode == "constant":
        constants = _on_each_side(constants, array.ndim)
    elif not array.size:
        raise Unsupported

    order = axis_order(array, "A")
    result = values.node_of(array, order)
    if mode == "constant" and len({value.tobytes() for value in constants.flat}) == 1:
        border = to_scalar(constants[0, 0], array.dtype)
        if (whole := framed(result, [widths[axis] for axis in order], border)) is not None:
            return values.ordered(whole, order)
    for axis, (before, after) in enumerate(widths):
        place = order.index(axis)
        if mode == "constant":
            first, last = (
                builders.fill(to_scalar(value, array.dtype), resized(result.shape, place, width))
                for value, width in zip(constants[axis], (before, after))
            )
        else:
            first, last = _borders(result, place, before, after, mode)
        result = joined([first, result, last], place)
    return values.ordered(result, order)


def _spread(array: Array, layout: Layout, shape: Shape) -> Array:
    """A new array of `shape`, of the elements of `array` that `layout` counts in C order."""
    if values.is_small(prod(shape)) and fallback.is_small([array]):
        raise Unsupported
    spread = builders.select(values.node_of(array), layout, array.dtype)
    return values.owner(builders.select(spread, contiguous(shape), array.dtype))


def _not_negative(counts: Shape) -> Shape:
    if min(counts, default=0) < 0:
        raise ValueError("negative dimensions are not allowed")
    return counts


@implements(np.tile, size="pairs")
def tile(A: Any, reps: Any) -> Any:
    array, counts = as_array(A), _not_negative(shape_of(reps))
    rank = max(array.ndim, len(counts))
    counts = (1,) * (rank - len(counts)) + counts
    extents, strides, _ = contiguous((1,) * (rank - array.ndim) + array.shape)
    layout = Layout(
        tuple([n for pair in zip(counts, extents) for n in pair]),
        tuple([s for stride in strides for s in (0, stride)]),
    )
    return _spread(array, layout, tuple([count * n for count, n in zip(counts, extents)]))


@implements(np.repeat, size="pairs")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, counts = as_array(a), repeats if isinstance(repeats, Ours) else np.asarray(repeats)
    if counts.shape not in ((), (1,)) or counts.dtype.kind != "i":
        return fallback.run(np.repeat, (a, repeats, axis), {}, library=True)
    (count,) = _not_negative((counts.item(),))
    extents, strides, _ = contiguous((a.size,) if axis is None or not a.ndim else a.shape)
    axis = axis_of(0 if axis is None else axis, len(extents))
    after = axis + 1
    layout = Layout(
        (*extents[:after], count, *extents[after:]), (*strides[:after], 0, *strides[after:])
    )
    return _spread(a, layout, resized(extents, axis, extents[axis] * count))
