"""A writer of program statements, and the accumulators that reductions are made of."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from afjit.ir.dtypes import BOOL, INT64, DType, extreme
from afjit.ir.ops import OPS, Op, signature
from afjit.ir.program import Apply, Assign, Expression, Let, Literal, Statement

#: The names that hold a reduction's result so far. The last is the result itself.
State = Sequence[str]


class Writer:
    def __init__(self) -> None:
        self.body: list[Statement] = []
        self.dtypes: dict[str, DType] = {}
        self.local_arrays: list[tuple[DType, int]] = []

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

    def local_array(self, dtype: DType, length: int) -> int:
        self.local_arrays.append((dtype, length))
        return len(self.local_arrays) - 1

    @contextmanager
    def inside(self, make: Callable[[tuple[Statement, ...]], Statement]) -> Iterator[None]:
        """Collect the statements of a `with` block as the body of a loop or a condition."""
        outside, self.body = self.body, []
        yield
        outside.append(make(tuple(self.body)))
        self.body = outside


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

    def finish(self) -> State:
        """This work-item's state after its last element."""
        return [self.total]

    def combine(self, one: State, other: State) -> State:
        return [self.writer.apply(self.op, *one, *other)]


class Product(Fold):
    """A real product, whose factors must be taken in order."""

    def add(self, *operands: str) -> None:
        # Intel's CPU compiler reorders a loop that it recognises as a product. This hides it.
        writer = self.writer
        product = writer.apply(self.op, self.total, *operands)
        spoilt = writer.test("isnan", self.total)
        writer.assign(self.total, writer.apply("where", spoilt, self.total, product))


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

    def finish(self) -> State:
        writer = self.writer
        # Past an infinity the error is NaN, and the plain total is the answer.
        mended = writer.apply("add", self.total, self.error)
        usable = writer.test("isfinite", self.error)
        return [writer.apply("where", usable, mended, self.total)]


class Pick(Fold):
    """The position of an extreme. NaN beats every number, and the lowest position wins a tie."""

    def __init__(self, writer: Writer, op: Op, dtype: DType, first: str | None) -> None:
        """With `first`, positions rise from that one, so a later value never wins a tie."""
        super().__init__(writer, op, dtype)
        self.rising = first is not None
        self.position = writer.let(first) if first else writer.literal(extreme(INT64, largest=True))

    def add(self, *operands: str) -> None:
        state, meet = self.finish(), self._later if self.rising else self.combine
        for name, value in zip(state, meet(state, operands)):
            self.writer.assign(name, value)

    def finish(self) -> State:
        return [self.total, self.position]

    def combine(self, one: State, other: State) -> State:
        (best, place), (value, position), test = one, other, self.writer.test
        better = test("less" if self.op.name == "minimum" else "greater", value, best)
        tied = test("equal", value, best)
        if self.writer.dtypes[value].kind in "fc":
            new, old = test("isnan", value), test("isnan", best)
            better = test("logical_and", test("logical_or", better, new), test("logical_not", old))
            tied = test("logical_or", tied, test("logical_and", new, old))
        earlier = test("logical_and", tied, test("less", position, place))
        return self._either(test("logical_or", better, earlier), other, one)

    def _later(self, one: State, other: State) -> State:
        """`combine`, where `other` is known to have the higher position."""
        best, value, test = one[0], other[0], self.writer.test
        loses = test("greater_equal" if self.op.name == "minimum" else "less_equal", value, best)
        if self.writer.dtypes[value].kind in "fc":
            loses = test("logical_or", loses, test("isnan", best))
        return self._either(loses, one, other)

    def _either(self, condition: str, chosen: State, otherwise: State) -> State:
        return [self.writer.apply("where", condition, *pair) for pair in zip(chosen, otherwise)]
