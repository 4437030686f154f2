"""Inner products along a short last axis, in the order of `einsum`'s vector loop."""

from functools import cache, reduce
from operator import add

import numpy as np

from afjit.arrays.array import Array
from afjit.ir.dtypes import DType

#: Up to this length `sum` adds one by one, and `einsum` does not unroll its loop.
LONGEST = 7


def in_lanes(a: Array | np.ndarray, b: Array | np.ndarray, width: int) -> Array:
    """Keep `width` running totals, then add neighbours in pairs."""
    products = [a[..., place] * b[..., place] for place in range(a.shape[-1])]
    totals = [reduce(add, products[lane::width]) for lane in range(min(width, len(products)))]
    while len(totals) > 1:
        totals = [reduce(add, totals[place : place + 2]) for place in range(0, len(totals), 2)]
    return totals[0]


@cache
def width_of_einsum(dtype: DType, length: int) -> int | None:
    """The least width with the bits of this NumPy, as it was compiled, or None."""
    a, b = np.sin(np.arange(2 * 256 * length)).astype(dtype).reshape(2, 256, length)
    wanted = np.einsum("ij,ij->i", a, b)
    return next((n for n in (1, 2, 4, 8) if np.array_equal(in_lanes(a, b, n), wanted)), None)
