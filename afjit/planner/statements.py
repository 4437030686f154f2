"""A writer of program statements, and the accumulators that reductions are made of."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from afjit.ir.dtypes import BOOL, INT64, DType, extreme
from afjit.ir.ops import OPS, Op, signature
from afjit.ir.program import Apply, Assign, Exchange, Expression, Let, Literal, Statement


class Writer:
    def __init__(self) -> None:
        self.body: list[Statement] = []
        self.dtypes: dict[str, DType] = {}

    def name(self, dtype: DType) -> str:
        name = f"v{len(self.dtypes)}"
        self.dtypes[name] = dtype
        return name

    def let(self, value: Expression, dtype: DType = INT64) -> str:
        name = self.name(dtype)
        self.body.append(Let(name, dtype, value))
        return name

    def literal(self, value: np.generic) -> str:
        return self.let(Literal(value.dtype, value.tobytes()), value.dtype)

    def apply(self, op: Op | str, *operands: str) -> str:
        """An op whose result has the type of its last operand."""
        return self._typed(op, operands, self.dtypes[operands[-1]])

    def test(self, op: str, *operands: str) -> str:
        return self._typed(op, operands, BOOL)

    def _typed(self, op: Op | str, operands: tuple[str, ...], output: DType) -> str:
        inputs = tuple([self.dtypes[operand] for operand in operands])
        typed = signature(OPS[op] if isinstance(op, str) else op, inputs, output)
        return self.let(Apply(typed, operands), output)

    def assign(self, name: str, value: str) -> None:
        self.body.append(Assign(name, value))

    def exchange(self, name: str, distance: int) -> str:
        return self.let(Exchange(name, distance), self.dtypes[name])

    @contextmanager
    def inside(self, make: Callable[[tuple[Statement, ...]], Statement]) -> Iterator[None]:
        """Collect the statements of a `with` block as the body of a loop or a condition."""
        outside, self.body = self.body, []
        yield
        outside.append(make(tuple(self.body)))
        self.body = outside


def distances(lanes: int) -> list[int]:
    """The steps of a butterfly, after which every lane has met every other."""
    return [1 << bit for bit in range(lanes.bit_length() - 1)]


class Fold:
    """Accumulates with an op that may be applied in any order."""

    def __init__(self, writer: Writer, op: Op, dtype: DType) -> None:
        assert op.identity is not None
        self.writer, self.op = writer, op
        self.total = writer.literal(op.identity(dtype))

    def begin_block(self) -> None:
        pass

    def add(self, *operands: str) -> None:
        self.writer.assign(self.total, self.writer.apply(self.op, self.total, *operands))

    def end_block(self) -> None:
        pass

    def finish(self, lanes: int) -> str:
        for distance in distances(lanes):
            Fold.add(self, self.writer.exchange(self.total, distance))
        return self.total


class Sum(Fold):
    """A long float sum: plain within a short block, and compensated from block to block.

    Its error does not grow with the length, so it is at least as accurate as a pairwise sum.
    """

    def __init__(self, writer: Writer, op: Op, dtype: DType) -> None:
        super().__init__(writer, op, dtype)
        self.zero = dtype.type(0)
        self.error = writer.literal(self.zero)

    def begin_block(self) -> None:
        self.block = self.writer.literal(self.zero)

    def add(self, *operands: str) -> None:
        self.writer.assign(self.block, self.writer.apply(self.op, self.block, *operands))

    def end_block(self) -> None:
        apply = self.writer.apply
        total = apply("add", self.total, self.block)
        taken = apply("subtract", total, self.total)
        lost = apply(
            "add",
            apply("subtract", self.total, apply("subtract", total, taken)),
            apply("subtract", self.block, taken),
        )
        self.writer.assign(self.error, apply("add", self.error, lost))
        self.writer.assign(self.total, total)

    def finish(self, lanes: int) -> str:
        writer = self.writer
        # Past an infinity the error is NaN, and the plain total is the answer.
        mended = writer.apply("add", self.total, self.error)
        usable = writer.test("isfinite", self.error)
        writer.assign(self.total, writer.apply("where", usable, mended, self.total))
        return super().finish(lanes)


class Pick(Fold):
    """The position of an extreme. NaN beats every number, and the lowest position wins a tie."""

    def __init__(self, writer: Writer, op: Op, dtype: DType, first: str | None) -> None:
        """With `first`, positions rise from that one, so a later value never wins a tie."""
        super().__init__(writer, op, dtype)
        self.rising = first is not None
        self.position = writer.let(first) if first else writer.literal(extreme(INT64, largest=True))

    def add(self, *operands: str) -> None:
        value, position = operands
        if not self.rising:
            return self._meet(value, position)
        writer, test = self.writer, self.writer.test
        loses = test(
            "greater_equal" if self.op.name == "minimum" else "less_equal", value, self.total
        )
        if writer.dtypes[value].kind in "fc":
            loses = test("logical_or", loses, test("isnan", self.total))
        writer.assign(self.total, writer.apply("where", loses, self.total, value))
        writer.assign(self.position, writer.apply("where", loses, self.position, position))

    def _meet(self, value: str, position: str) -> None:
        writer, test = self.writer, self.writer.test
        better = test("less" if self.op.name == "minimum" else "greater", value, self.total)
        tied = test("equal", value, self.total)
        if writer.dtypes[value].kind in "fc":
            new, old = test("isnan", value), test("isnan", self.total)
            better = test("logical_and", test("logical_or", better, new), test("logical_not", old))
            tied = test("logical_or", tied, test("logical_and", new, old))
        earlier = test("logical_and", tied, test("less", position, self.position))
        wins = test("logical_or", better, earlier)
        writer.assign(self.total, writer.apply("where", wins, value, self.total))
        writer.assign(self.position, writer.apply("where", wins, position, self.position))

    def finish(self, lanes: int) -> str:
        exchange = self.writer.exchange
        for distance in distances(lanes):
            self._meet(exchange(self.total, distance), exchange(self.position, distance))
        return self.position
