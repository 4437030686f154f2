"""Crossing between arrays, nodes and NumPy's memory."""

from __future__ import annotations

import weakref
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from afjit.array.basic_index import index_layout
from afjit.array.core import Array
from afjit.array.resting import wake
from afjit.ir.dtypes import INT64, KERNEL_DTYPES, DType, Shape
from afjit.ir.layout import Layout, contiguous, window
from afjit.ir.node import FILL, HEAVY, IOTA, LEAF, VIEW, Node
from afjit.planner.flatten import reachable
from afjit.runtime.buffer import Buffer, adopt, blank, copy_of, export, leaf, lend, value_of
from afjit.runtime.evaluation import eval_nodes
from afjit.runtime.queue import drain, lock
from afjit.runtime.settings import settings
from afjit.runtime.storage import evaluate_for_writing, is_private, track

new = object.__new__

#: The kinds of ndarray that hold nothing but their elements.
PLAIN_ARRAYS = (np.ndarray, np.memmap)
#: The class of a lazy scalar, by dtype kind.
SCALAR_CLASSES: dict[str, type[Array]] = {}
#: Buffers through which pending work reads memory that it does not own.
borrowed: set[weakref.ref[Buffer]] = set()
#: Memory that NumPy code may write at any time, so that lazy work must copy it.
exposed: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def hosted(array: Any) -> Array:
    """An array that is this ndarray."""
    result = new(Array)
    result._host = array
    return result


def owner(node: Node, cls: type[Array] = Array) -> Array:
    result = new(cls)
    result._node = node
    result._host = result._base = result._window = None
    result._locked = False
    if node.kind is not LEAF:
        track(result)
    return result


def result_of(node: Node, order: tuple[int, ...] | None = None) -> Array:
    """The result of an operation: a scalar if it has no axes. `node` has the axes in `order`."""
    if not node.shape:
        return owner(node, SCALAR_CLASSES[node.dtype.kind])
    return ordered(node, order)


def ordered(node: Node, order: tuple[int, ...] | None) -> Array:
    """An array over `node`, which has that array's axes in `order`."""
    if order is None or list(order) == sorted(order):
        return owner(node)
    inverse = sorted(range(len(order)), key=order.__getitem__)
    return view_of(owner(node), contiguous(node.shape).transposed(inverse), node.dtype)


def view_of(array: Array, layout: Any, dtype: DType, locked: bool = False) -> Array:
    """A view of the storage under `array`, which is not on the host."""
    base = array._base
    if base is None:
        # A scalar is immutable, so what looks like a view of it is a copy.
        base = array if type(array) is Array else owner(array._node)
    result = new(Array)
    result._host = result._node = result._window = None
    result._base, result._layout, result._dtype = base, layout, dtype
    result._locked = locked or array._locked
    return result


def become(array: Array, other: Array) -> None:
    """Give `array` the state of `other`."""
    for slot in ("_node", *Array.__slots__):
        setattr(array, slot, getattr(other, slot, None))


def storage_of(array: Array) -> Array | None:
    """The owner of an array's value, or None if the array is on the host."""
    if array._host is not None:
        return None
    base = array._base
    if base is None:
        return array
    if base._host is None:
        return base
    # The owner is shared, and its views follow it to the host.
    array._host = window(base._host, array._dtype, layout_of(array))
    array._host.flags.writeable = not array._locked
    return None


def layout_of(array: Array) -> Layout:
    """The layout of an array that is not on the host."""
    if array._base is None:
        return contiguous(array._node.shape)
    if type(array._layout) is not Layout:
        array._layout = index_layout(*array._layout)[0]
    return array._layout


def strided(array: Any) -> Layout:
    """The shape and strides of any array or ndarray, in some unit, for comparing its axes."""
    if isinstance(array, Array) and array._host is None:
        return layout_of(array)
    return Layout(array.shape, array.strides)


def order_of(array: Any) -> tuple[int, ...]:
    """The axes, slowest first, of a copy in order "K". A broadcast axis comes last."""
    strides = strided(array).strides
    return tuple(sorted(range(array.ndim), key=lambda axis: -abs(strides[axis])))


def fill(value: Any, shape: Shape, matters: bool = True) -> Node:
    return Node(FILL, matters or settings.verify, (value,), shape, value.dtype, 0)


def positions(layout: Layout) -> Node:
    """The positions, none negative, that `layout` visits."""
    return select(Node(IOTA, None, (), (layout.bounds()[1] + 1,), INT64, 0), layout, INT64)


def select(base: Node, layout: Layout, dtype: DType) -> Node:
    """The elements of `base` at `layout`, as a node."""
    shape, args = layout.shape, base.args
    if 0 in shape:
        return fill(dtype.type(0), shape)
    if base.kind is FILL and args:
        if dtype == base.dtype:
            return fill(args[0], shape, base.data)
        if dtype.itemsize <= base.dtype.itemsize:
            pieces = np.array([args[0]]).view(dtype)
            if not any(s % len(pieces) for n, s in zip(shape, layout.strides) if n > 1):
                return fill(pieces[layout.offset % len(pieces)], shape)
    elif shape == base.shape and dtype == base.dtype and layout.is_linear():
        # An owner that took a borrowed leaf as its value would go on changing with the lender.
        if not (base.kind is LEAF and base.data.borrowed):
            return base
    return Node(VIEW, layout, (base,), shape, dtype, base.depth + HEAVY if args else 1)


def parts(array: Any) -> tuple[Node, Layout]:
    """The node that holds the current value of an array or ndarray, and its layout in that."""
    if not isinstance(array, Array):
        return _from_memory(array, borrow=False)
    if array._host is not None:
        wake(array)
    storage = storage_of(array)
    if storage is not None:
        return storage._node, layout_of(array)
    host = array._host
    borrow = host.size >= settings.host_below and id(root_of(host)) not in exposed
    return _from_memory(host, borrow)


def node_of(array: Any, order: tuple[int, ...] | None = None) -> Node:
    """The current value of an array or ndarray, with its axes in `order` after broadcasting."""
    if order is None and type(array) is Array and array._host is None is array._base:
        return array._node
    base, layout = parts(array)
    if order is not None:
        layout = layout.broadcast((1,) * (len(order) - len(layout.shape)) + layout.shape)
        layout = layout.transposed(order)
    return select(base, layout, array.dtype.newbyteorder("="))


def root_of(array: Any) -> Any:
    """What owns an ndarray's memory."""
    while getattr(array, "base", None) is not None:
        array = array.base
    return array


def _from_memory(array: Any, borrow: bool) -> tuple[Node, Layout]:
    dtype, itemsize = array.dtype.newbyteorder("="), array.itemsize
    if not array.flags.c_contiguous or borrow:
        regular = array.dtype.isnative and array.flags.aligned and array.size
        if regular and not any(stride % itemsize for stride in array.strides):
            layout = Layout(array.shape, tuple([stride // itemsize for stride in array.strides]))
            low, high = layout.bounds()
            # A broadcast or a sliding window takes less memory as it is than as its elements.
            if borrow or high - low < array.size:
                corner = array[(*[slice(-1 if s < 0 else 0, None) for s in array.strides], ...)]
                span = as_strided(corner, (high - low + 1,), (itemsize,), writeable=False)
                buffer = lend(span) if borrow else copy_of(span)
                if borrow:
                    borrowed.add(weakref.ref(buffer, borrowed.discard))
                return leaf(buffer, span.shape, dtype), layout._replace(offset=-low)
    return leaf(copy_of(array), array.shape, dtype), contiguous(array.shape)


def detach_borrowers(array: Any) -> None:
    """Before a write to host memory, give the pending work that reads it a copy."""
    with lock:
        drain()
        for reference in list(borrowed):
            if (buffer := reference()) is not None and np.may_share_memory(buffer.host, array):
                buffer.keep_a_copy()
                borrowed.discard(reference)


def take(array: Any, fresh: bool) -> Any:
    """An afjit array with the elements of an ndarray, in its memory if that is `fresh`."""
    if array.dtype not in KERNEL_DTYPES:
        array, fresh = array.astype(array.dtype.newbyteorder("=")), True
    if array.size < settings.host_below:
        return hosted(np.asarray(array) if fresh else np.array(array))
    order = None if array.flags.c_contiguous else order_of(array)
    if order is not None:
        array = array.transpose(order)
    buffer = adopt(np.asarray(array)) if fresh and array.flags.carray else copy_of(array)
    return ordered(leaf(buffer, array.shape, array.dtype), order)


def holdable(array: Any) -> bool:
    """Whether kernels can hold all that this ndarray is."""
    return type(array) in PLAIN_ARRAYS and (
        array.dtype in KERNEL_DTYPES
        or (not array.dtype.isnative and array.dtype.newbyteorder("=") in KERNEL_DTYPES)
    )


def ready(array: Array) -> Any:
    """The array as an ndarray to read at once, or None if its value is pending."""
    storage = storage_of(array)
    if storage is None:
        return array._host
    node, known = storage._node, array._window
    if known is not None and known[0] == node.serial:
        return known[1]
    if node.kind is LEAF:
        return _open(array, node.serial, node.data.on_host())
    if node.kind is FILL:
        constant = select(node, layout_of(array), array.dtype)
        if constant.kind is FILL:
            return np.broadcast_to(constant.args[0], constant.shape)
    return None


def _open(array: Array, serial: int, memory: Any) -> Any:
    result = window(memory, array.dtype, layout_of(array))
    array._window = serial, result, memory
    return result


def read(array: Array) -> Any:
    """The array as an ndarray to read at once, and neither to keep nor to write."""
    result = ready(array)
    while result is None:
        part = _generated_part(array)
        if part is not None:
            return read(part)
        realise([array])
        result = ready(array)
    return result


def _generated_part(array: Array) -> Array | None:
    """For a small view of a huge range: that view alone, so that the range takes no memory."""
    base = array._base
    if base is None or base.size < 1 << 24 or 1000 * array.size > base.size:
        return None
    nodes = reachable([base._node])
    if len(nodes) > 8 or any(node.kind is LEAF for node in nodes):
        return None
    return owner(node_of(array))


def realise(arrays: Any) -> None:
    """Evaluate these arrays together, for the host to read."""
    roots = [storage._node for storage in map(storage_of, arrays) if storage is not None]
    roots = [root for root in roots if root.kind is not FILL]
    limit = settings.host_below
    small = [root for root in roots if root.kind is not LEAF and prod(root.shape) < limit]
    if small:
        # What follows the last large operation is not worth a kernel of its own kind.
        large, seen = [root for root in roots if root not in small], set(small)
        for node in small:
            args = [arg for arg in node.args if type(arg) is Node and arg.kind is not LEAF]
            if any(type(arg) is Node and prod(arg.shape) >= limit for arg in node.args):
                large.append(node)
            else:
                small += [arg for arg in args if arg not in seen]
                seen.update(args)
        del small, seen, node, args
        eval_nodes(large)
    eval_nodes(roots)
    for array in arrays:
        if ready(array) is None:
            _materialise(array._base)


def _materialise(storage: Array) -> None:
    """Give an owner memory of its own with its value."""
    node = storage._node
    if node.kind is not FILL:
        buffer = copy_of(value_of(node))
    elif node.data and any(node.args[0].tobytes()):
        buffer, memory = blank(node.shape, node.dtype)
        memory[...] = node.args[0]
    else:
        buffer = adopt(np.zeros(node.shape, node.dtype))
    storage._node = leaf(buffer, node.shape, node.dtype)


def snapshot(array: Array) -> Any:
    """The array as a read-only ndarray that never changes."""
    if array._host is None is array._base and array._node.kind is not FILL:
        if array.size >= settings.host_below:
            eval_nodes([array._node])
            return export(array._node.data, array._node.dtype, contiguous(array._node.shape))
    wake(array)
    result = read(array)
    storage = storage_of(array)
    if storage is not None and storage._node.kind is FILL:
        _materialise(storage)
    if storage is not None and storage._node.kind is LEAF:
        return export(storage._node.data, array.dtype, layout_of(array))
    result = result.copy("K")
    result.flags.writeable = False
    return result


def writable(array: Array) -> Any:
    """The array as an ndarray to write at once, and not to keep."""
    storage = storage_of(array)
    if storage is None:
        if borrowed:
            detach_borrowers(array._host)
        return array._host
    if storage._node.kind is not LEAF or not is_private(storage):
        with lock:
            if storage._node.kind is not FILL:
                evaluate_for_writing(storage)
            if storage._node.kind is FILL or not is_private(storage):
                _materialise(storage)
    serial, memory, known = storage._node.serial, storage._node.data.for_writing(), array._window
    if known is None or known[0] != serial or known[2] is not memory:
        _open(array, serial, memory)
    result = array._window[1]
    if array._locked:
        result = result.view()
        result.flags.writeable = False
    return result


def is_pending(storage: Array) -> bool:
    return storage._node.kind is not LEAF and storage._node.kind is not FILL


def is_mutable(array: Array) -> bool:
    """False for a lazy scalar."""
    return array._host is not None or type(array) is Array
