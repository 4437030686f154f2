"""Blocks of unified shared memory, laid out for speed on a CPU."""

import ctypes
import mmap
from itertools import count
from types import SimpleNamespace
from typing import Any

import dpctl
import numpy as np
from dpctl.memory import MemoryUSMDevice, MemoryUSMShared, USMAllocationError

from afjit.ir.backend import Memory

_LINE = 64
_PAGE = 4096
_HUGE_PAGE = 2 << 20
# From about this size, the driver starts every block on a page boundary.
_STAGGER_FROM = 32 << 10
#: The most that `allocate_shared` adds to a request.
PADDING = 32 * _PAGE

_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
_blocks = count()


def allocate_device(queue: dpctl.SyclQueue, nbytes: int) -> Memory:
    """Memory that only the device reaches. A kernel takes it as a pointer."""
    block = _allocate(MemoryUSMDevice, queue, nbytes, _LINE, 0)
    return Memory(block, nbytes, None, block)


def allocate_shared(queue: dpctl.SyclQueue, nbytes: int) -> Memory:
    """Memory that the host and a CPU device both reach. A kernel takes its address."""
    huge = nbytes >= _HUGE_PAGE
    offset = _stagger(huge) if nbytes >= _STAGGER_FROM else 0
    block = _allocate(MemoryUSMShared, queue, nbytes, _HUGE_PAGE if huge else _LINE, offset)
    if huge:
        # Faulting a fresh block in by small pages takes five times as long as a kernel on it.
        _madvise(block._pointer, block.nbytes, mmap.MADV_HUGEPAGE)
    block = part_of(block, offset, nbytes)
    return Memory(block._pointer, nbytes, np.frombuffer(block, np.uint8, nbytes), block)


def part_of(block: Any, start: int, nbytes: int) -> Any:
    """A block that begins at this byte of another."""
    if not start:
        return block
    part = block.__sycl_usm_array_interface__
    part.update(data=(block._pointer + start, True), shape=(nbytes,))
    return type(block)(SimpleNamespace(__sycl_usm_array_interface__=part, base=block))


def _stagger(huge: bool) -> int:
    """An offset that differs from block to block.

    Streams whose addresses share their low bits compete for the same cache sets, and a load
    waits for an unrelated store a multiple of 4096 bytes away. Only within a huge page do the
    bits above those reach the cache.
    """
    turn = next(_blocks)
    return turn * 11 * _LINE % _PAGE + (turn * 5 * _PAGE % PADDING if huge else 0)


def _allocate(
    kind: type, queue: dpctl.SyclQueue, nbytes: int, alignment: int, extra: int
) -> MemoryUSMShared:
    try:
        return kind(max(nbytes, 1) + extra, alignment=alignment, queue=queue)
    except (USMAllocationError, OverflowError):
        raise MemoryError(
            f"Unable to allocate {nbytes:,} bytes on {queue.sycl_device.name.strip()}."
        ) from None
