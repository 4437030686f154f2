"""Library calls that treat each line of an array alone, such as sorts.

NumPy runs them on one core and releases the GIL, so threads share the lines out.
"""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial
from typing import Any

from afjit.arrays import crossing, tracing, values
from afjit.arrays.array import Array
from afjit.arrays.errors import must_check
from afjit.ir.layout import in_c_order
from afjit.ir.ops import SLOW
from afjit.runtime import blocks, threshold
from afjit.runtime.buffer import blank, leaf
from afjit.runtime.counters import totals
from afjit.runtime.observers import observed
from afjit.runtime.queue import cores, lock

#: Elements that pay for waking a thread.
_SHARE = 1 << 13


def can_share(a: Any, axes: Sequence[Any]) -> bool:
    """Whether `a` is a large array in C order, of which these are valid axes."""
    if type(a) is not Array or a.ndim < 2 or values.is_small(a.size, 2 * _SHARE):
        return False
    if not all(type(axis) is int and -a.ndim <= axis < a.ndim for axis in axes):
        return False
    strides = values.strided(a).strides
    usable = not tracing.active and not must_check()
    return usable and all(strides) and in_c_order(strides) and min(a.shape) > 1


def run_shared(function: Callable[..., Any], a: Array, axis: int, options: dict[str, Any]) -> Array:
    """`function(a, axis=axis, **options)`, which has the shape of `a`."""
    totals.library_calls[function.__name__] += 1
    threshold.earn(SLOW * a.size)
    # Another thread's write then goes to a copy.
    source, shape, axis = crossing.snapshot(a), a.shape, axis % a.ndim
    # One line shows the result's type, and raises what the whole call would.
    line = function(source[(0,) * axis + (slice(None),) + (0,) * (a.ndim - 1 - axis)], **options)
    buffer, target = blank(shape, line.dtype)
    others, workers = [other for other in range(a.ndim) if other != axis], cores()
    across = max(others, key=lambda other: (min(shape[other], 4 * workers), -other))
    count = max(1, min(workers, shape[across], a.size // _SHARE))

    def work(part: int) -> None:
        start, stop = shape[across] * part // count, shape[across] * (part + 1) // count
        key = (*[slice(None)] * across, slice(start, stop))
        target[key] = function(source[key], axis=axis, **options)

    with observed("library", function.__name__), lock:
        blocks.together([partial(copy_context().run, work, part) for part in range(count)])
    return values.owner(leaf(buffer, shape, line.dtype))
