"""Assignment to an array or a view."""

import warnings
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from afjit.array import tracing, values
from afjit.array.core import Array
from afjit.array.errors import must_check
from afjit.array.fallback import stays_lazy
from afjit.array.maps import cast_node, in_c_order, stretch
from afjit.array.resting import wake
from afjit.ir.dtypes import DType, Shape
from afjit.ir.layout import Layout, contiguous
from afjit.ir.node import LEAF, UPDATE, Node, node
from afjit.planner.simplify import writes_to_fill
from afjit.runtime.counters import totals
from afjit.runtime.settings import settings
from afjit.runtime.storage import (
    SOFT_DEPTH,
    SOFT_DEPTH_AT_A_PARTIAL_WRITE,
    SOFT_DEPTH_AT_A_WRITE,
    track,
)


def to_scalar(value: Any, dtype: DType) -> Any:
    """Convert a number as NumPy does when it is assigned to an element."""
    cell = np.empty(1, dtype)
    cell[0] = value
    return cell[0]


def warn_if_imaginary_is_lost(source: DType, target: DType) -> None:
    if source.kind == "c" and target.kind not in "cb":
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=4)


def assign(target: Array, value: Any) -> None:
    """`target[...] = value`."""
    if target._host is not None and target._host.size >= settings.host_below:
        wake(target)
    storage = values.storage_of(target)
    lazy = isinstance(value, Array) and value._host is None
    if storage is None:
        return _assign_on_host(target, value)
    if target._locked:
        raise ValueError("assignment destination is read-only")
    layout, dtype = values.layout_of(target), target.dtype
    if lazy and values.storage_of(value) is storage:
        # The second half of `a[key] += x`.
        if values.layout_of(value) == layout and value.dtype == dtype:
            return
    size, total = prod(layout.shape), prod(storage._node.shape)
    whole = target is storage or (size == total and dtype == storage.dtype and layout.fills(total))
    if size < settings.host_below and not (whole and lazy and stays_lazy(value)):
        return _assign_on_host(target, value)
    if isinstance(value, (Array, np.ndarray)) and value.dtype != dtype:
        if must_check():
            return _assign_on_host(target, value)
        scalar = isinstance(value, Array) and not values.is_mutable(value)
        if scalar and dtype.kind in "iu" and not tracing.here():
            # NumPy refuses a scalar that an integer type cannot hold.
            value, lazy = np.asarray(value)[()], False
    if 0 in layout.strides and any(n > 1 and not s for n, s in zip(layout.shape, layout.strides)):
        return _assign_on_host(target, value)

    # Work in the target's memory order, so that a whole array needs no update.
    order: Sequence[int] = range(len(layout.shape))
    if not in_c_order(layout.strides):
        order = sorted(order, key=lambda axis: -abs(layout.strides[axis]))
        source = _source(value, layout.shape, order, dtype)
        layout = layout.transposed(order)
    elif lazy and value._base is None and (value.shape, value.dtype) == (layout.shape, dtype):
        source = value._node
    else:
        source = _source(value, layout.shape, order, dtype)
    old = storage._node
    if whole and layout.is_linear():
        storage._node = values.select(source, contiguous(old.shape), dtype)
    elif size:
        storage._node = node(UPDATE, (layout,), (old, source), old.shape, old.dtype)
    del old, source
    if storage._node.kind is UPDATE:
        # A cut among writes that may fill the array between them would keep them from merging.
        merges = size and writes_to_fill(total, size)
        track(storage, SOFT_DEPTH if merges else SOFT_DEPTH_AT_A_PARTIAL_WRITE)
    elif storage._node.kind is not LEAF:
        track(storage, SOFT_DEPTH_AT_A_WRITE)


def _assign_on_host(target: Array, value: Any) -> None:
    totals.host_runs += 1
    if isinstance(value, Array):
        # In this order: the value may need the target's old contents, and may be a view of it.
        values.read(value)
        memory = values.writable(target)
        memory[...] = values.read(value)
    else:
        values.writable(target)[...] = value


def _source(value: Any, shape: Shape, order: Sequence[int], dtype: DType) -> Node:
    """`value` as a node of `dtype`, broadcast to `shape`, with its axes in `order`."""
    ordered = tuple([shape[axis] for axis in order])
    if np.isscalar(value) and not isinstance(value, Array):
        return values.fill(to_scalar(value, dtype), ordered)
    if not isinstance(value, Array) and not values.holdable(value):
        value = np.array(value, dtype)
    warn_if_imaginary_is_lost(value.dtype, dtype)
    base, (extents, strides, offset) = values.parts(value)
    extra = max(len(extents) - len(shape), 0)
    if any(n != 1 and n != wanted for n, wanted in zip(extents[::-1], shape[::-1] + (1,) * extra)):
        have, want = (str(s).replace(" ", "") for s in (extents, shape))
        raise ValueError(f"could not broadcast input array from shape {have} into shape {want}")
    layout = Layout(extents[extra:], strides[extra:], offset)
    layout = layout.broadcast((1,) * (len(shape) - len(layout.shape)) + layout.shape)
    picked = values.select(base, layout.transposed(order), value.dtype.newbyteorder("="))
    return stretch(cast_node(picked, dtype), ordered)
