"""Who owns an array's memory, and the changes in place that depend on that."""

import gc
from sys import getrefcount
from typing import Any

import numpy as np

from afjit.array import sharing, values
from afjit.array.core import Array
from afjit.ir.dtypes import KERNEL_DTYPES


def _holders(item: Any, slot: str) -> list[Array]:
    """The arrays that have `item` in `slot`. A search is slow, but costs other arrays nothing."""
    found = [holder for holder in gc.get_referrers(item) if type(holder) is Array]
    return [array for array in found if getattr(array, slot, None) is item]


def base_of(array: Array) -> Any:
    """`array.base`."""
    if array._host is None:
        return array._base
    if getattr(array, "_base", None) is not None:
        return array._base
    base = array._host.base
    if isinstance(base, sharing.Shared):
        return None
    return next(iter(_holders(base, "_host")), base) if isinstance(base, np.ndarray) else base


def resize(array: Array, shape: Any, refcheck: bool) -> None:
    """`array.resize(*shape)`."""
    if not values.is_mutable(array) or shape in ((), (None,)):
        return
    if not array.flags.forc:
        raise ValueError("resize only works on single-segment arrays")
    resized = values.read(array).copy("A")
    resized.resize(*shape, refcheck=False)
    if resized.size == array.size:
        # The memory stays, and so do the views of it.
        if array.flags.fnc:
            values.become(array, array.reshape(resized.shape, order="F"))
        else:
            array.shape = resized.shape
        return
    if array._host is not None:
        owns, seen = array._host.flags.owndata, getrefcount(array._host) > 2
        views = _holders(array, "_base") if getattr(array, "_base", True) is None else []
    else:
        # An array in Fortran order is a view of an owner that nothing else knows.
        owns, seen = array._base is None or getrefcount(array._base) == 2, False
        views = _holders(array, "_base")
    if not owns:
        raise ValueError("cannot resize this array: it does not own its data")
    if refcheck and (seen or views):
        raise ValueError(
            "cannot resize an array that another array is a view of. "
            "Use the resize function, or refcheck=False."
        )
    if views:
        former = values.new(Array)
        values.become(former, array)
        for view in views:
            view._base = former
    values.become(array, values.take(resized, fresh=True))


def set_dtype(array: Array, dtype: Any) -> None:
    """`array.dtype = dtype`."""
    if not values.is_mutable(array):
        raise AttributeError("attribute 'dtype' of a scalar is not writable")
    if np.dtype(dtype) not in KERNEL_DTYPES:
        raise TypeError(
            f"An afjit array cannot hold {np.dtype(dtype)}. Use `array.view(dtype)`, which gives "
            "a NumPy array over the same memory."
        )
    if array._host is None and array._base is not None:
        values.become(array, array.view(dtype))
    else:
        # Views find their elements in their owner's bytes, so an owner keeps those.
        host = sharing.share(array) if array._host is None else array._host
        array._host = host.view(dtype)


Array.dtype = Array.dtype.setter(set_dtype)  # type: ignore[attr-defined, method-assign]
