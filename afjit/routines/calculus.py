"""Differences, integrals and running totals along an axis."""

from typing import Any

import numpy as np

from afjit.arrays import maps, values
from afjit.arrays.array import Array, Ours
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.table import implements, recent
from afjit.ir import builders
from afjit.ir.dtypes import FLOAT64, NUMBERS
from afjit.routines import exactness, reductions
from afjit.routines.concatenation import join, resized
from afjit.routines.folds import MISSING
from afjit.routines.joining import concatenate
from afjit.routines.shapes import atleast_1d
from afjit.routines.ufuncs import store
from afjit.routines.views import axes_of, axis_of, broadcast_to

_trapezoid = recent("trapezoid")


def _cut(array: Array, axis: int, start: int | None, stop: int | None) -> Array:
    return array[(*(slice(None),) * axis, slice(start, stop))]


@implements(np.diff)
def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = MISSING, append: Any = MISSING) -> Any:
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n!r}")
    if not n:
        return a
    a = as_array(a)
    if not a.ndim:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = axis_of(axis, a.ndim)
    parts = [as_array(part) for part in (prepend, a, append) if part is not MISSING]
    if len(parts) > 1:
        slab = resized(a.shape, axis, 1)
        a = concatenate([part if part.ndim else broadcast_to(part, slab) for part in parts], axis)
    for _ in range(n):
        later, earlier = _cut(a, axis, 1, None), _cut(a, axis, None, -1)
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a


def _slope(f: Array, axis: int, step: Any, edge_order: int) -> Array:
    extent = f.shape[axis]
    if extent <= edge_order:
        raise ValueError(
            "Shape of array too small to calculate a numerical gradient, at least "
            "(edge_order + 1) elements are required."
        )
    order = maps.common_order([f], f.shape)

    def at(place: int) -> Array:
        # As a small view it would be computed at once, and all of `f` with it.
        slab = _cut(f, axis, place % extent, place % extent + 1)
        return values.ordered(values.node_of(slab, order), order)

    middle = (_cut(f, axis, 2, None) - _cut(f, axis, None, -2)) / (2.0 * step)
    if edge_order == 1:
        first, last = (at(1) - at(0)) / step, (at(-1) - at(-2)) / step
    else:
        first = -1.5 / step * at(0) + 2.0 / step * at(1) + -0.5 / step * at(2)
        last = 0.5 / step * at(-3) + -2.0 / step * at(-2) + 1.5 / step * at(-1)
    return join([first, middle, last], axis, f.dtype, f.shape)


@implements(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    f = exactness.as_copied(as_array(f))
    axes = axes_of(axis, f.ndim)
    steps = varargs * len(axes) if len(varargs) == 1 else varargs or (1.0,) * len(axes)
    uniform = all(type(x) in NUMBERS or (isinstance(x, Ours) and not x.ndim) for x in steps)
    if not uniform or len(steps) != len(axes) or edge_order not in (1, 2) or f.dtype.kind == "b":
        raise Unsupported
    if f.dtype.kind in "iu":
        f = f.astype(FLOAT64)
    slopes = [_slope(f, along, step, edge_order) for along, step in zip(axes, steps)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _depends_on_reuse(steps: Array | complex, y: Array) -> bool:
    """Whether `steps * sums` changes when NumPy computes it into the sums, as it does large ones.

    That swaps the factors, which a complex product shows, and keeps the sums' memory order.
    """
    if np.iscomplexobj(steps):
        return True
    if not isinstance(steps, Ours | np.ndarray) or sum([n > 1 for n in steps.shape]) < 2:
        return False
    return maps.common_order([steps], y.shape) != maps.common_order([y], y.shape)


@implements(_trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y, given = as_array(y), (y, x, dx, axis)
    if not -y.ndim <= axis < y.ndim:
        raise Unsupported
    along = axis_of(axis, y.ndim)
    if x is not None:
        x = as_array(x)
        if x.ndim == 1:
            dx = diff(x).reshape(resized((1,) * y.ndim, along, max(x.size - 1, 0)))
        else:
            dx = diff(x, axis=axis)
    if exactness.is_required() and _depends_on_reuse(dx, y):
        return exactness.in_numpy(_trapezoid, *given)
    return (dx * (_cut(y, along, 1, None) + _cut(y, along, None, -1)) / 2.0).sum(axis)


def _running(scan: Any, x: Any, axis: Any, dtype: Any, out: Any, initial: int | None) -> Any:
    x = atleast_1d(as_array(x))
    if axis is None and x.ndim > 1:
        raise ValueError("For arrays which have more than one dimension `axis` is required.")
    axis = axis_of(0 if axis is None else axis, x.ndim)
    if initial is None:
        return scan(x, axis, dtype, out)
    if out is not None and dtype is None:
        raise Unsupported
    result = scan(x, axis, dtype)
    start = values.owner(builders.fill(result.dtype.type(initial), resized(x.shape, axis, 1)))
    result = concatenate([start, result], axis)
    return result if out is None else store(result, out, "unsafe")


@implements(recent("cumulative_sum"))
def cumulative_sum(
    x: Any,
    /,
    *,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    return _running(reductions.cumsum, x, axis, dtype, out, 0 if include_initial else None)


@implements(recent("cumulative_prod"))
def cumulative_prod(
    x: Any,
    /,
    *,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    return _running(reductions.cumprod, x, axis, dtype, out, 1 if include_initial else None)
