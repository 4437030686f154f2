"""NumPy's reductions and scans."""

import warnings
from typing import Any

import numpy as np

from afjit.arrays import maps, tracing, values
from afjit.arrays.array import Array, Ours
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.table import implements
from afjit.ir.dtypes import BOOL
from afjit.routines import exactness, folds, ufunc_names as u, ufuncs
from afjit.routines.folds import MISSING


def into(result: Any, out: Any) -> Any:
    return result if out is None else ufuncs.store(result, out, "unsafe")


def has_nan(result: Any) -> bool:
    """Whether a result has a NaN that NumPy may warn of."""
    if tracing.here() or result.dtype.kind not in "fc":
        return False
    return bool(np.isnan(values.read(result) if isinstance(result, Ours) else result).any())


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
            a = without_nan(exactness.operand(a), nan_is)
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
        if ufunc in (np.fmin, np.fmax) and has_nan(result):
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
            a = without_nan(a, nan_is)
        return into(folds.pick(ufunc, a, axis, keepdims is not MISSING and bool(keepdims)), out)

    return _named(original, reduction)


def _scanning(original: Any, ufunc: Any, nan_is: int | None = None) -> Any:
    def scan(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        a = as_array(a)
        if axis is None or not a.ndim:
            a, axis = a.ravel(), 0 if axis is None else axis
        return folds.accumulate(
            ufunc, a if nan_is is None else without_nan(a, nan_is), axis, dtype, out
        )

    return _named(original, scan)


def _named(original: Any, function: Any) -> Any:
    return implements(original)(function)


def without_nan(a: Array, value: float) -> Array:
    if a.dtype.kind not in "fc":
        return a
    a = exactness.as_copied(a)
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
    return into(u.subtract(max(a, axis, keepdims=keepdims), min(a, axis, keepdims=keepdims)), out)
