"""An array's memory as an ndarray that others may keep, and lazy work on memory that they write."""

from typing import Any

from afjit.arrays import values
from afjit.arrays.values import Value
from afjit.base.settings import settings
from afjit.base.threads import lock
from afjit.host import native
from afjit.ir.graph import FILL
from afjit.runtime import storage as storages
from afjit.runtime.buffer import Snapshot
from afjit.runtime.queue import drain
from afjit.runtime.storage import Loan, Storage, policy


class Lent:
    """The base of an ndarray on a small array's memory, which stays put meanwhile."""

    __slots__ = ("owner", "host")

    def __init__(self, array: Value) -> None:
        self.owner: Value = values.owner_of(array)
        self.owner._lent += 1
        self.host = array._host

    def __del__(self) -> None:
        self.owner._lent -= 1

    def __buffer__(self, flags: int) -> memoryview:
        """NumPy asks this before it lets an ndarray's `writeable` be set."""
        return memoryview(bytearray() if native.is_writable(self.host) else b"")


native.use_buffer_method(Lent)


def snapshot(array: Value) -> Any:
    """The array as a read-only ndarray that never changes."""
    storage: Storage = values.storage_of(array)
    is_stored = storage is not None and values.size_of(array) > 0
    if is_stored and not storage.loans and not values.is_part_of_a_huge_range(array):
        with lock:
            if storage.node.kind is FILL:
                storages.materialise(storage)
            host = values.read(array)
            if not storage.loans:
                return native.based_on(host, Snapshot(storage.node.data), False)
    host = values.read(array)
    copy = native.direct(native.COPY, (host,))
    copy = host.copy("K") if copy is None else copy
    return native.based_on(copy, copy, False)


def lend(array: Value) -> Any:
    """The array as an ndarray that aliases it for as long as that ndarray lives."""
    if array._scalar:
        return values.read(array).copy()
    if values.is_own(array):
        return native.based_on(array._host, Lent(array), native.is_writable(array._host))
    storage: Storage = values.storage_of(array)
    if storage is None:
        return values.writable(array)
    with lock:
        values.made_private(array)
        host = values.writable(array)
        return native.based_on(host, Loan(storage), not array._locked)


def share(array: Value) -> Any:
    """As `lend`, but for good: whoever gets the address may keep that and not the ndarray."""
    host = lend(array)
    if values.storage_of(array) is None:
        lender: Value = values.owner_of(array)
        lender._lent += 1
    elif array._storage is not None and not array._scalar:
        array._storage.loans += 1
        # Another library may hold the allocation itself, and for longer than the array lives.
        array._storage.node.data.pooled = False
    return host


def hand_over(array: Value) -> Any:
    """`numpy.asarray(array)`."""
    if array._scalar or (values.storage_of(array) is not None and _is_vast(array)):
        return snapshot(array)
    return lend(array)


def _is_vast(array: Value) -> bool:
    return array._storage.is_pending() and values.is_part_of_a_huge_range(array)


def cut(array: Value, host: Any) -> Any:
    """As `values.viewing` on the host, for a view that may not be whole elements apart."""
    start = native.address(host) - native.address(values.owner_of(array)._host)
    if values.is_own(array) and any([step % host.itemsize for step in (start, *host.strides)]):
        return values.over(native.based_on(host, Lent(array), native.is_writable(host)))
    return values.viewing(array, host)


def borrowed(operands: Any) -> Any:
    """The operands, with those that lazy work would copy read where they are. None if none is.

    That is safe until the user's code runs again, so `repay` must come before then.
    """
    result: Any = None
    if settings.host_below and not policy.suspended:
        for place, item in enumerate(operands):
            if isinstance(item, Value):
                if not values.is_exposed(item) or values.size_of(item) < settings.host_below:
                    continue
                item = lend(item) if values.host_of(item) is None else values.host_of(item)
            elif not native.holdable(item) or native.size(item) < settings.host_below:
                continue
            result = list(operands) if result is None else result
            result[place] = values.borrowing(item)
    return result


def repay(given: Any, operands: list[Any], result: Any) -> Any:
    """End what `borrowed` began: compute the result now, or copy if that is less work."""
    lent = [new for old, new in zip(given, operands) if new is not old]
    found = result if type(result) is tuple or type(result) is list else (result,)
    results: list[Any] = [item for item in found if isinstance(item, Value)]
    try:
        if sum([x.nbytes for x in results]) <= 2 * sum([x.nbytes for x in lent]):
            values.realise(results)
    finally:
        drain()
        for array in lent:
            values.stop_borrowing(array)
    for old, new in zip(given, operands):
        if result is new:
            return old
    return result
