"""For each kind of vertex: at which indices one use of it needs its operands."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from afjit.ir.dtypes import component
from afjit.ir.graph import CONCAT, GATHER, LEAF, MAP, REDUCE, SCAN, UPDATE, VIEW, Vertex
from afjit.ir.layout import Layout, contiguous
from afjit.kernels.group import Group, IndexMap, Read


class Needs(NamedTuple):
    """The fields of a `Use`, before the uses of its operands exist."""

    operands: list[tuple[int, IndexMap | None]]
    read: Read | None = None
    detail: Any = None


def needs(
    vertices: Sequence[Vertex], vertex: Vertex, group: Group, at: IndexMap, long: bool
) -> Needs | None:
    """What computing `vertex` at `at` takes, or None if index maps cannot express it."""
    kind = vertex.kind
    if kind is MAP:
        return _broadcast(vertices, vertex, group, at)
    if kind is VIEW:
        return _view(vertices[vertex.args[0]], vertex, group, at)
    if kind is CONCAT:
        return _parts(vertices, vertex, group, at)
    if kind is REDUCE or kind is SCAN:
        return _reduced(vertices[vertex.args[0]], vertex, group, at, long)
    if kind is GATHER:
        return Needs([(vertex.args[1], at)], Read(vertex.args[0], None))
    return Needs([(scalar, None) for scalar in vertex.args])


def _broadcast(
    vertices: Sequence[Vertex], vertex: Vertex, group: Group, at: IndexMap
) -> Needs | None:
    operands: list[tuple[int, IndexMap | None]] = []
    for arg in vertex.args:
        if arg < 0 or vertices[arg].shape == vertex.shape:
            operands.append((arg, at))
            continue
        followed = group.follow(at, contiguous(vertices[arg].shape).broadcast(vertex.shape))
        if followed is None:
            return None
        operands.append((arg, followed))
    return Needs(operands)


def _view(base: Vertex, vertex: Vertex, group: Group, at: IndexMap) -> Needs | None:
    (number,) = vertex.args
    followed = group.follow(at, vertex.data)
    if followed is None:
        return None
    if base.kind is not LEAF and base.kind is not UPDATE:
        if base.dtype == vertex.dtype:
            return Needs([(number, followed)])
        if base.dtype.itemsize == vertex.dtype.itemsize and "b" not in (
            base.dtype.kind,
            vertex.dtype.kind,
        ):
            return Needs([(number, followed)], detail="bitcast")
        if component(base.dtype) == vertex.dtype and not any(s % 2 for _, s in followed.terms):
            offset, imaginary = divmod(followed.offset, 2)
            halved = IndexMap(offset, tuple([(axis, s // 2) for axis, s in followed.terms]))
            return Needs([(number, halved)], detail="imag" if imaginary else "real")
    return Needs([], Read(number, followed, vertex.anchor))


def _parts(vertices: Sequence[Vertex], vertex: Vertex, group: Group, at: IndexMap) -> Needs | None:
    """Each part is needed over the range of a group's axis that falls in it."""
    shape, along = vertex.shape, vertex.data
    unit = tuple([int(axis == along) for axis in range(len(shape))])
    index = group.follow(at, Layout(shape, unit))
    if index is None or len(index.terms) > 1:
        return None
    axis, step = index.terms[0] if index.terms else (-1, 1)
    extent = group.extents[axis] if index.terms else 1
    operands: list[tuple[int, IndexMap | None]] = []
    ranges = []
    stop = 0
    for part in vertex.args:
        start, stop = stop, stop + vertices[part].shape[along]
        near, far = (start, stop - 1) if step > 0 else (stop - 1, start)
        first = max(0, -((index.offset - near) // step))
        count = min(extent - 1, (far - index.offset) // step) + 1 - first
        if count <= 0:
            continue
        inside = at
        if count < extent:
            ranges.append(group.range(axis, first, count))
            terms = dict(at.terms)
            stride = terms.pop(axis)
            if count > 1:
                terms[ranges[-1]] = stride
            inside = IndexMap(at.offset + first * stride, tuple(sorted(terms.items())))
        strides = contiguous(vertices[part].shape).strides
        followed = group.follow(inside, Layout(shape, strides, -start * strides[along]))
        if followed is None:
            return None
        operands.append((part, followed))
    return Needs(operands, detail=ranges)


def _reduced(x: Vertex, vertex: Vertex, group: Group, at: IndexMap, long: bool) -> Needs | None:
    reduction = vertex.data
    if reduction.segmented:
        values, bounds = vertex.args
        # The loop's length comes from the bounds, even for an operand of one element.
        loop = group.loop(x.shape, at, long, 0, bounds)
        each = IndexMap(0, ((loop.axes[0], 1),))
        return Needs([(values, each), (bounds, at), (bounds, at._replace(offset=1))], detail=loop)
    whole = contiguous(x.shape)
    shape, strides, _ = whole.transposed(
        [a for a in range(len(x.shape)) if a not in reduction.axes]
    )
    if reduction.chunks:
        shape, strides = (reduction.chunks, *shape), (0, *strides)
    kept = group.follow(at, Layout(shape, strides))
    if kept is None:
        return None
    reduced = whole.transposed([axis for axis in reduction.axes if x.shape[axis] > 1])
    loop = group.loop(reduced.shape, at, long, reduction.chunks, -1)
    each = IndexMap(kept.offset, tuple(sorted([*kept.terms, *zip(loop.axes, reduced.strides)])))
    return Needs([(arg, each) for arg in vertex.args], detail=loop)
