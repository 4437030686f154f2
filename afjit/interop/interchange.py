"""Passing arrays to and from other libraries, by DLPack and by SYCL's array interface."""

import sys
import weakref
from importlib import import_module
from typing import Any

import numpy as np

from afjit.arrays import crossing, values
from afjit.arrays.array import Array, Ours
from afjit.arrays.devices import check_device
from afjit.arrays.table import implements
from afjit.base.threads import lock
from afjit.ir.dtypes import KERNEL_DTYPES
from afjit.ir.layout import window
from afjit.runtime.buffer import Buffer, leaf
from afjit.runtime.queue import current

#: DLPack's number for host memory, and the index of that device.
DLPACK_HOST = (1, 0)

#: By an array's id: the copies that SYCL code was given because the array could not move.
_mirrors: dict[int, list[tuple[Any, Any]]] = {}
#: The allocations that arrays were moved to.
_blocks: weakref.WeakKeyDictionary[Buffer, Any] = weakref.WeakKeyDictionary()


implements("__dlpack_device__")(lambda array: DLPACK_HOST)


@implements("__dlpack__")
def _to_dlpack(array: Array, /, *, copy: bool | None = None, **options: Any) -> Any:
    """Not a snapshot, since PyTorch writes even to what is marked read-only."""
    options = {name: value for name, value in options.items() if value is not None}
    if copy:
        return values.read(array).__dlpack__(copy=True, **options)
    return crossing.lend(array).__dlpack__(**options)


@implements(np.from_dlpack, "view", "unknown", takes_all=True)
def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Any:
    """As `numpy.from_dlpack`: an array over the memory of `x`, unless `copy=True`."""
    check_device(device)
    if isinstance(x, Ours):
        return x[...].copy("K") if copy else x[...]
    if hasattr(type(x), "__sycl_usm_array_interface__"):
        return from_sycl(x, borrow=not copy)
    if x.__dlpack_device__() != DLPACK_HOST:
        host = np.from_dlpack(x, device="cpu", copy=copy)
    elif copy is False and np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        host = np.from_dlpack(x, copy=False)
    else:
        host = np.from_dlpack(x)
    return values.take(host, fresh=False) if copy else values.over(host)


def _sycl() -> Any:
    return import_module("afjit.backends.sycl.interchange")


def _sycl_queue() -> Any:
    """The `dpctl.SyclQueue` that kernels run on, or None."""
    queue: Any = current()
    return queue.backend.queue if queue is not None and queue.backend.name == "sycl" else None


@implements("get sycl_queue")
def _required_queue(array: Array) -> Any:
    """The `dpctl.SyclQueue` that kernels run on. dpnp asks an array for it."""
    queue = _sycl_queue()
    if queue is None:
        raise AttributeError("Only arrays of the sycl backend are in SYCL memory.")
    return queue


@implements("get __sycl_usm_array_interface__")
def _to_sycl(array: Array) -> dict[str, Any]:
    queue = _required_queue(array)
    return _sycl().describe(_in_sycl_memory(array, queue)[0], queue)


@implements("get __usm_ndarray__")
def _to_tensor(array: Array) -> Any:
    """`dpnp.asarray` copies whatever offers only the interface."""
    tensor = sys.modules.get("dpnp.tensor") or sys.modules.get("dpctl.tensor")
    if tensor is None:
        raise AttributeError("__usm_ndarray__ is for dpnp, which has not been imported.")
    return _sycl().as_tensor(*_in_sycl_memory(array, _required_queue(array)), tensor)


def _in_sycl_memory(array: Array, queue: Any) -> tuple[Any, Any]:
    """The array as an ndarray in a SYCL allocation, and that allocation.

    A reader keeps the array alive and nothing else, so the array stays in that memory for good.
    """
    with lock:
        block = _block_under(array, queue) if values.is_mutable(array) else None
        host = crossing.share(array)
    regular = host.flags.aligned and not any(stride % host.itemsize for stride in host.strides)
    return (host, block) if regular and block is not None else _mirror(array, host, queue)


def _block_under(array: Array, queue: Any) -> Any:
    """The SYCL allocation that the array is in or has now moved to. None if it cannot move."""
    storage = values.make_stored(array)
    if storage is None:
        return None
    values.writable(array)
    buffer = storage.node.data
    memory = buffer.memory
    if memory is not None and memory.host is not None and _sycl().is_on(memory.owner, queue):
        return memory.owner
    if storage.loans:
        return _blocks.get(buffer) if _sycl().is_on(_blocks.get(buffer), queue) else None
    block, target = _sycl().allocate(queue, buffer.nbytes)
    target[...] = buffer.host[: buffer.nbytes]
    storage.hold(
        leaf(moved := Buffer(buffer.nbytes, target), storage.node.shape, storage.node.dtype)
    )
    _blocks[moved] = block
    return block


def _mirror(array: Array, host: Any, queue: Any) -> tuple[Any, Any]:
    """A read-only copy of `host` in a SYCL allocation that lives as long as `array`."""
    if id(array) not in _mirrors:
        _mirrors[id(array)] = []
        weakref.finalize(array, _mirrors.pop, id(array))
    # An earlier reader may still use an earlier copy, so none is freed, and one is used again.
    copies = _mirrors[id(array)]
    if not copies or copies[-1][1].nbytes != host.nbytes or not _sycl().is_on(copies[-1][0], queue):
        copies.append(_sycl().allocate(queue, host.nbytes))
    target = copies[-1][1].view(host.dtype).reshape(host.shape)
    target[...] = host
    target.flags.writeable = False
    return target, copies[-1][0]


@implements("from SYCL")
def from_sycl(item: Any, borrow: bool) -> Any:
    """An array with the elements of an object that has `__sycl_usm_array_interface__`."""
    queue = _sycl_queue()
    memory, dtype, layout = _sycl().receive(item)
    if dtype not in KERNEL_DTYPES:
        raise TypeError(f"afjit cannot hold a SYCL array of {dtype}.")
    if memory.host is not None:
        host = window(memory.host, dtype, layout)
        return values.over(host) if borrow else values.take(host, fresh=False)
    if not borrow:
        return values.take(window(memory.owner.copy_to_host(), dtype, layout), fresh=False)
    if queue is None or not _sycl().is_on(memory.owner, queue):
        raise ValueError(
            "Unable to avoid a copy of memory in another SYCL context. Pass copy=True, or run on "
            "that array's queue with afjit.options(device=array.sycl_queue)."
        )
    buffer = Buffer(memory.nbytes, None)
    buffer.memory, buffer.queue, buffer.borrowed, buffer.holds = memory, current(), True, 1
    whole = values.owner(leaf(buffer, (memory.nbytes // dtype.itemsize,), dtype))
    # A write would give the array a buffer of its own, and the lender would not see it.
    values.lock_writes(whole, True)
    return values.view_of(whole, layout, dtype)
