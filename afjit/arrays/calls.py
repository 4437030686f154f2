"""Library calls that wait, as nodes, until their result is needed."""

from collections.abc import Callable, Sequence
from typing import Any

from afjit.arrays import values
from afjit.arrays.array import Array
from afjit.ir.dtypes import DType, Shape
from afjit.ir.graph import CALL, Call
from afjit.ir.node import node


def deferred(
    name: str, function: Callable[..., Any], operands: Sequence[Array], shape: Shape, dtype: DType
) -> Array:
    """The result of `function(*operands)` on ndarrays, which has this shape and dtype.

    `function` is part of the plan's key, so it should be the same object each time.
    """
    bases, layouts = zip(*map(values.parts, operands))
    call = Call(name, function, tuple(zip([x.dtype for x in operands], layouts)))
    return values.result_of(node(CALL, call, bases, shape, dtype))
