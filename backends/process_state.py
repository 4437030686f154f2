"""Keeps a driver from changing the process's signal handlers and environment."""

import ctypes
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, takewhile

from afjit.base import threads

_libc = ctypes.CDLL(None)
_SIGNALS = [number for number in range(1, 32) if number not in (signal.SIGKILL, signal.SIGSTOP)]
# Larger than `struct sigaction` on any platform. Its contents are only handed back.
_SIGACTION_BYTES = 256


@contextmanager
def signals_kept() -> Iterator[None]:
    """Put the signal handlers back: LLVM replaces fifteen of them when a driver starts it."""
    saved = {number: ctypes.create_string_buffer(_SIGACTION_BYTES) for number in _SIGNALS}
    handlers = {number: signal.getsignal(number) for number in _SIGNALS}
    for number, action in saved.items():
        _libc.sigaction(number, None, action)
    try:
        yield
    finally:
        for number, action in saved.items():
            # The main thread may have set a handler meanwhile.
            if signal.getsignal(number) is handlers[number]:
                _libc.sigaction(number, action, None)


@contextmanager
def environment_kept(**temporary: str) -> Iterator[None]:
    """Show `temporary` to C code alone, and undo that and whatever C code sets.

    Drivers call `setenv`, which `os.environ` does not see but child processes inherit.
    """
    before, python_before = _c_environment(), dict(os.environ)
    try:
        for name, value in temporary.items():
            os.putenv(name, value)
        yield
    finally:
        for name in {name for name, _ in before.items() ^ _c_environment().items()}:
            if os.environ.get(name) != python_before.get(name):
                continue  # Python code, perhaps on another thread, meant this change.
            if name in before:
                os.putenv(name, before[name])
            else:
                os.unsetenv(name)


def thread_limits() -> dict[str, str]:
    """The environment that gives a CPU's driver afjit's count of threads. It reads that once."""
    cores = threads.cores()
    names = ("CL_CONFIG_CPU_TBB_NUM_WORKERS", "POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT")
    limits = {name: str(cores) for name in names if name not in os.environ}
    return limits if cores < (os.cpu_count() or 1) else {}


def _c_environment() -> dict[str, str]:
    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(_libc, "environ")
    pairs = (os.fsdecode(e).partition("=") for e in takewhile(bool, (entries[i] for i in count())))
    return {name: value for name, _, value in pairs}
