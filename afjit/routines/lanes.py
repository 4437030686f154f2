"""Work under a mask. It runs on every element, and those that are left out must not warn."""

from collections.abc import Sequence

import numpy as np

from afjit.arrays.array import Array
from afjit.arrays.maps import choose
from afjit.ir.dtypes import NUMBERS, DType

Operand = Array | np.ndarray | np.generic | complex

_NEVER_WARN = frozenset(
    getattr(np, name)
    for name in """negative positive fabs conjugate rint floor ceil trunc copysign minimum maximum
    fmin fmax isnan isinf isfinite signbit equal not_equal logical_and logical_or logical_xor
    logical_not""".split()
)
_ORDERINGS = (np.less, np.less_equal, np.greater, np.greater_equal)
_DIVISIONS = (np.floor_divide, np.remainder, np.fmod, np.divmod, np.reciprocal)


def _may_warn(ufunc: np.ufunc, inputs: Sequence[DType]) -> bool:
    kinds = {dtype.kind for dtype in inputs}
    if ufunc in _NEVER_WARN or (ufunc in _ORDERINGS and "c" not in kinds):
        return False
    return ufunc in _DIVISIONS or not kinds <= set("iub")


def _harmless(
    ufunc: np.ufunc, operands: Sequence[Operand], inputs: Sequence[DType]
) -> float | None:
    """A value for the array operands at which the ufunc, with its other operands, is quiet."""
    kinds = {x.dtype.kind for x in operands if type(x) not in NUMBERS}  # type: ignore[union-attr]
    for value in (1, 0, np.nan) if kinds <= set("fc") else (1, 0):
        try:
            with np.errstate(all="raise"):
                pairs = zip(operands, inputs)
                ufunc(*[np.full(2, x if type(x) in NUMBERS else value, t) for x, t in pairs])
        except (ArithmeticError, ValueError):
            continue
        return value
    return None


def quietened(
    ufunc: np.ufunc, operands: Sequence[Operand], inputs: Sequence[DType], mask: Operand
) -> list[Operand] | None:
    """The operands with a harmless value where `mask` is false, or None if there is none.

    `inputs` are the types that the ufunc computes in.
    """
    if not _may_warn(ufunc, inputs):
        return list(operands)
    value = _harmless(ufunc, operands, inputs)
    if value is None:
        return None
    return [
        x if type(x) in NUMBERS else choose(mask, x, x.dtype.type(value))  # type: ignore[union-attr]
        for x in operands
    ]


def cast(value: Array, dtype: DType, mask: Operand) -> Array:
    """`value.astype(dtype)` where `mask` is true, and anything elsewhere."""
    if value.dtype == dtype:
        return value
    if value.dtype.kind in "fc" or dtype == np.float16:
        if not np.can_cast(value.dtype, dtype):
            value = choose(mask, value, value.dtype.type(0))
    return value.astype(dtype)
