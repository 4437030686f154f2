"""`array[key]` and `array[key] = value`."""

from typing import Any

import numpy as np

from afjit.array import fallback, gathers, masks, values
from afjit.array.basic_index import BASIC, index_layout
from afjit.array.core import Array
from afjit.array.ufuncs import NUMBERS
from afjit.array.values import new
from afjit.array.writes import assign
from afjit.ir.node import LEAF
from afjit.runtime.settings import settings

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
    # `_is_basic`, inline: this is the whole cost of a Python loop over elements.
    if type(key) is tuple:
        for item in key:
            if type(item) not in BASIC:
                return _get_advanced(array, key)
    elif type(key) not in BASIC:
        return _get_advanced(array, (key,))

    host = array._host
    if host is not None:
        value = host[key]
        if type(value) is not ndarray:
            return value
        result = new(Array)
        result._host = value
        return result

    known = array._window
    node = array._node if array._base is None else array._base._node
    if node is None:
        values.storage_of(array)
        return get_item(array, key)
    if known is not None and known[0] == node.serial:
        value = known[1][key]
        if type(value) is not ndarray:
            return value
        result = values.view_of(array, (values.layout_of(array), key), value.dtype)
        result._window = known[0], value, known[2]
        return result

    layout, scalar = index_layout(values.layout_of(array), key)
    if scalar:
        return _element(array, layout, key)
    if node.kind is LEAF and layout.size < settings.host_below and node.data.is_at_hand():
        values.ready(array)
    return values.view_of(array, layout, array.dtype)


def _element(array: Array, layout: Any, key: Any) -> Any:
    element = values.view_of(array, layout, array.dtype)
    if not array.shape and values.is_pending(element._base):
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
    selected = masks.select(array, parsed)
    return gathers.gather(array, parsed) if selected is None else selected


def set_item(array: Array, key: Any, value: Any) -> None:
    if type(key) is tuple:
        for item in key:
            if type(item) not in BASIC:
                return _set_advanced(array, key, value)
    elif type(key) not in BASIC:
        return _set_advanced(array, (key,), value)

    kind, host = type(value), array._host
    if host is not None:
        if not values.borrowed and kind in NUMBERS:
            host[key] = value
        else:
            source = values.read(value) if isinstance(value, Array) else value
            values.writable(array)[key] = source
        return
    known = array._window
    if known is not None and kind in NUMBERS and not array._locked:
        storage = array if array._base is None else array._base
        if (
            storage._node is not None
            and known[0] == storage._node.serial
            and values.is_private(storage)
            and known[1][key].size < settings.host_below
            and storage._node.data.for_writing() is known[2]
        ):
            known[1][key] = value
            return
    if values.storage_of(array) is None:
        return set_item(array, key, value)
    layout, scalar = index_layout(values.layout_of(array), key)
    if scalar and np.ndim(value):
        values.writable(array)[key] = np.asarray(value)
        return
    assign(values.view_of(array, layout, array.dtype), value)
    if layout.size < settings.host_below:
        values.ready(array)


def _set_advanced(array: Array, key: tuple[Any, ...], value: Any) -> None:
    parsed = gathers.parse(key)
    if _is_basic(parsed):
        return set_item(array, parsed, value)
    if not masks.write(array, parsed, value):
        small = fallback.is_small(fallback.arrays_in(parsed, [array]))
        arguments = array, parsed, value
        fallback.run(ndarray.__setitem__, arguments, {}, [array], not small, "indexed write")
