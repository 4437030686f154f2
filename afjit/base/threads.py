"""The lock that evaluation holds, and how many threads afjit's own work may use."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cache

#: Evaluation, and everything else that touches a queue or the workers, happens under this lock.
lock = threading.RLock()
#: Called before a device is opened, which is the last moment to choose its thread count.
before_opening: list[Callable[[], None]] = []


@cache
def cores() -> int:
    """How many threads the host's own work may use: as many as a CPU's driver would."""
    for prepare in before_opening:
        prepare()
    limit = os.environ.get("CL_CONFIG_CPU_TBB_NUM_WORKERS", "")
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(usable, int(limit) or usable) if limit.isdecimal() else usable
