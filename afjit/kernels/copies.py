"""Kernels that copy or fill what a write to part of an array leaves alone."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial
from struct import pack

from afjit.ir.device import Device
from afjit.ir.dtypes import DType, Shape
from afjit.ir.graph import FILL, LEAF, UPDATE, VIEW, Graph, Vertex
from afjit.ir.layout import Layout, complement
from afjit.ir.program import If, Load, Program, Quotient, Store, WorkItem
from afjit.kernels.fusion import fuse
from afjit.kernels.grid import Grid, Launch, launch_of
from afjit.kernels.lowering import Lowered, lower
from afjit.kernels.statements import Writer

#: The margins of a grid take several launches, which cost more than this many slow elements.
_MARGIN_ELEMENTS = 4096
_MARGIN_PIECES, _MARGIN_GROUP = 4, 256


def copies_around(
    region: Layout | None, size: int, dtype: DType, fill: bool, device: Device
) -> tuple[Launch, ...]:
    """Launches that set what `region` leaves of `size` elements, or with no region all of them."""
    pieces = region and complement(region, size)
    if pieces and (launch := _margins_launch(pieces, dtype, fill, device)):
        return (launch,)
    pieces = pieces or [Layout((size,), (1,))]
    return tuple([copy_of_region(piece, dtype, fill, device, -1) for piece in pieces])


def copy_of_region(region: Layout, dtype: DType, fill: bool, device: Device, anchor: int) -> Launch:
    """A launch that sets a region of one buffer from the same region of another, or to a scalar."""
    lowered = _copy(region.shape, region.strides, dtype, fill, device)
    integers = list(lowered.integers)
    for parameter, _ in lowered.anchored:
        integers[parameter] += region.offset
    anchored = [(parameter, anchor) for parameter, _ in lowered.anchored if anchor >= 0]
    return launch_of(lowered._replace(integers=integers, anchored=tuple(anchored)), device)


@lru_cache(maxsize=256)
def _copy(shape: Shape, strides: Shape, dtype: DType, fill: bool, device: Device) -> Lowered:
    """The kernel for a region at offset 0, which is anchor 0."""
    region = Layout(shape, strides)
    size = (region.bounds()[1] + 2,)
    value = Vertex(FILL, True, (~0,), shape, dtype)
    if not fill:
        value = Vertex(VIEW, region, (0,), shape, dtype, anchor=0)
    vertices = (
        Vertex(LEAF, None, (), size, dtype),
        value,
        Vertex(UPDATE, (region,), (0, 1), size, dtype, anchor=0),
    )
    graph = Graph(vertices, (2,), (dtype,), (0,))
    (group,) = fuse(graph, frozenset(), device).groups
    return lower(graph, group, device)


def _margins_launch(
    pieces: Sequence[Layout], dtype: DType, fill: bool, device: Device
) -> Launch | None:
    """One launch of `margins_program` for pieces whose last stride is 1, if they are small."""
    sizes = [piece.size for piece in pieces]
    if len(pieces) > _MARGIN_PIECES or sum(sizes) > _MARGIN_ELEMENTS:
        return None
    integers = []
    for size, (shape, strides, offset) in zip(sizes, pieces):
        if len(shape) > 3:
            return None
        integers += [size, *(1, 1, *shape)[-2:], *(0, 0, *strides)[-3:-1], offset]
    integers += [0] * (6 * _MARGIN_PIECES - len(integers))
    group = min(_MARGIN_GROUP, device.max_group, device.max_group_shape[0])
    lowered, _, _, padding, _ = copy_of_region(Layout((1,), (1,)), dtype, fill, device, -1)
    return Launch(
        lowered._replace(outer=(sum(sizes),)),
        (Grid((), [-(-max(sizes) // group) * group], [group]),),
        (pack(f"{len(integers)}q", *integers),),
        padding,
        margins_program(dtype, fill),
    )


@cache
def margins_program(dtype: DType, fill: bool) -> Program:
    """Each work-item sets one element of each piece, of up to three axes."""
    writer = Writer()
    item = writer.let(WorkItem(0))
    for piece in range(_MARGIN_PIECES):
        size, rows, columns, slab_step, row_step, offset = (f"p{6 * piece + n}" for n in range(6))
        with writer.inside(partial(If, f"{item} < {size}")):
            row = writer.let(Quotient(item, columns))
            slab = writer.let(Quotient(row, rows))
            start = f"{offset} + {slab} * {slab_step} + ({row} - {slab} * {rows}) * {row_step}"
            index = writer.let(f"{start} + {item} - {row} * {columns}")
            value = "s0" if fill else writer.let(Load(0, dtype, index), dtype)
            writer.body.append(Store(0 if fill else 1, dtype, index, value))
    return Program(2 - fill, 6 * _MARGIN_PIECES, (dtype,) * fill, 0, tuple(writer.body))
