"""A few elements of an array in a device's own memory, read or written while it stays there."""

from typing import Any

import numpy as np

from afjit.arrays import values
from afjit.arrays.values import Value
from afjit.base.threads import lock
from afjit.ir.graph import LEAF
from afjit.ir.layout import window
from afjit.runtime import storage as storages

#: The most bytes that are moved for one visit, from its first element to its last.
_MOST_BYTES = 1 << 16
#: After so many visits with no launch between them, the program is walking the array on the host.
_MOST_VISITS = 64
#: The launch before the latest visits, and their number.
_visits = [0, 0]


def _fetched(array: Value) -> tuple[Any, int, Any] | None:
    """The bytes that an array spans, where they start, and the array on them. None if too many."""
    node, layout = values.storage_of(array).node, values.layout_of(array)
    memory = node.data.memory if node.kind is LEAF else None
    if memory is None or memory.host is not None or not layout.size:
        return None
    queue, dtype, (low, high) = node.data.queue, values.dtype_of(array), layout.bounds()
    _visits[:] = queue.submitted, _visits[1] + 1 if _visits[0] == queue.submitted else 1
    if _visits[1] > _MOST_VISITS or (high + 1 - low) * dtype.itemsize > _MOST_BYTES:
        return None
    part, start = np.empty((high + 1 - low) * dtype.itemsize, np.uint8), low * dtype.itemsize
    queue.wait()
    queue.check(node.data.last_write)
    queue.backend.download(memory, part, start)
    return part, start, window(part, dtype, layout._replace(offset=layout.offset - low))


def read(array: Value) -> Any:
    """As `values.read`, for a small view of a storage."""
    with lock:
        if not values.is_part_of_a_huge_range(array):
            values.realise([array])
        found = _fetched(array) if values.at_hand(array) is None else None
    return values.read(array) if found is None else found[2]


def write(target: Value, value: Any) -> bool:
    """Do `target[...] = value` for a view of a storage, or give False."""
    given = values.read(value) if isinstance(value, Value) else value
    with lock:
        storage = values.storage_of(target)
        if storage.loans:
            return False
        if not storage.is_private():
            storages.make_private(storage)
        found = _fetched(target)
        if found is None:
            return False
        (part, start, elements), buffer = found, storage.node.data
        elements[...] = given
        # The host's copy goes first, so that no exception can leave the two apart.
        buffer.host = buffer.extremes = None
        buffer.queue.backend.upload(buffer.memory, part, start)
    return True
