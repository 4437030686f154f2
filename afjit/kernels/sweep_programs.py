"""The program for one compiled stage of a chosen kernel. `sweeps.py` says what the stages are.

A program's buffers are the group's and then the scratch memory. `p0` and `p1` are the start and the
end of the range, in units. The scratch memory begins with a word that the program sets if the
interpreter has to repeat the range.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__

from afjit.ir.dtypes import INT64, DType, Shape, component
from afjit.ir.ops import OPS, signature
from afjit.ir.program import Apply, Load, Loop, Program, Quotient, Store
from afjit.kernels import exact, forms
from afjit.kernels.forms import FROM_MEMORY, Access, Group, Value
from afjit.kernels.statements import Writer

#: A last axis up to this length is written out.
_SHORT_AXIS = 4
_VECTOR = 64 if __cpu_features__.get("AVX512F") else 32

#: A buffer, an offset in bytes, the bytes for each index before the range, and those within it.
Location = tuple[int, int, int, int]


class Staged(NamedTuple):
    group: Group
    #: The elements of a unit.
    unit: int
    #: By value: its stage, and where it is if it is in memory.
    stage_of: dict[int, int]
    locations: dict[int, Location]


class StageWriter:
    """Writes one program: a loop over the lines of its range, and in that one along a line."""

    def __init__(self, staging: Staged, stage: int) -> None:
        self.staging, self.stage, self.values = staging, stage, staging.group.values
        self.writer, self.scratch = Writer(), staging.group.buffers
        self.known: dict[Load | Apply, str] = {}
        #: By type: bits that make the compiler keep some values, and those that ask for a repeat.
        self.sinks: dict[DType, str] = {}
        self.doubts: str | None = None

    def may_stop(self, number: int) -> bool:
        typed = self.values[number].signature
        return typed is not None and typed.warns

    def program(
        self,
        members: list[int],
        kept: list[int],
        stores: list[forms.Store],
        saved: dict[tuple[int, int], int],
    ) -> Program:
        writer, unit = self.writer, self.staging.unit
        read = {given for number in members for given in self.values[number].inputs}
        self.needed = sorted({*members, *read, *[store.value for store in stores]})
        self.kept, self.stores, self.saved = kept, stores, saved
        self.droppable = self._droppable(members)
        for number in self.needed:
            if self.values[number].kind == "number":
                self._value(number, {}, "0")
        for number in self.droppable:
            bits = np.dtype(f"u{component(self.values[number].dtype).itemsize}")
            self.sinks[bits] = self.sinks.get(bits) or writer.literal(bits.type(0))
        if any(_truncates(self.values[number]) for number in members):
            self.doubts = writer.literal(np.uint32(0))
        tail = self.staging.group.tail
        self._lines(list(tail[:-1] if unit > 1 else tail))
        for place, (dtype, sink) in enumerate(self.sinks.items(), 1):
            writer.body.append(Store(self.scratch, dtype, str(8 * place // dtype.itemsize), sink))
        if self.doubts:
            writer.body.append(Store(self.scratch, np.dtype(np.uint32), "0", self.doubts))
        return Program(self.scratch + 1, 2, (), 0, tuple(writer.body), alone=True)

    def _droppable(self, members: list[int]) -> list[int]:
        """The values that may warn, and that a compiler might not compute at every index."""
        needed, found = {*self.kept, *[store.value for store in self.stores]}, []
        for number in reversed(members):
            value = self.values[number]
            if value.signature is None or value.dtype.kind not in "fc":
                continue
            if value.signature.warns and number not in needed:
                found.append(number)
                needed.add(number)
            keeps_kind = all(given.kind == value.dtype.kind for given in value.signature.inputs)
            name = value.signature.op.name
            if number in needed and keeps_kind and (name in exact.NEED_OPERANDS or name == "cast"):
                needed.update(value.inputs)
        return found

    def _lines(self, tail: list[int]) -> None:
        writer = self.writer
        if not tail:
            return self._along([], "p0", "p1", "p0")
        row = tail.pop()
        first = writer.let(Quotient("p0", str(row)))
        end = writer.let(Quotient(f"p1 + {row - 1}", str(row)))
        line = writer.name(INT64)
        with writer.inside(partial(Loop, line, first, end, "1")):
            indices: list[str] = []
            rest = line
            for extent in reversed(tail):
                quotient = writer.let(Quotient(rest, str(extent)))
                indices.insert(0, writer.let(f"{rest} - {quotient} * {extent}"))
                rest = quotient
            start, stop = (writer.let(f"{bound} - {line} * {row}") for bound in ("p0", "p1"))
            low, high = writer.let(f"max({start}, 0)"), writer.let(f"min({stop}, {row})")
            self._along([rest, *indices], low, high, start)

    def _along(self, indices: list[str], low: str, high: str, origin: str) -> None:
        """`origin` is the index along this line at which the range would start.

        The compiler ends a vector loop with a scalar one. Where nothing is overwritten, one more
        vector that overlaps the last is faster.
        """
        writer, width = self.writer, self._lanes()
        if any(store.overwrites for store in self.stores) or self.staging.unit > _SHORT_AXIS:
            return self._stretch(indices, low, writer.let(f"{high} - {low}"), origin)
        count = writer.let(f"{high} - {low}")
        rest = writer.let(f"({count} & {width - 1}) * ({count} > {width})")
        turn, turns = writer.name(INT64), writer.let(f"1 + ({rest} > 0)")
        with writer.inside(partial(Loop, turn, "0", turns, "1")):
            first = writer.let(f"{low} + {turn} * ({count} - {width})")
            length = writer.let(f"(1 - {turn}) * ({count} - {rest}) + {turn} * {width}")
            self._stretch(indices, first, length, origin)

    def _lanes(self) -> int:
        kinds = [self.values[number] for number in self.needed]
        moved = [each.dtype.itemsize for each in kinds if each.kind == "load"]
        moved += [
            self.values[n].dtype.itemsize for n in (*self.kept, *[s.value for s in self.stores])
        ]
        return _VECTOR // min(moved)

    def _stretch(self, indices: list[str], first: str, count: str, origin: str) -> None:
        """Every index in the loop is a base, a multiple of its counter and a constant. The compiler
        then sees which elements are neighbours."""
        writer, unit = self.writer, self.staging.unit
        self.along, self.bases = writer.name(INT64), {}
        accesses = [self.values[n].access for n in self.needed] + [s.access for s in self.stores]
        for strides in dict.fromkeys(access.strides for access in accesses if any(access.strides)):
            self.bases[strides] = writer.let(_sum([*indices, first], strides))
        self.in_range = writer.let(f"({first} - {origin}) * {unit}")
        self.in_piece = writer.let(f"{self.in_range} + p0 * {unit}")
        self.rank = len(indices) + 1
        along = partial(Loop, self.along, "0", count, "1")
        if unit <= _SHORT_AXIS:
            with writer.inside(partial(along, independent=self._suits_vectors())):
                self._elements([str(part) for part in range(unit)])
            return
        part = writer.name(INT64)
        with (
            writer.inside(along),
            writer.inside(partial(Loop, part, "0", str(unit), "1", independent=True)),
        ):
            self._elements([part])

    def _suits_vectors(self) -> bool:
        """The compiler stores a vector with gaps lane by lane, which only much work pays for."""
        spread = sum(abs(store.access.strides[self.rank - 1]) > 1 for store in self.stores)
        spread += len(self.kept) * (self.staging.unit > 1)
        typed = [self.values[number].signature for number in self.needed]
        return sum(each.op.cost for each in typed if each) > 8 * spread or not spread

    def _index(self, access: Access, part: str) -> str:
        if not any(access.strides):
            return str(access.offset)
        inside = _sum([self.along, part], access.strides[self.rank - 1 :])
        return f"{self.bases[access.strides]} + {inside} + {access.offset}"

    def _in_order(self, base: str, offset: int, part: str) -> str:
        return f"{base} + {self.along} * {self.staging.unit} + {part} + {offset}"

    def _elements(self, parts: list[str]) -> None:
        """All loads come before any store, so that the compiler can shuffle whole vectors."""
        later = []
        for part in parts:
            names: dict[int, str] = {}
            for number in self.needed:
                names[number] = self._value(number, names, part)
            for number in self.droppable:
                self._sink(names[number])
            for number in self.kept:
                later.append(
                    self._to_register(self.staging.locations[number][1], part, names[number])
                )
            for store in self.stores:
                buffer, dtype = store.access.buffer, self.values[store.value].dtype
                index = self._index(store.access, part)
                if store.origin in self.saved:
                    old = self._once(Load(buffer, dtype, index), dtype)
                    later.append(self._to_register(self.saved[store.origin], part, old))
                later.append(Store(buffer, dtype, index, names[store.value]))
        self.writer.body += later

    def _to_register(self, offset: int, part: str, name: str) -> Store:
        dtype = self.writer.dtypes[name]
        return Store(
            self.scratch, dtype, self._in_order(self.in_range, offset // dtype.itemsize, part), name
        )

    def _value(self, number: int, names: dict[int, str], part: str) -> str:
        value, staging = self.values[number], self.staging
        buffer, dtype = value.access.buffer, value.dtype
        if value.kind == "count":
            return self.writer.let(self._index(value.access, part))
        if value.kind in FROM_MEMORY:
            return self._once(Load(buffer, dtype, self._index(value.access, part)), dtype)
        if staging.stage_of[number] < self.stage:
            buffer, offset, advance, size = staging.locations[number]
            index = self._in_order(
                self.in_piece if advance else self.in_range, offset // size, part
            )
            return self._once(Load(buffer, dtype, index), dtype)
        operands = [names[given] for given in value.inputs]
        if value.signature is None:
            return self._once(Load(buffer, dtype, operands[0]), dtype)
        if exact.picks_among_floats(value.signature):
            return exact.extreme(
                self.writer, value.signature, staging.group.numbers(value), operands
            )
        if _widens_a_long(value):
            return self._as_double(operands[0])
        if _truncates(value):
            return self._truncated(operands[0], dtype)
        return self._once(Apply(value.signature, tuple(operands)), dtype)

    def _once(self, value: Load | Apply, dtype: DType) -> str:
        if value not in self.known:
            self.known[value] = self.writer.let(value, dtype)
        return self.known[value]

    def _converted(self, op: str, name: str, dtype: DType) -> str:
        return self._once(
            Apply(signature(OPS[op], (self.writer.dtypes[name],), dtype), (name,)), dtype
        )

    def _add_bits(self, total: str, bits: str) -> None:
        self.writer.assign(total, self.writer.apply("bitwise_or", total, bits))

    def _sink(self, name: str) -> None:
        dtype = self.writer.dtypes[name]
        real, bits = component(dtype), np.dtype(f"u{component(dtype).itemsize}")
        parts = (
            [name] if real == dtype else [self._converted(p, name, real) for p in ("real", "imag")]
        )
        for part in parts:
            self._add_bits(self.sinks[bits], self._converted("bitcast", part, bits))

    def _as_double(self, name: str) -> str:
        """A plain cast calls the driver's library. Each half is exact, and their sum rounds."""
        writer, dtype, real = self.writer, self.writer.dtypes[name], np.dtype(np.float64)
        bits = self._converted("bitcast", name, np.dtype(np.uint64))
        flip = writer.literal(np.uint64(1 << 63 if dtype.kind == "i" else 0))
        high = writer.apply(
            "right_shift", writer.apply("bitwise_xor", bits, flip), writer.literal(np.uint64(32))
        )
        low = writer.apply("bitwise_and", bits, writer.literal(np.uint64(2**32 - 1)))
        high, low = (
            self._converted(
                "bitcast",
                writer.apply("bitwise_or", half, writer.literal(np.float64(scale).view(np.uint64))),
                real,
            )
            for half, scale in ((high, 2.0**84), (low, 2.0**52))
        )
        bias = writer.literal(np.float64(2**84 + 2**52 + 2**63 * (dtype.kind == "i")))
        return writer.apply("add", writer.apply("subtract", high, bias), low)

    def _truncated(self, name: str, dtype: DType) -> str:
        """Only int32 has a vector instruction. Its lowest value stands for all that do not fit."""
        writer, narrow = self.writer, self._converted("cast", name, np.dtype(np.int32))
        is_lost = writer.test("equal", narrow, writer.literal(np.int32(-(2**31))))
        assert self.doubts is not None
        self._add_bits(self.doubts, self._converted("cast", is_lost, np.dtype(np.uint32)))
        return self._converted("cast", narrow, dtype)


def _widens_a_long(value: Value) -> bool:
    typed = value.signature
    is_long = typed is not None and typed.inputs[0].char in "lL"
    return is_long and typed is not None and typed.op.name == "cast" and value.dtype == np.float64


def _truncates(value: Value) -> bool:
    typed = value.signature
    is_cast = typed is not None and typed.op.name == "cast" and typed.inputs[0].kind == "f"
    return is_cast and value.dtype.kind in "iu"


def _sum(indices: list[str], strides: Shape) -> str:
    return " + ".join([f"{index} * {step}" for index, step in zip(indices, strides) if step]) or "0"
