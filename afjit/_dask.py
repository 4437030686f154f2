"""afjit arrays as Dask chunks. Importing Dask calls `register`, through an entry point."""

import os
import sys
from contextlib import suppress
from typing import Any

from afjit import _control
from afjit.array.core import Array
from afjit.runtime import queue

#: What limits the threads of Intel's CPU driver, which never goes below two, and of PoCL.
_THREAD_VARIABLES = ("CL_CONFIG_CPU_TBB_NUM_WORKERS", "POCL_MAX_PTHREAD_COUNT")
#: The pool holds memory that Dask believes free, so it gets this share of a worker's limit.
_POOL_SHARE = 0.125


def register(sizeof: Any) -> None:
    """`sizeof` is the dispatcher of `dask.sizeof`, whose import is not finished yet."""
    sizeof.register(Array, _finished_size)
    queue.before_opening.append(_fit_into_worker)


def _finished_size(array: Array) -> int:
    # A worker measures each task's result in the task's own thread. A pending graph would pin
    # inputs that Dask counts as freed, and its time would be charged to some later task.
    # Dask cannot take an error from here. The value stays pending, and its reader gets the error.
    with suppress(Exception):
        _control.eval(array)
        queue.sync()
    return array.nbytes


def _fit_into_worker() -> None:
    """Keep the device to the threads and the memory that this process's Dask workers have."""
    module = sys.modules.get("distributed.worker")
    # `get_worker` works only inside a task, and unpickling a chunk can open the device too.
    workers = [w for w in module.Worker._instances if w.status.name != "closed"] if module else []
    if not workers:
        return
    threads = min(sum(worker.state.nthreads for worker in workers), os.cpu_count() or 1)
    for variable in _THREAD_VARIABLES:
        os.environ.setdefault(variable, str(threads))
    if limit := sum(worker.memory_manager.memory_limit or 0 for worker in workers):
        queue.POOL_BYTES = min(queue.POOL_BYTES, int(_POOL_SHARE * limit))
