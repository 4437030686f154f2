"""When a routine must give NumPy's very bits, and which fused forms do."""

from collections.abc import Callable
from math import prod

import numpy as np

from afjit.arrays import fallback, maps, tracing, values
from afjit.arrays.array import Array
from afjit.base.settings import settings
from afjit.ir.dtypes import DType, Shape
from afjit.ir.layout import Layout

NUMPY = tuple(map(int, np.__version__.split(".")[:2]))
#: How many elements NumPy converts at a time, unless `setbufsize` has changed that.
_BUFFER = 8192


def is_required() -> bool:
    """False where the user has asked for the device's arithmetic, or a graph is being traced."""
    return not (settings.asks_for_kernels() or tracing.here())


def operand(item: object) -> Array:
    """An argument as an afjit array. An ndarray keeps its strides, where they decide the bits."""
    return fallback.as_viewed(item) if is_required() else fallback.as_array(item)


def in_numpy(function: Callable[..., object], /, *args: object, **kwargs: object) -> Array:
    """A call that no fused form would give NumPy's bits for. It counts as a library call."""
    direct = getattr(function, "_implementation", function)
    return fallback.run(direct, args, kwargs, library=True, name=fallback.name_of(function))


def is_reversed(array: Array | np.ndarray) -> bool:
    """Whether an axis runs backwards. NumPy's complex loops then round in another way."""
    shape, strides, _ = values.strided(array)
    return any([extent > 1 and stride < 0 for extent, stride in zip(shape, strides)])


def is_broadcast(array: Array) -> bool:
    shape, strides, _ = values.strided(array)
    return any([extent > 1 and not stride for extent, stride in zip(shape, strides)])


def as_copied(array: Array) -> Array:
    """For a routine that NumPy runs on a copy. Only a broadcast has another order in that."""
    return array.copy("K") if array.ndim > 1 and is_broadcast(array) else array


def has_ties(ufunc: np.ufunc, dtype: DType) -> bool:
    """Whether this is an extreme, for which the order decides between 0.0 and -0.0."""
    return dtype.kind == "f" and ufunc in (np.minimum, np.maximum, np.fmin, np.fmax)


def is_order_free(ufunc: np.ufunc, source: DType, dtype: DType, count: int) -> bool:
    """Whether reducing `count` elements in `dtype` gives the same in any order."""
    if dtype.kind not in "fc" or (ufunc is not np.add and ufunc is not np.multiply):
        return True
    if ufunc is np.multiply or source.kind not in "iub":
        return False
    bits = 1 if source.kind == "b" else 8 * source.itemsize
    return count << bits <= 2 << np.finfo(dtype).nmant


def keeps_order(
    ufunc: np.ufunc, array: Array, axes: Shape, dtype: DType, mask: Array | None = None
) -> bool:
    """Whether a fused sum or product rounds as NumPy's does.

    A fused product takes the elements one by one, in memory order. So does a fused sum, except
    that it adds in pairs along the innermost run of reduced axes. NumPy does the same unless:
    - the product is complex, for which it has two loops that round differently;
    - the run reaches its loop in pieces: the run has no single stride, or a mask cuts it, or it
      needs a cast and is longer than NumPy's buffer.
    """
    if dtype.kind == "c" and ufunc is np.multiply:
        return False
    shape = array.shape
    order = maps.common_order([array], shape)
    if mask is not None and (is_broadcast(array) or order != maps.common_order([mask], shape)):
        return False
    if ufunc is np.multiply:
        return True
    moving = [axis for axis in order or range(len(shape)) if shape[axis] != 1]
    places = [place for place, axis in enumerate(moving) if axis in axes]
    if not places:
        return True
    if places[-1] - places[0] >= len(places):
        return False
    if places[-1] < len(moving) - 1:
        return True
    run: Layout = values.strided(array).transposed(moving[places[0] :])
    if mask is not None or len(run.merged().shape) > 1:
        return False
    host = values.host_of(array)
    if array.dtype == dtype and (host is None or host.flags.aligned):
        # Before 2.3, NumPy cuts every sum at the length of its buffer.
        return NUMPY >= (2, 3) or np.getbufsize() == _BUFFER
    return prod(run.shape) <= min(np.getbufsize(), _BUFFER)
