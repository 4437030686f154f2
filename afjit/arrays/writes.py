"""Assignment to an array or a view."""

import warnings
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from afjit.arrays import crossing, recording, remote, values
from afjit.arrays.values import Value
from afjit.base.counters import totals
from afjit.base.threads import lock
from afjit.host import native
from afjit.ir import builders, sites
from afjit.ir.dtypes import DType, Shape, in_native_order
from afjit.ir.layout import Layout, contiguous, in_c_order, may_overlap
from afjit.ir.node import Node
from afjit.runtime import storage as storages
from afjit.runtime.storage import Storage, policy


def to_scalar(value: Any, dtype: DType) -> Any:
    """Convert a number as NumPy does when it is assigned to an element."""
    cell = np.empty(1, dtype)
    cell[0] = value
    return cell[0]


def warn_if_imaginary_is_lost(source: DType, target: DType) -> None:
    if source.kind == "c" and target.kind not in "cb":
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)


def is_allowed(target: Value) -> bool:
    host = values.host_of(target)
    return not target._locked if host is None else native.is_writable(host)


def assign(target: Value, value: Any) -> None:
    """`target[...] = value`."""
    if not is_allowed(target):
        raise ValueError("assignment destination is read-only")
    if recording.assigned(target, value):
        return
    storage: Storage = values.storage_of(target)
    if storage is not None:
        operands = None if storage.loans else crossing.borrowed((value,))
        try:
            with lock:
                if _assign_lazily(target, storage, value if operands is None else operands[0]):
                    return
        finally:
            if operands is not None:
                crossing.repay((value,), operands, target)
    totals.host_runs += 1
    if storage is not None and policy.has_remote_memory and remote.write(target, value):
        return
    if isinstance(value, Value):
        # In this order: the value may need the target's old contents, and may be a view of it.
        values.read(value)
        memory = crossing.lend(target)
        memory[...] = values.read(value)
    else:
        crossing.lend(target)[...] = value


def _assign_lazily(target: Value, storage: Storage, value: Any) -> bool:
    """Give the storage a new node, unless the write is for the host to do."""
    layout, dtype = values.layout_of(target), values.dtype_of(target)
    shape, strides, _ = layout
    lazy = isinstance(value, Value) and values.storage_of(value) is not None
    if lazy and values.storage_of(value) is storage:
        # The second half of `a[key] += x`.
        if values.layout_of(value) == layout and values.dtype_of(value) == dtype:
            return True
        # NumPy misses that two vectors with different strides overlap, so it has to do this.
        given = values.layout_of(value)
        if len(shape) == len(given.shape) == 1 and given.strides != strides:
            overlaps = values.dtype_of(value) != dtype or may_overlap(given, layout)
            if overlaps and given.strides[0] * strides[0] >= 0:
                return False
    old: Node = storage.node
    size, total = prod(shape), prod(old.shape)
    if not size and isinstance(value, Value) and values.shape_of(value) == shape:
        return not _differs(value, dtype)
    whole = target._whole or (size == total and dtype == old.dtype and layout.fills(total))
    if storage.loans or (
        values.is_small(size) and not (whole and lazy and values.stays_lazy(value))
    ):
        return False
    if _differs(value, dtype):
        if sites.must_check():
            return False
        if lazy and not values.is_mutable(value) and dtype.kind in "iu" and not policy.suspended:
            # NumPy refuses a scalar that an integer type cannot hold.
            value, lazy = values.read(value)[()], False
    if 0 in strides and any([n > 1 and not s for n, s in zip(shape, strides)]):
        return False

    # Work in the target's memory order, so that a whole array needs no update.
    order = None if target._whole or in_c_order(strides) else values.order_of(target)
    source: Node = _source(value, shape, order, dtype)
    if order is not None:
        layout = layout.transposed(order)
    if storage.loans:  # Another thread has begun to write.
        return False
    old = storage.node
    if target._whole or (whole and layout.is_linear()):
        source = builders.select(source, contiguous(old.shape), dtype)
    elif size:
        source = builders.written(old, layout, source)
    else:
        return True
    old = None  # type: ignore[assignment]
    storages.replace(storage, source)
    return True


def _differs(value: Any, dtype: DType) -> bool:
    if isinstance(value, Value):
        return values.dtype_of(value) != dtype
    return isinstance(value, np.ndarray) and value.dtype != dtype


def _source(value: Any, shape: Shape, order: Sequence[int] | None, dtype: DType) -> Node:
    """`value` as a node of `dtype`, broadcast to `shape`, with its axes in `order`."""
    ordered = shape if order is None else tuple([shape[axis] for axis in order])
    if isinstance(value, Value):
        if order is None and values.shape_of(value) == shape and values.dtype_of(value) == dtype:
            return values.node_of(value)
    elif np.isscalar(value) and not isinstance(value, memoryview):
        return builders.fill(to_scalar(value, dtype), ordered)
    elif not values.holdable(value):
        value = np.array(value, dtype)
    given = in_native_order(value.dtype)
    warn_if_imaginary_is_lost(given, dtype)
    base, (extents, strides, offset) = values.parts(value)
    extra = max(len(extents) - len(shape), 0)
    if any([n != 1 and n != fit for n, fit in zip(extents[::-1], shape[::-1] + (1,) * extra)]):
        have, want = [str(s).replace(" ", "") for s in (extents, shape)]
        raise ValueError(f"could not broadcast input array from shape {have} into shape {want}")
    layout = Layout(extents[extra:], strides[extra:], offset)
    layout = layout.broadcast((1,) * (len(shape) - len(layout.shape)) + layout.shape)
    picked = builders.select(base, layout if order is None else layout.transposed(order), given)
    return builders.stretch(builders.cast_node(picked, dtype), ordered)
