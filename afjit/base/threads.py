"""The two locks, and how many threads afjit's own work may use."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from math import ceil
from pathlib import Path
from time import monotonic

from afjit.base.settings import settings

#: Evaluation, and everything else that touches a queue or the workers, happens under this lock.
lock = threading.RLock()
#: Opening a device, planning and compiling happen under this one. Its holder never takes `lock`.
building = threading.RLock()
#: Called before the threads are first counted, and before a device is opened.
before_opening: list[Callable[[], None]] = []
#: Job scripts and pools of workers set the first. The second limits Intel's CPU driver.
_VARIABLES = ("OMP_NUM_THREADS", "CL_CONFIG_CPU_TBB_NUM_WORKERS")
_spared_until = 0.0


def hold_across_forks(held: "threading.RLock") -> None:
    os.register_at_fork(
        before=held.acquire,
        after_in_parent=held.release,
        after_in_child=held._at_fork_reinit,  # type: ignore[attr-defined]
    )


def is_busy() -> bool:
    """Whether this thread is evaluating or building. A compiler's Python code may call back."""
    return any(each._is_owned() for each in (lock, building))  # type: ignore[attr-defined]


def cores() -> int:
    """The threads for the interpreter and for a CPU device, at this moment."""
    return settings.pool_threads or settings.threads or available()


def cores_of_late() -> int:
    """As `cores`, from a count that may be a hundredth of a second old. Counting takes 20 µs."""
    return settings.pool_threads or settings.threads or _counted(int(monotonic() * 100))


@lru_cache(maxsize=1)
def _counted(moment: int) -> int:
    return available()


def spare_a_core(seconds: float) -> None:
    global _spared_until
    _spared_until = monotonic() + seconds


def for_sweeps() -> int:
    return max(available() - (monotonic() < _spared_until), 1)


def available() -> int:
    """How many the process has been given, by its variables, its affinity and its container."""
    _prepare()
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = [os.environ.get(name, "").partition(",")[0].strip() for name in _VARIABLES]
    limits = [usable, container_quota(), *(int(text) for text in asked if text.isdecimal())]
    return min(filter(None, limits), default=1)


@cache
def _prepare() -> None:
    for prepare in before_opening:
        prepare()


@cache
def container_quota(root: str = "/") -> int | None:
    """The cores' worth of time that this process's control groups allow, if they limit it."""
    quotas, top = [], Path(root, "sys/fs/cgroup")
    with suppress(OSError):
        for line in Path(root, "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            for group in (Path(path.lstrip("/")), *Path(path.lstrip("/")).parents):
                with suppress(OSError, ValueError):
                    words = " ".join((top / controllers / group / n).read_text() for n in names)
                    quota, period = map(int, words.split())
                    quotas += [ceil(quota / period)] * (quota > 0)
    return min(quotas, default=None)
