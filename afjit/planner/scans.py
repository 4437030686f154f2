"""A long scan in pieces, for a GPU, where a few rows would leave nearly all work-items idle.

Each piece is scanned alone, then the pieces' totals are, and each piece takes in those before it.
"""

from collections.abc import Callable
from math import prod

from afjit.ir.device import Device
from afjit.ir.dtypes import Shape
from afjit.ir.layout import Layout, contiguous
from afjit.ir.node import CONCAT, MAP, VIEW, Vertex
from afjit.ir.ops import signature
from afjit.planner.reductions import GPU_ITEMS, GPU_LANES, is_in_order, is_wide

#: The least elements for one work-item in a piece.
_STEPS = 8


def pieces_of(scan: Vertex, device: Device) -> int:
    """Into how many pieces to cut each row, or 0."""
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
    """The same value. `add` puts a vertex into the graph and gives its number."""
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
