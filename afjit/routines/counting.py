"""`bincount` in one pass, on all cores, and with no copy of narrow integers."""

import numpy as np

from afjit.arrays import crossing, tracing, values
from afjit.arrays.array import Array
from afjit.arrays.table import implements
from afjit.base.counters import totals
from afjit.base.observers import observed
from afjit.base.threads import cores_of_late, lock
from afjit.interpreter import blocks
from afjit.ir.dtypes import FLOAT64, INT64
from afjit.routines.library import run_library

__all__ = ["bincount"]

#: Places that pay for waking a thread.
_SHARE = 1 << 15


def _is_vector(item: object, letters: str) -> bool:
    return type(item) is Array and item.ndim == 1 and item.dtype.char in letters


def _dense(vector: Array) -> np.ndarray:
    return np.require(crossing.snapshot(vector), requirements=["C", "A"])


def _counted(x: Array, weights: Array | None, bins: int) -> np.ndarray | None:
    """None if a place is not among the bins."""
    # Weights are added in NumPy's order, and so by one thread.
    parts = min(cores_of_late(), x.size // max(_SHARE, 4 * bins)) if weights is None else 1
    found = np.zeros((max(parts, 1), bins), INT64 if weights is None else FLOAT64)
    places, given = _dense(x), None if weights is None else _dense(weights)
    with observed("library", "bincount"), lock:
        if not blocks.count_into(found, places, given):
            return None
    return found.sum(0) if weights is None else found.reshape(bins)


def count_each(x: Array, /, weights: Array | None = None, minlength: int = 0) -> Array:
    suits = _is_vector(x, "BHil") and type(minlength) is int and 0 <= minlength <= x.size
    if weights is not None:
        suits = suits and _is_vector(weights, "d") and weights.size == x.size
    if suits and not values.is_small(x.size, 1) and not tracing.active:
        values.realise([x] if weights is None else [x, weights])
        found = _counted(x, weights, minlength) if minlength else None
        if found is None and minlength <= (greatest := int(x.max())) < x.size:
            found = _counted(x, weights, greatest + 1)
        if found is not None:
            totals.library_calls["bincount"] += 1
            return values.take(found, True)
    return run_library(np.bincount, x, weights, minlength)


bincount = implements(np.bincount, "library", takes_all=True)(count_each)
