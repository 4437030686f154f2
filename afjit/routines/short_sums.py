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


@cache
def rounds_each_product(dtype: DType) -> bool:
    """False where this NumPy's `einsum` was compiled to fuse a product with its sum."""
    a, b = np.sin(np.arange(2048)).astype(dtype).reshape(2, 2, 512)
    forms = [(a, b), (a[:, ::2], b[:, ::2]), (a.T.copy().T, b.T.copy().T), (a, b[:, :1])]
    return all(np.array_equal(np.einsum("ij,ij->j", x, y), (x * y).sum(0)) for x, y in forms)
