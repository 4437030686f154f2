"""An ndarray as an operand of lazy work: a copy of its memory, or that memory on loan."""

from typing import Any
from weakref import ref

import numpy as np
from numpy.lib.stride_tricks import as_strided

from afjit.base.threads import lock
from afjit.host import native
from afjit.ir.dtypes import in_native_order
from afjit.ir.layout import Layout, contiguous
from afjit.ir.node import Node
from afjit.runtime import buffer as buffers
from afjit.runtime.buffer import Buffer
from afjit.runtime.queue import drain

#: Buffers through which pending or running work reads memory that it does not own.
_borrowed: set[ref[Buffer]] = set()


def is_regular(array: Any) -> bool:
    """Whether its elements are a whole number of elements apart."""
    flags = array.flags
    if not (flags.aligned and array.dtype.isnative and native.size(array)):
        return False
    return flags.c_contiguous or not any([stride % array.itemsize for stride in array.strides])


def span_of(array: Any) -> Any:
    """All the memory from the lowest element of a regular ndarray to its highest."""
    if array.flags.c_contiguous:
        return array
    low, high = native.layout_in(array, native.address(array)).bounds()
    corner = array[(*[slice(-1 if stride < 0 else 0, None) for stride in array.strides], ...)]
    return as_strided(corner, (high - low + 1,), (array.itemsize,), writeable=False)


def copied(array: Any) -> tuple[Node, Layout]:
    """A leaf with the present elements of an ndarray, and the layout that they have in it."""
    layout = contiguous(array.shape)
    if not array.flags.c_contiguous and is_regular(array):
        span = span_of(array)
        # A broadcast or a sliding window takes less memory as it is than as its elements.
        if span.size <= array.size:
            array, layout = span, native.layout_in(array, native.address(span))
    dtype = in_native_order(array.dtype)
    return buffers.leaf(buffers.copy_of(array), array.shape, dtype), layout


def borrow(array: Any) -> Node | None:
    """A leaf over the memory of an ndarray, or None if kernels cannot address that."""
    if not is_regular(array):
        return None
    span = span_of(array)
    buffer: Buffer = buffers.adopt(span)
    buffer.borrowed, buffer.holds = True, 1
    _borrowed.add(ref(buffer, _borrowed.discard))
    return buffers.leaf(buffer, native.shape(span), span.dtype)


def layout_within(array: Any, leaf: Node) -> Layout | None:
    """The layout of a view of what `leaf` borrows, or None if it has none there."""
    buffer: Buffer = leaf.data
    start = native.address(buffer.host)
    if (native.address(array) - start) % array.itemsize or not is_regular(array):
        return None
    if (
        native.address(array) == start
        and array.nbytes == buffer.nbytes
        and array.flags.c_contiguous
    ):
        return contiguous(native.shape(array))
    layout = native.layout_in(array, start)
    low, high = layout.bounds()
    return layout if low >= 0 and (high + 1) * array.itemsize <= buffer.nbytes else None


def detach(array: Any) -> None:
    """Before a write to an ndarray, give the pending work that borrows its memory a copy."""
    if not _borrowed or not _borrowers(array):
        return
    with lock:
        drain()
        for buffer in _borrowers(array):
            buffer.keep_a_copy()


def _borrowers(array: Any) -> list[Buffer]:
    found = [reference() for reference in list(_borrowed)]
    return [x for x in found if x and x.borrowed and np.may_share_memory(x.host, array)]
