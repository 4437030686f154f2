"""Making nodes: constants fold, empty values need no work, and views of all of a value are it."""

from collections.abc import Sequence
from functools import lru_cache
from math import frexp
from typing import Any

import numpy as np

from afjit.ir import node as nodes
from afjit.ir.dtypes import INT64, DType, Shape
from afjit.ir.layout import Layout, contiguous
from afjit.ir.node import FILL, IOTA, LEAF, MAP, VIEW, Node
from afjit.ir.ops import OPS, Signature, signature

_DIVIDE, _MULTIPLY = OPS["divide"], OPS["multiply"]


def broadcast(a: Shape, b: Shape) -> Shape:
    return a if not b or a == b else b if not a else broadcast_shapes(a, b)


@lru_cache(maxsize=4096)
def broadcast_shapes(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    result = [1] * rank
    for shape in shapes:
        for axis, extent in enumerate(shape, rank - len(shape)):
            if extent != 1 and result[axis] != extent:
                if result[axis] != 1:
                    listed = " ".join(str(shape).replace(" ", "") for shape in shapes)
                    raise ValueError(
                        f"operands could not be broadcast together with shapes {listed}"
                    )
                result[axis] = extent
    return tuple(result)


def fill(value: Any, shape: Shape, matters: bool = True) -> Node:
    return nodes.node(FILL, matters, (value,), shape, value.dtype)


def positions(layout: Layout) -> Node:
    """The positions, none negative, that `layout` visits."""
    return select(nodes.node(IOTA, None, (), (layout.bounds()[1] + 1,), INT64), layout, INT64)


def select(base: Node, layout: Layout, dtype: DType) -> Node:
    """The elements of `base` at `layout`, as a node."""
    shape, args = layout[0], base.args
    if 0 in shape:
        return fill(dtype.type(0), shape)
    if base.kind is FILL and args:
        if dtype == base.dtype:
            return fill(args[0], shape, base.data)
        if dtype.itemsize <= base.dtype.itemsize:
            pieces = np.array([args[0]]).view(dtype)
            if not any([s % len(pieces) for n, s in zip(shape, layout.strides) if n > 1]):
                return fill(pieces[layout.offset % len(pieces)], shape)
    elif shape == base.shape and dtype == base.dtype:
        if layout == contiguous(shape) or layout.is_linear():
            # An array that took a borrowed leaf as its value would go on changing with the lender.
            if base.kind is not LEAF or not base.data.borrowed:
                return base
    return nodes.node(VIEW, layout, (base,), shape, dtype)


def map_node(typed: Signature, args: Sequence[Any], shape: Shape) -> Node:
    """An op on nodes and NumPy scalars. Constants fold, or become arguments of the kernel."""
    if 0 in shape:
        return fill(typed.output.type(0), shape)
    operands: list[Any] = []
    own: Any = None
    for arg in args:
        if isinstance(arg, Node):
            operand: Node = arg
            if operand.kind is not FILL:
                own = operand.shape if own is None else broadcast(own, operand.shape)
                operands.append(operand)
                continue
            arg = operand.args[0]
        dtype = typed.inputs[len(operands)]
        if arg.dtype != dtype:
            arg = _fold(signature(OPS["cast"], (arg.dtype,), dtype), [arg])
        operands.append(arg)
    if own is None and typed.op.host is not None:
        return fill(_fold(typed, operands), shape)
    if typed.op is _DIVIDE and _has_exact_reciprocal(operands[1]):
        typed = signature(_MULTIPLY, typed.inputs, typed.output)
        operands[1] = np.reciprocal(operands[1])
    return stretch(nodes.node(MAP, typed, tuple(operands), own or (), typed.output), shape)


def _has_exact_reciprocal(divisor: Any) -> bool:
    """Multiplying by that gives the same bits as dividing, several times sooner."""
    if type(divisor) is not np.float64 and type(divisor) is not np.float32:
        return False
    fraction, exponent = frexp(divisor)
    return abs(fraction) == 0.5 and abs(exponent) < 100


def _fold(typed: Signature, scalars: list[Any]) -> Any:
    with np.errstate(all="ignore"):
        return np.asarray(typed.on_host(*[np.array([scalar]) for scalar in scalars]))[0]


def stretch(value: Node, shape: Shape) -> Node:
    """Broadcast a node to a shape that is known to fit."""
    if value.shape is shape or value.shape == shape:
        return value
    return select(value, contiguous(value.shape).broadcast(shape), value.dtype)


def cast_node(value: Node, dtype: DType, op: str = "cast") -> Node:
    if value.dtype == dtype and op == "cast":
        return value
    return map_node(signature(OPS[op], (value.dtype,), dtype), [value], value.shape)
