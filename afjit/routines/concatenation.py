"""Cutting nodes along an axis, and joining the pieces."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any

from afjit.arrays import maps, values
from afjit.arrays.array import Array
from afjit.arrays.writes import assign
from afjit.ir import builders
from afjit.ir.dtypes import DType, Shape
from afjit.ir.layout import Layout, contiguous, memory_order
from afjit.ir.node import CONCAT, FILL, UPDATE, Node, node
from afjit.planner.axes import NARROW

#: Each part costs every element of the result a guarded load.
MAX_PARTS = 8
#: From this size a kernel that cannot be vectorised costs more than the launches that avoid it.
_WORTH_VECTORISING = 1 << 16


def resized(shape: Shape, axis: int, extent: int) -> Shape:
    return (*shape[:axis], extent, *shape[axis + 1 :])


@lru_cache(maxsize=1024)
def _span(shape: Shape, axis: int, start: int, count: int, step: int = 1) -> Layout:
    strides = contiguous(shape).strides
    stride = strides[axis]
    return Layout(
        resized(shape, axis, count), resized(strides, axis, stride * step), start * stride
    )


def piece(whole: Node, axis: int, start: int, count: int, step: int = 1) -> Node:
    """`count` entries along an axis. A step of 0 repeats the first."""
    return builders.select(whole, _span(whole.shape, axis, start, count, step), whole.dtype)


def _can_guard(shape: Shape, axis: int, dtype: DType) -> bool:
    # A CPU has no masked load for narrow elements, so a guard along the vectors makes them scalar.
    across_vectors = prod(shape[axis + 1 :]) >= NARROW
    return dtype.itemsize > 2 or across_vectors or prod(shape) < _WORTH_VECTORISING


def framed(inside: Node, widths: Sequence[Sequence[int]], border: Any) -> Node | None:
    """`inside` written once into a constant, or None where joining its borders to it is better."""
    shape = tuple([before + n + after for n, (before, after) in zip(inside.shape, widths)])
    if 0 in inside.shape or not any(widths[-1]) or _can_guard(shape, len(shape) - 1, inside.dtype):
        return None
    strides = contiguous(shape).strides
    corner = sum([before * stride for (before, _), stride in zip(widths, strides)])
    region = Layout(inside.shape, strides, corner)
    return node(UPDATE, (region,), (builders.fill(border, shape), inside), shape, inside.dtype)


def joined(parts: Sequence[Node], axis: int) -> Node:
    """At most `MAX_PARTS` nodes of one dtype, end to end."""
    dtype = parts[0].dtype
    shape = resized(parts[0].shape, axis, sum([part.shape[axis] for part in parts]))
    if 0 in shape:
        return builders.fill(dtype.type(0), shape)
    parts = [part for part in parts if part.shape[axis]]
    if len(parts) == 1:
        return parts[0]
    if _can_guard(shape, axis, dtype):
        return node(CONCAT, axis, tuple(parts), shape, dtype)
    return _written(parts, axis, shape, dtype)


def _written(parts: Sequence[Node], axis: int, shape: Shape, dtype: DType) -> Node:
    """The parts as writes to a new array, which starts as the first constant among them."""
    constant = next((part.args[0] for part in parts if part.kind is FILL and part.data), None)
    background = dtype.type(0) if constant is None else constant
    result, start = builders.fill(background, shape, matters=constant is not None), 0
    for part in parts:
        there = part.kind is FILL and constant is not None
        if not (there and part.args[0].tobytes() == background.tobytes()):
            region = _span(shape, axis, start, part.shape[axis])
            result = node(UPDATE, (region,), (result, part), shape, dtype)
        start += part.shape[axis]
    return result


def _order_of_join(arrays: Sequence[Array], shape: Shape) -> tuple[int, ...] | None:
    if maps.common_order(arrays, shape) is None:
        return None
    # NumPy sorts these axes from the slowest, and a ufunc's from the fastest. That decides where
    # an axis of length one ends up, so the ufuncs' rule is applied to a mirror image.
    mirrored = []
    for extents, strides, _ in map(values.strided, arrays):
        top = max(map(abs, strides)) + 1
        mirrored.append(Layout(extents[::-1], tuple([top - abs(s) for s in strides[::-1]])))
    return tuple([len(shape) - 1 - axis for axis in memory_order(len(shape), mirrored)[::-1]])


def join(arrays: Sequence[Array], axis: int, dtype: DType, shape: Shape) -> Array:
    """Arrays that are known to fit, end to end, in the memory order that NumPy would give."""
    order = _order_of_join(arrays, shape)
    arrays = [array for array in arrays if array.shape[axis]] or arrays[:1]
    if len(arrays) <= MAX_PARTS:
        parts = [builders.cast_node(values.node_of(array, order), dtype) for array in arrays]
        return values.ordered(joined(parts, order.index(axis) if order else axis), order)
    in_memory = tuple([shape[each] for each in order]) if order else shape
    result = values.ordered(builders.fill(dtype.type(0), in_memory, matters=False), order)
    start, before = 0, (slice(None),) * axis
    for array in arrays:
        stop = start + array.shape[axis]
        assign(result[(*before, slice(start, stop))], array)
        start = stop
    return result
