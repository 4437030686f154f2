"""Reading and writing `__sycl_usm_array_interface__`, and making dpnp's arrays."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import dpctl
import numpy as np
from dpctl.memory import MemoryUSMDevice, MemoryUSMHost, MemoryUSMShared, as_usm_memory

from afjit.ir.backend import Bytes, Memory
from afjit.ir.layout import Layout, contiguous

_BLOCKS = (MemoryUSMDevice, MemoryUSMHost, MemoryUSMShared)


class Foreign(NamedTuple):
    """Another library's array. `layout` counts elements from the start of `memory`."""

    memory: Memory
    dtype: np.dtype[Any]
    layout: Layout


def describe(host: Any, queue: dpctl.SyclQueue) -> dict[str, Any]:
    """The interface of an ndarray that lies in a SYCL allocation."""
    return {
        "version": 1,
        "data": (host.ctypes.data, not host.flags.writeable),
        "shape": host.shape,
        "strides": tuple([stride // host.itemsize for stride in host.strides]),
        "offset": 0,
        "typestr": host.dtype.str,
        "syclobj": queue,
    }


def as_tensor(host: Any, block: MemoryUSMShared, tensor: Any) -> Any:
    """An ndarray that lies in `block` as a `usm_ndarray` of the module `tensor`."""
    # dpnp copies unless the block has the very queue object, which only a whole allocation keeps.
    block = getattr(block.reference_obj, "base", block)
    offset = (host.ctypes.data - block._pointer) // host.itemsize if host.size else 0
    strides = describe(host, block.sycl_queue)["strides"]
    result = tensor.usm_ndarray(host.shape, host.dtype, strides, block, offset)
    result.flags.writable = host.flags.writeable
    return result


def is_on(block: Any, queue: dpctl.SyclQueue) -> bool:
    """Whether `block` is an allocation that kernels on this queue can use."""
    return getattr(block, "sycl_context", None) == queue.sycl_context


def allocate(queue: dpctl.SyclQueue, nbytes: int) -> tuple[MemoryUSMShared, Bytes]:
    """A block that both the host and any kind of device reach, and the host's view of it."""
    block = MemoryUSMShared(max(nbytes, 1), queue=queue)
    return block, np.frombuffer(block, np.uint8, nbytes)


def receive(item: Any) -> Foreign:
    """The memory of an object that has the interface, once the work queued on it has ended."""
    interface = item.__sycl_usm_array_interface__
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    layout = Layout(shape, tuple(interface.get("strides") or contiguous(shape).strides))
    low, high = (0, -1) if 0 in shape else layout.bounds()
    address, read_only = interface["data"]
    # In dpctl's own blocks, which are always writable, the flag means the opposite.
    read_only = read_only and not isinstance(item, _BLOCKS)
    address += (interface.get("offset", 0) + low) * dtype.itemsize
    nbytes = (high - low + 1) * dtype.itemsize
    queue = interface["syclobj"]
    if not nbytes:
        return Foreign(Memory(None, 0, np.empty(0, np.uint8)), dtype, layout)
    span: dict[str, Any] = {"data": (address, read_only), "shape": (nbytes,), "typestr": "|u1"}
    span["strides"] = None
    block = as_usm_memory(
        SimpleNamespace(__sycl_usm_array_interface__={**interface, **span, "offset": 0}, base=item)
    )
    if not isinstance(queue, dpctl.SyclQueue):
        queue = block.sycl_queue
    queue.wait()
    host = None
    if _host_reaches(block):
        span.update(version=3)
        host = np.asarray(SimpleNamespace(__array_interface__=span, block=block))
    return Foreign(Memory(block, nbytes, host, block), dtype, layout._replace(offset=-low))


def _host_reaches(block: Any) -> bool:
    # A CPU's device memory is the host's memory.
    return block.get_usm_type() != "device" or block.sycl_device.is_cpu
