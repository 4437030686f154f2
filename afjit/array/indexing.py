"""`array[key]` and `array[key] = value`."""

from math import prod
from typing import Any

import numpy as np

from afjit.array import fallback, gathers, masks, tracing, values
from afjit.array.basic_index import BASIC, index_layout
from afjit.array.core import Array
from afjit.array.resting import rest, streak, wake
from afjit.array.ufuncs import NUMBERS
from afjit.array.values import borrowed, new
from afjit.array.writes import assign
from afjit.ir.layout import contiguous
from afjit.ir.node import LEAF
from afjit.runtime.settings import settings
from afjit.runtime.storage import is_private

ndarray = np.ndarray
install = masks.install


def _is_basic(key: Any) -> bool:
    if type(key) is not tuple:
        return type(key) in BASIC
    for item in key:
        if type(item) not in BASIC:
            return False
    return True


def get_item(array: Array, key: Any) -> Any:
    # The first lines are the whole cost of a Python loop over elements.
    host = array._host
    if host is not None and settings.host_below:
        if type(key) is not Array:
            value = host[key]
        elif key._host is not None and key._host.size < settings.host_below:
            value = host[key._host]
        else:
            del host
            return _get_advanced(array, (key,))
        if type(value) is not ndarray:
            return value
        if value.size < settings.host_below:
            result = new(Array)
            result._host = value
            return result
        if not np.may_share_memory(value, host):
            return values.take(value, fresh=True)
        del value
    del host
    if not _is_basic(key):
        return _get_advanced(array, key if type(key) is tuple else (key,))
    if values.storage_of(array) is None and not wake(array):
        value = array._host[key]
        return values.hosted(value) if type(value) is ndarray else value

    storage, known = array if array._base is None else array._base, array._window
    node = storage._node
    if known is not None and known[0] == node.serial:
        value = known[1][key]
        if type(value) is ndarray:
            result = values.view_of(array, (values.layout_of(array), key), value.dtype)
            result._window = known[0], value, known[2]
        else:
            result = value
        if value.size < settings.host_below:
            del node
            _count_small_access(storage)
        return result

    whole = storage is array
    layout, scalar = index_layout(contiguous(node.shape) if whole else values.layout_of(array), key)
    if scalar:
        return _element(array, layout, key)
    if node.kind is LEAF and prod(layout[0]) < settings.host_below and node.data.is_at_hand():
        values.ready(array)
    return values.view_of(array, layout, node.dtype if whole else array._dtype)


def _count_small_access(storage: Array) -> None:
    streak.left -= 1
    if streak.left < 0:
        rest(storage)


def _element(array: Array, layout: Any, key: Any) -> Any:
    element = values.view_of(array, layout, array.dtype)
    if tracing.here() or (not array.shape and values.is_pending(element._base)):
        return values.result_of(values.node_of(element))
    value = values.read(element)[()]
    # The next element is then found at once.
    values.ready(array)
    return value


def _get_advanced(array: Array, key: tuple[Any, ...]) -> Any:
    parsed = gathers.parse(key)
    if _is_basic(parsed):
        return get_item(array, parsed)
    if fallback.is_small(fallback.arrays_in(parsed, [array])):
        return gathers.on_host(array, parsed)
    if array._host is None and gathers.picks_little(array, parsed):
        result = gathers.on_host(array, parsed)
        _count_small_access(array if array._base is None else array._base)
        return result
    selected = masks.select(array, parsed)
    return gathers.gather(array, parsed) if selected is None else selected


def set_item(array: Array, key: Any, value: Any) -> None:
    kind, host = type(value), array._host
    if host is not None and type(key) is not Array and not borrowed:
        if kind in NUMBERS:
            host[key] = value
            return
        if kind is Array and (source := value._host) is not None:
            host[key] = source
            return
    del host
    if not _is_basic(key):
        return _set_advanced(array, key if type(key) is tuple else (key,), value)
    storage = values.storage_of(array)
    if storage is None:
        if array._host[key].size >= settings.host_below and wake(array):
            return set_item(array, key, value)
        if isinstance(value, Array):
            values.read(value)
            values.writable(array)[key] = values.read(value)
        else:
            values.writable(array)[key] = value
        return

    known = array._window
    if (
        known is not None
        and known[0] == storage._node.serial
        and not array._locked
        and is_private(storage)
        and known[1][key].size < settings.host_below
        and storage._node.data.for_writing() is known[2]
    ):
        source = value if kind in NUMBERS else values.ready(value) if kind is Array else None
        if source is not None:
            known[1][key] = source
            _count_small_access(storage)
            return
    layout, scalar = index_layout(values.layout_of(array), key)
    if scalar and np.ndim(value):
        values.writable(array)[key] = np.asarray(value)
        return
    assign(values.view_of(array, layout, array.dtype), value)
    if prod(layout.shape) < settings.host_below:
        values.ready(array)


def _set_advanced(array: Array, key: tuple[Any, ...], value: Any) -> None:
    parsed = gathers.parse(key)
    if _is_basic(parsed):
        return set_item(array, parsed, value)
    if not masks.write(array, parsed, value):
        small = fallback.is_small(fallback.arrays_in(parsed, [array]))
        arguments = array, parsed, value
        fallback.run(ndarray.__setitem__, arguments, {}, [array], not small, "indexed write")
