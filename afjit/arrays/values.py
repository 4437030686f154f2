"""Where an array's value is. No other module changes that.

An array is in one of these states.
- `HOST`: `_host` is an ndarray of afjit's own, as small results are. If its owner is given a
  storage, a view follows at its next use.
- `SHARED`: `_host` is memory that others may write at any time. Lazy work reads a copy.
- `BORROWED`: `_host` is memory that its owner leaves alone. Lazy work reads it where it is.
- `STORED`: `_layout` picks elements of `_dtype` out of `_storage`, whose node may be pending.
  Once that is evaluated, `_host` is a window on it.
- `SELECTED`: `_source` stands for `array[mask]`, whose length is not known yet.
"""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any
from weakref import ref

import numpy as np

from afjit.base.settings import settings
from afjit.base.threads import lock
from afjit.host import native
from afjit.ir import builders, flatten
from afjit.ir.dtypes import KERNEL_DTYPES, DType, Integer, Shape, in_native_order
from afjit.ir.graph import FILL, LEAF
from afjit.ir.layout import Layout, aligned, slowest_first, stored_as
from afjit.ir.node import Node
from afjit.runtime import buffer as buffers, evaluation, lending, storage as storages
from afjit.runtime.buffer import Buffer
from afjit.runtime.storage import Storage, policy

HOST, SHARED, BORROWED, STORED, SELECTED = range(5)

#: The kinds of ndarray that hold nothing but their elements.
PLAIN_ARRAYS = (np.ndarray, np.memmap)
inside_jit = ContextVar("inside_jit", default=False)
_array_class: Any = None
_scalar_classes: dict[str, Any] = {}


class Value:
    """The state of an afjit array or lazy scalar. `Array` adds the interface of an ndarray."""

    __slots__ = (
        *("_state", "_host", "_base", "_views", "_storage", "_layout", "_dtype", "_whole"),
        *("_locked", "_scalar", "_stamp", "_source", "_lent", "_start", "__weakref__"),
    )

    _state: int
    _host: Any
    #: The array that this is a view of, if any, and how many views this one has.
    _base: Value
    _views: int
    #: How many ndarrays alias an owner on the host, and where it was before it got a storage.
    _lent: int
    _start: int
    _storage: Storage
    #: None until someone needs it, for a view that was cut from a window.
    _layout: Any
    _dtype: DType
    #: It is its storage's node, as that is.
    _whole: bool
    _locked: bool
    _scalar: bool
    #: The serial number of the node that the window was opened on.
    _stamp: int
    #: The bytes under a window, a weak reference to a borrowed leaf, or a selection.
    _source: Any

    def __dealloc__(self) -> None:
        if self._base is not None:
            self._base._views -= 1
        if self._host is not None:
            native.offer(self._host)
            self._host = None
            native.recycle()

    @property
    def ndim(self) -> int:
        return self._source.ndim if self._state == SELECTED else len(shape_of(self))

    @property
    def size(self) -> int:
        return size_of(self)


def use_classes(array: Any, scalars: dict[str, Any]) -> None:
    """Name the subclasses of `Value` that results have: for arrays, and by dtype kind."""
    global _array_class
    _array_class = array
    _scalar_classes.update(scalars)


def array_class() -> Any:
    return _array_class


def _new(cls: Any, state: Integer, host: Any) -> Value:
    array: Value = native.instance(Value, cls)
    array._state, array._host = state, host
    array._views = array._stamp = array._lent = array._start = 0
    array._whole = array._locked = array._scalar = False
    return array


def hosted(array: Any) -> Any:
    """An array that is this new ndarray."""
    return _new(_array_class, HOST, array)


def over(array: Any) -> Any:
    """An array that aliases an ndarray whose memory is someone else's."""
    return _new(_array_class, SHARED, array)


def borrowing(array: Any) -> Any:
    """As `over`, for memory that nobody else writes while work that reads it is pending."""
    return _new(_array_class, BORROWED, array)


def stop_borrowing(array: Value) -> None:
    if array._state == BORROWED:
        array._state = SHARED
    lending.detach(array._host)


def selection(source: Any) -> Any:
    """`source` has `dtype`, `ndim`, and a `gather` that gives the array."""
    array = _new(_array_class, SELECTED, None)
    array._source = source
    return array


def selection_of(item: Any) -> Any:
    """What an array stands for while it is a pending selection, or else None."""
    if isinstance(item, Value):
        array: Value = item
        if array._state == SELECTED:
            return array._source
    return None


def owner(node: Node, scalar: bool = False) -> Any:
    """An array with a storage of its own."""
    array = _new(_scalar_classes[node.dtype.kind] if scalar else _array_class, STORED, None)
    array._storage, array._dtype = storages.storing(node), node.dtype
    array._whole, array._scalar = True, scalar
    if node.kind is not LEAF:
        storages.track_new(array._storage)
    return array


def result_of(node: Node, order: Any = None) -> Any:
    """The result of an operation: a scalar if it has no axes. `node` has the axes in `order`."""
    return ordered(node, order) if node.shape else owner(node, True)


def finished(result: Any) -> Any:
    """A result as the user gets it: a lazy scalar becomes NumPy's, except inside `jit`."""
    if not isinstance(result, Value) or is_mutable(result) or keeps_scalars_lazy():
        return result
    return read(result)[()]


def keeps_scalars_lazy() -> bool:
    return policy.suspended or native.is_set(inside_jit)


def ordered(node: Node, order: Any) -> Any:
    """An array over `node`, which has that array's axes in `order`."""
    array: Value = owner(node)
    if order is not None:
        array._layout = stored_as(node.shape, tuple(order))
        array._whole = array._layout is None
    return array


def lay_out(array: Value, layout: Layout) -> None:
    """Give a new array its axes in another order than its node's."""
    array._layout, array._whole = layout, False


def _view(parent: Value, host: Any) -> Value:
    if parent._scalar:
        # A scalar is immutable, so what looks like a view of it is a copy.
        parent = owner(parent._storage.node)
    view = _new(_array_class, parent._state, host)
    view._base = owner_of(parent)
    view._base._views += 1
    view._storage, view._locked = parent._storage, parent._locked
    return view


def view_of(array: Value, layout: Any, dtype: DType, locked: bool = False) -> Any:
    """A view of the storage under `array`, which is not on the host."""
    settle(array)
    view = _view(array, None)
    view._layout, view._dtype = layout, dtype
    view._locked = view._locked or locked
    return view


def viewing(array: Value, host: Any) -> Any:
    """`host` was cut from the ndarray or window of `array`, and has its dtype. Make that view."""
    view = _view(array, host)
    if array._state == STORED:
        view._dtype, view._stamp, view._source = array._dtype, array._stamp, array._source
    return view


def become(array: Value, other: Value) -> None:
    """Give `array` the state of `other`, in one step. Its views stay as they are."""
    if array._storage is not other._storage:
        array._start = 0
    array._host, array._storage, array._layout = other._host, other._storage, other._layout
    array._whole, array._locked, array._stamp = other._whole, other._locked, other._stamp
    if other._state == STORED:
        array._dtype = other._dtype
    array._source, array._state = other._source if other._state == STORED else None, other._state


def lock_writes(array: Value, locked: bool) -> None:
    array._locked = locked


def settle(array: Value) -> None:
    """Gather a pending selection."""
    if array._state == SELECTED:
        _gather(array)
    _keep_up(array)


def _keep_up(array: Value) -> bool:
    """Whether it is a view on the host whose owner has been given a storage. It then follows."""
    if array._state != HOST or array._base is None or array._base._state != STORED:
        return False
    _follow(array, array._base)
    return True


def _follow(view: Value, base: Value) -> None:
    layout, locked = native.layout_in(view._host, base._start), not native.is_writable(view._host)
    low, high = layout.bounds() if layout.size else (0, -1)
    if low < 0 or (high + 1) * view._host.itemsize > base._storage.nbytes():
        view._state = SHARED
    elif view._state == HOST:
        view._layout = layout if layout.size else Layout(layout.shape, layout.strides)
        view._dtype, view._storage, view._locked = view._host.dtype, base._storage, locked
        view._host, view._state = None, STORED


def _gather(array: Value) -> None:
    with lock:
        if array._state == SELECTED:
            become(array, array._source.gather())


def is_mutable(array: Value) -> bool:
    """False for a lazy scalar."""
    return not array._scalar


def is_array(item: Any) -> bool:
    """Whether this is an afjit array, and no scalar."""
    return type(item) is _array_class


def owner_of(array: Value) -> Value:
    return array if array._base is None else array._base


def has_views(array: Value) -> bool:
    return array._views + array._lent > 0 or (array._state == STORED and array._storage.loans > 0)


def base_of(array: Value) -> Any:
    """`array.base`."""
    if array._base is not None or array._state not in (SHARED, BORROWED):
        return array._base
    if array._host.base is None and native.is_unheld(array._host, 2):
        return None
    return array._host if array._host.base is None else array._host.base


def is_own(array: Value) -> bool:
    """Whether it is an ndarray whose memory no lazy work reads."""
    _keep_up(array)
    return array._state == HOST


def is_exposed(array: Value) -> bool:
    """Whether lazy work has to copy it, since it may be written by other means."""
    if array._state == STORED:
        return array._storage.loans > 0
    return array._state == SHARED or (array._state == HOST and owner_of(array)._lent > 0)


def storage_of(array: Value) -> Storage:
    """What holds an array's value, or None if the array is on the host."""
    settle(array)
    return array._storage


def promote(array: Value) -> None:
    """Give a storage to a large array on the host, if nobody else can write to its memory."""
    if array._state > SHARED or native.size(array._host) < policy.fuse_from():
        return
    if array._state == SHARED and array._base is None and not (array._views or array._lent):
        # An ndarray that nobody else holds any longer is ours. The call holds it too.
        if native.is_unheld(array._host, 2):
            array._state = HOST
    if array._state == HOST and not owner_of(array)._lent:
        make_stored(array)


def made_private(array: Value) -> Storage:
    """An array's storage, evaluated into memory that nothing else sees."""
    if not array._storage.is_private():
        storages.make_private(array._storage)
    return array._storage


def make_stored(array: Value) -> Storage:
    """As `storage_of`, but a small array first gets a storage, unless its memory is lent."""
    base: Value = owner_of(array)
    if base._state == HOST and not base._lent and native.is_dense_array(base._host):
        # Nothing in this lets another thread run.
        host = base._host
        buffer = buffers.adopt(host)
        base._storage = storages.storing(buffers.leaf(buffer, native.shape(host), host.dtype))
        base._dtype, base._start, base._locked = host.dtype, native.address(host), False
        base._host, base._source, base._layout = None, None, None
        base._whole, base._state = True, STORED
        return storage_of(array)
    with lock:
        if base._state == HOST and not base._lent and lending.is_regular(base._host):
            host, span = base._host, lending.span_of(base._host)
            buffer = buffers.adopt(native.based_on(span, span, True))
            stored: Value = owner(buffers.leaf(buffer, span.shape, span.dtype))
            stored._locked, start = not native.is_writable(host), native.address(span)
            if span is not host:
                stored._whole, stored._layout = False, native.layout_in(host, start)
            become(base, stored)
            base._start = start
    return storage_of(array)


def host_of(array: Value) -> Any:
    """The ndarray that an array on the host is, or None for any other."""
    settle(array)
    return None if array._state == STORED else array._host


def shape_of(array: Value) -> Shape:
    if array._whole:
        return array._storage.node.shape
    if array._host is not None:
        return native.shape(array._host)
    settle(array)
    return shape_of(array) if array._layout is None else array._layout[0]


def size_of(array: Value) -> int:
    if array._whole:
        return array._storage.node.size
    if array._state == STORED and array._layout is not None:
        return builders.size_of(array._layout)
    return native.count(shape_of(array)) if array._host is None else native.size(array._host)


def dtype_of(array: Value) -> DType:
    if array._state == STORED:
        return array._dtype
    return (array._source if array._state == SELECTED else array._host).dtype


def layout_of(array: Value) -> Layout:
    """The layout of an array that is not on the host."""
    settle(array)
    if array._whole:
        return builders.layout_of(array._storage.node)
    if array._layout is None:
        array._layout = native.layout_in(array._host, native.address(array._source))
    return array._layout


def strided(array: Any) -> Layout:
    """The shape and strides of any array or ndarray, in some unit, for comparing its axes."""
    if isinstance(array, Value) and storage_of(array) is not None:
        return layout_of(array)
    return Layout(array.shape, array.strides)


def order_of(array: Any) -> tuple[int, ...]:
    """The axes, slowest first, of a copy in order "K". A broadcast axis comes last."""
    return slowest_first(strided(array)[1])


def is_small(size: Any, least: Any = 0) -> bool:
    """Whether work on so many elements is NumPy's to do at once. Fewer than `least` always are."""
    return size < settings.host_below or size < least


def stays_lazy(array: Value) -> bool:
    """Whether small work on this array should wait for it. A part of a large value does not."""
    storage: Storage = storage_of(array)
    if storage is None or not storage.is_pending():
        return False
    return storage.node.size < settings.host_below


def parts(item: Any) -> tuple[Node, Layout]:
    """The node that holds the current value of an array or ndarray, and its layout in that."""
    if not isinstance(item, Value):
        return lending.copied(item)
    array: Value = item
    promote(array)
    storage = storage_of(array)
    if storage is not None:
        return lending.copied(read(array)) if storage.loans else (storage.node, layout_of(array))
    lender: Value = owner_of(array)
    if lender._state != BORROWED or is_small(native.size(array._host)):
        return lending.copied(array._host)
    leaf = None if lender._source is None else lender._source()
    if leaf is None or not leaf.data.borrowed:
        leaf = lending.borrow(lender._host)
        lender._source = None if leaf is None else ref(leaf)
    layout = None if leaf is None else lending.layout_within(array._host, leaf)
    return lending.copied(array._host) if layout is None else (leaf, layout)


def node_of(item: Any, order: Any = None) -> Node:
    """The current value of an array or ndarray, with its axes in `order` after broadcasting."""
    if order is None and isinstance(item, Value):
        array: Value = item
        if array._whole and not array._storage.loans:
            return array._storage.node
    with lock:
        base, layout = parts(item)
        if order is not None:
            layout = aligned(layout, tuple(order))
        dtype = dtype_of(item) if isinstance(item, Value) else in_native_order(item.dtype)
        return builders.select(base, layout, dtype)


def frozen(array: Value) -> Any:
    """An array with this one's present value and layout, to be read only."""
    with lock:
        base, layout = parts(array)
        return view_of(owner(base), layout, dtype_of(array), True)


def blank(shape: Shape, dtype: DType) -> tuple[Any, Any]:
    """A new array in C order, and the ndarray to fill it through before anyone reads it."""
    buffer, memory = buffers.blank(shape, dtype)
    return owner(buffers.leaf(buffer, shape, dtype)), memory


def take(array: Any, fresh: bool) -> Any:
    """An afjit array with the elements of an ndarray, in its memory if that is `fresh`."""
    if not native.holdable(array):
        dtype = in_native_order(array.dtype)
        array, fresh = np.asarray(array, dtype), fresh or dtype != array.dtype
    if native.size(array) < settings.host_below:
        return hosted(array if fresh else array.copy("K"))
    order = None if array.flags.c_contiguous else order_of(array)
    if order is not None:
        array = array.transpose(order)
    buffer = buffers.adopt(array) if fresh and array.flags.carray else buffers.copy_of(array)
    return ordered(buffers.leaf(buffer, array.shape, array.dtype), order)


def holdable(array: Any) -> bool:
    """Whether kernels can hold all that this ndarray is."""
    if native.holdable(array):
        return True
    if type(array) not in PLAIN_ARRAYS:
        return False
    return array.dtype in KERNEL_DTYPES


def at_hand(array: Value) -> Any:
    """The array as an ndarray to read at once, if that takes no evaluation and no wait."""
    _keep_up(array)
    if array._state != STORED:
        return array._host
    node: Node = array._storage.node
    if node.kind is not LEAF:
        return None
    buffer: Buffer = node.data
    if array._stamp == node.serial and buffer.host is array._source:
        return array._host
    return _window(array, node, buffer.host) if buffer.is_at_hand() else None


def small(item: Any) -> Any:
    """An operand as NumPy takes it, if it is a number, or a small array that is at hand."""
    return below(item, settings.host_below)


def below(item: Any, limit: Integer) -> Any:
    """As `small`, for arrays of fewer than `limit` elements."""
    if isinstance(item, Value):
        array: Value = item
        _keep_up(array)
        if array._state != STORED:
            item = array._host
        elif array._scalar or size_of(array) >= limit:
            return None
        else:
            item = at_hand(array)
            item = ready(array) if item is None and not size_of(array) else item
    elif not native.holdable(item):
        return item if native.is_number(item) else None
    return item if item is not None and native.size(item) < limit else None


def _window(array: Value, node: Node, memory: Any) -> Any:
    if memory is not array._source:
        host = native.window(memory, array._dtype, layout_of(array))
        array._host, array._source = host, memory
    array._stamp = node.serial
    return array._host


def ready(array: Value) -> Any:
    """The array as an ndarray to read at once, or None if its value is pending."""
    settle(array)
    host = at_hand(array)
    if host is not None:
        return host
    node: Node = array._storage.node
    if node.kind is LEAF:
        return _window(array, node, node.data.on_host())
    if not size_of(array):
        return np.empty(shape_of(array), array._dtype)
    if node.kind is FILL and _is_worth_writing_out(array, node.size) and not policy.suspended:
        storages.materialise(array._storage)
        return ready(array)
    if node.kind is FILL:
        constant = builders.select(node, layout_of(array), array._dtype)
        if constant.kind is FILL:
            return np.broadcast_to(constant.args[0], constant.shape)
    return None


def _is_worth_writing_out(view: Value, constant_size: Integer) -> bool:
    """One look at a part of a constant is seldom the last."""
    return constant_size < settings.host_below or 16 * size_of(view) < constant_size <= 1 << 24


def read(array: Value) -> Any:
    """The array as an ndarray to read at once, and neither to keep nor to write."""
    result = ready(array)
    while result is None:
        if is_part_of_a_huge_range(array):
            return read(owner(node_of(array))).copy()
        if array._storage.is_pending():
            evaluation.evaluate(array._storage.node)
        else:
            realise([array])
        result = ready(array)
    return result


def in_memory(array: Value) -> Any:
    """As `read`, but a constant is written out. NumPy may treat a broadcast in another way."""
    storage = storage_of(array)
    if storage is not None and storage.node.kind is FILL:
        if storage.node.size <= max(2 * size_of(array), 1 << 17):
            storages.materialise(storage)
    return read(array)


def is_part_of_a_huge_range(array: Value) -> bool:
    """Such a part is computed alone, so that the range takes no memory."""
    size = array._storage.node.size
    if array._whole or size < 1 << 24 or 1000 * size_of(array) > size:
        return False
    nodes = flatten.reachable([array._storage.node])
    return len(nodes) <= 8 and all([node.kind is not LEAF for node in nodes])


def realise(arrays: Any) -> None:
    """Evaluate these arrays together, for the host to read."""
    storage: Storage
    roots = []
    for array in arrays:
        storage = storage_of(array)
        if storage is not None and storage.is_pending():
            roots.append(storage.node)
    evaluation.eval_nodes(roots, True)
    for array in arrays:
        storage = storage_of(array)
        if storage is not None and storage.node.kind is FILL and ready(array) is None:
            storages.materialise(storage)


def writable(array: Value) -> Any:
    """The array as an ndarray to write at once, with no other thread running, and not to keep."""
    if is_own(array):
        return array._host
    storage = storage_of(array)
    if storage is None:
        if array._state != HOST:
            lending.detach(array._host)
        return array._host
    if storage.is_pending() and not size_of(array):
        host = ready(array)
    else:
        buffer: Buffer = made_private(array).node.data
        host = _window(array, storage.node, buffer.host if buffer.idle else buffer.for_writing())
    return native.based_on(host, host, False) if array._locked else host


def open_for_writing(array: Value) -> Any:
    """As `writable`, if that is already at hand and has nothing to do. Else None."""
    if array._state == HOST:
        return array._host if array._base is None else None
    if array._state != STORED or array._locked or not array._storage.is_private():
        return None
    buffer: Buffer = array._storage.node.data
    is_open = array._stamp == array._storage.node.serial and buffer.host is array._source
    return array._host if is_open and buffer.idle else None


def is_private(array: Value) -> bool:
    """Whether it has a storage whose memory no lazy work reads, and no kernel uses."""
    return array._state == STORED and can_write_at_once(array)


def can_write_at_once(array: Value) -> bool:
    """Whether `writable` takes no evaluation, no wait and no copy."""
    _keep_up(array)
    if array._state != STORED:
        return array._state < SELECTED
    if not array._storage.is_private():
        return False
    buffer: Buffer = array._storage.node.data
    return buffer.idle or buffer.is_idle()
