"""`ufunc.at` on several axes as one on the flat array, for which NumPy's loop is far faster."""

from contextlib import nullcontext
from math import prod
from typing import Any

import numpy as np

from afjit.arrays import fallback, tracing, values
from afjit.arrays.array import Array
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.table import implements
from afjit.ir import builders
from afjit.ir.dtypes import WEAK
from afjit.ir.layout import contiguous
from afjit.routines import gathers

#: They compute in the common type of their operands.
_ALIKE = (np.add, np.subtract, np.multiply, np.minimum, np.maximum)
_EXTREMES = (np.minimum, np.maximum, np.fmin, np.fmax)


@implements(np.ufunc.at)
def _at(ufunc: Any, target: Any, key: Any, operand: Any = None, *more: Any) -> None:
    if more or operand is None or tracing.active or type(target) is not Array:
        raise Unsupported
    if target.ndim == 1 and getattr(operand, "dtype", None) == target.dtype:
        raise Unsupported
    key = gathers.parse(key if type(key) is tuple else (key,))
    whole = next((n for n, item in enumerate(key) if type(item) is not slice), len(key))
    indices = [as_array(item) for item in key[whole:]]
    plain = all(item == slice(None) for item in key[:whole]) and len(key) <= target.ndim
    if not (plain and indices and target.flags.carray and target.size):
        raise Unsupported
    if any(index.dtype.kind != "i" for index in indices):
        raise Unsupported
    if type(operand) in WEAK:
        # `at` takes a Python number as an array of its default type.
        operand = np.array(operand)
    operand, before, after = as_array(operand), target.shape[:whole], target.shape[len(key) :]
    try:
        picked = builders.broadcast_shapes(*[index.shape for index in indices])
        shape = (*before, *picked, *after)
        fits = builders.broadcast_shapes(shape, operand.shape) == shape
    except ValueError:
        fits = False
    if not fits or values.is_small(prod(shape), 1):
        raise Unsupported
    # That loop is for operands of the target's type.
    if operand.dtype != target.dtype:
        if ufunc not in _ALIKE or np.result_type(operand.dtype, target.dtype) != target.dtype:
            raise Unsupported
        operand = operand.astype(target.dtype)
    elif target.ndim == 1:
        raise Unsupported

    steps = contiguous(target.shape).strides
    others = contiguous(target.shape)._replace(
        shape=(*before, *[1] * len(picked), *after),
        strides=(*steps[:whole], *[0] * len(picked), *steps[len(key) :]),
    )
    places: Any = values.owner(builders.positions(others))
    for axis, index in enumerate(indices, whole):
        term = gathers.checked(index, axis, target.shape[axis]) * steps[axis]
        places = places + term[(..., *[None] * len(after))]
    flat, given = target.reshape(-1), np.broadcast_to(operand, shape).flatten()
    # Only NumPy's flat loop takes the comparison with a NaN for an invalid operation.
    with np.errstate(invalid="ignore") if ufunc in _EXTREMES else nullcontext():
        fallback.run(ufunc.at, (flat, places.ravel(), given), {}, [flat], library=True)
