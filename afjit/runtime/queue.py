"""The device in use: its launches in flight, its memory pool and its kernels."""

import atexit
import os
import warnings
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

from afjit.base.counters import totals
from afjit.base.observers import observed, watching
from afjit.base.settings import settings
from afjit.base.threads import before_opening, building, hold_across_forks, lock
from afjit.host import native
from afjit.ir.backend import Backend, DeviceError, LaunchFailure, Memory
from afjit.ir.dtypes import Integer

#: Each queued launch holds memory in the driver, and a deep backlog gets very slow.
MAX_IN_FLIGHT = 256
#: The most that the pool keeps for reuse.
POOL_BYTES = 1 << 30
#: Memory that is free but for launches in flight, past which we wait for them.
_MAX_ORPHANED = 64 << 20
_UNOBSERVED = nullcontext()
#: What is to be called once, when a queue's launches so far have ended.
after_wait: dict["Queue", dict[object, Callable[[], None]]] = {}


@lru_cache(maxsize=1024)
def _size_class(nbytes: int) -> int:
    """Round up by at most an eighth, so that arrays of about one size share blocks."""
    step = max(256, 1 << max(nbytes.bit_length() - 4, 0))
    return max(step, -(-nbytes // step) * step)


class Queue:
    def __init__(self, backend: Backend, verdict: str = "not run") -> None:
        from afjit.kernels.cache import KernelCache

        self.backend = backend
        #: How its driver did in the self-check.
        self.verdict = verdict
        self.device = backend.device
        self.kernels = KernelCache(backend)
        self.shares_memory = backend.allocate(1).host is not None
        #: Launches are numbered from 1. All up to `completed` are known to have ended.
        self.submitted = 0
        self.completed = 0
        #: The launches that failed, or followed one that did before it was noticed, and why.
        self.failures: list[tuple[range, str]] = []
        self._reported = 0
        #: The launches in flight that the device accepted.
        self._accepted: list[int] = []
        #: What those in flight need, which would crash the process if it were freed.
        self._held: list[Any] = []
        self._orphaned = 0
        #: Free blocks by size, each with its last launch. The size used longest ago is first.
        self._free: dict[int, list[tuple[Memory, int]]] = {}
        self._pooled = 0
        #: Blocks that are on their way back. A finaliser can run at any time, so it only appends.
        self._returned: deque[tuple[Memory, int, bool]] = deque()
        self._busy = False

    def launch(
        self, kernel: Any, handles: list[Any], parameters: bytes, extent: Any, group: Any
    ) -> None:
        """Submit launch number `submitted`, which the caller has counted."""
        self._held.append(kernel)
        if watching:
            with observed("launch", ""):
                self.backend.launch(kernel, handles, parameters, extent, group)
        else:
            self.backend.launch(kernel, handles, parameters, extent, group)
        self._accepted.append(self.submitted)
        totals.launches += 1

    def hold(self, item: Any) -> None:
        """Keep `item` alive until the launches so far, and the next, have ended."""
        self._held.append(item)

    def throttle(self) -> None:
        if self.submitted - self.completed >= MAX_IN_FLIGHT or self._orphaned > _MAX_ORPHANED:
            self.wait()

    def wait(self) -> None:
        """Let all launches end. A failure is kept for those who read what it spoilt."""
        with lock:
            if self.completed < self.submitted:
                try:
                    with observed("wait", "") if watching else _UNOBSERVED:
                        self.backend.wait()
                except (DeviceError, MemoryError) as error:
                    lost = getattr(error, "lost", None) or len(self._accepted)
                    first = min(self._accepted[-lost:], default=self.submitted + 1)
                    self.failures.append((range(first, self.submitted + 1), str(error)))
                self.completed = self.submitted
            self._held, self._accepted, self._orphaned = [], [], 0
            for call in after_wait.pop(self, {}).values():
                call()

    def check(self, launch: int) -> None:
        """Raise if what this launch wrote cannot be trusted."""
        for launches, reason in self.failures:
            if launch in launches:
                self._reported = len(self.failures)
                raise LaunchFailure(f"The values of this array are lost, because {reason}")

    def report(self) -> None:
        """Raise the latest failure, if nobody has heard of it."""
        if self._reported < len(self.failures):
            self._reported = len(self.failures)
            raise LaunchFailure(self.failures[-1][1])

    def allocate(self, nbytes: Integer) -> tuple[Memory, int]:
        """A block, and the last launch that may still be using it."""
        if nbytes > self.device.max_allocation:
            raise MemoryError(
                f"Unable to allocate {nbytes:,} bytes: {self.device.name} allows "
                f"{self.device.max_allocation:,} in one array."
            )
        size = min(_size_class(nbytes), self.device.max_allocation)
        if self._returned:
            self._collect()
        self._busy = True
        try:
            blocks = self._free.get(size)
            if blocks:
                self._resize_pool(-size)
                return blocks.pop()
        finally:
            self._busy = False
        native.release(size)
        try:
            return self.backend.allocate(size), 0
        except MemoryError:
            self.empty_pool()
        try:
            return self.backend.allocate(size), 0
        except MemoryError:
            raise MemoryError(
                f"Unable to allocate {nbytes:,} bytes on {self.device.name}."
            ) from None

    def give_back(self, memory: Memory, last_launch: Integer, reusable: bool) -> None:
        if not reusable and last_launch <= self.completed:
            return
        self._returned.append((memory, last_launch, reusable))
        if lock.acquire(blocking=False):
            try:
                self._collect()
            finally:
                lock.release()

    def empty_pool(self) -> None:
        with lock:
            self._collect(keep=False)
            self.wait()

    def _collect(self, keep: bool = True) -> None:
        if self._busy:
            return
        cap = POOL_BYTES if keep else 0
        self._busy = True
        try:
            while self._returned:
                memory, last_launch, reusable = self._returned.popleft()
                if reusable and memory.nbytes <= cap:
                    blocks = self._free.pop(memory.nbytes, [])
                    blocks.append((memory, last_launch))
                    self._free[memory.nbytes] = blocks
                    self._resize_pool(memory.nbytes)
                else:
                    self._release(memory, last_launch)
            while self._pooled > cap:
                size = next(iter(self._free))
                if self._free[size]:
                    self._resize_pool(-size)
                    self._release(*self._free[size].pop(0))
                else:
                    del self._free[size]
        finally:
            self._busy = False

    def _release(self, memory: Memory, last_launch: int) -> None:
        if last_launch > self.completed:
            self._held.append(memory)
            self._orphaned += memory.nbytes

    def _resize_pool(self, change: Integer) -> None:
        self._pooled += change
        totals.pool_bytes += change


_queues: dict[tuple[str | None, Any], Queue | None] = {}


def current() -> Queue | None:
    """The queue that the settings select, opened at first use. None means that there is none."""
    return opened(settings.backend, settings.device)


def opened(name: str | None, device: Any) -> Queue | None:
    if (name, device) not in _queues:
        with building:
            if (name, device) not in _queues:
                with observed("driver", ""):
                    _open(name, device)
    return _queues[name, device]


def _is_gpu(name: str | None, device: object) -> bool:
    queue = opened(name, device)
    return queue is not None and queue.device.gpu


settings.device_is_gpu = _is_gpu


def _open(name: str | None, device: Any) -> None:
    from afjit.backends import open_backend
    from afjit.kernels.vetting import vet

    for prepare in before_opening:
        prepare()
    verdicts: list[str] = []
    backend = open_backend(name, device, lambda opened: verdicts.append(vet(opened)))
    _queues[name, device] = None if backend is None else Queue(backend, verdicts[-1])
    # Handlers run last first, so this one runs before any that the driver added.
    atexit.register(drain)
    if backend and backend.notices:
        message = f"afjit runs on {backend.device.name}, but {'; '.join(backend.notices)}."
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def adopt(backend: Backend) -> None:
    """Run on this backend, unchecked, under the present settings."""
    _queues[settings.backend, settings.device] = Queue(backend)


def drain() -> None:
    for queue in filter(None, list(_queues.values())):
        queue.wait()


def sync() -> None:
    """Wait for all launched work. Raises if some of it failed, and no read has said so."""
    drain()
    for queue in filter(None, list(_queues.values())):
        queue.report()


# A child forked with a kernel in flight waits for ever on threads that it does not have. Hooks run
# last first, so the locks are held by then.
os.register_at_fork(before=drain)
hold_across_forks(building)
hold_across_forks(lock)
