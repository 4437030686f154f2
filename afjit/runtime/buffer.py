"""The bytes of an evaluated value, on the host, on a device, or in memory that is both."""

from __future__ import annotations

from sys import is_finalizing
from typing import Any

import numpy as np

from afjit.base.counters import totals
from afjit.base.threads import lock
from afjit.host import native
from afjit.ir import node as nodes
from afjit.ir.backend import Bytes
from afjit.ir.dtypes import DType, Integer, Shape, in_native_order
from afjit.ir.graph import LEAF
from afjit.ir.layout import contiguous, window
from afjit.ir.node import Held, Node
from afjit.runtime.queue import Queue

#: Below this the allocator's own free lists do as well as the pool.
_POOLED_FROM = 1 << 17


#: The least growth of memory after which pending work is searched for dead inputs.
_LEAST_REVIEW_STEP = 4 << 20


class Buffer(Held):
    """Leaves and snapshots hold it, and so does a lender. Its only holder may write to it."""

    __slots__ = (
        "nbytes",
        "host",
        "memory",
        "queue",
        "pooled",
        "borrowed",
        "last_write",
        "last_use",
        "extremes",
        "idle",
        "__weakref__",
    )

    def __init__(self, nbytes: int, host: Bytes | None) -> None:
        self.nbytes, self.holds = nbytes, 0
        #: The bytes on the host and on `queue`'s device. At least one is set; both are current.
        self.host: Any = host
        self.memory: Any = None
        self.queue: Any = None
        self.pooled = False
        self.borrowed = False
        #: The last launches that wrote it, and that used it at all.
        self.last_write = self.last_use = 0
        #: A dtype, and the least and greatest element as that, if they are known. A write ends it.
        self.extremes: tuple[DType, int, int] | None = None
        #: The host may write to it: no launch and no note of `extremes` came after its last write.
        self.idle = False
        _count(nbytes)

    def __dealloc__(self) -> None:
        totals.live_bytes -= self.nbytes
        # The pool's module may be gone by the very end.
        if self.memory is not None and not is_finalizing():
            self.queue.give_back(self.memory, self.last_use, self.pooled)
        native.offer(self.host)
        self.host = None
        native.recycle()

    def is_at_hand(self) -> bool:
        """Whether `on_host` needs no wait and no transfer."""
        queue = self.queue
        settled = not queue or (self.last_write <= queue.completed and not queue.failures)
        return self.host is not None and settled

    def is_idle(self) -> bool:
        """Whether `for_writing` needs no wait and no transfer."""
        return self.idle or self.queue is None or (self.is_at_hand() and self._is_unused())

    def _is_unused(self) -> bool:
        return self.memory.host is not None and self.last_use <= self.queue.completed

    def on_host(self) -> Bytes:
        """The bytes, for reading."""
        queue = self.queue
        if queue is not None:
            if self.last_write > queue.completed:
                queue.wait()
            if queue.failures:
                queue.check(self.last_write)
        if self.host is None:
            with lock:
                if self.host is None:
                    host = np.empty(self.nbytes, np.uint8)
                    if self.nbytes:
                        self.queue.wait()
                        self.queue.backend.download(self.memory, host)
                    self.host = host
        return self.host

    def for_writing(self) -> Bytes:
        """The bytes, for the host to change."""
        if self.idle:
            return self.host
        host, self.extremes = self.on_host(), None
        if self.memory is not None:
            if self.memory.host is None:
                self._leave_device()
            elif self.last_use > self.queue.completed:
                self.queue.wait()
        self.idle = True
        return host

    def move_to(self, queue: Queue) -> None:
        """Make the bytes available to `queue`'s kernels."""
        host = self.on_host()
        if self.memory is not None:
            self.queue.wait()
            # The block stays ours for as long as `host` shows it.
            self.pooled = self.pooled and self.memory.host is None
            self._leave_device()
        memory = queue.backend.wrap(host)
        if memory is None:
            memory, self.last_use = queue.allocate(self.nbytes)
            queue.wait()
            queue.backend.upload(memory, host)
            self.pooled = True
            if memory.host is not None:
                self.host = memory.host
        self.memory, self.queue = memory, queue

    def keep_a_copy(self) -> None:
        """Stop borrowing."""
        self.host = self.for_writing().copy()
        if self.memory is not None:
            self._leave_device()
        self.borrowed = False
        self.holds -= 1

    def _leave_device(self) -> None:
        self.queue.give_back(self.memory, self.last_use, self.pooled)
        self.memory, self.queue, self.pooled = None, None, False
        self.last_write = self.last_use = 0


def review_step() -> int:
    """How much memory may grow before the next look for what only pending work holds."""
    return max(_LEAST_REVIEW_STEP, totals.live_bytes >> 4)


def _count(nbytes: Integer) -> None:
    if totals.next_review > totals.live_bytes + review_step():
        totals.next_review = totals.live_bytes + review_step()
    totals.live_bytes += nbytes


def on_device(queue: Queue, nbytes: Integer) -> Buffer:
    """A new buffer for a kernel to fill."""
    memory, last_use = queue.allocate(nbytes)
    buffer = Buffer(nbytes, memory.host)
    buffer.memory, buffer.queue, buffer.last_use, buffer.pooled = memory, queue, last_use, True
    return buffer


def on_host(nbytes: Integer) -> Buffer:
    """A new buffer for the host to fill."""
    buffer: Buffer = Buffer.__new__(Buffer)
    buffer.host, buffer.nbytes = native.pooled(nbytes), nbytes
    _count(nbytes)
    return buffer


def blank(shape: tuple[int, ...], dtype: DType) -> tuple[Buffer, Any]:
    """As `on_host`, with the array to fill it through."""
    layout = contiguous(shape)
    buffer = on_host(layout.size * dtype.itemsize)
    return buffer, window(buffer.host, dtype, layout)


def adopt(array: Any) -> Buffer:
    """A buffer over a C-contiguous, aligned array that nothing else will write to."""
    buffer: Buffer = Buffer.__new__(Buffer)
    buffer.host = native.as_bytes(array)
    buffer.nbytes = native.size(buffer.host)
    _count(buffer.nbytes)
    return buffer


def copy_of(array: Any) -> Buffer:
    """A buffer with the elements of `array`, in C order and native byte order."""
    if array.nbytes < _POOLED_FROM and array.dtype.isnative:
        return adopt(np.array(array, order="C"))
    buffer, target = blank(array.shape, in_native_order(array.dtype))
    np.copyto(target, array)
    return buffer


def leaf(buffer: Buffer, shape: Shape, dtype: DType) -> Node:
    return nodes.node(LEAF, buffer, (), shape, dtype)


def value_of(evaluated: Node) -> Any:
    """A leaf as an ndarray, to read at once."""
    return window(evaluated.data.on_host(), evaluated.dtype, contiguous(evaluated.shape))


class Snapshot:
    """The base of an ndarray whose buffer is neither overwritten nor reused while it lives."""

    __slots__ = ("buffer", "host")

    def __init__(self, buffer: Buffer) -> None:
        buffer.holds += 1
        self.buffer, self.host = buffer, buffer.host

    def __del__(self) -> None:
        self.buffer.holds -= 1
