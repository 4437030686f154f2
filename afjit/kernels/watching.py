"""Floating-point errors in the kernels of a whole graph. OpenCL has no flags for them.

An error is a NaN or an infinity that no operand had. Those flow through arithmetic, so a kernel
tests only the values where they flow no further, and looks for their origin if it finds one.
"""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from afjit.ir.dtypes import BOOL
from afjit.ir.ops import Signature
from afjit.ir.program import If, Store
from afjit.kernels.statements import Writer

#: Each watched operation has a byte for each of NumPy's errors, in NumPy's order.
DIVIDE, OVERFLOW, UNDERFLOW, INVALID = ERRORS = range(4)
#: Which operands' NaN or infinity shows in the result.
SHOWS = dict.fromkeys(("add", "subtract", "multiply"), (0, 1)) | dict.fromkeys(
    "divide sqrt square negative positive absolute fabs floor ceil trunc rint".split(), (0,)
)
#: An infinite result is a division by zero if this operand is zero, or with None in any case.
_POLES: dict[str, int | None] = {
    **dict.fromkeys(("divide", "floor_divide", "reciprocal"), -1),
    **dict.fromkeys(("power", "float_power", "whole_power", "inexact_power"), 0),
    **dict.fromkeys(("log", "log2", "log10", "log1p", "arctanh")),
}


class Watch(NamedTuple):
    """An operation that has been written, with the names of its values."""

    signature: Signature
    slot: int
    result: str
    operands: Sequence[str]
    #: Where this is false, the operands are zeros that stand for nothing.
    guard: str | None


def can_watch(typed: Signature) -> bool:
    return typed.warns and (typed.output.kind in "fc" or typed.inputs[-1].kind != "c")


def look_for_errors(writer: Writer, watches: Sequence[Watch], buffer: int) -> None:
    """Write the tests for operations that are all in scope. They set bytes of `buffer`."""
    shown = {w.operands[n] for w in watches for n in SHOWS.get(w.signature.op.name, ())}
    tests = [_is_suspect(writer, watch) for watch in watches if watch.result not in shown]
    if not tests:
        return
    is_suspect = reduce(partial(writer.test, "logical_or"), tests)
    with writer.inside(partial(If, is_suspect, rare=True)):
        raised = writer.literal(np.True_)
        for watch in watches:
            for error, conditions in _errors(writer, watch).items():
                conditions += [watch.guard] if watch.guard else []
                has_happened = reduce(partial(writer.test, "logical_and"), conditions)
                with writer.inside(partial(If, has_happened)):
                    place = str(len(ERRORS) * watch.slot + error)
                    writer.body.append(Store(buffer, BOOL, place, raised))


def _is_suspect(writer: Writer, watch: Watch) -> str:
    typed, last = watch.signature, watch.operands[-1]
    if typed.output.kind in "fc":
        return writer.test("logical_not", writer.test("isfinite", watch.result))
    if typed.inputs[-1].kind != "f":
        return _is_zero(writer, last)
    # NumPy converts through the processor's signed integers, of 32 or 64 bits.
    size, signed = typed.output.itemsize, typed.output.kind == "i"
    bits = 64 if size == 8 or (size == 4 and not signed) else 32
    limit = min(2.0 ** (bits - (signed or size < 8)), float(np.finfo(typed.inputs[-1]).max))
    bound = writer.literal(typed.inputs[-1].type(limit))
    fits = writer.test("less_equal", writer.apply("absolute", last), bound)
    return writer.test("logical_not", fits)


def _is_zero(writer: Writer, value: str) -> str:
    return writer.test("equal", value, writer.literal(writer.dtypes[value].type(0)))


def _errors(writer: Writer, watch: Watch) -> dict[int, list[str]]:
    """For each error, the conditions that all hold where it has happened."""
    typed, name = watch.signature, watch.signature.op.name
    if typed.output.kind not in "fc":
        return {INVALID if name == "cast" else DIVIDE: [_is_suspect(writer, watch)]}
    inexact = [each for each in watch.operands if writer.dtypes[each].kind in "fc"]
    numbers = [writer.test("equal", each, each) for each in inexact]
    errors = {INVALID: [writer.test("isnan", watch.result), *numbers]}
    grew = [writer.test("isinf", watch.result), *[writer.test("isfinite", x) for x in inexact]]
    if name not in _POLES:
        return errors | {OVERFLOW: grew}
    if (place := _POLES[name]) is None:
        return errors | {DIVIDE: grew}
    is_pole = _is_zero(writer, watch.operands[place])
    return errors | {
        DIVIDE: [*grew, is_pole],
        OVERFLOW: [*grew, writer.test("logical_not", is_pole)],
    }
