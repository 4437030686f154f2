"""Ufuncs with sparse operands: on the entries alone where zeros stay zeros, else dense."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from afjit.arrays import values
from afjit.arrays.array import Array, Ours
from afjit.ir import builders
from afjit.routines import ufuncs
from afjit.sparse._entries import Entries

# An operand is `Entries`, an array, an ndarray or a scalar. A result is `Entries` or an array.


def _is_scalar(operand: Any) -> bool:
    return not isinstance(operand, Entries) and not getattr(operand, "shape", ())


def densely(ufunc: Any, operands: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    return ufuncs.call(
        ufunc, [x.dense() if isinstance(x, Entries) else x for x in operands], kwargs
    )


def apply_function(function: Callable[[Array], Any], entries: Entries) -> Any:
    """An elementwise function of afjit arrays."""
    # A constant folds, so asking takes no kernel.
    zero = values.owner(builders.fill(entries.data.dtype.type(0), (1,)))
    if np.asarray(function(zero)).any():
        return function(entries.dense())
    return entries._replace(data=function(entries.data))


def apply_ufunc(ufunc: Any, operands: Sequence[Any]) -> Any:
    if ufunc.nout != 1 or ufunc.nin > 2:
        return densely(ufunc, operands, {})
    if ufunc.nin == 1:
        (entries,) = operands
        if not _keeps_zeros(ufunc, operands):
            return densely(ufunc, operands, {})
        return entries._replace(data=ufuncs.call(ufunc, [entries.data], {}))
    a, b = operands
    if isinstance(a, Entries) and isinstance(b, Entries):
        return _both_sparse(ufunc, a, b)
    if ufunc is np.multiply:
        return _multiply(a, b) if isinstance(a, Entries) else _multiply(b, a)
    if ufunc is np.divide and isinstance(a, Entries):
        return _divide(a, b)
    if ufunc is np.power and isinstance(a, Entries):
        return _power(a, b)
    if _is_scalar(a) or _is_scalar(b):
        return _with_scalar(ufunc, operands)
    return densely(ufunc, operands, {})


def _keeps_zeros(ufunc: Any, operands: Sequence[Any]) -> bool:
    zeros = [np.zeros(1, x.data.dtype) if isinstance(x, Entries) else x for x in operands]
    with np.errstate(all="ignore"):
        return not ufunc(*zeros).any()


def _with_scalar(ufunc: Any, operands: Sequence[Any]) -> Any:
    operands = [values.read(x)[()] if isinstance(x, Ours) else x for x in operands]
    adds = ufunc is np.add or ufunc is np.subtract
    if not _keeps_zeros(ufunc, operands):
        if adds:
            raise NotImplementedError(
                "Adding a nonzero scalar to a sparse array is not supported, since the result is "
                "dense. Call toarray() first."
            )
        return densely(ufunc, operands, {})
    (entries,) = [x for x in operands if isinstance(x, Entries)]
    if adds:
        negated = ufunc is np.subtract and operands[1] is entries
        return entries._replace(data=-entries.data if negated else entries.data.copy())
    data = ufuncs.call(ufunc, [x.data if x is entries else x for x in operands], {})
    return Entries(entries.structure, data).dropping_zeros()


def _shape_of_both(a: Any, b: Any) -> tuple[int, int]:
    rows, columns = builders.broadcast_shapes(a, b)
    return rows, columns


def _both_sparse(ufunc: Any, a: Entries, b: Entries) -> Any:
    shapes = a.structure.shape, b.structure.shape
    if shapes[0] != shapes[1]:
        if ufunc is not np.multiply:
            raise ValueError(f"inconsistent shapes {shapes[0]} and {shapes[1]}")
        a, b = a.broadcast(_shape_of_both(*shapes)), b.broadcast(_shape_of_both(*shapes))
    if ufunc is np.power:
        return _power(a, b)
    if ufunc is np.divide:
        a = _widened(a)
    if not _keeps_zeros(ufunc, (a, b)):
        return densely(ufunc, (a, b), {})
    structure, x, y = a.aligned(b)
    # SciPy does this in C++, with no floating-point warnings.
    with np.errstate(all="ignore"):
        return Entries(structure, ufuncs.call(ufunc, (x, y), {})).dropping_zeros()


def _multiply(entries: Entries, factor: Any) -> Any:
    """As in SciPy, an implicit zero stays zero even where the factor is infinite or NaN."""
    if _is_scalar(factor):
        return entries.with_data(entries.data * factor)
    if factor.ndim > 2:
        return entries.dense() * factor
    entries = entries.broadcast(_shape_of_both(entries.structure.shape, factor.shape))
    return entries.with_data(entries.data * entries.sampled(factor))


def _widened(entries: Entries) -> Entries:
    """SciPy divides every real type by a scalar or a sparse array in double precision."""
    if entries.data.dtype.kind == "c":
        return entries
    return entries._replace(data=entries.data.astype(np.float64))


def _divide(entries: Entries, divisor: Any) -> Any:
    # SciPy multiplies by the reciprocal, which rounds differently from dividing.
    if _is_scalar(divisor):
        return _multiply(_widened(entries), 1 / divisor)
    if divisor.ndim > 2:
        return entries.dense() / divisor
    entries = entries.broadcast(_shape_of_both(entries.structure.shape, divisor.shape))
    return entries.with_data(entries.data * (1 / entries.sampled(divisor)))


def _power(entries: Entries, exponent: Any) -> Entries:
    if not _is_scalar(exponent):
        raise NotImplementedError("The exponent of a sparse array must be a scalar.")
    if not exponent:
        raise NotImplementedError("A sparse array to the power 0 is dense. Use ones(X.shape).")
    return entries.with_data(entries.data**exponent)
