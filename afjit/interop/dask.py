"""afjit arrays as Dask chunks. Importing Dask calls `register`, through an entry point."""

import copyreg
import os
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from afjit.arrays import values
from afjit.arrays.array import Array
from afjit.arrays.table import Builtin, routine
from afjit.base import threads
from afjit.interop.after_import import after_import
from afjit.runtime import queue

#: What limits the threads of Intel's CPU driver, which never goes below two, and of PoCL.
_THREAD_VARIABLES = ("CL_CONFIG_CPU_TBB_NUM_WORKERS", "POCL_MAX_PTHREAD_COUNT")
#: The pool holds memory that Dask believes free, so it gets this share of a worker's limit.
_POOL_SHARE = 0.125


def register(sizeof: Any) -> None:
    """`sizeof` is the dispatcher of `dask.sizeof`, whose import is not finished yet."""
    sizeof.register(Array, _finished_size)
    threads.before_opening.append(_fit_into_worker)
    after_import("distributed.protocol", _register_serializers)


def _register_serializers() -> None:
    """A cluster may forbid pickle. An array then travels as an ndarray does."""
    from distributed.protocol import dask_deserialize, dask_serialize

    # Elsewhere these pickle as NumPy's, but a worker needs ours to make its chunks afjit's.
    ways_in = [routine(np.asarray), routine(np.array)]
    copyreg.pickle(Builtin, lambda f: f.__name__ if f in ways_in else f.__reduce__())
    copyreg.pickle(type(Array), lambda cls: cls.__qualname__)

    @dask_serialize.register(Array)
    def serialize(array: Array) -> Any:
        header, frames = dask_serialize.dispatch(np.ndarray)(np.asarray(array))
        return {**header, "scalar": not values.is_mutable(array)}, frames

    @dask_deserialize.register(Array)
    def deserialize(header: Any, frames: Any) -> Any:
        host = dask_deserialize.dispatch(np.ndarray)(header, frames)
        return host[()] if header["scalar"] else values.take(host, fresh=False)


def _finished_size(array: Array) -> int:
    # A worker measures each task's result in the task's own thread. A pending graph would pin
    # inputs that Dask counts as freed, and its time would be charged to some later task.
    # Dask cannot take an error from here, so the array's reader gets it: a value that could not
    # be launched stays pending, and one whose kernel failed raises whenever it is read.
    with suppress(Exception):
        values.realise([array])
    queue.drain()
    return array.nbytes


def _fit_into_worker() -> None:
    """Keep the device to the threads and the memory that this process's Dask workers have."""
    module = sys.modules.get("distributed.worker")
    # `get_worker` works only inside a task, and unpickling a chunk can open the device too.
    workers = [w for w in module.Worker._instances if w.status.name != "closed"] if module else []
    if not workers:
        return
    count = min(sum(worker.state.nthreads for worker in workers), os.cpu_count() or 1)
    for variable in _THREAD_VARIABLES:
        os.environ.setdefault(variable, str(count))
    if limit := sum(worker.memory_manager.memory_limit or 0 for worker in workers):
        queue.POOL_BYTES = min(queue.POOL_BYTES, int(_POOL_SHARE * limit))
