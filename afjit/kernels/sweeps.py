"""The kernel for one sweep on a CPU, with NumPy's bits.

Each work-item is one task of a thread. It takes its share of the lines of each piece, and the
compiler turns the loop along a line into vectors. Sizes and strides are literals, since only hot
steps get here.

OpenCL has no flags for floating-point errors. But NaN and infinity flow through arithmetic, so
the kernel tests a value only where they flow no further. At the first line
with such a value it stops, puts back what that line overwrote, and the interpreter does the rest.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from math import prod
from typing import NamedTuple

import numpy as np

from afjit.ir.dtypes import BOOL, INT64, DType, Shape
from afjit.ir.ops import OPS, Signature, signature
from afjit.ir.program import (
    Apply,
    Exit,
    If,
    Load,
    LocalLoad,
    LocalStore,
    Loop,
    Program,
    Quotient,
    Store,
    WorkItem,
)
from afjit.kernels.statements import Writer
from afjit.kernels.watching import SHOWS
from afjit.plan.description import Access, Instruction, Piece, Step

#: A last axis this short is written out. A line has at most so many elements, and fewer if what it
#: overwrites would take more than so many bytes.
_SHORT_AXIS, _LINE, _HELD_BYTES = 4, 1024, 16384


class Lines(NamedTuple):
    """How the pieces of one shape are cut: rows of `chunks` lines, each of `length` indices."""

    #: Their places among the step's pieces.
    pieces: tuple[int, ...]
    rows: int
    row: int
    chunks: int
    length: int
    #: The elements at each index, where a short last axis is written out.
    width: int

    @property
    def total(self) -> int:
        return self.rows * self.chunks


class Lowered(NamedTuple):
    """`p0` is the number of work-items. In the last buffer each has two int64, which it sets if it
    stops: one more than the place of its `Lines`, and the line."""

    program: Program
    lines: tuple[Lines, ...]
    #: The slots of the other buffers, and those of the scalars, widest first.
    buffers: tuple[int, ...]
    scalars: tuple[int, ...]


def lower(step: Step) -> Lowered | None:
    """None if NumPy's choice between two zeros follows no rule that a kernel could."""
    code = [each for piece in step.pieces for each in piece.code]
    if any(_picks_among_floats(each) and _tie(each.signature) is None for each in code):
        return None
    return _Lowering(step, code).run()


def _picks_among_floats(each: Instruction) -> bool:
    name = each.signature.op.name if each.signature else ""
    return name in ("minimum", "maximum", "fmin", "fmax", "clip") and each.dtype.kind == "f"


@cache
def _tie(typed: Signature) -> int | None:
    """Which operand NumPy gives where the two are equal."""
    if typed.op.name not in ("minimum", "maximum"):
        return None
    zeros = np.zeros(131, typed.output)
    pairs = [(a, b) for a in (zeros, zeros[0]) for b in (-zeros, -zeros[0]) if a.ndim or b.ndim]
    seconds = [np.signbit(typed.on_host(a, b)) for a, b in pairs]
    seconds += [~np.signbit(typed.on_host(b, a)) for a, b in pairs]
    return int(seconds[0][0]) if np.all(np.array(seconds) == seconds[0][0]) else None


class _Lowering:
    def __init__(self, step: Step, code: Sequence[Instruction]) -> None:
        self.step, self.writer = step, Writer()
        reads = [each for each in code if each.kind in ("load", "gather")]
        types = {each.access.slot: each.dtype for each in reads if step.slots[each.access.slot] < 0}
        self.scalars = dict(sorted(types.items(), key=lambda item: -item[1].itemsize))
        used = {each.access.slot for each in reads} - set(types)
        self.buffers = sorted(used | {s.access.slot for piece in step.pieces for s in piece.stores})
        self.writer.dtypes |= {f"s{n}": dtype for n, dtype in enumerate(self.scalars.values())}
        #: In the loop that is being written: each value's name, and by type the bits of suspicion.
        self.known: dict[object, str] = {}
        self.doubts: dict[DType, str] = {}

    def run(self) -> Lowered:
        shapes: dict[Shape, list[int]] = defaultdict(list)
        for place, piece in enumerate(self.step.pieces):
            shapes[piece.shape].append(place)
        self.item = self.writer.let(WorkItem(0))
        lines = [self._pieces(number, places) for number, places in enumerate(shapes.values())]
        program = Program(
            len(self.buffers) + 1,
            1,
            tuple(self.scalars.values()),
            0,
            tuple(self.writer.body),
            local_arrays=tuple(self.writer.local_arrays),
            threads=True,
        )
        return Lowered(program, tuple(lines), tuple(self.buffers), tuple(self.scalars))

    def _pieces(self, number: int, places: list[int]) -> Lines:
        writer, pieces = self.writer, [self.step.pieces[place] for place in places]
        *outer, row = pieces[0].shape
        width = 1
        if outer and row <= _SHORT_AXIS:
            width, row = row, outer.pop()
        may_stop = any(each.signature and each.signature.warns for p in pieces for each in p.code)
        held = sum(p.code[s.value].dtype.itemsize for p in pieces for s in p.stores if s.overwrites)
        longest = max(16, min(_LINE, _HELD_BYTES // max(held * width, 1)))
        if not outer:
            longest = min(longest, max(32, -(-row // 8)))
        length = row if row <= longest else -(-row // -(-row // longest) // 16) * 16 + 16
        lines = Lines(tuple(places), prod(outer), row, -(-row // length), length, width)
        first = writer.let(Quotient(f"{self.item} * {lines.total}", "p0"))
        last = writer.let(Quotient(f"({self.item} + 1) * {lines.total}", "p0"))
        line = writer.name(INT64)
        with writer.inside(partial(Loop, line, first, last, "1")):
            *indices, chunk = self._digits(line, [*outer, lines.chunks])
            start, count = "0", str(row)
            if lines.chunks > 1:
                start = writer.let(f"{chunk} * {length}")
                count = writer.let(f"min({writer.let(f'{row} - {start}')}, {length})")
            saved = self._line(pieces, indices, start, count, lines, may_stop)
            self._stop_if_in_doubt(
                number, line, partial(self._restore, saved, indices, start, count)
            )
        return lines

    def _digits(self, flat: str, extents: list[int]) -> list[str]:
        digits = []
        for extent in extents[:0:-1]:
            rest = self.writer.let(Quotient(flat, str(extent)))
            digits.append(self.writer.let(f"{flat} - {rest} * {extent}"))
            flat = rest
        return [flat, *reversed(digits)]

    def _line(
        self,
        pieces: list[Piece],
        indices: list[str],
        start: str,
        count: str,
        lines: Lines,
        may_stop: bool,
    ) -> list[tuple[int, DType, Access, int]]:
        """The loop along a line. Gives the local arrays that save what it overwrites."""
        writer, held, stores = self.writer, [], []
        self.known = {}
        self.doubts = {np.dtype(c): writer.literal(np.dtype(c).type(0)) for c in "IL" * may_stop}
        along = writer.name(INT64)
        with writer.inside(lambda body: Loop(along, "0", count, "1", body, independent=True)):
            at = [*indices, f"({start} + {along})"]
            for piece in pieces:
                for part in range(lines.width):
                    values = self._values(piece, at, part)
                    stores += [(store, values[store.value], part) for store in piece.stores]
            for store, value, part in stores:
                dtype, access = writer.dtypes[value], store.access
                if store.overwrites and may_stop:
                    held.append((writer.local_array(dtype, lines.length), dtype, access, part))
                    old = Load(self.buffers.index(access.slot), dtype, _index(access, at, part))
                    writer.body.append(LocalStore(held[-1][0], along, writer.let(old, dtype)))
            for store, value, part in stores:
                self._store(store.access, at, part, value)
        return held

    def _restore(
        self, held: list[tuple[int, DType, Access, int]], indices: list[str], start: str, count: str
    ) -> None:
        if not held:
            return
        along = self.writer.name(INT64)
        with self.writer.inside(partial(Loop, along, "0", count, "1")):
            for array, dtype, access, part in held:
                value = self.writer.let(LocalLoad(array, along), dtype)
                self._store(access, [*indices, f"({start} + {along})"], part, value)

    def _store(self, access: Access, at: list[str], part: int, value: str) -> None:
        buffer, dtype = self.buffers.index(access.slot), self.writer.dtypes[value]
        self.writer.body.append(Store(buffer, dtype, _index(access, at, part), value))

    def _values(self, piece: Piece, at: list[str], part: int) -> list[str]:
        values: list[str] = []
        #: The values in which a floating-point error of this sweep would show.
        suspect: set[int] = set()
        #: Those that pass it on to a later one, and so need no test of their own.
        shown: set[int] = set()
        for number, each in enumerate(piece.code):
            operands = [values[given] for given in each.inputs]
            name = each.signature.op.name if each.signature else each.kind
            converts = name in ("cast", "convert") and each.dtype.kind == "f"
            for place, given in enumerate(each.inputs):
                if given in suspect and (converts or place in SHOWS.get(name, ())):
                    suspect.add(number)
                    shown.add(given)
            if each.signature and each.signature.warns:
                if each.dtype.kind == "f":
                    suspect.add(number)
                else:
                    self._doubt_integer(name, operands[-1])
            values.append(self._value(each, operands, at, part))
        for number in sorted(suspect - shown):
            self._doubt_unless_finite(values[number])
        return values

    def _value(self, each: Instruction, operands: list[str], at: list[str], part: int) -> str:
        writer, slot = self.writer, each.access.slot
        if each.kind == "count":
            return writer.let(_index(each.access, at, part))
        if each.kind == "load" and slot in self.scalars:
            return f"s{list(self.scalars).index(slot)}"
        if each.kind in ("load", "gather"):
            index = operands[0] if operands else _index(each.access, at, part)
            return self._once(Load(self.buffers.index(slot), each.dtype, index), each.dtype)
        if each.signature is None:
            return self._converted("cast", operands[0], each.dtype)
        if _picks_among_floats(each):
            first, second = operands
            test = "greater" if each.signature.op.name == "maximum" else "less"
            wins = writer.test(test if _tie(each.signature) else f"{test}_equal", first, second)
            wins = writer.test("logical_or", wins, writer.test("not_equal", first, first))
            return writer.apply("where", wins, first, second)
        return self._once(Apply(each.signature, tuple(operands)), each.dtype)

    def _once(self, value: Load | Apply, dtype: DType) -> str:
        if value not in self.known:
            self.known[value] = self.writer.let(value, dtype)
        return self.known[value]

    def _converted(self, op: str, value: str, dtype: DType) -> str:
        typed = signature(OPS[op], (self.writer.dtypes[value],), dtype)
        return self._once(Apply(typed, (value,)), dtype)

    def _doubt(self, bits: str) -> None:
        total = self.doubts[self.writer.dtypes[bits]]
        self.writer.assign(total, self.writer.apply("bitwise_or", total, bits))

    def _doubt_unless_finite(self, value: str) -> None:
        """A number less itself is zero in every bit, unless it is NaN or infinite."""
        if ("checked", value) not in self.known:
            self.known["checked", value] = value
            bits = np.dtype(f"u{self.writer.dtypes[value].itemsize}")
            self._doubt(
                self._converted("bitcast", self.writer.apply("subtract", value, value), bits)
            )

    def _doubt_integer(self, name: str, operand: str) -> None:
        """A float may be out of an integer's range, and a divisor may be 0 or -1."""
        writer, dtype = self.writer, self.writer.dtypes[operand]
        if name == "cast":
            above = writer.test("greater", operand, writer.literal(dtype.type(-(2**30))))
            below = writer.test("less", operand, writer.literal(dtype.type(2**30)))
            is_safe = writer.test("logical_and", above, below)
        else:
            is_safe = writer.test("greater", operand, writer.literal(dtype.type(0)))
        self._doubt(self._converted("cast", writer.test("logical_not", is_safe), np.dtype("I")))

    def _stop_if_in_doubt(self, number: int, line: str, restore: Callable[[], None]) -> None:
        if not self.doubts:
            return
        writer = self.writer
        narrow, wide = (self._converted("cast", bits, BOOL) for bits in self.doubts.values())
        in_doubt = writer.test("logical_or", narrow, wide)
        with writer.inside(partial(If, in_doubt)):
            restore()
            for place, value in enumerate((writer.let(str(number + 1)), line)):
                writer.body.append(
                    Store(len(self.buffers), INT64, f"2 * {self.item} + {place}", value)
                )
        writer.body.append(Exit(in_doubt))


def _index(access: Access, at: list[str], part: int) -> str:
    offset = access.offset + sum(part * stride for stride in access.strides[len(at) :])
    terms = [f"{index} * {stride}" for index, stride in zip(at, access.strides) if stride]
    return " + ".join([*terms, str(offset)])
