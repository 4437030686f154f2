"""The functions on layouts that are off the warm path."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from afjit.ir.dtypes import Shape
from afjit.ir.geometry import (
    Layout as Layout,
    compose as compose,
    contiguous as contiguous,
    may_overlap as may_overlap,
)


@lru_cache(maxsize=4096)
def in_c_order(strides: Shape) -> bool:
    moving = [abs(stride) for stride in strides if stride]
    return moving == sorted(moving, reverse=True)


def collapse(
    axes: Sequence[int], extents: Sequence[int], operands: Sequence[dict[int, int]]
) -> list[tuple[int, int]]:
    """Merge each adjacent pair of `axes` that all operands allow.

    An operand maps axes to strides. Each result is an extent, and the axis whose strides it uses.
    """
    result: list[tuple[int, int]] = []
    for axis in axes:
        extent = extents[axis]
        if result:
            before, previous = result[-1]
            if all(s.get(previous, 0) == s.get(axis, 0) * extent for s in operands):
                result[-1] = before * extent, axis
                continue
        result.append((extent, axis))
    return result


def complement(region: Layout, size: int) -> list[Layout] | None:
    """Layouts that cover what `region` leaves of `size` positions, or None if it interleaves."""
    shape, strides, offset = region.ascending()
    pieces = []
    span = 1
    for axis in reversed(range(len(shape))):
        gap = strides[axis] - span
        if gap < 0:
            return None
        between = (*shape[:axis], shape[axis] - 1, gap)
        pieces.append(Layout(between, (*strides[: axis + 1], 1), offset + span))
        span += (shape[axis] - 1) * strides[axis]
    after = offset + span
    if size - after == offset:
        pieces.append(Layout((2, offset), (after, 1)))
    else:
        pieces += [Layout((offset,), (1,)), Layout((size - after,), (1,), after)]
    return [piece for piece in pieces if piece.size]


@lru_cache(maxsize=4096)
def aligned(layout: Layout, order: Shape) -> Layout:
    """`layout` with as many axes as `order`, in that order. Those that it gains have length 1."""
    return layout.broadcast((1,) * (len(order) - len(layout.shape)) + layout.shape).transposed(
        order
    )


@lru_cache(maxsize=4096)
def stored_as(shape: Shape, order: Shape) -> Layout | None:
    """The layout of an array whose axes, taken in `order`, fill `shape`. None for C order."""
    inverse = sorted(range(len(order)), key=order.__getitem__)
    return None if inverse == sorted(inverse) else contiguous(shape).transposed(inverse)


@lru_cache(maxsize=4096)
def slowest_first(strides: Shape) -> Shape:
    return tuple(sorted(range(len(strides)), key=lambda axis: -abs(strides[axis])))


@lru_cache(maxsize=4096)
def memory_order(rank: int, *operands: Layout) -> tuple[int, ...]:
    """The axes from slowest to fastest, as NumPy orders them for a result of these operands.

    The operands broadcast to this rank. Where they disagree, C order wins.
    """
    strides = [list(map(abs, aligned(each, tuple(range(rank))).strides)) for each in operands]
    fastest_first: list[int] = []
    for axis in reversed(range(rank)):
        place = len(fastest_first)
        for earlier in reversed(range(place)):
            other = fastest_first[earlier]
            votes = [s[other] > s[axis] for s in strides if s[other] and s[axis]]
            if not all(votes):
                break
            if votes:
                place = earlier
        fastest_first.insert(place, axis)
    return tuple(reversed(fastest_first))


def window(memory: Any, dtype: np.dtype[Any], layout: Layout) -> Any:
    """The elements of contiguous `memory` that `layout` picks, as an ndarray over it."""
    itemsize = dtype.itemsize
    shape, strides, offset = layout
    if 0 in shape:
        offset = 0
    return np.ndarray(shape, dtype, memory, offset * itemsize, [s * itemsize for s in strides])
