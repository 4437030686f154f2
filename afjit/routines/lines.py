"""Library calls whose parts are independent: sorts of many lines, and long convolutions.

NumPy runs them on one core and releases the GIL, so threads share the parts out.
"""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial
from typing import Any

import numpy as np

from afjit.arrays import crossing, tracing, values
from afjit.arrays.array import Array
from afjit.base.counters import totals
from afjit.base.observers import observed
from afjit.base.threads import cores_of_late, lock
from afjit.interpreter import blocks
from afjit.ir.layout import in_c_order
from afjit.ir.sites import must_check

#: Elements that pay for waking a thread.
_SHARE = 1 << 13
#: With up to so many weights, NumPy convolves about as fast as the parts could be copied.
_FEW_TAPS = 11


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
    # Another thread's write then goes to a copy.
    source, shape, axis = crossing.snapshot(a), a.shape, axis % a.ndim
    # One line shows the result's type, and raises what the whole call would.
    line = function(source[(0,) * axis + (slice(None),) + (0,) * (a.ndim - 1 - axis)], **options)
    result, target = values.blank(shape, line.dtype)
    others, workers = [other for other in range(a.ndim) if other != axis], cores_of_late()
    across = max(others, key=lambda other: (min(shape[other], 4 * workers), -other))
    count = max(1, min(workers, shape[across], a.size // _SHARE))

    def work(part: int) -> None:
        start, stop = shape[across] * part // count, shape[across] * (part + 1) // count
        key = (*[slice(None)] * across, slice(start, stop))
        target[key] = function(source[key], axis=axis, **options)

    with observed("library", function.__name__), lock:
        blocks.together([partial(copy_context().run, work, part) for part in range(count)])
    return result


def slide_shared(function: Callable[..., Any], a: Any, v: Any, mode: Any) -> Array | None:
    """`convolve` or `correlate` of a long vector and a short one, or None for any others."""
    if type(a) is not Array or a.ndim != 1 or tracing.active or type(mode) is not str:
        return None
    if not (type(v) is Array or values.holdable(v)) or v.ndim != 1 or not 0 < 16 * v.size < a.size:
        return None
    count, taps = (
        min(cores_of_late(), a.size * v.size // (64 * _SHARE), a.size // (4 * v.size)),
        v.size,
    )
    if (
        count < 2
        or taps <= _FEW_TAPS
        or values.is_small(a.size)
        or mode not in ("full", "same", "valid")
    ):
        return None
    totals.library_calls[function.__name__] += 1
    source, weights = crossing.snapshot(a), values.read(v).copy() if type(v) is Array else v
    # The two ends are those of a short vector, made of the ends of the long one.
    short = function(np.concatenate([source[:taps], source[-taps:]]), weights, mode)
    before, inside = {"full": taps - 1, "same": taps // 2, "valid": 0}[mode], a.size - taps + 1
    after = short.size - before - (taps + 1)
    result, target = values.blank((before + inside + after,), short.dtype)
    target[:before], target[before + inside :] = short[:before], short[short.size - after :]

    def work(part: int) -> None:
        start, stop = inside * part // count, inside * (part + 1) // count
        valid = function(source[start : stop + taps - 1], weights, "valid")
        target[before + start : before + stop] = valid

    with observed("library", function.__name__), lock:
        blocks.together([partial(copy_context().run, work, part) for part in range(count)])
    return result
