"""Cutting nodes along an axis, and joining the pieces."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from afjit.arrays import maps, values
from afjit.arrays.array import Array
from afjit.arrays.writes import assign
from afjit.host import native
from afjit.ir import builders, node as nodes
from afjit.ir.dtypes import DType, Integer, Shape
from afjit.ir.graph import CONCAT, FILL, UPDATE
from afjit.ir.layout import Layout, contiguous, memory_order
from afjit.ir.node import Node
from afjit.kernels.axes import NARROW
from afjit.routines import exactness

#: Each part costs every element of the result a guarded load.
MAX_PARTS = 8
#: From this size a kernel that cannot be vectorised costs more than the launches that avoid it.
_WORTH_VECTORISING = 1 << 16


def resized(shape: Shape, axis: Integer, extent: Any) -> Shape:
    return shape[:axis] + (extent,) + shape[axis + 1 :]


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


def _can_guard(shape: Shape, axis: Integer, dtype: DType) -> bool:
    # A CPU has no masked load for narrow elements, so a guard along the vectors makes them scalar.
    if dtype.itemsize > 2 or native.count(shape) < _WORTH_VECTORISING:
        return True
    return native.count(shape[axis + 1 :]) >= NARROW


def framed(inside: Node, widths: Sequence[Sequence[int]], border: Any) -> Node | None:
    """`inside` written once into a constant, or None where joining its borders to it is better."""
    shape = tuple([before + n + after for n, (before, after) in zip(inside.shape, widths)])
    if 0 in inside.shape or not any(widths[-1]) or _can_guard(shape, len(shape) - 1, inside.dtype):
        return None
    strides = contiguous(shape).strides
    corner = sum([before * stride for (before, _), stride in zip(widths, strides)])
    region = Layout(inside.shape, strides, corner)
    return nodes.node(UPDATE, region, (builders.fill(border, shape), inside), shape, inside.dtype)


def joined(parts: Sequence[Node], axis: Integer) -> Node:
    """At most `MAX_PARTS` nodes of one dtype, end to end."""
    part: Node = parts[0]
    extent, dtype, kept = 0, part.dtype, []
    for part in parts:
        extent += part.shape[axis]
        if part.size:
            kept.append(part)
    shape = resized(part.shape, axis, extent)
    if len(kept) < 2:
        return kept[0] if kept else builders.fill(dtype.type(0), shape)
    if _can_guard(shape, axis, dtype):
        return nodes.node(CONCAT, axis, tuple(kept), shape, dtype)
    return _written(kept, axis, shape, dtype)


def rolled(array: Array, shifts: dict[Any, Any]) -> Array:
    """`roll`, by a shift for each of some axes."""
    order = maps.common_order([array], array.shape)
    result: Node = values.node_of(array, order)
    turns = []
    for axis, shift in shifts.items():
        place = order.index(axis) if order else axis
        if result.size and shift % result.shape[place]:
            turns.append((place, shift % result.shape[place]))
    turns.sort()
    # Each axis doubles the parts.
    for start in range(0, len(turns), 2):
        result = _turned(result, turns[start : start + 2])
    return values.ordered(result, order)


def _turned(whole: Node, turns: list[Any]) -> Node:
    if not turns:
        return whole
    (axis, shift), others = turns[0], turns[1:]
    last, first = _halves(whole.shape, axis, shift)
    return joined(
        (
            _turned(builders.select(whole, last, whole.dtype), others),
            _turned(builders.select(whole, first, whole.dtype), others),
        ),
        axis,
    )


@lru_cache(maxsize=1024)
def _halves(shape: Shape, axis: int, shift: int) -> tuple[Layout, Layout]:
    rest = shape[axis] - shift
    return _span(shape, axis, rest, shift), _span(shape, axis, 0, rest)


def _written(parts: Sequence[Node], axis: int, shape: Shape, dtype: DType) -> Node:
    """The parts as writes to a new array, which starts as the first constant among them."""
    constant = next((part.args[0] for part in parts if part.kind is FILL and part.data), None)
    background = dtype.type(0) if constant is None else constant
    result, start = builders.fill(background, shape, matters=constant is not None), 0
    for part in parts:
        there = part.kind is FILL and constant is not None
        if not (there and part.args[0].tobytes() == background.tobytes()):
            region = _span(shape, axis, start, part.shape[axis])
            result = nodes.node(UPDATE, region, (result, part), shape, dtype)
        start += part.shape[axis]
    return result


def _order_of_join(arrays: Sequence[Array], shape: Shape) -> tuple[int, ...] | None:
    repeats = len(shape) > 1 and any([exactness.is_broadcast(array) for array in arrays])
    if not repeats and maps.common_order(arrays, shape) is None:
        return None
    # NumPy sorts these axes from the slowest, and a ufunc's from the fastest. That decides where
    # an axis of length one ends up, so the ufuncs' rule is applied to a mirror image.
    mirrored = []
    for extents, strides, _ in [values.strided(array) for array in arrays]:
        top = max(map(abs, strides)) + 1
        mirrored.append(Layout(extents[::-1], tuple([top - abs(s) for s in strides[::-1]])))
    return tuple([len(shape) - 1 - axis for axis in memory_order(len(shape), *mirrored)[::-1]])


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
