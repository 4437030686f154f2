"""The operations that a chosen kernel computes itself: those with NumPy's bits in vector code."""

from fractions import Fraction
from functools import cache

import numpy as np

from afjit.ir.extremes import comparisons, ties
from afjit.ir.ops import DIVIDE, Signature, has_numpys_bits
from afjit.kernels.statements import Writer

#: Their templates call functions of the driver, or NumPy's loops for them are as fast.
_LEFT_OUT = ("reciprocal", "bitwise_count", "saturate", "fmin", "fmax", "copysign")
_OF_COMPLEX = "add subtract negative positive conjugate real imag complex cast where".split()
#: The result cannot be found without computing each operand. So a compiler leaves none of them
#: out, and none of their floating-point errors.
NEED_OPERANDS = frozenset(
    """add subtract multiply divide sqrt square reciprocal negative positive absolute fabs
    conjugate floor ceil trunc rint""".split()
)


@cache
def is_exact(typed: Signature, numbers: tuple[bool, ...]) -> bool:
    """`numbers` says which operands are the same at every index, as NumPy's loops notice."""
    name, given = typed.op.name, typed.inputs[-1]
    if name == "cast" and given.char in "lL" and typed.output.char in "fFD":
        return False
    if "c" in (given.kind, typed.output.kind):
        if name in ("multiply", "square"):
            return _multiplies_with_fma(typed, numbers)
        return name in _OF_COMPLEX and not (name == "cast" and typed.output.kind not in "fc")
    if name == "bitcast" or (name == "reciprocal" and given.kind == "f"):
        return True
    if name == "cast" and given.kind == "f" and typed.output == np.uint64:
        return False
    if picks_among_floats(typed):
        return ties(typed, numbers) is not None
    return has_numpys_bits(typed) and typed.op.cost <= DIVIDE and name not in _LEFT_OUT


def extreme(writer: Writer, typed: Signature, numbers: tuple[bool, ...], names: list[str]) -> str:
    """`minimum`, `maximum` or `clip` of floats, with NumPy's choice between two zeros."""
    result, *others = names
    for test, other, keeps in zip(comparisons(typed), others, ties(typed, numbers) or ()):
        wins = writer.test(f"{test}_equal" if keeps else test, result, other)
        wins = writer.test("logical_or", wins, writer.test("not_equal", result, result))
        result = writer.apply("where", wins, result, other)
    return result


def picks_among_floats(typed: Signature) -> bool:
    return typed.op.name in ("minimum", "maximum", "clip") and typed.output.kind == "f"


def _multiplies_with_fma(typed: Signature, numbers: tuple[bool, ...]) -> bool:
    """Whether NumPy rounds a complex product as the kernels' template does."""
    parts = (1 + 1 / np.arange(3.0, 271.0)).astype(typed.output.char.lower())
    factors = [parts.view(typed.output)[start::2].copy() for start in range(len(numbers))]
    operands = [each[0] if alone else each for each, alone in zip(factors, numbers)]
    found = np.atleast_1d(typed.on_host(*operands))
    first, second = np.broadcast_arrays(operands[0], operands[-1], found)[:2]

    def fused(a: np.floating, b: np.floating, c: np.floating) -> np.floating:
        return type(a)(float(Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))))

    return all(
        z.real == fused(a.real, b.real, -(a.imag * b.imag))
        and z.imag == fused(a.real, b.imag, a.imag * b.real)
        for a, b, z in zip(first, second, found)
    )
