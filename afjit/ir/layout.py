"""Strided layouts, in elements, and the pure functions on them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from math import prod
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from afjit.ir.dtypes import Shape


class Layout(NamedTuple):
    """Maps an index `i` of `shape` to the flat position `offset + sum(i * strides)`."""

    shape: Shape
    strides: Shape
    offset: int = 0

    @property
    def size(self) -> int:
        return prod(self.shape)

    def bounds(self) -> tuple[int, int]:
        """The lowest and the highest position."""
        low = high = self.offset
        for extent, stride in zip(self.shape, self.strides):
            if stride < 0:
                low += (extent - 1) * stride
            else:
                high += (extent - 1) * stride
        return low, high

    def is_linear(self) -> bool:
        """Whether C order visits consecutive positions."""
        step = 1
        for extent, stride in zip(reversed(self.shape), reversed(self.strides)):
            if extent != 1 and stride != step:
                return 0 in self.shape
            step *= extent
        return True

    def fills(self, size: int) -> bool:
        """Whether this visits each of `size` positions exactly once, in any order."""
        if self.size != size:
            return False
        ascending = self.ascending()
        return ascending.offset == 0 and ascending.is_linear()

    def transposed(self, axes: Sequence[int]) -> Layout:
        shape, strides, offset = self
        return Layout(tuple([shape[a] for a in axes]), tuple([strides[a] for a in axes]), offset)

    def broadcast(self, shape: Shape) -> Layout:
        """Stretch to `shape`, which must be compatible."""
        lead = len(shape) - len(self.shape)
        strides = [0 if extent == 1 else s for extent, s in zip(self.shape, self.strides)]
        return Layout(shape, (0,) * lead + tuple(strides), self.offset)

    def merged(self) -> Layout:
        """The same positions in the same order, on as few axes as possible."""
        shape: list[int] = []
        strides: list[int] = []
        for extent, stride in zip(self.shape, self.strides):
            if extent == 1:
                continue
            if shape and strides[-1] == stride * extent:
                shape[-1] *= extent
                strides[-1] = stride
            else:
                shape.append(extent)
                strides.append(stride)
        return Layout(tuple(shape), tuple(strides), self.offset)

    def ascending(self) -> Layout:
        """The same positions with positive strides, the largest first, merged."""
        axes = sorted(zip(map(abs, self.strides), self.shape), reverse=True)
        return Layout(
            tuple([n for _, n in axes]), tuple([s for s, _ in axes]), self.bounds()[0]
        ).merged()

    def reshaped(self, shape: Shape) -> Layout | None:
        """The same elements in C order under `shape`, or None where NumPy would copy."""
        if shape == self.shape:
            return self
        if self.is_linear():
            return Layout(shape, contiguous(shape).strides, self.offset)
        return compose(contiguous(shape), self)


#: `Layout(*fields)` in a third of the time, for the lines that every operation passes.
new_layout: Callable[[tuple[Shape, Shape, int]], Layout] = partial(tuple.__new__, Layout)


@lru_cache(maxsize=4096)
def contiguous(shape: Shape) -> Layout:
    strides = []
    step = 1
    for extent in reversed(shape):
        strides.append(step)
        step *= extent or 1
    return Layout(shape, tuple(reversed(strides)), 0)


@lru_cache(maxsize=4096)
def in_c_order(strides: Shape) -> bool:
    moving = [abs(stride) for stride in strides if stride]
    return moving == sorted(moving, reverse=True)


@lru_cache(maxsize=4096)
def compose(outer: Layout, inner: Layout) -> Layout | None:
    """Follow `outer`, whose positions count the elements of `inner` in C order, then `inner`.

    None if no layout does that, which is when an axis of `outer` carries from one axis of
    `inner` into the next.
    """
    extents, steps, start = inner.merged()
    if len(extents) <= 1:
        step = steps[0] if steps else 0
        return Layout(
            outer.shape, tuple([s * step for s in outer.strides]), start + outer.offset * step
        )

    def digits(position: int) -> list[int]:
        result = []
        for extent in extents[:0:-1]:
            position, digit = divmod(position, extent)
            result.append(digit)
        return [position, *reversed(result)]

    first = digits(outer.offset)
    low, high = first.copy(), first.copy()
    strides = []
    for extent, stride in zip(outer.shape, outer.strides):
        total = 0
        if extent > 1 and stride:
            for axis, digit in enumerate(digits(outer.offset + stride)):
                change = digit - first[axis]
                (low if change < 0 else high)[axis] += change * (extent - 1)
                total += change * steps[axis]
        strides.append(total)
    if min(low) < 0 or any(digit >= extent for digit, extent in zip(high, extents)):
        return None
    return Layout(outer.shape, tuple(strides), start + sum(d * s for d, s in zip(first, steps)))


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


@lru_cache(maxsize=4096)
def may_overlap(a: Layout, b: Layout) -> bool:
    """False only if the two share no position."""
    (a_low, a_high), (b_low, b_high) = a.bounds(), b.bounds()
    if a_high < b_low or b_high < a_low:
        return False
    try:
        return bool(np.shares_memory(_addresses(a), _addresses(b), max_work=2000))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _addresses(layout: Layout) -> Any:
    """An array of bytes at made-up addresses, for NumPy's overlap solver. Never to be read."""
    shape, strides, offset = layout.ascending()
    interface = {
        "version": 3,
        "typestr": "|u1",
        "shape": shape,
        "strides": strides,
        "data": (4096 + offset, True),
    }
    return SimpleNamespace(__array_interface__=interface)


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
