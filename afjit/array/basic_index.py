"""NumPy's basic indexing, on layouts."""

from operator import index as to_integer
from typing import Any

import numpy as np

from afjit.ir.layout import Layout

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


def index_layout(layout: Layout, key: Any) -> tuple[Layout, bool]:
    """The layout of `array[key]`, and whether NumPy would return a scalar for it."""
    if type(key) is not tuple:
        key = (key,)
    extents, steps, offset = layout
    spare = len(extents) - len(key)
    scalar = True
    if None in key or ... in key:
        scalar = False
        ellipses = key.count(...)
        if ellipses > 1:
            raise IndexError("an index can only have a single ellipsis ('...')")
        spare += key.count(None) + ellipses
    if spare < 0:
        raise IndexError(
            f"too many indices for array: array is {len(extents)}-dimensional, "
            f"but {len(extents) - spare} were indexed"
        )
    shape: list[int] = []
    strides: list[int] = []
    axis = 0
    for item in key:
        if type(item) is slice:
            start, stop, step = item.indices(extents[axis])
            shape.append(len(range(start, stop, step)))
            strides.append(steps[axis] * step)
            offset += start * steps[axis]
            axis += 1
        elif item is None:
            shape.append(1)
            strides.append(0)
        elif item is ...:
            shape += extents[axis : axis + spare]
            strides += steps[axis : axis + spare]
            axis += spare
        else:
            position, extent = to_integer(item), extents[axis]
            if not -extent <= position < extent:
                raise out_of_bounds(position, axis, extent)
            offset += position % extent * steps[axis]
            axis += 1
    result = Layout((*shape, *extents[axis:]), (*strides, *steps[axis:]), offset)
    return result, scalar and not result.shape


def out_of_bounds(position: int, axis: int, extent: int) -> IndexError:
    return IndexError(f"index {position} is out of bounds for axis {axis} with size {extent}")
