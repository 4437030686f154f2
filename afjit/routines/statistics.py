"""Means and variances: the steps that NumPy takes, so that they have its bits and its warnings."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from math import prod

import numpy as np

from afjit.arrays import maps
from afjit.arrays.array import Array, Ours
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.table import Routine, implements
from afjit.ir.dtypes import FLOAT16, FLOAT32, FLOAT64, DType
from afjit.ir.sites import must_check
from afjit.routines import exactness, folds, ufunc_names as u
from afjit.routines.components import real_and_imaginary
from afjit.routines.folds import MISSING
from afjit.routines.reductions import has_nan, into, sum, without_nan
from afjit.routines.views import axes_of, broadcast_to

__all__ = ["mean", "nanmean", "nanstd", "nanvar", "std", "var"]

Axis = int | tuple[int, ...] | None
#: True, or which elements count.
Where = Array | bool
Kind = DType | type | str | None
Result = Array | np.number


def _check_inexact(dtype: Kind, out: Array | None) -> None:
    """A mean or a variance of another type has rules and errors that are left to NumPy."""
    for given in (dtype, getattr(out, "dtype", None)):
        if given is not None and np.dtype(given).char not in "efdFD":
            raise Unsupported


def _is_numpys(out: Array | None, where: Where) -> bool:
    """NumPy sums into `out` and piece by piece under `where`, which no fused sum repeats."""
    return (out is not None or (where is not MISSING and where is not True)) and (
        exactness.is_required()
    )


def _given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not MISSING}


def _count(a: Array, axis: Axis, keepdims: bool, where: Where) -> Result:
    """How many elements go into each result."""
    if where is True:
        return np.intp(prod([a.shape[axis] for axis in axes_of(axis, a.ndim)]))
    return sum(broadcast_to(where, a.shape), axis, keepdims=keepdims)


def _divide(total: Result, count: Result, quietly: bool) -> Result:
    """As NumPy's means do it: in the wider of the two types, then back to that of the total."""
    dtype = total.dtype
    narrow = dtype == FLOAT32 and isinstance(total, Ours) and isinstance(count, np.generic)
    if narrow and (single := count.astype(FLOAT32)) == count:
        count = single  # the same quotient, without the conversions
    with np.errstate(invalid="ignore", divide="ignore") if quietly else nullcontext():
        quotient = total / count
    return quotient if quotient.dtype == dtype else quotient.astype(dtype)


def _accumulator(a: Array, dtype: Kind) -> Kind:
    return FLOAT64 if dtype is None and a.dtype.kind in "iub" else dtype


def _present(a: Array, where: Where) -> Array:
    return ~u.isnan(a) if where is True else ~u.isnan(a) & where


def _mean(a: Array, axis: Axis, dtype: Kind, keepdims: bool, where: Where, nan: bool) -> Result:
    """With `nan`, NaN does not count."""
    count = _count(a, axis, keepdims, _present(a, where) if nan else where)
    half = dtype is None and a.dtype == FLOAT16 and not nan
    dtype = FLOAT32 if half else _accumulator(a, dtype)
    total = sum(without_nan(a, 0) if nan else a, axis, dtype, keepdims=keepdims, where=where)
    # A lone half-precision mean is rounded once, and an array of them twice.
    result = total / count if half and not total.ndim else _divide(total, count, nan)
    if (isinstance(count, np.generic) or has_nan(result)) and (count == 0).any():
        stop = "." * (exactness.NUMPY < (2, 4) and not nan)
        warnings.warn(f"Mean of empty slice{stop}", RuntimeWarning, stacklevel=3)
    return result.astype(FLOAT16) if half else result


def _averaging(original: Callable[..., object], skip_nan: bool) -> Routine:
    def mean(
        a: Array,
        axis: Axis = None,
        dtype: Kind = None,
        out: Array | None = None,
        keepdims: bool = MISSING,
        *,
        where: Where = MISSING,
    ) -> Result:
        if must_check():
            raise Unsupported
        if _is_numpys(out, where):
            options = _given(keepdims=keepdims, where=where)
            return exactness.in_numpy(original, a, axis, dtype, out=out, **options)
        if skip_nan:
            _check_inexact(dtype, out)
        a, axis, where = folds.unselect(a, axis, keepdims, where)
        return into(_mean(a, axis, dtype, keepdims, where, skip_nan and a.dtype.kind in "fc"), out)

    return implements(original)(mean)


def _squares(apart: Array, nan: bool) -> Array:
    if nan and apart.dtype.kind == "c":
        return real_and_imaginary(apart * apart.conj())[0]
    # NumPy's choice of ufunc shows in the warning of an overflow.
    square = u.square if exactness.NUMPY >= (2, 4) and not nan else lambda x: x * x
    if apart.dtype.kind != "c":
        return square(apart)
    real, imaginary = real_and_imaginary(apart)
    return square(real) + square(imaginary)


def _variance(
    a: Array,
    axis: Axis,
    dtype: Kind,
    ddof: float,
    keepdims: bool,
    where: Where,
    mean: Result | None,
    nan: bool,
) -> Result:
    """With `nan`, NaN does not count."""
    a = exactness.as_copied(a) if nan else a
    counted, dtype = _present(a, where) if nan else where, _accumulator(a, dtype)
    a = without_nan(a, 0) if nan else a
    if mean is None:
        total = sum(a, axis, dtype, keepdims=True, where=where)
        mean = _divide(total, _count(a, axis, True, counted), nan)
    apart = a - mean
    if nan:
        apart = as_array(apart).astype(a.dtype, copy=False)
    if counted is not True:
        apart = maps.choose(counted, apart, apart.dtype.type(0))
    total = sum(_squares(apart, nan), axis, dtype, keepdims=keepdims, where=where)
    freedom = np.maximum(_count(a, axis, keepdims, counted) - ddof, 0)
    result = _divide(total, freedom, nan)
    if nan:
        result = maps.choose(freedom > 0, result, np.array(np.nan, result.dtype)[()])
    known = isinstance(freedom, np.generic)
    if (known or has_nan(result)) and (freedom <= 0).any():
        message = "Degrees of freedom <= 0 for slice" + "." * nan
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return result


def _spreading(original: Callable[..., object], skip_nan: bool, root: bool) -> Routine:
    def spread(
        a: Array,
        axis: Axis = None,
        dtype: Kind = None,
        out: Array | None = None,
        ddof: float = 0,
        keepdims: bool = MISSING,
        *,
        where: Where = MISSING,
        mean: Result | None = MISSING,
        correction: float = MISSING,
    ) -> Result:
        if correction is not MISSING:
            if ddof != 0:
                raise ValueError("ddof and correction can't be provided simultaneously.")
            ddof = correction
        if must_check():
            raise Unsupported
        if _is_numpys(out, where) or (exactness.is_required() and not np.size(a)):
            options = _given(ddof=ddof, keepdims=keepdims, where=where, mean=mean)
            return exactness.in_numpy(original, a, axis, dtype, out=out, **options)
        _check_inexact(dtype, out if skip_nan else None)
        if mean is MISSING:
            mean = None
        else:
            a = exactness.operand(a)[...]
        a, axis, where = folds.unselect(a, axis, keepdims, where)
        nan = skip_nan and a.dtype.kind in "fc"
        result = _variance(a, axis, dtype, ddof, keepdims, where, mean, nan)
        return into(np.sqrt(result) if root else result, out)

    return implements(original)(spread)


mean = _averaging(np.mean, skip_nan=False)
nanmean = _averaging(np.nanmean, skip_nan=True)
var = _spreading(np.var, skip_nan=False, root=False)
std = _spreading(np.std, skip_nan=False, root=True)
nanvar = _spreading(np.nanvar, skip_nan=True, root=False)
nanstd = _spreading(np.nanstd, skip_nan=True, root=True)
