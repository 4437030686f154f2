"""From the kernel IR to the statements of one work-item, for a CPU or a GPU.

On a CPU the compiler turns neighbouring work-items into vector lanes. That is fast only while
they take the same branches, so their loops have the same bounds in every lane.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby

from afjit.ir.device import Device
from afjit.ir.dtypes import BOOL, INT64
from afjit.ir.kernel import Form, InnerLoop, Kernel, Mapping, Parameter, Size, Write
from afjit.ir.program import (
    Apply,
    Barrier,
    Exit,
    If,
    Load,
    Loop,
    Program,
    Quotient,
    Store,
    WorkItem,
)
from afjit.kernels.grid import lanes_of, shuffles
from afjit.kernels.statements import Fold, Pick, Product, Sum, Writer
from afjit.kernels.teams import Team
from afjit.kernels.watching import Watch, look_for_errors

#: Elements that one lane adds plainly, and rows that columns go down between barriers.
_BLOCK, _ROWS = 16, 8
#: A body up to this long is written twice: for whole vectors with no mask, and for the rest.
_DUPLICATE = 100

#: The names of the axes and values that are in scope. Axes have negative keys.
Scope = dict[int, str]


def schedule(kernel: Kernel, device: Device) -> Program:
    return _Schedule(kernel, device).run()


def _text(size: Size) -> str:
    return f"p{size.number}" if isinstance(size, Parameter) else str(size)


class _Schedule:
    def __init__(self, kernel: Kernel, device: Device) -> None:
        self.kernel, self.gpu = kernel, device.gpu
        self.lanes = lanes_of(device) if kernel.mapping is Mapping.LANES else 0
        self.writer = Writer()
        self.shuffles = bool(self.lanes) and shuffles(device)
        #: The condition under which a work-item loops and stores, if not all do.
        self.live: str | None = None
        #: For each value: the axes that it varies along, as a bit mask, all that it needs, and
        #: how many reductions must end, one after another, before it is known.
        self.varies: list[int] = []
        self.needs: list[tuple[int, ...]] = []
        self.level: list[int] = []
        for value in kernel.values:
            needs, varies, bound = value.operands, 0, 0
            if value.form is Form.POSITION or value.form is Form.LOAD:
                address = value.data if value.form is Form.POSITION else value.data[1]
                varies = _mask(axis for axis, _ in kernel.addresses[address].terms)
            elif value.form is Form.REDUCE or value.form is Form.SCAN:
                loop = kernel.loops[value.data[1]]
                needs += loop.part[1:] if loop.part else ()
                if value.form is Form.REDUCE:
                    bound = _mask(loop.axes)
            for operand in needs:
                varies |= self.varies[operand]
            self.varies.append(varies & ~bound)
            self.needs.append(needs)
            level = max([self.level[operand] for operand in needs], default=0)
            self.level.append(level + (value.form is Form.REDUCE))

    def run(self) -> Program:
        kernel, writer = self.kernel, self.writer
        scope = self._outer_axes()
        if any(value.form is Form.SCAN for value in kernel.values):
            (write,) = kernel.writes
            self._scan(write, scope)
        else:
            # A write inside a reduction's loop goes into the last pass over that loop.
            self.last_pass = {
                value.data[1]: number
                for number, value in sorted(
                    enumerate(kernel.values), key=lambda v: self.level[v[0]]
                )
                if value.form is Form.REDUCE
            }
            self._compute([write.value for write in kernel.writes], scope)
            for number, loop in enumerate(kernel.loops):
                if number not in self.last_pass:
                    self._pass(loop, scope, [], [w for w in kernel.writes if w.loop == number])
            once = [write for write in kernel.writes if write.loop is None]
            with self._if_live() as stack:
                if once and self.lanes:
                    # If it has optimised the loops away, Intel's CPU driver takes a plain test of
                    # the lane for the work-group's bounds, and runs no other lane to shuffle from.
                    first = f"({self.team.lane} & {self.lanes - 1}) == 0"
                    stack.enter_context(writer.inside(partial(If, first)))
                self._store(once, scope)
        sizes = [v.dtype.itemsize for v in kernel.values if v.form is not Form.PARAMETER]
        return Program(
            kernel.buffers,
            kernel.integers,
            kernel.scalars,
            self.lanes if self.shuffles else 0,
            tuple(writer.body),
            (min(sizes), max(sizes)),
            tuple(writer.local_arrays),
        )

    def _outer_axes(self) -> Scope:
        """Find this work-item's outer index, as `grid.grids` lays the range out."""
        writer, mapping = self.writer, self.kernel.mapping
        axes = list(range(self.kernel.outer))
        scope: Scope = {}

        def spread(flat: str, over: list[int]) -> None:
            for axis in over[:0:-1]:
                extent = _text(self.kernel.extents[axis])
                rest = writer.let(Quotient(flat, extent))
                scope[~axis], flat = writer.let(f"{flat} - {rest} * {extent}"), rest
            if over:
                scope[~over[0]] = flat

        def position(dimension: int, padded: bool) -> str:
            item = writer.let(WorkItem(dimension))
            if padded:
                writer.body.append(Exit(f"{item} >= p{dimension}"))
            return item

        if mapping is Mapping.ELEMENTS:
            items = [position(dimension, True) for dimension in range(min(len(axes), 3))]
            for dimension, item in enumerate(items):
                over = axes[:-2] if dimension == 2 else [axes[-1 - dimension]]
                spread(writer.let(f"{item} + p{3 + dimension}"), over)
        elif mapping is Mapping.LANES:
            row = position(1, False)
            if self.shuffles:
                # Rows that pad the last work-group must still reach its shuffles.
                self.live = f"{row} < p1"
                row = writer.let(f"min({row}, {writer.let('p1 - 1')})")
            self.team = Team(writer, self.lanes, self.shuffles)
            spread(writer.let(f"{row} + p4"), axes)
        else:
            flat = writer.let(f"{position(1, False)} + p4")
            rest = writer.let(Quotient(flat, "p2"))
            start = writer.let(f"({flat} - {rest} * p2) * p0")
            limit = writer.let(f"{_text(self.kernel.extents[axes[-1]])} - p0")
            scope[~axes[-1]] = writer.let(f"min({start}, {limit}) + {position(0, False)}")
            spread(rest, axes[:-1])
        return scope

    def _if_live(self) -> ExitStack:
        stack = ExitStack()
        if self.live:
            stack.enter_context(self.writer.inside(partial(If, self.live)))
        return stack

    def _address(self, number: int, scope: Scope) -> str:
        offset, terms, steps = self.kernel.addresses[number]
        text = _text(offset)
        for name, stride in [*[(scope[~axis], stride) for axis, stride in terms], *steps]:
            if isinstance(stride, Parameter):
                text += f" + {name} * {_text(stride)}"
            else:
                text += f" {'+' if stride > 0 else '-'} {name}"
                text += f" * {abs(stride)}" if abs(stride) > 1 else ""
        return text

    def _is_alike_in_a_vector(self, guard: int, address: int) -> bool:
        """Whether all lanes of a CPU's vector have one guard, and consecutive elements."""
        last = self.kernel.outer - 1
        if (
            self.gpu
            or self.kernel.mapping is not Mapping.ELEMENTS
            or self.varies[guard] >> last & 1
        ):
            return False
        return (last, 1) in self.kernel.addresses[address].terms

    def _address_or_start(self, number: int, guard: str, scope: Scope) -> str:
        """A row that is not to be read is swapped for the buffer's first, which beats a branch."""
        writer, last = self.writer, ~(self.kernel.outer - 1)
        row = writer.let(self._address(number, {**scope, last: "0"}))
        return f"{writer.apply('where', guard, row, writer.let('0'))} + {scope[last]}"

    def _missing(self, targets: Iterable[int], scope: Scope) -> set[int]:
        found = set(targets) - scope.keys()
        stack = list(found)
        while stack:
            for operand in self.needs[stack.pop()]:
                if operand not in found and operand not in scope:
                    found.add(operand)
                    stack.append(operand)
        return found

    def _compute(self, targets: Iterable[int], scope: Scope) -> None:
        """Compute all that `targets` need and that does not vary along an axis out of scope."""
        values, writer = self.kernel.values, self.writer
        unbound = ~_mask(~key for key in scope if key < 0)
        ready = [n for n in self._missing(targets, scope) if not self.varies[n] & unbound]

        def stage(number: int) -> tuple[int, bool, int]:
            reduces = values[number].form is Form.REDUCE
            return self.level[number], not reduces, values[number].data[1] if reduces else 0

        ready.sort(key=lambda number: (stage(number), number))
        for (_, plain, loop), numbers in groupby(ready, stage):
            if not plain:
                self._reduce(loop, list(numbers), scope)
                continue
            watches = []
            for number in numbers:
                form, dtype, data, operands = values[number]
                names = [scope[operand] for operand in operands]
                if form is Form.APPLY:
                    scope[number] = writer.let(Apply(data, tuple(names)), dtype)
                elif form is Form.WATCHED:
                    given, guard = names[: len(data[0].inputs)], names[len(data[0].inputs) :]
                    scope[number] = writer.let(Apply(data[0], tuple(given)), dtype)
                    watches.append(
                        Watch(data[0], data[1], scope[number], given, next(iter(guard), None))
                    )
                elif form is Form.LOAD:
                    index, *guard = self._address(data[1], scope), *names
                    if names and self._is_alike_in_a_vector(operands[0], data[1]):
                        index, guard = self._address_or_start(data[1], names[0], scope), []
                    scope[number] = writer.let(Load(data[0], dtype, index, *guard), dtype)
                elif form is Form.GATHER:
                    scope[number] = writer.let(Load(data, dtype, *names), dtype)
                elif form is Form.LITERAL:
                    scope[number] = writer.literal(dtype.type(data))
                elif form is Form.POSITION:
                    scope[number] = writer.let(self._address(data, scope))
                else:
                    scope[number] = f"s{data}" if form is Form.SCALAR else _text(data)
                    writer.dtypes[scope[number]] = dtype
            look_for_errors(writer, watches, self.kernel.buffers - 1)

    def _store(self, writes: Sequence[Write], scope: Scope) -> None:
        # Every load comes first, because an output may share its buffer with an input.
        self._compute([write.value for write in writes], scope)
        for buffer, address, value, _ in writes:
            dtype = self.kernel.values[value].dtype
            self.writer.body.append(
                Store(buffer, dtype, self._address(address, scope), scope[value])
            )

    def _reduce(self, number: int, reductions: list[int], scope: Scope) -> None:
        """One pass over a loop, for all the reductions that can share it."""
        loop, values = self.kernel.loops[number], self.kernel.values
        folds = []
        for reduction in reductions:
            (op, _), operands = values[reduction].data, values[reduction].operands
            dtype = values[operands[0]].dtype
            blocked = loop.long and op.name == "add" and dtype.kind in "fc"
            fold: Fold
            if len(operands) == 2:
                fold = Pick(self.writer, op, dtype, self._first_position(operands[1], loop, scope))
            elif op.name == "multiply" and dtype.kind == "f":
                fold = Product(self.writer, op, dtype)
            else:
                fold = (Sum if blocked else Fold)(self.writer, op, dtype)
            folds.append((fold, operands))
        last = self.last_pass[number] in reductions
        self._pass(loop, scope, folds, [w for w in self.kernel.writes if last and w.loop == number])
        for reduction, (fold, _) in zip(reductions, folds):
            state = fold.finish()
            if self.lanes and loop.long:
                state = self.team.reduce(fold, state)
            scope[reduction] = state[-1]

    def _first_position(self, number: int, loop: InnerLoop, scope: Scope) -> str | None:
        """A pick's position at the start of its loop, if it is known only to rise from there."""
        value = self.kernel.values[number]
        if value.form is not Form.POSITION or len(loop.axes) > 1:
            return None
        (axis,) = loop.axes
        if (axis, 1) not in self.kernel.addresses[value.data].terms:
            return None
        start = self._bounds(loop, axis, scope)[0]
        return self._address(value.data, {**scope, ~axis: start})

    def _pass(
        self,
        loop: InnerLoop,
        outside: Scope,
        folds: Sequence[tuple[Fold, tuple[int, ...]]],
        writes: Sequence[Write],
    ) -> None:
        targets = [operand for _, operands in folds for operand in operands]
        targets += [write.value for write in writes]

        def body(scope: Scope) -> None:
            self._compute(targets, scope)
            for fold, operands in folds:
                fold.add(*[scope[operand] for operand in operands])
            self._store(writes, scope)

        short = len(self._missing(targets, outside)) <= _DUPLICATE
        self._nest(loop, outside, body, [fold for fold, _ in folds], short)

    def _bounds(self, loop: InnerLoop, axis: int, scope: Scope) -> tuple[str, str]:
        if loop.part and loop.part[0] == axis:
            return scope[loop.part[1]], scope[loop.part[2]]
        return "0", _text(self.kernel.extents[axis])

    def _enter(
        self, stack: ExitStack, start: str, stop: str, step: int, unroll: bool = False
    ) -> str:
        name = self.writer.name(INT64)
        make = partial(Loop, name, start, stop, str(step), unroll=unroll)
        stack.enter_context(self.writer.inside(make))
        return name

    def _nest(
        self,
        loop: InnerLoop,
        outside: Scope,
        body: Callable[[Scope], None],
        folds: Sequence[Fold],
        duplicate: bool,
    ) -> None:
        """Write the loops of one pass around `body`."""
        writer, scope, extents = self.writer, dict(outside), self.kernel.extents

        def enter(stack: ExitStack, axes: Sequence[int], scope: Scope) -> Scope:
            for axis in axes:
                unroll = not isinstance(extents[axis], Parameter)
                scope[~axis] = self._enter(stack, *self._bounds(loop, axis, scope), 1, unroll)
            return scope

        with self._if_live() as nest:
            if not loop.long:
                body(enter(nest, loop.axes, scope))
                return

            axis = max(axis for axis in loop.axes if isinstance(extents[axis], Parameter))
            enter(nest, range(loop.axes[0], axis), scope)
            start, stop = self._bounds(loop, axis, scope)
            step = self.lanes or 1
            columns = self.kernel.mapping is Mapping.COLUMNS
            peel = self.lanes and duplicate and not self.gpu
            whole = writer.let(f"{stop} - (({stop} - {start}) & {step - 1})") if peel else stop

            def visit(first: str, masked: bool) -> None:
                index = writer.let(f"{first} + {self.team.lane}") if self.lanes else first
                with ExitStack() as stack:
                    if masked:
                        stack.enter_context(writer.inside(partial(If, f"{index} < {stop}")))
                    body(enter(stack, range(axis + 1, loop.axes[-1] + 1), {**scope, ~axis: index}))

            with ExitStack() as blocks:
                first, end = start, whole
                if columns or any(isinstance(fold, Sum) for fold in folds):
                    span = step * (_ROWS if columns else _BLOCK)
                    first = self._enter(blocks, start, whole, span)
                    end = writer.let(f"min({writer.let(f'{first} + {span}')}, {whole})")
                for fold in folds:
                    fold.begin_block()
                with ExitStack() as stack:
                    visit(self._enter(stack, first, end, step), bool(self.lanes) and not peel)
                for fold in folds:
                    fold.end_block()
                if columns:
                    writer.body.append(Barrier())
            if peel:
                with writer.inside(partial(If, f"{whole} < {stop}")):
                    for fold in folds:
                        fold.begin_block()
                    visit(whole, True)
                    for fold in folds:
                        fold.end_block()

    def _scan(self, write: Write, outside: Scope) -> None:
        writer = self.writer
        _, dtype, (op, number), (operand,) = self.kernel.values[write.value]
        loop = self.kernel.loops[number]
        (axis,) = loop.axes
        self.last_pass = {v.data[1]: -1 for v in self.kernel.values if v.form is Form.REDUCE}
        self._compute([operand], outside)
        # Unlike 0.0, this leaves every number as it is.
        neutral = (
            -op.identity(dtype) if op.name == "add" and dtype.kind in "fc" else op.identity(dtype)
        )
        carry = writer.literal(neutral)

        def step(scope: Scope) -> None:
            self._compute([operand], scope)
            total = writer.apply(op, carry, scope[operand])
            if dtype.kind == "c":
                # A complex infinity times one is not itself.
                first = writer.let(f"{scope[~axis]} == 0", BOOL)
                total = writer.apply("where", first, scope[operand], total)
            writer.assign(carry, total)
            self._store([write], {**scope, write.value: total})

        if not self.lanes:
            self._nest(loop, outside, step, [], False)
            return
        # The lanes scan one tile at a time, and carry its total into the next.
        stop = _text(self.kernel.extents[axis])
        with ExitStack() as stack:
            index = writer.let(f"{self._enter(stack, '0', stop, self.lanes)} + {self.team.lane}")
            scope, inside = {**outside, ~axis: index}, partial(If, f"{index} < {stop}")
            element = writer.literal(neutral)
            with writer.inside(inside):
                loaded = dict(scope)
                self._compute([operand], loaded)
                writer.assign(element, loaded[operand])
            prefix = self.team.scan(element, carry, partial(writer.apply, op))
            with writer.inside(inside):
                self._store([write], {**scope, write.value: prefix})


def _mask(axes: Iterable[int]) -> int:
    return sum({1 << axis for axis in axes})
