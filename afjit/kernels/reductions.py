"""How a reduction or scan is run. This follows from its own shape, not from what it fuses with."""

from math import prod

from afjit.ir.device import Device
from afjit.ir.dtypes import Shape
from afjit.ir.graph import SCAN, Reduction, Vertex
from afjit.ir.kernel import Mapping

#: Up to this length one work-item does a whole reduction, which then fuses like any other op.
SHORT = 32
#: Neighbouring results that fill a vector, so that work-items are better spent across them.
_WIDE = 16
#: Elements that one task reduces, at least, when a reduction is split.
_CHUNK = 16_384
#: One CPU core reduces this many elements in the time that a second launch takes.
_WORTH_SPLITTING = 1 << 16
#: On a GPU: the work-items that share a row, and those that keep one compute unit busy.
GPU_LANES, GPU_ITEMS = 256, 2048


def length(reduction: Reduction, shape: Shape) -> int:
    """How many elements of an operand of `shape` go into one result."""
    return prod([shape[axis] for axis in reduction.axes])


def _neighbours(reduction: Reduction, shape: Shape) -> int:
    """How many results have their operands side by side in memory."""
    reduced = [axis for axis in reduction.axes if shape[axis] > 1]
    return prod(shape[max(reduced, default=0) + 1 :])


def is_wide(reduction: Reduction, shape: Shape) -> bool:
    return _neighbours(reduction, shape) >= _WIDE


def is_in_order(vertex: Vertex) -> bool:
    """A product of some of the factors can overflow where that of the first so many never does."""
    return vertex.data.op.name == "multiply" and vertex.dtype.kind in "fc"


def mapping_of(vertex: Vertex, shape: Shape, device: Device) -> Mapping | None:
    """The mapping that this reduction or scan of an operand of `shape` needs; None if short."""
    reduction: Reduction = vertex.data
    if reduction.segmented:
        return Mapping.LANES if shape[0] > _WIDE * vertex.size else Mapping.ELEMENTS
    if length(reduction, shape) <= SHORT and not reduction.final:
        return None
    neighbours = _neighbours(reduction, shape)
    if device.gpu:
        # A row that would leave most of its lanes idle is better left to one work-item.
        count = length(reduction, shape)
        brief = 2 * count <= GPU_LANES and prod(shape) >= count * GPU_ITEMS
        alone = brief or neighbours >= _WIDE or is_in_order(vertex)
        return Mapping.ELEMENTS if alone else Mapping.LANES
    if vertex.kind is SCAN or is_in_order(vertex):
        # In order, as NumPy does it: a CPU core adds as fast as memory delivers.
        return Mapping.COLUMNS if neighbours > 1 else Mapping.ELEMENTS
    if neighbours >= _WIDE:
        return Mapping.COLUMNS
    return Mapping.ELEMENTS if neighbours >= _WIDE // 2 else Mapping.LANES


def chunks_of(vertex: Vertex, shape: Shape, device: Device) -> int:
    """Into how many partial results to split a reduction with too few to keep the device busy."""
    reduction: Reduction = vertex.data
    if reduction.segmented or reduction.final or is_in_order(vertex):
        return 0
    count = length(reduction, shape)
    neighbours = _neighbours(reduction, shape)
    if count * vertex.size < _WORTH_SPLITTING and not device.gpu:
        chunks = 0
    elif neighbours >= _WIDE:
        wanted = device.compute_units * (GPU_ITEMS if device.gpu else 8192)
        chunks = min(wanted // vertex.size, count // 256, count * vertex.size // _CHUNK)
    elif neighbours > 1 or vertex.size < 8 * device.compute_units:
        # Neighbours are reduced one after another, so their chunk must stay in cache.
        chunks = min(-(-count * neighbours // _CHUNK), count // SHORT, 4096)
    else:
        chunks = 0
    return chunks if chunks > 1 else 0
