"""Ordering a kernel's axes, so that a CPU's vectors run along a long one."""

from itertools import takewhile
from math import prod

#: An axis shorter than this would leave most of a vector idle.
NARROW = 8

#: After a collapse: the extent of each axis, and the group's axis whose strides it uses.
Axes = list[tuple[int, int]]


def volume(axes: Axes) -> int:
    return prod([extent for extent, _ in axes])


def side_by_side(axis: int, loaded: list[dict[int, int]]) -> bool:
    return any(abs(stride.get(axis, 0)) == 1 for stride in loaded)


def short_tail(axes: Axes, most: int) -> Axes:
    """The last axes but the first, if each is too short for a vector and they hold few elements."""
    tail = list(takewhile(lambda axis: axis[0] < NARROW, axes[:0:-1]))[::-1]
    return tail if volume(tail) <= most else []


def vectorise_along_a_long_axis(axes: Axes, enough: int = NARROW) -> bool:
    """If the last axis is too short for a vector, move the nearest one that is not to the end."""
    for place in reversed(range(len(axes))):
        if axes[place][0] >= enough:
            moved = place < len(axes) - 1
            axes.append(axes.pop(place))
            return moved
    return False


def pair_for_tiles(axes: Axes, loaded: list[dict[int, int]]) -> bool:
    """If an operand is transposed, put its fastest axis next to last, so that a tile spans both."""
    last = axes[-1][1]
    for stride in loaded:
        for place, (_, axis) in enumerate(axes[:-1]):
            if abs(stride.get(axis, 0)) == 1 and abs(stride.get(last, 0)) >= NARROW:
                axes.insert(len(axes) - 2, axes.pop(place))
                return True
    return False
