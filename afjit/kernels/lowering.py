"""From a group to the kernel IR: collapse its axes, and move its sizes into parameters."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from afjit.ir.device import Device
from afjit.ir.dtypes import BOOL, INT64, DType
from afjit.ir.graph import CONCAT, FILL, GATHER, IOTA, MAP, REDUCE, VIEW, Graph
from afjit.ir.kernel import (
    GRID_PARAMETERS,
    Address,
    Form,
    InnerLoop,
    Kernel,
    Mapping,
    Parameter,
    Size,
    Value,
    Write,
)
from afjit.ir.layout import collapse
from afjit.ir.ops import OPS, SLOW, signature
from afjit.kernels.axes import (
    NARROW,
    Axes,
    pair_for_tiles,
    short_tail,
    side_by_side,
    vectorise_along_a_long_axis,
    volume,
)
from afjit.kernels.group import Group, IndexMap, Loop, Output, Read, Use
from afjit.kernels.unrolling import unrolled
from afjit.kernels.watching import can_watch

#: A loop up to this long is unrolled, in a kernel with work enough to pay for its own compile.
_UNROLL, _WORTH_SPECIALISING = 16, 4096
#: The most values that a kernel may come to when short axes are written out.
_UNROLLED_VALUES = 400
#: Strides up to this are literal beside a short axis. With longer ones the shuffles cost more.
_INTERLEAVED = 4


class Lowered(NamedTuple):
    kernel: Kernel
    #: The vertices that the kernel's buffers hold: those it reads, then those it writes.
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    integers: list[int]
    #: Which of the graph's scalars it takes, in order.
    scalars: tuple[int, ...]
    #: The parameters that are offsets, with the anchor that each moves with.
    anchored: tuple[tuple[int, int], ...]
    #: The extents of the outer axes and of each inner loop, after the collapse.
    outer: tuple[int, ...]
    inner: tuple[tuple[int, ...], ...]
    #: Some operand runs faster along another axis than the last.
    tiled: bool
    #: Some operand has consecutive elements along the last.
    side_by_side: bool
    reads: list[tuple[Read, DType]]
    #: The vertices that it computes.
    computed: list[int]
    #: Those whose errors it notes, in the order of their flags.
    watched: tuple[int, ...]


class _Parked(NamedTuple):
    """A value that one pass over a row leaves in an output's memory, for the last pass to use."""

    output: Output
    again: Use


def _depth_first(group: Group, loaded: Use | None) -> list[Use]:
    """The uses, operands first. In this order a kernel depends on the expression alone."""
    done: dict[Use, None] = {}
    stack = [output.value for output in group.outputs]
    while stack:
        use = stack[-1]
        missing = [o for o in use.operands if isinstance(o, Use) and o not in done]
        if missing and use is not loaded:
            stack += missing[::-1]
        else:
            done[stack.pop()] = None
    return list(done)


def _parked(graph: Graph, group: Group, order: list[Use]) -> _Parked | None:
    """Find a costly value that both a reduction and the row's stores need, as softmax's `exp`."""
    if group.mapping is not Mapping.LANES or len(group.row or ()) != 1:
        return None
    row = min(group.row or ())
    computed = {(use.vertex, use.at): use for use in order if use.read is None}
    for output, loop in product(group.outputs, group.loops.values()):
        target = graph.vertices[output.vertex]
        if target.kind is not MAP or output.loop or row not in output.at.axes:
            continue
        # With one axis of one length in both, each lane reads back just what it wrote.
        if not loop.long or [group.extents[axis] for axis in loop.axes] != [group.extents[row]]:
            continue
        terms = [(loop.axes[0] if axis == row else axis, s) for axis, s in output.at.terms]
        in_loop = IndexMap(output.at.offset, tuple(sorted(terms)))
        for (number, at), use in reversed(computed.items()):
            vertex = graph.vertices[number]
            costly = vertex.kind is MAP and vertex.data.op.cost >= SLOW
            if costly and at == output.at and vertex.dtype == target.dtype:
                if first := computed.get((number, in_loop)):
                    return _Parked(Output(output.vertex, first, in_loop, loop), use)
    return None


def lower(graph: Graph, group: Group, device: Device) -> Lowered:
    return _Lowering(graph, group, device).run()


class _Lowering:
    def __init__(self, graph: Graph, group: Group, device: Device) -> None:
        self.graph, self.group, self.device = graph, group, device
        self.values: dict[Value, int] = {}
        self.dtypes: list[DType] = []
        self.accesses: dict[tuple[IndexMap, int, Any], int] = {}
        self.inputs: dict[int, int] = {}
        self.scalars: list[int] = []
        self.literals = dict(graph.literals)
        self.integers = [0] * GRID_PARAMETERS
        self.loops: dict[Loop, int] = {}
        #: For each loop that runs over part of an axis: the values that start and stop it.
        self.parts: dict[Loop, tuple[int, int]] = {}
        self.chunk_parameters: dict[Loop, int] = {}
        self.guards: dict[int, int] = {}
        self.reads: list[tuple[Read, DType]] = []
        self.computed: list[int] = []
        self.watched: dict[int, int] = {}

    def run(self) -> Lowered:
        group = self.group
        outputs = group.outputs[::-1]
        written = list(dict.fromkeys(output.vertex for output in outputs))
        order = _depth_first(group, None)
        parked = _parked(self.graph, group, order)
        lowered: dict[Use, int] = {}
        for use in _depth_first(group, parked.again) if parked else order:
            if parked and use is parked.again:
                address = self._access(use.at, -1, ("write", parked.output.vertex))
                buffer = ~written.index(parked.output.vertex)
                dtype = self.graph.vertices[use.vertex].dtype
                lowered[use] = self._value(Form.LOAD, dtype, (buffer, address))
            else:
                operands = [
                    lowered[o] if isinstance(o, Use) else self._scalar(~o) for o in use.operands
                ]
                lowered[use] = self._lower(use, operands)

        row = Loop(tuple(sorted(group.row or ())), long=group.mapping is not None)
        writes = []
        for output in [*outputs, parked.output] if parked else outputs:
            loop = output.loop or (row if output.at.axes.intersection(row.axes) else None)
            anchor = self.graph.vertices[output.vertex].anchor
            if self.graph.vertices[output.vertex].kind is VIEW:
                anchor = -1
            writes.append(
                Write(
                    len(self.inputs) + written.index(output.vertex),
                    self._access(output.at, anchor, ("write", output.vertex)),
                    lowered[output.value],
                    None if loop is None else self.loops.setdefault(loop, len(self.loops)),
                )
            )
        return self._finish(tuple(writes), tuple(written))

    def _value(self, form: Form, dtype: DType, data: Any, operands: Sequence[int] = ()) -> int:
        number = self.values.setdefault(Value(form, dtype, data, tuple(operands)), len(self.values))
        if number == len(self.dtypes):
            self.dtypes.append(dtype)
        return number

    def _apply(self, name: str, output: DType, *operands: int) -> int:
        inputs = tuple([self.dtypes[operand] for operand in operands])
        return self._value(Form.APPLY, output, signature(OPS[name], inputs, output), operands)

    def _cast(self, value: int, dtype: DType) -> int:
        return value if self.dtypes[value] == dtype else self._apply("cast", dtype, value)

    def _scalar(self, number: int) -> int:
        if number in self.literals:
            return self._value(Form.LITERAL, self.graph.scalars[number], self.literals[number])
        if number not in self.scalars:
            self.scalars.append(number)
        return self._value(Form.SCALAR, self.graph.scalars[number], number)

    def _parameter(self, value: int) -> Parameter:
        self.integers.append(value)
        return Parameter(len(self.integers) - 1)

    def _access(self, at: IndexMap, anchor: int, owner: Any) -> int:
        """Accesses of different owners stay apart: that they agree may be chance."""
        key = self.group.resolve(at), anchor, owner
        return self.accesses.setdefault(key, len(self.accesses))

    def _position(self, at: IndexMap, owner: Any) -> int:
        return self._value(Form.POSITION, INT64, self._access(at, -1, owner))

    def _inside(self, part: int) -> int:
        """Whether the work-item is in this range of an axis: one unsigned comparison."""
        if part not in self.guards:
            at = IndexMap(0, ((part, 1),))
            (axis,) = self.group.whole_axes(at)
            unsigned = np.dtype("u4" if self.group.extents[axis] < 2**31 else "u8")
            count = self._value(Form.PARAMETER, INT64, self._parameter(self.group.extents[part]))
            operands = self._cast(self._position(at, part), unsigned), self._cast(count, unsigned)
            self.guards[part] = self._apply("less", BOOL, *operands)
        return self.guards[part]

    def _guard(self, at: IndexMap) -> list[int]:
        guard: list[int] = []
        for axis, _ in at.terms:
            if axis in self.group.ranges:
                inside = self._inside(axis)
                guard = [self._apply("logical_and", BOOL, *guard, inside) if guard else inside]
        return guard

    def _lower(self, use: Use, operands: list[int]) -> int:
        vertex = self.graph.vertices[use.vertex]
        kind, dtype, read = vertex.kind, vertex.dtype, use.read
        if read is not None:
            self.reads.append((read, dtype))
            buffer = self.inputs.setdefault(read.vertex, len(self.inputs))
            if read.at is not None:
                address = self._access(read.at, read.anchor, (buffer, dtype))
                return self._value(Form.LOAD, dtype, (buffer, address), self._guard(read.at))
        self.computed.append(use.vertex)
        if kind is MAP:
            operands = [self._cast(o, t) for o, t in zip(operands, vertex.data.inputs)]
            if not (self.graph.watches and can_watch(vertex.data)):
                return self._value(Form.APPLY, dtype, vertex.data, operands)
            watched = vertex.data, self.watched.setdefault(use.vertex, len(self.watched))
            return self._value(Form.WATCHED, dtype, watched, operands + self._guard(use.at))
        if kind is FILL:
            return operands[0]
        if kind is VIEW:
            return self._apply(use.detail, dtype, *operands) if use.detail else operands[0]
        if kind is IOTA:
            return self._position(use.at, use.vertex)
        if kind is GATHER:
            return self._value(Form.GATHER, dtype, buffer, operands + self._guard(use.at))
        if kind is CONCAT:
            value = operands[-1]
            for part, operand in zip(use.detail[-2::-1], operands[-2::-1]):
                value = self._apply("where", dtype, self._inside(part), operand, value)
            return value
        loop = use.detail
        if loop.segmented:
            self.parts[loop] = operands[1], operands[2]
            operands = operands[:1]
        elif loop.chunks and loop not in self.parts:
            # The chunk's length and the axis's end are set once the axes are collapsed.
            chunk = self._position(IndexMap(0, ((0, 1),)), loop)
            step = self._value(Form.PARAMETER, INT64, self._parameter(0))
            end = self._value(Form.PARAMETER, INT64, self._parameter(0))
            start = self._apply("multiply", INT64, chunk, step)
            stop = self._apply("minimum", INT64, self._apply("add", INT64, start, step), end)
            self.parts[loop] = self._apply("minimum", INT64, start, end), stop
            self.chunk_parameters[loop] = len(self.integers) - 2
        data = vertex.data.op, self.loops.setdefault(loop, len(self.loops))
        return self._value(Form.REDUCE if kind is REDUCE else Form.SCAN, dtype, data, operands)

    def _collapse(
        self, axes: Sequence[int], strides: list[dict[int, int]], guides: list[dict[int, int]]
    ) -> Axes:
        """Order `axes` by the strides of the first guide that runs over all of them, and merge."""
        for guide in guides:
            if all(axis in guide for axis in axes):
                axes = sorted(axes, key=lambda axis: -abs(guide[axis]))  # noqa: B023
                break
        return collapse(axes, self.group.extents, strides)

    def _room(self, row: Axes) -> int:
        """How many more copies of its values the kernel can take, beside those for `row`."""
        long = sum(v.form is Form.REDUCE for v in self.values) if self.group.mapping else 0
        return min(_UNROLL // max(long, 1), _UNROLLED_VALUES // len(self.values)) // volume(row)

    def _take_short_row(self, outer: Axes, nests: list[Axes], loaded: list[dict[int, int]]) -> Axes:
        """Remove and return the axes that are better written out than looped or spread over."""
        group = self.group
        if any(value.form is Form.SCAN for value in self.values):
            return []
        if group.mapping is None and group.row:
            # The loop over a short row holds nothing but stores, so it was the last to be made.
            own = Loop(tuple(sorted(group.row)), long=False) in self.loops
            return nests.pop() if own and volume(nests[-1]) <= self._room([]) else []
        row = short_tail(outer, self._room([]))
        if row and group.mapping is not None:
            if group.mapping is not Mapping.LANES or not side_by_side(row[-1][1], loaded):
                return []
        elif row and outer[-len(row) - 1][0] < NARROW:
            return []
        del outer[len(outer) - len(row) :]
        return row

    def _finish(self, writes: tuple[Write, ...], written: tuple[int, ...]) -> Lowered:
        group = self.group
        mapping = group.mapping or Mapping.ELEMENTS
        strides = [dict(at.terms) for at, _, _ in self.accesses]
        loaded = [strides[v.data[1]] for v in self.values if v.form is Form.LOAD]
        outer = self._collapse(sorted(group.parallel), strides, [strides[writes[0].address]])
        nests = [self._collapse(loop.axes, strides, loaded) for loop in self.loops]
        work = prod(group.space) * max(map(volume, nests), default=1)
        specialise = work >= _WORTH_SPECIALISING

        tiled = False
        row: Axes = []
        on_cpu = specialise and not self.device.gpu
        if on_cpu:
            row = self._take_short_row(outer, nests, loaded)
            if row and len(nests) < len(self.loops):
                writes = tuple([write._replace(loop=None) for write in writes])
            if len(outer) > 1 and group.mapping is None:
                tiled = vectorise_along_a_long_axis(outer) or pair_for_tiles(outer, loaded)
        if not outer:
            # As a 1-D kernel of length 1, which is then the kernel of every other length too.
            # Intel's compiler can crash on a kernel whose stores ignore the work-item's index.
            outer = [(1, -1)]
            for stride in [strides[write.address] for write in writes] if nests else strides:
                stride[-1] = 1

        axes = list(outer)
        extents: list[Size] = [self._parameter(extent) for extent, _ in outer]
        loops = []
        for loop, nest in zip(self.loops, nests):
            short = nest if specialise and not loop.long and volume(nest) <= _UNROLL else []
            if loop.long and mapping is Mapping.LANES:
                short = short_tail(nest, self._room(row)) if on_cpu else []
                if short and nest[-len(short) - 1][0] < 2 * NARROW:
                    short = []
                if not short:
                    vectorise_along_a_long_axis(nest, 2 * NARROW)
            numbers = tuple(range(len(axes), len(axes) + len(nest)))
            axes += nest
            extents += [axis[0] if axis in short else self._parameter(axis[0]) for axis in nest]
            part = None
            if loop in self.parts:
                # The slowest axis that is long enough keeps each part together in memory.
                free = numbers[: len(nest) - len(short)]
                cut = max(free, key=lambda axis: (min(axes[axis][0], 4 * loop.chunks), -axis))  # noqa: B023
                part = cut, *self.parts[loop]
                if loop.chunks:
                    first, extent = self.chunk_parameters[loop], axes[cut][0]
                    self.integers[first : first + 2] = -(-extent // loop.chunks), extent
            loops.append(InnerLoop(numbers, loop.long, part))

        axes += row
        extents += [extent for extent, _ in row]
        small = _INTERLEAVED if on_cpu and any(type(extent) is int for extent in extents) else 1
        addresses, anchored = [], []
        for (at, anchor, _), stride in zip(self.accesses, strides):
            offset = self._parameter(at.offset)
            if anchor >= 0:
                anchored.append((offset.number, anchor))
            terms = [
                (
                    number,
                    stride[axis] if abs(stride[axis]) <= small else self._parameter(stride[axis]),
                )
                for number, (_, axis) in enumerate(axes)
                if axis in stride
            ]
            addresses.append(Address(offset, tuple(terms)))

        scalars = sorted(self.scalars, key=lambda number: -self.graph.scalars[number].itemsize)
        place = {number: index for index, number in enumerate(scalars)}

        def numbered(value: Value) -> Value:
            if value.form is Form.SCALAR:
                return value._replace(data=place[value.data])
            if value.form is Form.LOAD and value.data[0] < 0:
                return value._replace(data=(len(self.inputs) + ~value.data[0], value.data[1]))
            return value

        kernel = Kernel(
            mapping,
            tuple(extents),
            len(outer),
            tuple(loops),
            tuple(addresses),
            tuple(map(numbered, self.values)),
            writes,
            len(self.inputs) + len(written) + bool(self.watched),
            len(self.integers),
            tuple([self.graph.scalars[number] for number in scalars]),
        )
        return Lowered(
            unrolled(kernel, range(len(axes) - len(row), len(axes))) if row else kernel,
            tuple(self.inputs),
            written,
            self.integers,
            tuple(scalars),
            tuple(anchored),
            tuple([extent for extent, _ in outer]),
            tuple(
                [
                    tuple([extent for extent, _ in nest + row])
                    for nest in nests or [[]]
                    if nest + row
                ]
            ),
            tiled,
            side_by_side(outer[-1][1], loaded),
            self.reads,
            self.computed,
            tuple(self.watched),
        )
