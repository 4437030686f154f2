"""The launch geometry of a kernel: its range and its work-groups."""

from itertools import product
from math import prod
from struct import pack
from typing import NamedTuple

from afjit.ir.device import Device
from afjit.ir.kernel import GRID_PARAMETERS, Mapping
from afjit.ir.program import Program
from afjit.kernels.lowering import Lowered
from afjit.kernels.reductions import GPU_LANES

#: Drivers refuse a range of 2**31 work-items, and GPUs more groups than this in a slow dimension.
_MAX_RANGE, _MAX_GPU_GROUPS = 2**30, 65_535
#: Elements in one CPU task: enough to hide its scheduling, and few enough to share out.
_TASK = 8192
_VECTOR, _CPU_LANES, _GPU_GROUP, _COLUMNS, _TILE = 8, 16, 256, 512, (256, 16)


class Grid(NamedTuple):
    """One launch. `extent` and `group` have the slowest dimension first."""

    parameters: tuple[int, ...]
    extent: list[int]
    group: list[int]


class Launch(NamedTuple):
    lowered: Lowered
    grids: tuple[Grid, ...]
    #: For each grid, the int64 parameters as bytes. Then what pads the scalars after them.
    integers: tuple[bytes, ...]
    padding: bytes
    #: What runs, if that is not the schedule of `lowered`.
    program: Program | None = None


def launch_of(lowered: Lowered, device: Device) -> Launch:
    launches = grids(lowered, device)
    rest = lowered.integers[GRID_PARAMETERS:]
    form = f"{len(lowered.integers)}q"
    padding = -sum(dtype.itemsize for dtype in lowered.kernel.scalars) % 8
    integers = tuple([pack(form, *grid.parameters, *rest) for grid in launches])
    return Launch(lowered, launches, integers, bytes(padding))


def lanes_of(device: Device) -> int:
    """How many work-items share a long loop."""
    wanted = GPU_LANES if device.gpu else _CPU_LANES
    return 1 << (min(wanted, device.max_group, device.max_group_shape[0]).bit_length() - 1)


def shuffles(device: Device) -> bool:
    """Whether those work-items are a sub-group, which needs no local memory and no barrier."""
    return not device.gpu and lanes_of(device) == device.sub_group


def grids(lowered: Lowered, device: Device) -> tuple[Grid, ...]:
    """The launches that cover a kernel's outer axes: one, unless the range is too large."""
    *leading, last = lowered.outer
    mapping = lowered.kernel.mapping
    inner = max(map(prod, lowered.inner), default=1)
    if any(loop.part for loop in lowered.kernel.loops):
        inner = max(1, inner // prod(lowered.outer[:1]))
    if mapping is Mapping.LANES:
        lanes, rows = lanes_of(device), prod(lowered.outer)
        together = _TASK // inner if shuffles(device) else 1
        together = max(1, min(together, rows // (4 * device.compute_units), 64))
        return _split([lanes, rows], [lanes, together], device)
    if mapping is Mapping.COLUMNS:
        # Barriers rule out an early exit, so the last tile overlaps its neighbour instead.
        # With barriers, a work-group that is not made of whole vectors is not vectorised at all.
        most = min(_COLUMNS, device.max_group, device.max_group_shape[0])
        if last >= _VECTOR <= most:
            most = min(most, last) // _VECTOR * _VECTOR
        tiles = -(-last // most)
        width = min(last, most, _round_up(-(-last // tiles), _VECTOR))
        launches = _split([width, prod(leading) * tiles], [width, 1], device)
        return tuple(
            grid._replace(parameters=(*grid.parameters[:2], tiles, *grid.parameters[3:]))
            for grid in launches
        )

    counts = [last, *leading[-1:]] + ([prod(leading[:-1])] if len(leading) > 1 else [])
    if device.gpu:
        room, widest = _GPU_GROUP, _GPU_GROUP
    else:
        share = -(-prod(counts) // (2 * device.compute_units))
        long = any(loop.long for loop in lowered.kernel.loops)
        room = max(_CPU_LANES, min(_TASK // inner, max(share, 1024 // inner)))
        if long:
            # A few neighbouring columns go down their loop as one vector.
            room = last if lowered.side_by_side and last < _CPU_LANES else 1
        widest = _TILE[0] if lowered.tiled else room
    room = min(room, device.max_group)
    group: list[int] = []
    for count, limit in zip(counts, device.max_group_shape):
        most = max(1, min(room, limit, widest if not group else room))
        if lowered.tiled and group:
            most = min(most, _TILE[1])
        size = -(-count // -(-count // most))
        if not group and size < count and most >= 64:
            size = min(_round_up(size, 64), min(limit, device.max_group) // 64 * 64)
        group.append(size)
        room = max(1, room // size)
    return _split(counts, group, device)


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _split(counts: list[int], group: list[int], device: Device) -> tuple[Grid, ...]:
    """Pad each count to whole work-groups; the kernel keeps the extra work-items idle."""
    steps = []
    room = _MAX_RANGE // prod(group)
    for dimension, (count, size) in enumerate(zip(counts, group)):
        groups = min(-(-count // size), room)
        if device.gpu and dimension:
            groups = min(groups, _MAX_GPU_GROUPS)
        steps.append(groups * size)
        room //= groups
    unused = (0,) * (3 - len(counts))
    result = []
    for starts in product(*[range(0, count, step) for count, step in zip(counts, steps)]):
        part = [min(step, count - start) for start, count, step in zip(starts, counts, steps)]
        extent = [_round_up(count, size) for count, size in zip(part, group)]
        result.append(Grid((*part, *unused, *starts, *unused), extent[::-1], group[::-1]))
    return tuple(result)
