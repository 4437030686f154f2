"""The norms of `numpy.linalg` that are a reduction of magnitudes."""

from math import prod
from typing import Any

import numpy as np

from afjit.arrays import fallback
from afjit.arrays.array import Array
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.table import implements, recent
from afjit.ir.dtypes import FLOAT16, FLOAT32, FLOAT64, Shape, component
from afjit.routines import exactness, reductions, ufunc_names as u
from afjit.routines.components import real_and_imaginary
from afjit.routines.contractions import is_for_blas
from afjit.routines.views import axes_of, permuted

_vector_norm = recent("vector_norm", np.linalg)


def _inexact(x: Any) -> Array:
    x = exactness.operand(x)
    if fallback.is_small([x]):
        raise Unsupported
    if x.dtype.kind == "c" and exactness.is_required() and exactness.is_reversed(x):
        raise Unsupported
    return x if x.dtype.kind in "fc" else x.astype(FLOAT64)


def _of_vectors(x: Array, order: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    if isinstance(order, str):
        raise ValueError(f"Invalid norm order {order!r} for vectors")
    if order is None or order == 2:
        if x.dtype.kind == "c" and exactness.is_required():
            squares = real_and_imaginary(x.conj() * x)[0]
        elif x.dtype.kind == "c":
            real, imaginary = real_and_imaginary(x)
            squares = real * real + imaginary * imaginary
        else:
            squares = x * x
        return u.sqrt(reductions.sum(squares, axes, keepdims=keepdims))
    if order == 0:
        return reductions.sum((x != 0).astype(component(x.dtype)), axes, keepdims=keepdims)
    if order == 1:
        return reductions.sum(abs(x), axes, keepdims=keepdims)
    if order == np.inf:
        return reductions.max(abs(x), axes, keepdims=keepdims, initial=0)
    if order == -np.inf:
        return reductions.min(abs(x), axes, keepdims=keepdims)
    powers = abs(x)
    powers **= order
    total = reductions.sum(powers, axes, keepdims=keepdims)
    return total ** np.reciprocal(order, dtype=total.dtype)


def _norm(x: Array, order: Any, axis: Any, keepdims: bool) -> Any:
    axes = axes_of(axis if axis is None or isinstance(axis, tuple) else int(axis), x.ndim)
    frobenius = order is None or (order in ("f", "fro") and len(axes) == 2)
    inner_product = axis is None and (frobenius or (order == 2 and x.ndim == 1))
    if inner_product and exactness.is_required():
        raise Unsupported
    if inner_product and x.dtype == FLOAT16:
        # That does not round the squares to half precision.
        wide = x.astype(FLOAT32)
        return u.sqrt(reductions.sum(wide * wide, keepdims=keepdims).astype(FLOAT16))
    if frobenius and axis is None and is_for_blas(x):
        raise Unsupported
    if len(axes) == 1 or (frobenius and (axis is None or len(axes) == 2)):
        return _of_vectors(x, None if frobenius else order, axes, keepdims)
    if len(axes) != 2 or order not in (1, -1, np.inf, -np.inf) or not x.size:
        raise Unsupported
    sums = reductions.sum(abs(x), axes[0 if order in (1, -1) else 1], keepdims=True)
    return (reductions.max if order > 0 else reductions.min)(sums, axes, keepdims=keepdims)


@implements(np.linalg.norm, takes_all=True)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    try:
        return _norm(_inexact(x), ord, axis, keepdims)
    except Unsupported:
        return fallback.run(np.linalg.norm, (x, ord, axis, keepdims), {}, library=True)


def _as_one_axis(x: Array, order: float, axis: Shape | None, keepdims: bool) -> Array:
    """NumPy first makes one axis of several, and that decides the order of its sum."""
    axes = axes_of(axis, x.ndim)
    rest = [each for each in range(x.ndim) if each not in axes]
    shape = prod([x.shape[each] for each in axes]), *[x.shape[each] for each in rest]
    lines = x.ravel() if axis is None else permuted(x, [*axes, *rest]).reshape(shape)
    result = _of_vectors(_inexact(lines), order, (0,), False)
    kept = [1 if each in axes else extent for each, extent in enumerate(x.shape)]
    return as_array(result).reshape(kept) if keepdims else result


@implements(_vector_norm, takes_all=True)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    try:
        if exactness.is_required() and (axis is None or isinstance(axis, tuple)):
            return _as_one_axis(exactness.operand(x), ord, axis, keepdims)
        array = _inexact(x)
        return _of_vectors(array, ord, axes_of(axis, array.ndim), keepdims)
    except Unsupported:
        options = {"axis": axis, "keepdims": keepdims, "ord": ord}
        return fallback.run(_vector_norm, (x,), options, library=True)
