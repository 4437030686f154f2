"""A kernel in the making: its axes, and the values that it computes or loads at given indices."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from afjit.ir.dtypes import Shape
from afjit.ir.kernel import Mapping
from afjit.ir.layout import Layout, compose


class IndexMap(NamedTuple):
    """A position in a value's C order, as `offset + sum(axis * stride)` over a group's axes."""

    offset: int
    terms: tuple[tuple[int, int], ...]

    @property
    def axes(self) -> frozenset[int]:
        return frozenset([axis for axis, _ in self.terms])


class Read(NamedTuple):
    """An access to a stored vertex. A gather has no index map."""

    vertex: int
    at: IndexMap | None
    anchor: int = -1


class Loop(NamedTuple):
    axes: tuple[int, ...]
    long: bool
    #: The group's first axis counts this many parts of the loop.
    chunks: int = 0
    segmented: bool = False


class Use:
    """A vertex at one index map in one group. A shared vertex is never rewritten: it has uses."""

    __slots__ = ("vertex", "group", "at", "operands", "read", "detail")

    def __init__(self, vertex: int, group: Group, at: IndexMap) -> None:
        self.vertex = vertex
        self.group = group
        self.at = at
        #: Other uses, and `~k` for scalar `k`.
        self.operands: list[Use | int] = []
        self.read: Read | None = None
        #: A reduction's Loop, the ranges of a concatenation's parts, or a view's conversion.
        self.detail: Any = None


class Output(NamedTuple):
    vertex: int
    value: Use
    at: IndexMap
    loop: Loop | None = None


class Group:
    """The first axes are the space that the group was made for. Loops and ranges add more."""

    def __init__(self, position: int, space: Shape) -> None:
        #: Groups are made, and counted, from the last to run to the first.
        self.position = position
        self.space = space
        self.extents = list(space)
        #: An axis that is a part of another: that axis, and where on it the part starts.
        self.ranges: dict[int, tuple[int, int]] = {}
        self.loops: dict[tuple[Any, ...], Loop] = {}
        #: The axes of `space` that a work-item loops over, once that is decided.
        self.row: frozenset[int] | None = None
        #: Set when the group has long loops.
        self.mapping: Mapping | None = None
        self.outputs: list[Output] = []
        #: Whether other vertices may be stored from here too.
        self.open = True
        self.operations = self.reductions = 0
        self.parameter_bytes = 0

    @property
    def parallel(self) -> frozenset[int]:
        return frozenset(range(len(self.space))) - (self.row or frozenset())

    def volume(self, axes: frozenset[int]) -> int:
        return prod([self.extents[axis] for axis in axes])

    def over_space(self, layout: Layout) -> IndexMap:
        """`layout`, whose shape is this group's space apart from axes of length 1."""
        strides = [stride for n, stride in zip(layout.shape, layout.strides) if n != 1]
        return IndexMap(layout.offset, tuple([term for term in enumerate(strides) if term[1]]))

    def layout(self, at: IndexMap) -> Layout:
        shape = tuple([self.extents[axis] for axis, _ in at.terms])
        return Layout(shape, tuple([stride for _, stride in at.terms]), at.offset)

    def follow(self, at: IndexMap, layout: Layout) -> IndexMap | None:
        """Where `layout` leads from the elements at `at`, if an index map can say it."""
        result = compose(self.layout(at), layout)
        if result is None:
            return None
        terms = [(axis, stride) for (axis, _), stride in zip(at.terms, result.strides) if stride]
        return IndexMap(result.offset, tuple(terms))

    def loop(self, extents: Shape, at: IndexMap, long: bool, chunks: int, bounds: int) -> Loop:
        """The loop for a reduction at `at`. Like reductions share one, and so share their loads."""
        enclosing = frozenset(axis for axis in self.whole_axes(at) if axis >= len(self.space))
        key = extents, enclosing, long, chunks, bounds
        if key not in self.loops:
            axes = tuple(range(len(self.extents), len(self.extents) + len(extents)))
            self.extents += extents
            self.loops[key] = Loop(axes, long, chunks, bounds >= 0)
        return self.loops[key]

    def range(self, axis: int, start: int, count: int) -> int:
        """An axis for the `count` indices of `axis` from `start`."""
        for part, place in self.ranges.items():
            if place == (axis, start) and self.extents[part] == count:
                return part
        self.ranges[len(self.extents)] = axis, start
        self.extents.append(count)
        return len(self.extents) - 1

    def resolve(self, at: IndexMap) -> IndexMap:
        """`at` over whole axes. It may leave the value outside the ranges that it was over."""
        if not self.ranges:
            return at
        offset, terms = at.offset, []
        for axis, stride in at.terms:
            while axis in self.ranges:
                axis, start = self.ranges[axis]
                offset -= start * stride
            terms.append((axis, stride))
        return IndexMap(offset, tuple(terms))

    def whole_axes(self, at: IndexMap) -> frozenset[int]:
        return self.resolve(at).axes

    def evaluations(self, at: IndexMap) -> int:
        """How many times the group would compute a value at `at`."""
        axes = self.whole_axes(at) | self.parallel
        if any(loop.segmented and loop.axes[0] in axes for loop in self.loops.values()):
            # The segments share out the loop's one extent between them.
            axes -= self.parallel
        chunked = [loop for loop in self.loops.values() if loop.chunks and loop.axes[0] in axes]
        return self.volume(axes) // (chunked[0].chunks if chunked else 1)

    def covering(self, at: IndexMap, size: int) -> tuple[bool, Loop | None]:
        """Whether the group computes each of `size` elements once at `at`, and in which loop."""
        axes = at.axes
        if not self.layout(at).fills(size):
            return False, None
        if axes == self.parallel or axes == frozenset(range(len(self.space))):
            return True, None
        for loop in self.loops.values():
            if loop.long and not loop.segmented:
                outer = self.parallel - {0} if loop.chunks else self.parallel
                if axes == outer.union(loop.axes):
                    return True, loop
        return False, None
