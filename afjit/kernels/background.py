"""The thread that builds the variants of asked-for kernels while the program goes on."""

import atexit
import os
import resource
import threading
import warnings
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module

from afjit.base import threads

#: Address space that the driver and its compiler need, and more for each of their threads. With
#: less they crash the process.
_ROOM, _ROOM_OF_A_THREAD = 2 << 30, 160 << 20
_waiting: deque[Callable[[], None]] = deque()
_thread: threading.Thread | None = None
_stopping = threading.Event()


def submit(work: Callable[[], None]) -> None:
    """Have `work` done, unless the process ends first or has no room for a compiler."""
    global _thread
    if _stopping.is_set() or not _has_room():
        return
    _prepare_for_forks()
    _waiting.append(work)
    if _thread is None or not _thread.is_alive():
        _thread = threading.Thread(target=_serve, name="afjit-build", daemon=True)
        with suppress(RuntimeError):  # No thread can start while the interpreter exits.
            _thread.start()


def wait() -> None:
    """Return when all that was submitted is done."""
    while _thread is not None and _thread.is_alive():
        _thread.join()


def _has_room() -> bool:
    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    limits = [limit for limit in limits if limit != resource.RLIM_INFINITY]
    if not limits:
        return True
    used = 0
    with suppress(OSError), open("/proc/self/statm") as sizes:
        used = int(sizes.read().split()[0]) * resource.getpagesize()
    return min(limits) - used > _ROOM + _ROOM_OF_A_THREAD * (os.cpu_count() or 1)


@cache
def _prepare_for_forks() -> None:
    """A fork waits for the build in progress, and must hold no lock that the build needs meanwhile.

    The drivers' modules use these two, which take their locks before a fork. Hooks run last first,
    so ours has to be added after theirs.
    """
    import_module("logging")
    import_module("concurrent.futures.thread")
    threads.hold_across_forks(threads.building)
    threads.hold_across_forks(threads.lock)
    os.register_at_fork(after_in_child=_waiting.clear)
    atexit.register(_stop)


def _serve() -> None:
    while _waiting and not _stopping.is_set():
        try:
            with threads.building:
                _waiting.popleft()()
        except Exception as error:
            if not _stopping.is_set():
                _say_once(error)


_said: list[Exception] = []


def _say_once(error: Exception) -> None:
    if not _said:
        _said.append(error)
        with suppress(RuntimeWarning):
            message = f"afjit goes on without kernels for some work, because {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)


def _stop() -> None:
    """A driver crashes if its libraries are unloaded under a build, so wait for that one call."""
    _stopping.set()
    wait()
