"""The memory order of an argument, which decides that of the results, and so what aliases them."""

from typing import Any, NamedTuple

from afjit.array import values, views
from afjit.array.core import Array
from afjit.array.maps import in_c_order
from afjit.ir.dtypes import Shape


class Arrangement(NamedTuple):
    """How an array is a transposed or broadcast view of one in C order, its core."""

    shape: Shape
    #: The axes, slowest first.
    order: tuple[int, ...]
    broadcast: tuple[bool, ...]

    def core(self, array: Any) -> Any:
        return array[tuple([slice(1 if b else None) for b in self.broadcast])].transpose(self.order)

    def around(self, core: Array) -> Array:
        view = views.permuted(core, sorted(range(len(self.order)), key=self.order.__getitem__))
        return views.broadcast_to(view, self.shape) if any(self.broadcast) else view


def arrangement_of(array: Any) -> Arrangement | None:
    """None for an array that is its own core."""
    if array.ndim < 2:
        return None
    shape, strides, _ = values.strided(array)
    broadcast = tuple([n > 1 and not stride for n, stride in zip(shape, strides)])
    if 0 in shape or (in_c_order(strides) and not any(broadcast)):
        return None
    return Arrangement(shape, values.order_of(array), broadcast)
