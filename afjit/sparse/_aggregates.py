"""Reductions of sparse arrays, and their products with dense ones, which are sums along rows."""

from math import prod
from typing import Any

import numpy as np

from afjit.arrays import maps, values
from afjit.arrays.array import Array
from afjit.ir.dtypes import FLOAT16, FLOAT32
from afjit.routines import creation, folds, joining, ufuncs
from afjit.sparse._entries import Entries

#: Columns of a dense matrix that one pass over the entries keeps sums for.
_COLUMNS_A_PASS = 32


def _along_rows(ufunc: Any, entries: Entries) -> Array:
    dtype = entries.data.dtype
    result = entries.data.astype(FLOAT32) if dtype == FLOAT16 else entries.data
    for bounds in entries.structure.stages:
        result = folds.reduce_segments(ufunc, result, values.owner(bounds))
    return result.astype(dtype, copy=False)


def _by_rows(entries: Entries, axis: int) -> Entries:
    """The entries, turned so that `axis` runs along their rows."""
    entries = entries._replace(present=None)
    return entries if axis else entries.transposed()


def total(entries: Entries, axis: int | None, dtype: Any) -> Any:
    dtype = np.sum(np.zeros(0, entries.data.dtype), dtype=dtype).dtype
    if axis is None:
        return entries.data.sum(dtype=dtype)
    entries = _by_rows(entries, axis)
    return _along_rows(np.add, entries._replace(data=entries.data.astype(dtype, copy=False)))


def mean(entries: Entries, axis: int | None, dtype: Any) -> Any:
    shape, own = entries.structure.shape, entries.data.dtype
    inner = np.promote_types(own, FLOAT32) if own.kind in "fc" else np.dtype(np.float64)
    count = prod(shape) if axis is None else shape[axis]
    if not count:
        raise ZeroDivisionError(f"There is nothing to take the mean of in shape {shape}.")
    result = total(entries, axis, inner) / float(count)
    return result.astype(dtype or (own if own.kind in "fc" else inner), copy=False)


def extreme(ufunc: Any, entries: Entries, axis: int | None) -> Any:
    """The minimum or maximum, implicit zeros included."""
    shape, zero = entries.structure.shape, entries.data.dtype.type(0)
    if 0 in (shape if axis is None else shape[axis : axis + 1]):
        raise ValueError("zero-size array to reduction operation")
    if axis is None:
        reduce = entries.data.min if ufunc is np.minimum else entries.data.max
        return reduce() if entries.structure.count == prod(shape) else reduce(initial=zero)
    entries = _by_rows(entries, axis)
    stored, full = _along_rows(ufunc, entries), values.owner(entries.structure.full_rows)
    return maps.choose(full, stored, ufuncs.call(ufunc, (stored, zero), {}))


def product(entries: Entries, dense: Array) -> Array:
    """The product with a vector or a matrix whose first axis is known to fit."""
    if dense.ndim == 1:
        sampled = entries.sampled(dense)
        # SciPy does this in C++, with no floating-point warnings.
        with np.errstate(all="ignore"):
            return _along_rows(np.add, entries.with_data(entries.data * sampled))
    width = dense.shape[1]
    if 0 < width <= _COLUMNS_A_PASS:
        return joining.stack([product(entries, dense[:, k]) for k in range(width)], axis=1)
    dtype = np.result_type(entries.data.dtype, dense.dtype)
    result = creation.empty((entries.structure.shape[0], width), dtype)
    for start in range(0, width, _COLUMNS_A_PASS):
        part = slice(start, start + _COLUMNS_A_PASS)
        result[:, part] = product(entries, dense[:, part])
        values.realise([result])
    return result
