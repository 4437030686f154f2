"""`array[key]` and `array[key] = value`. The table has the routines for keys that hold arrays."""

from typing import Any

import numpy as np

from afjit.arrays import arguments, crossing, fallback, recording, remote, table, values, writes
from afjit.arrays.values import Value
from afjit.base.settings import settings
from afjit.host import native
from afjit.ir import slicing
from afjit.ir.dtypes import Integer, Shape
from afjit.runtime.storage import policy

_gather = table.method("__getitem__")
_scatter = table.method("__setitem__")
#: NumPy picks so many elements, or writes one number to them, sooner than that is planned.
_MODEST = 1 << 17
#: Up to so many elements, moving them within their array takes less than writing a new one.
_SHIFT = 1 << 22


def get_item(array: Value, key: Any) -> Any:
    if array._storage is None and array._host is not None:
        if native.size(array._host) >= settings.host_below:
            values.promote(array)
    if array._storage is not None and _is_a_box(key):
        return recording.item_of(array, key)
    host = values.at_hand(array)
    if host is not None:
        is_array = isinstance(key, Value) or native.is_ndarray(key)
        found = None if is_array else native.get(host, key)
        if found is not None:
            return values.viewing(array, found) if native.is_ndarray(found) else found
        found = _picked(host, key, is_array)
        if found is not None:
            return found
    if not slicing.is_basic(key):
        if isinstance(key, tuple) and type(key) is not tuple:
            return get_item(array, tuple(list(key)))
        hosts = arguments.for_numpy((array, key), False)
        if hosts is not None and _picks_much(hosts[0], hosts[1]):
            return _gather.general((array, key), None)
        if hosts is None and host is None and _lists_a_few(key) and arguments.may_reach():
            host = values.read(array)
        if hosts is None and host is not None and arguments.may_reach():
            hosts = _modest_pick(host, key)
        if hosts is None:
            return _gather.general((array, key), None)
        found = native.get(hosts[0], hosts[1]) if native.is_ndarray(hosts[1]) else None
        found = native.rows_of(hosts[0], hosts[1], -1) if found is None else found
        found = hosts[0][hosts[1]] if found is None else found
        return fallback.brought_back(found, (array,), hosts[:1], False, True)
    host = values.host_of(array)
    if host is not None:
        found = host[key]
        return values.viewing(array, found) if native.is_ndarray(found) else found
    view = recording.item_of(array, key)
    if view is not None:
        return view
    layout = slicing.index_layout(values.layout_of(array), key)[0]
    view = values.view_of(array, layout, values.dtype_of(array))
    if policy.suspended or (not values.shape_of(array) and array._storage.is_pending()):
        return values.result_of(values.node_of(view))
    return (remote.read(view) if policy.has_remote_memory else values.read(view))[()]


def _picked(host: np.ndarray, key: object, is_array: bool) -> object:
    """For a mask, or for places, that need no planning. Else None."""
    if not is_array:
        places = _places_in(key, _most_picked())
        found = None if places is None else native.rows_of(host, places, _most_picked())
        return None if found is None else values.take(found, True)
    index = values.small(key)
    if not native.is_ndarray(index):
        return None
    found = native.get(host, index)
    if found is None:
        found = native.rows_of(host, index, _most_picked())
    if found is None and _picks_little(host, index):
        found = host[index]
    return values.take(found, True) if native.is_ndarray(found) else found


def _most_picked() -> int:
    return _MODEST if arguments.may_reach() else settings.host_below


def _places_in(key: object, limit: Integer) -> object:
    """A list as it is, or a tuple with ndarrays for its arrays if all are at hand. Else None."""
    if type(key) is not tuple:
        return key if type(key) is list else None
    items: tuple[object, ...] = key
    result, place = None, 0
    for item in items:
        if isinstance(item, Value):
            host = values.below(item, limit)
            if host is None:
                return None
            result = native.replaced(items, result, place, host)
        elif type(item) is slice:
            return None
        place += 1
    return items if result is None else result


def _is_a_box(key: Any) -> bool:
    """Whether it is slices of several axes. Such a view is for lazy work, and needs no ndarray."""
    if type(key) is not tuple:
        return False
    items: tuple[object, ...] = key
    for item in items:
        if type(item) is not slice:
            return False
    return len(items) > 1


def _lists_a_few(key: object) -> bool:
    """Whether it is like `[rows, columns]`, with short lists. Any gather stores its array."""
    if type(key) is not tuple or len(key) < 2:
        return False
    return type(key[0]) is list and type(key[1]) is list and len(key[0]) < policy.fuse_from()


def _modest_pick(host: Any, key: Any) -> Any:
    """The ndarray and its key, if the result would be too small to gain from fusing."""
    keys = arguments.for_numpy((key,), False, False, _MODEST, native.size(host) < _MODEST)
    if keys is None:
        return None
    items = keys[0] if type(keys[0]) is tuple else keys
    if len(items) > native.rank(host) or not native.size(host):
        return None
    count = native.size(host)
    shape: Shape
    picked: Shape = ()
    for item, extent in zip(items, native.shape(host)):
        if type(item) is list and item and type(item[0]) is int:
            shape = (len(item),)
        elif native.is_ndarray(item) and item.dtype.kind in "iu":
            shape = native.shape(item)
        elif native.is_ndarray(item) and item.dtype.kind == "b" and len(items) == 1:
            return (host, item) if count < _MODEST else None
        elif type(item) is int or type(item) is slice:
            count //= extent if type(item) is int else 1
            continue
        else:
            return None
        count = count // extent * (1 if shape == picked else native.count(shape))
        picked = shape
    return (host, keys[0]) if count < _MODEST else None


def _picks_little(host: Any, index: Any) -> bool:
    """Whether `index` has integers, and the rows that they pick are small together."""
    if not native.rank(host) or not native.size(host) or index.dtype.kind not in "iu":
        return False
    return native.size(host) // native.length(host) * native.size(index) < settings.host_below


def _picks_much(host: np.ndarray, index: object) -> bool:
    """Whether a small table gives so many rows that its readers had better look them up."""
    if not native.is_ndarray(index) or native.rank(host) < 2 or not native.size(host):
        return False
    return native.size(host) // native.length(host) * native.size(index) > 8 * _MODEST


def _has_mask(key: Any) -> bool:
    first = key[0] if type(key) is tuple and key else key
    return (isinstance(first, Value) or native.is_ndarray(first)) and first.dtype.kind == "b"


def _put(array: Value, key: object, source: object) -> bool:
    host, storage = values.writable(array), array._storage
    if storage is None:
        return native.put(host, key, source, settings.host_below)
    # NumPy may let other threads run, and their writes must then go to this same memory.
    storage.loans += 1
    try:
        if native.put(host, key, source, settings.host_below):
            return True
        fills = type(key) is slice and native.is_number(source) and arguments.may_reach()
        return fills and native.put(host, key, source, min(native.size(host) // 2, _MODEST))
    finally:
        storage.loans -= 1


def _is_a_shift(array: Value, value: object) -> bool:
    """Whether it is like `a[1:] = a[:-1]`, on a vector that can be written to at once."""
    if not values.is_array(value) or array._storage is None:
        return False
    source: Value = value  # type: ignore[assignment]
    if source._storage is not array._storage or source._host is None:
        return False
    return native.rank(source._host) == 1 and values.is_private(array) and arguments.may_reach()


def _shifted(array: Value, key: object, value: Value) -> bool:
    host, source = values.writable(array), values.at_hand(value)
    if not (native.is_dense_array(source) and native.is_dense_array(host)):
        return False
    return native.rank(host) == 1 and native.put(host, key, source, _SHIFT)


def set_item(array: Value, key: Any, value: Any) -> None:
    source = value if type(value) is float else values.small(value)
    host = None if source is None or isinstance(key, Value) else values.open_for_writing(array)
    if host is not None and native.put_element(host, key, source):
        return
    if source is not None and values.can_write_at_once(array):
        index = values.small(key) if isinstance(key, Value) else key
        if (index is not None or key is None) and _put(array, index, source):
            return
        places = _places_in(key, settings.host_below) if type(key) is tuple else None
        if places is not None and places is not key and _put(array, places, source):
            return
    if slicing.is_basic(key):
        if type(key) is slice and _is_a_shift(array, value) and _shifted(array, key, value):
            return
        if recording.assigned_to_item(array, key, value):
            return
    elif recording.assigned_where(array, key, value):
        return
    else:
        if isinstance(key, tuple) and type(key) is not tuple:
            return set_item(array, tuple(list(key)), value)
        hosts = arguments.for_numpy((array, key, value), False)
        if hosts is None and values.can_write_at_once(array) and arguments.may_reach():
            # A write by small arrays of indices is NumPy's at any size. One by a mask may fuse.
            hosts = None if _has_mask(key) else arguments.for_numpy((None, key, value), False)
        if hosts is None:
            _scatter.general((array, key, value), None)
        else:
            crossing.lend(array)[hosts[1]] = hosts[2]
        return
    items = key if type(key) is tuple else (key,)
    # With an ellipsis, an element too is a view.
    closed = any([item is ... for item in items])
    target = get_item(array, items if closed else (*items, ...))
    if not closed and not values.shape_of(target) and np.ndim(value):
        crossing.lend(array)[key] = np.asarray(value)
    else:
        writes.assign(target, value)


class Items:
    """`iter(array)`."""

    def __init__(self, array: Value) -> None:
        self.array, self.place = array, 0

    def __iter__(self) -> "Items":
        return self

    def __next__(self) -> Any:
        host = values.at_hand(self.array)
        if self.place >= (len(self.array) if host is None else native.length(host)):  # type: ignore[arg-type]
            raise StopIteration
        self.place += 1
        if host is not None and native.rank(host) == 1:
            return native.element(host, self.place - 1)
        return get_item(self.array, self.place - 1)
