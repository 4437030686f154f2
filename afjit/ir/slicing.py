"""NumPy's basic indexing, on layouts."""

from operator import index as to_integer
from typing import Any

import numpy as np

from afjit.ir.dtypes import Shape
from afjit.ir.layout import Layout, new_layout

#: The types of index that give a view or an element, and that need no conversion.
BASIC = frozenset(
    [
        int,
        slice,
        type(None),
        type(...),
        *(np.dtype(code).type for code in np.typecodes["AllInteger"]),
    ]
)


def is_basic(key: Any) -> bool:
    if type(key) is not tuple:
        return type(key) in BASIC
    for item in key:
        if type(item) not in BASIC:
            return False
    return True


def index_layout(layout: Layout, key: Any) -> tuple[Layout, bool]:
    """The layout of `array[key]`, and whether NumPy would return a scalar for it."""
    if type(key) is not tuple:
        key = (key,)
    extents, steps, offset = layout
    shape: Shape = ()
    strides: Shape = ()
    axis, scalar = 0, True
    try:
        for item in key:
            if type(item) is slice:
                start, stop, step = item.indices(extents[axis])
                count = stop - start if step == 1 else len(range(start, stop, step))
                if count < 2 and abs(step) > 1 << 31:
                    step = 1  # The stride is never taken, and could overflow.
                shape += (count if count > 0 else 0,)
                strides += (steps[axis] * step,)
                offset += start * steps[axis]
                axis += 1
            elif item is None:
                shape += (1,)
                strides += (0,)
            elif item is ...:
                end = axis + _spare_axes(key, len(extents))
                shape += extents[axis:end]
                strides += steps[axis:end]
                axis, scalar = end, False
            else:
                position, extent = to_integer(item), extents[axis]
                if not -extent <= position < extent:
                    raise out_of_bounds(position, axis, extent)
                offset += position % extent * steps[axis]
                axis += 1
    except (IndexError, TypeError, ValueError):
        # NumPy looks at the key as a whole before it looks at any item.
        _spare_axes(key, len(extents))
        raise
    shape += extents[axis:]
    return new_layout((shape, strides + steps[axis:], offset)), scalar and not shape


def _spare_axes(key: tuple[Any, ...], rank: int) -> int:
    """How many axes no item of `key` indexes."""
    ellipses = sum([item is ... for item in key])
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')") from None
    indexed = len(key) - ellipses - sum([item is None for item in key])
    if indexed > rank:
        raise IndexError(
            f"too many indices for array: array is {rank}-dimensional, but {indexed} were indexed"
        ) from None
    return rank - indexed


def out_of_bounds(position: int, axis: int, extent: int) -> IndexError:
    return IndexError(f"index {position} is out of bounds for axis {axis} with size {extent}")
