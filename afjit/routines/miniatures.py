"""Tiny stand-ins for large arrays, on which NumPy shows what memory order a result has."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from afjit.arrays import values
from afjit.arrays.array import Array
from afjit.ir.dtypes import Shape
from afjit.ir.layout import Layout, in_c_order, slowest_first


class Miniature(NamedTuple):
    """At most two elements along each axis, with the strides ranked as the original's are."""

    shape: Shape
    strides: Shape

    def zeros(self) -> np.ndarray:
        memory = np.zeros(sum(self.strides) + 1, np.intp)
        return as_strided(memory, self.shape, [s * memory.itemsize for s in self.strides])


def of(array: Array | np.ndarray | Layout) -> Miniature:
    shape, strides, _ = values.strided(array)
    steps = sorted({abs(stride) for stride in strides} | {0})
    return Miniature(
        tuple([min(extent, 2) for extent in shape]),
        tuple([(1 << steps.index(abs(stride))) >> 1 for stride in strides]),
    )


def order_of(result: np.ndarray) -> Shape | None:
    """The axes of a new ndarray from slowest to fastest, or None for C order."""
    moving = tuple([s if n > 1 else 0 for n, s in zip(result.shape, result.strides)])
    return None if in_c_order(moving) else slowest_first(result.strides)
