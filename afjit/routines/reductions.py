"""NumPy's reductions and scans."""

import warnings
from math import prod as product
from typing import Any

import numpy as np

from afjit.arrays import maps, tracing, values
from afjit.arrays.array import Array, Ours
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.table import implements
from afjit.ir.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64
from afjit.ir.sites import must_check
from afjit.routines import folds, ufuncs
from afjit.routines.folds import MISSING
from afjit.routines.views import axes_of, broadcast_to


def _out(result: Any, out: Any) -> Any:
    return result if out is None else ufuncs.store(result, out, "unsafe")


def _needs_warning(result: Any) -> bool:
    """Whether a result has a NaN that NumPy may warn of."""
    if tracing.here() or result.dtype.kind not in "fc":
        return False
    return bool(np.isnan(values.read(result) if isinstance(result, Ours) else result).any())


def _check_inexact(dtype: Any, out: Any) -> None:
    """A mean or a variance of another type has rules and errors that are left to NumPy."""
    for given in (dtype, getattr(out, "dtype", None)):
        if given is not None and np.dtype(given).char not in "efdFD":
            raise Unsupported


def _summing(original: Any, ufunc: Any, nan_is: int | None = None) -> Any:
    def reduction(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = MISSING,
        initial: Any = MISSING,
        where: Any = MISSING,
    ) -> Any:
        if nan_is is not None:
            a = _without_nan(as_array(a), nan_is)
        return folds.reduce(ufunc, a, axis, dtype, out, keepdims, initial, where)

    return _named(original, reduction)


def _bounding(original: Any, ufunc: Any) -> Any:
    def reduction(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = MISSING,
        initial: Any = MISSING,
        where: Any = MISSING,
    ) -> Any:
        result = folds.reduce(ufunc, a, axis, None, out, keepdims, initial, where)
        if ufunc in (np.fmin, np.fmax) and _needs_warning(result):
            warnings.warn("All-NaN slice encountered", RuntimeWarning, stacklevel=2)
        return result

    return _named(original, reduction)


def _logical(original: Any, ufunc: Any) -> Any:
    def reduction(
        a: Any, axis: Any = None, out: Any = None, keepdims: Any = MISSING, *, where: Any = MISSING
    ) -> Any:
        return folds.reduce(ufunc, a, axis, BOOL, out, keepdims, MISSING, where)

    return _named(original, reduction)


def _picking(original: Any, ufunc: Any, nan_is: float | None = None) -> Any:
    def reduction(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
        a = as_array(a)
        if out is not None and out.dtype.kind != "i":
            raise Unsupported
        if nan_is is not None and a.dtype.kind in "fc":
            if tracing.here():
                raise Unsupported
            if a.size and np.isnan(a).all(axis).any():
                raise ValueError("All-NaN slice encountered")
            a = _without_nan(a, nan_is)
        return _out(folds.pick(ufunc, a, axis, keepdims is not MISSING and bool(keepdims)), out)

    return _named(original, reduction)


def _scanning(original: Any, ufunc: Any, nan_is: int | None = None) -> Any:
    def scan(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        a = as_array(a)
        if axis is None or not a.ndim:
            a, axis = a.ravel(), 0 if axis is None else axis
        return folds.accumulate(
            ufunc, a if nan_is is None else _without_nan(a, nan_is), axis, dtype, out
        )

    return _named(original, scan)


def _named(original: Any, function: Any) -> Any:
    return implements(original)(function)


def _without_nan(a: Array, value: float) -> Array:
    if a.dtype.kind not in "fc":
        return a
    return as_array(maps.choose(np.isnan(a), a.dtype.type(value), a))


sum = _summing(np.sum, np.add)
prod = _summing(np.prod, np.multiply)
nansum = _summing(np.nansum, np.add, nan_is=0)
nanprod = _summing(np.nanprod, np.multiply, nan_is=1)
min = _bounding(np.min, np.minimum)
max = _bounding(np.max, np.maximum)
amin = _bounding(np.amin, np.minimum)
amax = _bounding(np.amax, np.maximum)
nanmin = _bounding(np.nanmin, np.fmin)
nanmax = _bounding(np.nanmax, np.fmax)
any = _logical(np.any, np.logical_or)
all = _logical(np.all, np.logical_and)
argmin = _picking(np.argmin, np.minimum)
argmax = _picking(np.argmax, np.maximum)
nanargmin = _picking(np.nanargmin, np.minimum, nan_is=np.inf)
nanargmax = _picking(np.nanargmax, np.maximum, nan_is=-np.inf)
cumsum = _scanning(np.cumsum, np.add)
cumprod = _scanning(np.cumprod, np.multiply)
nancumsum = _scanning(np.nancumsum, np.add, nan_is=0)
nancumprod = _scanning(np.nancumprod, np.multiply, nan_is=1)


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return sum(as_array(a).astype(BOOL, copy=False), axis, np.intp, keepdims=keepdims)


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: Any = MISSING) -> Any:
    a = as_array(a)
    return _out(max(a, axis, keepdims=keepdims) - min(a, axis, keepdims=keepdims), out)


def _count(a: Array, axis: Any, keepdims: Any, where: Any) -> Any:
    """How many elements go into each result."""
    if where is True:
        return np.intp(product([a.shape[axis] for axis in axes_of(axis, a.ndim)]))
    return sum(broadcast_to(where, a.shape), axis, keepdims=keepdims)


def _divide(total: Any, count: Any) -> Any:
    """As NumPy's means do it: in the wider of the two types, then back to that of the total."""
    dtype = total.dtype
    if dtype == FLOAT32 and isinstance(count, np.generic) and dtype.type(count) == count:
        count = dtype.type(count)  # the same quotient, without the conversions
    if isinstance(count, np.generic) and count:
        quotient = total / count
    else:
        with np.errstate(all="ignore"):
            quotient = total / count
    return quotient if quotient.dtype == dtype else quotient.astype(dtype)


def _accumulator(a: Array, dtype: Any) -> Any:
    return FLOAT64 if dtype is None and a.dtype.kind in "iub" else dtype


def _mean(a: Array, axis: Any, dtype: Any, keepdims: Any, where: Any) -> Any:
    count = _count(a, axis, keepdims, where)
    if where is True and not count:
        warnings.warn("Mean of empty slice", RuntimeWarning, stacklevel=4)
    half = dtype is None and a.dtype == FLOAT16
    total = sum(
        a, axis, FLOAT32 if half else _accumulator(a, dtype), keepdims=keepdims, where=where
    )
    result = _divide(total, count).astype(FLOAT16) if half else _divide(total, count)
    if where is not True and _needs_warning(result) and np.any(count == 0):
        warnings.warn("Mean of empty slice", RuntimeWarning, stacklevel=3)
    return result


def _present(
    a: Any, axis: Any, keepdims: Any, where: Any, skip_nan: bool
) -> tuple[Array, Any, Any]:
    a, axis, where = folds.unselect(a, axis, keepdims, where)
    if skip_nan and a.dtype.kind in "fc":
        where = ~np.isnan(a) if where is True else ~np.isnan(a) & where
    return a, axis, where


def _averaging(original: Any, skip_nan: bool) -> Any:
    def mean(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = MISSING,
        *,
        where: Any = MISSING,
    ) -> Any:
        if must_check():
            raise Unsupported
        if skip_nan:
            _check_inexact(dtype, out)
        a, axis, where = _present(a, axis, keepdims, where, skip_nan)
        return _out(_mean(a, axis, dtype, keepdims, where), out)

    return _named(original, mean)


def _spreading(original: Any, skip_nan: bool, root: bool) -> Any:
    def spread(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = 0,
        keepdims: Any = MISSING,
        *,
        where: Any = MISSING,
        mean: Any = MISSING,
        correction: Any = MISSING,
    ) -> Any:
        if correction is not MISSING:
            if ddof != 0:
                raise ValueError("ddof and correction can't be provided simultaneously.")
            ddof = correction
        if must_check():
            raise Unsupported
        _check_inexact(dtype, out if skip_nan else None)
        if mean is not MISSING:
            a = as_array(a)[...]
        a, axis, where = _present(a, axis, keepdims, where, skip_nan)
        dtype = _accumulator(a, dtype)
        if mean is MISSING or mean is None:
            mean = _divide(
                sum(a, axis, dtype, keepdims=True, where=where), _count(a, axis, True, where)
            )
        apart = a - mean
        squares = (
            np.square(apart.real) + np.square(apart.imag)
            if apart.dtype.kind == "c"
            else apart * apart
        )
        freedom = np.maximum(_count(a, axis, keepdims, where) - ddof, 0)
        if where is True and not freedom:
            warnings.warn("Degrees of freedom <= 0 for slice", RuntimeWarning, stacklevel=3)
        result = _divide(sum(squares, axis, dtype, keepdims=keepdims, where=where), freedom)
        if skip_nan and a.dtype.kind in "fc":
            result = maps.choose(freedom > 0, result, result.dtype.type(np.nan))
        if where is not True and _needs_warning(result) and np.any(freedom <= 0):
            warnings.warn("Degrees of freedom <= 0 for slice.", RuntimeWarning, stacklevel=2)
        return _out(np.sqrt(result) if root else result, out)

    return _named(original, spread)


mean = _averaging(np.mean, skip_nan=False)
nanmean = _averaging(np.nanmean, skip_nan=True)
var = _spreading(np.var, skip_nan=False, root=False)
std = _spreading(np.std, skip_nan=False, root=True)
nanvar = _spreading(np.nanvar, skip_nan=True, root=False)
nanstd = _spreading(np.nanstd, skip_nan=True, root=True)
