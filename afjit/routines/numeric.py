"""NumPy's functions that are short formulas of ufuncs and reductions."""

from operator import index as to_integer
from typing import Any

import numpy as np

from afjit.arrays import arguments, fallback, tracing, values
from afjit.arrays.array import Array, Ours
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.maps import choose
from afjit.arrays.table import implements
from afjit.arrays.writes import assign
from afjit.host import native
from afjit.ir.dtypes import BOOL, FLOAT64, KERNEL_DTYPES, NUMBERS, WEAK, DType
from afjit.routines import exactness, reductions, statistics, ufunc_names as u, ufuncs
from afjit.routines.calculus import cumulative_prod, cumulative_sum, diff, gradient, trapezoid
from afjit.routines.components import complex_of, real_and_imaginary
from afjit.routines.folds import MISSING
from afjit.routines.shapes import diagonal
from afjit.routines.ufuncs import operand_of, store
from afjit.routines.views import axes_of, broadcast_to, permuted

__all__ = [
    "allclose",
    "angle",
    "around",
    "array_equal",
    "average",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "fix",
    "gradient",
    "isclose",
    "isin",
    "isneginf",
    "isposinf",
    "nan_to_num",
    "round",
    "select",
    "sinc",
    "trace",
    "trapezoid",
]

#: Larger powers of ten are not exact, and depend on how they are computed.
_EXACT_DECIMALS = 22
#: Up to this many test values, comparing with each is quicker than a table or a sort.
_FEW_VALUES = 16


def _rounded(x: Any, decimals: int) -> Any:
    if not decimals:
        return u.rint(x)
    scale = float(10 ** abs(decimals))
    return u.rint(x * scale) / scale if decimals > 0 else u.rint(x / scale) * scale


def _round(a: Any, decimals: Any, out: Any) -> Any:
    a, decimals = as_array(a), to_integer(decimals)
    kind = a.dtype.kind
    if kind == "b" or abs(decimals) > _EXACT_DECIMALS or (out is not None and out.dtype != a.dtype):
        raise Unsupported
    if kind == "c":
        a = exactness.as_copied(a) if exactness.NUMPY >= (2, 4) else a.astype(a.dtype, "C")
        result = complex_of(*[_rounded(part, decimals) for part in real_and_imaginary(a)])
    elif kind == "f":
        result = _rounded(a, decimals)
    else:
        result = a.copy("K") if decimals >= 0 else _rounded(a, decimals).astype(a.dtype)
    scaled = decimals < 0 or (decimals > 0 and kind == "f")
    if scaled and kind != "c" and a.ndim > 1 and out is None:
        result = result.astype(a.dtype, "F" if a.flags.fnc else "C", copy=False)
    return result if out is None else store(result, out)


@implements(np.round)
def round(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    return _round(a, decimals, out)


@implements(np.around)
def around(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    return _round(a, decimals, out)


@implements(np.fix)
def fix(x: Any, out: Any = None) -> Any:
    return u.trunc(x, out=out)


def _finite(x: Any, nan: Any, posinf: Any, neginf: Any) -> Any:
    limits, cell = np.finfo(x.dtype), np.empty((), x.dtype)
    result = x
    for found, value in (
        (u.isnan(x), nan),
        (x == np.inf, limits.max if posinf is None else posinf),
        (x == -np.inf, limits.min if neginf is None else neginf),
    ):
        if type(value) not in NUMBERS:
            raise Unsupported
        np.copyto(cell, value)
        result = choose(found, cell[()], result)
    return result


@implements(np.nan_to_num, takes_all=True)
def nan_to_num(
    x: Any, copy: bool | None = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    try:
        if not (copy or type(x) is Array) or fallback.is_small([array := as_array(x)]):
            raise Unsupported
        array = exactness.as_copied(array) if copy else array
        if array.dtype.kind == "c":
            parts = real_and_imaginary(array)
            result = complex_of(*[_finite(part, nan, posinf, neginf) for part in parts])
        elif array.dtype.kind == "f":
            result = _finite(array, nan, posinf, neginf)
        else:
            result = array.copy("K")
    except Unsupported:
        return fallback.run(np.nan_to_num, (x, copy, nan, posinf, neginf), {}, () if copy else [x])
    if not copy:
        assign(array, result)
        result = array
    return result if array.ndim else result[()]


def _close(a: Any, b: Any, rtol: Any, atol: Any, equal_nan: bool) -> Any:
    x, y, rtol, atol = map(operand_of, (a, b, rtol, atol))
    if any([type(limit) in NUMBERS and not np.isfinite(limit) for limit in (rtol, atol)]):
        # For NumPy's warning.
        raise Unsupported
    if type(y) is int:
        y = float(y)
    elif type(y) not in WEAK and y.dtype.kind not in "fc":
        y = y.astype(FLOAT64)
    with np.errstate(invalid="ignore"):
        near = u.less_equal(u.absolute(u.subtract(x, y)), atol + rtol * abs(y))
        result = (near & u.isfinite(y)) | u.equal(x, y)
        return result | (u.isnan(x) & u.isnan(y)) if equal_nan else result


@implements(np.isclose, size="broadcast")
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    return _close(a, b, rtol, atol, equal_nan)


@implements(np.allclose, size="broadcast")
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(_close(a, b, rtol, atol, equal_nan).all())


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    try:
        a, b = as_array(a1), as_array(a2)
    except ValueError:  # a ragged list
        return False
    if a.shape != b.shape:
        return False
    same = a == b
    return bool((same | (u.isnan(a) & u.isnan(b)) if equal_nan else same).all())


@implements(np.select, size="unknown")
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if len(condlist) != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    if not len(condlist):
        raise ValueError("select with an empty condition list is not possible")
    hosts = arguments.for_numpy((list(condlist), [*choicelist, default]), False)
    if hosts is not None and (small := _select_at_once(*hosts)) is not None:
        return values.take(small, True) if values.holdable(small) else small
    conditions = [as_array(condition) for condition in condlist]
    choices = [x if type(x) in WEAK else as_array(x) for x in (*choicelist, default)]
    dtype = np.result_type(*[x if type(x) in WEAK else x.dtype for x in choices])
    for place, condition in enumerate(conditions):
        if condition.dtype != BOOL:
            raise TypeError(f"invalid entry {place} in condlist: should be boolean ndarray")
    *cases, result = [_choice(x, dtype) for x in choices]
    for condition, case in zip(conditions[::-1], cases[::-1]):
        result = ufuncs.where(condition, case, result)
    return result if result.ndim == 1 else as_array(result).astype(dtype, "C", copy=False)[...]


def _select_at_once(conditions: list[object], given: list[object]) -> np.ndarray | None:
    """NumPy's own `select` spends most of a small call on broadcasting. None if it is not small."""
    masks = [np.asarray(each) for each in conditions]
    choices = [x if type(x) in WEAK else np.asarray(x) for x in given]
    if len(masks) + len(choices) > 32 or any([mask.dtype != BOOL for mask in masks]):
        return None
    dtype, whole = np.result_type(*choices), np.broadcast(*masks, *choices)  # type: ignore[arg-type]
    if dtype not in KERNEL_DTYPES or not values.is_small(whole.size):
        return None
    *cases, result = [np.asarray(choice).astype(dtype, copy=False) for choice in choices]
    for mask, case in zip(masks[::-1], cases[::-1]):
        chosen = native.direct(native.WHERE, (mask, case, result))
        result = np.where(mask, case, result) if chosen is None else chosen
    return np.asarray(result, order="C")


def _choice(item: Array | complex, dtype: DType) -> Array | np.generic:
    if not isinstance(item, Ours):
        return np.array([item]).astype(dtype)[0]
    return item if item.dtype is dtype else item.astype(dtype)


@implements(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    z = as_array(z)
    real, imaginary = real_and_imaginary(z) if z.dtype.kind == "c" else (z, 0)
    result = u.arctan2(imaginary, real)
    return result * (180 / np.pi) if deg else result


@implements(np.sinc)
def sinc(x: Any) -> Any:
    x = as_array(x)
    # NumPy's releases differ in what stands in for zero, and older ones lose it in half precision.
    if x.dtype == np.float16 and exactness.is_required():
        return exactness.in_numpy(np.sinc, x)
    turned = np.pi * x
    # So near zero the quotient is exactly one.
    tiny = turned.dtype.type(np.finfo(turned.dtype).eps if turned.dtype.kind == "f" else 1e-20)
    turned = choose(turned == 0, tiny, turned)
    return u.sin(turned) / turned


def _is_infinity(x: Any, infinity: float, out: Any) -> Any:
    x = as_array(x)
    if x.dtype.kind == "c":
        raise TypeError(f"This operation is not supported for {x.dtype} values: it is ambiguous.")
    return u.equal(x, infinity) if out is None else u.equal(x, infinity, out=out)


@implements(np.isposinf)
def isposinf(x: Any, out: Any = None) -> Any:
    return _is_infinity(x, np.inf, out)


@implements(np.isneginf)
def isneginf(x: Any, out: Any = None) -> Any:
    return _is_infinity(x, -np.inf, out)


@implements(np.isin, takes_all=True)
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> Any:
    tests = test_elements
    if isinstance(tests, list | tuple | range) or type(tests) in NUMBERS:
        tests = np.asarray(tests)
    known = not tracing.active if isinstance(tests, Ours) else values.holdable(tests)
    lazy = isinstance(element, Ours) and element.ndim and not fallback.is_small([element])
    if not (lazy and known and kind is None and 0 < tests.size <= _FEW_VALUES):
        arguments = element, tests, assume_unique, invert
        return fallback.run(np.isin, arguments, {"kind": kind}, library=True)
    first, *others = np.asarray(tests).ravel()
    if element.dtype.kind in "iu" and tests.dtype.kind in "iu":
        # A Python integer does not widen the elements that it is compared with.
        first, others = int(first), list(map(int, others))
    found = element == first
    for other in others:
        found = found | (element == other)
    return (~found if invert else found).astype(BOOL, "C", copy=False)


def _spread_weights(weights: Array, a: Array, axis: Any) -> Array:
    """Weights that have only the averaged axes, made to broadcast against `a`."""
    if axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    if weights.shape != tuple([a.shape[each] for each in axis]):
        raise ValueError(
            "Shape of weights must be consistent with shape of a along specified axis."
        )
    ascending = permuted(weights, sorted(range(len(axis)), key=axis.__getitem__))
    return ascending[tuple([slice(None) if each in axis else None for each in range(a.ndim)])]


@implements(np.average)
def average(
    a: Any,
    axis: Any = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: Any = MISSING,
) -> Any:
    a, keepdims = exactness.operand(a), keepdims is not MISSING and keepdims
    axis = None if axis is None else axes_of(axis, a.ndim)
    if weights is None:
        result = statistics.mean(a, axis, keepdims=keepdims)
        total = result.dtype.type(a.size / result.size)
    elif tracing.active:
        # Only NumPy can check, in each replay, that the weights do not sum to zero.
        raise Unsupported
    else:
        weights = exactness.operand(weights)
        if weights.shape != a.shape:
            weights = _spread_weights(weights, a, axis)
        dtype = np.result_type(a.dtype, weights.dtype, *["f8"] * (a.dtype.kind in "iub"))
        total = reductions.sum(weights, axis, dtype, keepdims=keepdims)
        weighted = reductions.sum(u.multiply(a, weights, dtype=dtype), axis, keepdims=keepdims)
        # Both sums read the weights, and the check below needs one of them now.
        if weights.size == a.size:
            values.realise([x for x in (total, weighted) if isinstance(x, Ours)])
        if (total == 0).any():
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        result = weighted / total
    if not returned:
        return result
    return result, total if total.shape == result.shape else broadcast_to(
        total, result.shape
    ).copy()


@implements(np.trace)
def trace(
    a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None, out: Any = None
) -> Any:
    return reductions.sum(diagonal(exactness.operand(a), offset, axis1, axis2), -1, dtype, out)
