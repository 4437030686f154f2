"""Library calls that treat each line of an array alone, such as sorts and Fourier transforms.

NumPy runs them on one core and releases the GIL, so threads share the lines out.
"""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial
from threading import main_thread
from typing import Any, NamedTuple

import numpy as np

from afjit.arrays import crossing, tracing, values
from afjit.arrays.array import Array
from afjit.arrays.errors import must_check
from afjit.ir.layout import in_c_order
from afjit.ir.ops import SLOW
from afjit.runtime import threshold
from afjit.runtime.buffer import blank, leaf, value_of
from afjit.runtime.counters import totals
from afjit.runtime.observers import observed
from afjit.runtime.queue import cores

#: Elements that pay for starting a thread.
_SHARE = 1 << 15


class Pass(NamedTuple):
    """`function(lines, axis=axis, **options)`."""

    function: Callable[..., Any]
    axis: int
    options: dict[str, Any]
    #: It can write its result to `out=`.
    takes_out: bool = False


def can_share(a: Any, axes: Sequence[Any]) -> bool:
    """Whether `a` is a large array in C order, of which these are valid axes."""
    if type(a) is not Array or a.ndim < 2 or values.is_small(a.size, 2 * _SHARE):
        return False
    if not all(type(axis) is int and -a.ndim <= axis < a.ndim for axis in axes):
        return False
    strides = values.strided(a).strides
    # Once the main thread has ended, an executor takes no more work.
    usable = main_thread().is_alive() and not tracing.active and not must_check()
    return usable and all(strides) and in_c_order(strides) and min(a.shape) > 1


def run_shared(name: str, a: Array, passes: Sequence[Pass]) -> Array:
    """The result of these passes over `a`, one after another, counted as one library call."""
    from concurrent.futures import ThreadPoolExecutor

    totals.library_calls[name] += 1
    threshold.earn(SLOW * a.size * len(passes))
    # Another thread's write then goes to a copy.
    source = crossing.snapshot(a)
    with observed("library", name), ThreadPoolExecutor(max(cores() - 1, 1)) as threads:
        for each in passes:
            result = _share_out(each, source, cores(), threads)
            source = value_of(result)
    return values.owner(result)


def _share_out(each: Pass, source: Any, workers: int, threads: Any) -> Any:
    function, axis, options, takes_out = each
    axis %= source.ndim
    # One line shows the result's length and type, and raises what the whole call would.
    line = function(
        source[(0,) * axis + (slice(None),) + (0,) * (source.ndim - 1 - axis)], **options
    )
    shape = (*source.shape[:axis], line.size, *source.shape[axis + 1 :])
    buffer, target = blank(shape, line.dtype)
    others = [other for other in range(source.ndim) if other != axis]
    across = max(others, key=lambda other: (min(shape[other], 4 * workers), -other))
    count = max(1, min(workers, shape[across], source.size // _SHARE))

    def work(lines: Any, out: Any) -> None:
        if takes_out:
            function(lines, axis=axis, out=out, **options)
        else:
            out[...] = function(lines, axis=axis, **options)

    own, *rest = zip(np.array_split(source, count, across), np.array_split(target, count, across))
    started = [threads.submit(copy_context().run, partial(work, *part)) for part in rest]
    # After an error the traceback holds `buffer` until the executor has waited for its threads.
    work(*own)
    for future in started:
        future.result()
    return leaf(buffer, shape, line.dtype)
