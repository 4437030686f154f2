"""Memory that afjit shares with code that may write to it at any time.

Such an array is on the host. Lazy work takes a copy of it, so it sees no later write.
"""

from typing import Any

import numpy as np

from afjit.array import values
from afjit.array.core import Array


class Shared:
    """The base of an ndarray over shared memory. It keeps whatever owns that memory alive."""

    __slots__ = ("keeper", "block", "__array_interface__", "__weakref__")

    def __init__(self, array: Any, keeper: Any, block: Any) -> None:
        self.keeper = array, keeper
        #: The SYCL allocation that holds the memory, if one does.
        self.block = block
        self.__array_interface__ = array.__array_interface__


def _marked(array: Any, keeper: Any = None, block: Any = None) -> Any:
    holder = Shared(array, keeper, block)
    values.exposed[id(holder)] = holder
    return np.asarray(holder)


def over(array: Any) -> Array:
    """An array that aliases an ndarray whose memory is someone else's."""
    return values.hosted(_marked(array))


def move(array: Array, memory: Any, keeper: Any = None, block: Any = None) -> None:
    """From now on, keep an owner's value in `memory`, which holds it already."""
    array._host, array._node, array._window = _marked(memory, keeper, block), None, None


def share(array: Array) -> Any:
    """The array as an ndarray that aliases it for good, in the memory that it has if it can be."""
    if not values.is_mutable(array):
        return values.read(array).copy()
    storage = values.storage_of(array)
    if storage is not None:
        memory = values.writable(storage)
        buffer = storage._node.data
        # Another library may hold the allocation itself, and for longer than the array lives.
        buffer.pooled = False
        move(storage, memory, buffer, buffer.memory and buffer.memory.owner)
        values.storage_of(array)
    if values.borrowed:
        values.detach_borrowers(array._host)
    # Memory whose owner takes no weak reference, such as a bytearray's, was never afjit's alone.
    if type(root := values.root_of(array._host)).__weakrefoffset__:
        values.exposed[id(root)] = root
    return array._host


def source_of(item: Any) -> Any:
    """The afjit array that `item` is a snapshot of, or of part of. Any other item is its own."""
    base = item
    while isinstance(base, np.ndarray):
        base = base.base
    # NumPy pairs an object with the capsule that its `__array_struct__` gave.
    return base[0] if base is not item and type(base) is tuple and type(base[0]) is Array else item


def block_of(host: Any) -> Any:
    """The SYCL allocation under a shared ndarray, or None."""
    while isinstance(host, np.ndarray):
        host = host.base
    return host.block if isinstance(host, Shared) else None
