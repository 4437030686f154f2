"""A large array that a Python loop reads piece by piece rests on the host, like a small one.

Its elements and views then take NumPy's own short path. Large work wakes it. While it cannot be
woken, because NumPy holds a view of it, lazy work treats it as borrowed memory.
"""

import gc
import threading
from sys import getrefcount
from typing import Any

from afjit.array.core import Array
from afjit.ir.layout import Layout, contiguous
from afjit.ir.node import LEAF
from afjit.runtime.buffer import export
from afjit.runtime.counters import totals
from afjit.runtime.execution import UNSHARED
from afjit.runtime.queue import drain, lock
from afjit.runtime.storage import is_private

#: Small accesses in a row, with no launch among them, after which an array rests.
PATIENCE = 64
#: In `_window`: something other than an afjit array held a view when it was last to be woken.
_HELD = object()


class Streak:
    __slots__ = ("left", "launches")

    def __init__(self) -> None:
        self.left, self.launches = PATIENCE, 0


streak = Streak()


def rest(storage: Array) -> None:
    """Called when `streak.left` runs out, with the owner of the array that was accessed last."""
    quiet = streak.launches == totals.launches
    streak.left, streak.launches = PATIENCE, totals.launches
    if not quiet or type(storage) is not Array or storage._locked or storage._host is not None:
        return
    # Another thread could be half way through an operation on it.
    if sum(not thread.daemon for thread in threading.enumerate()) > 1:
        return
    if storage._node.kind is LEAF and is_private(storage):
        buffer = storage._node.data
        buffer.for_writing()
        storage._window = None
        storage._host = export(buffer, storage.dtype, contiguous(storage.shape), writable=True)


def wake(array: Array) -> bool:
    """Make a resting array, and the views taken of it since, lazy again. False if it is not."""
    node = getattr(array, "_node", None)
    if node is None or array._host is None:
        return False
    if array._window is _HELD and getrefcount(array._host) > UNSHARED:
        return False
    with lock:
        if (array._host.shape, array._host.dtype) != (node.shape, node.dtype):
            return False
        if getrefcount(array._host) > UNSHARED:
            drain()
            if getrefcount(array._host) > UNSHARED and not _reclaim_views(array):
                # The search is slow, so it is made again only when the views have gone.
                array._window = _HELD
                return False
        array._locked = not array._host.flags.writeable
        array._host = array._window = None
    return True


def _reclaim_views(owner: Array) -> bool:
    """Turn the host views of `owner` into lazy ones, if afjit arrays are all that holds them."""
    views = [
        item
        for item in gc.get_objects()
        if type(item) is Array
        and getattr(getattr(item, "_host", None), "base", None) is owner._host
    ]
    start = owner._host.ctypes.data
    layouts: list[Any] = []
    for view in views:
        itemsize, offset = view._host.itemsize, view._host.ctypes.data - start
        aligned = not any(nbytes % itemsize for nbytes in (offset, *view._host.strides))
        if not aligned or getrefcount(view._host) > UNSHARED:
            return False
        strides = tuple([stride // itemsize for stride in view._host.strides])
        layouts.append(Layout(view._host.shape, strides, offset // itemsize))
    if getrefcount(owner._host) != UNSHARED + len(views):
        return False
    for view, layout in zip(views, layouts):
        view._base, view._layout, view._dtype = owner, layout, view._host.dtype
        view._locked = not view._host.flags.writeable
        view._host = view._node = view._window = None
    return True
