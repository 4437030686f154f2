"""Scans and reductions that are faster in stages, written as several vertices.

`add` puts a vertex into the graph, and gives its number.
"""

from collections.abc import Callable
from math import prod

from afjit.ir.device import Device
from afjit.ir.dtypes import Shape
from afjit.ir.graph import CONCAT, MAP, REDUCE, VIEW, Vertex
from afjit.ir.layout import Layout, contiguous
from afjit.ir.ops import signature
from afjit.kernels.reductions import GPU_ITEMS, GPU_LANES, is_in_order, is_wide

#: The least elements for one work-item in a piece.
_STEPS = 8
#: The rows in a band, which is the longest loop that is unrolled; and the least columns and
#: elements for which bands pay.
_BAND, _COLUMNS, _ELEMENTS = 16, 512, 1 << 20


def pieces_of(scan: Vertex, device: Device) -> int:
    """Into how many pieces to cut each row, or 0. On a GPU, a few rows leave most of it idle."""
    if not device.gpu or is_in_order(scan):
        return 0
    length = scan.shape[scan.data.axes[0]]
    lanes = 1 if is_wide(scan.data, scan.shape) else GPU_LANES
    wanted = device.compute_units * GPU_ITEMS // (scan.size // length * lanes)
    most = min(wanted, length // max(_STEPS * lanes, GPU_LANES))
    if most < 4:
        return 0
    # Equal pieces need no padding, which would cost a copy.
    return next((count for count in range(most, most // 2, -1) if not length % count), most)


def in_pieces(scan: Vertex, count: int, add: Callable[[Vertex], int]) -> Vertex:
    """Scan each piece alone, then the pieces' totals, and have each take in those before it."""
    (axis,), (x,), dtype = scan.data.axes, scan.args, scan.dtype
    outer, length, inner = prod(scan.shape[:axis]), scan.shape[axis], prod(scan.shape[axis + 1 :])
    each = -(-length // count)
    padded, cut = (outer, count * each, inner), (outer, count, each, inner)

    def part(base: int, whole: Shape, shape: Shape, offset: int = 0) -> int:
        layout = Layout(shape, contiguous(whole).strides, offset)
        return add(Vertex(VIEW, layout, (base,), shape, dtype))

    def scanned(operand: int, shape: Shape, along: int) -> int:
        return add(Vertex(scan.kind, scan.data._replace(axes=(along,)), (operand,), shape, dtype))

    if count * each > length:
        # What comes after a row's end changes none of its totals, so any values will do.
        rows = outer, length, inner
        ends = part(x, rows, rows), part(x, rows, (outer, count * each - length, inner))
        x = add(Vertex(CONCAT, 1, ends, padded, dtype))
    pieces = scanned(part(x, cut, cut), cut, 2)
    totals, later = (outer, count - 1, 1, inner), (outer, count - 1, each, inner)
    before = scanned(part(pieces, cut, totals, (each - 1) * inner), totals, 1)
    operands = before, part(pieces, cut, later, each * inner)
    rest = add(Vertex(MAP, signature(scan.data.op, (dtype, dtype), dtype), operands, later, dtype))
    whole = add(Vertex(CONCAT, 1, (part(pieces, cut, (outer, 1, each, inner)), rest), cut, dtype))
    strides = contiguous((*scan.shape[:axis], count * each, *scan.shape[axis + 1 :])).strides
    return scan._replace(kind=VIEW, data=Layout(scan.shape, strides), args=(whole,))


def suits_bands(vertex: Vertex, shape: Shape, device: Device) -> bool:
    """Whether this reduces many long columns on a CPU, where a short loop is far the fastest."""
    reduction = vertex.data
    if device.gpu or len(vertex.args) > 1 or len(reduction.axes) > 1 or is_in_order(vertex):
        return False
    (axis,) = reduction.axes
    wide = prod(shape[axis + 1 :]) >= _COLUMNS and prod(shape) >= _ELEMENTS
    return wide and shape[axis] >= 4 * _BAND


def in_bands(vertex: Vertex, shape: Shape, add: Callable[[Vertex], int]) -> tuple[Vertex, int]:
    """The reduction of its bands' results and the rows left over, and those results, to store."""
    (axis,), (x,), dtype = vertex.data.axes, vertex.args, vertex.dtype
    before, after, strides = shape[:axis], shape[axis + 1 :], contiguous(shape).strides
    bands, rest = divmod(shape[axis], _BAND)
    steps = (*strides[:axis], _BAND * strides[axis], *strides[axis:])
    cut = Layout((*before, bands, _BAND, *after), steps)
    operand = (add(Vertex(VIEW, cut, (x,), cut.shape, dtype)),)
    short = vertex.data._replace(axes=(axis + 1,))
    rows = stored = add(Vertex(REDUCE, short, operand, (*before, bands, *after), dtype))
    if rest:
        last = Layout((*before, rest, *after), strides, bands * _BAND * strides[axis])
        parts = stored, add(Vertex(VIEW, last, (x,), last.shape, dtype))
        rows = add(Vertex(CONCAT, axis, parts, (*before, bands + rest, *after), dtype))
    return vertex._replace(args=(rows,)), stored
