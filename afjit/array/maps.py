"""Building elementwise nodes: broadcasting, memory order, and the folding of constants."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from afjit.array import values
from afjit.array.core import Array
from afjit.array.fallback import stays_lazy
from afjit.ir.dtypes import DType, Shape
from afjit.ir.layout import contiguous, memory_order
from afjit.ir.node import FILL, MAP, Node, node
from afjit.ir.ops import OPS, Signature, signature
from afjit.runtime.counters import totals
from afjit.runtime.settings import settings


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


@lru_cache(maxsize=4096)
def in_c_order(strides: Shape) -> bool:
    moving = [abs(stride) for stride in strides if stride]
    return moving == sorted(moving, reverse=True)


def common_order(operands: Sequence[Any], shape: Shape) -> tuple[int, ...] | None:
    """The memory order that NumPy gives a result of these operands, or None for C order."""
    if len(shape) < 2:
        return None
    if all([type(x) is Array and x._host is None is x._base for x in operands]):
        return None
    layouts = [values.strided(x) for x in operands if x.shape]
    if all(in_c_order(layout.strides) for layout in layouts):
        return None
    return memory_order(len(shape), [layout.broadcast(shape) for layout in layouts])


def map_node(typed: Signature, args: Sequence[Any], shape: Shape) -> Node:
    """An op on nodes and NumPy scalars. Constants fold, or become arguments of the kernel."""
    if 0 in shape:
        return values.fill(typed.output.type(0), shape)
    operands = []
    for arg, dtype in zip(args, typed.inputs):
        if type(arg) is Node and (held := arg.args) and arg.kind is FILL:
            arg = held[0]
        if type(arg) is not Node and arg.dtype != dtype:
            arg = _fold(signature(OPS["cast"], (arg.dtype,), dtype), [arg])
        operands.append(arg)
    shapes = [operand.shape for operand in operands if type(operand) is Node]
    if not shapes and typed.op.host is not None:
        return values.fill(_fold(typed, operands), shape)
    own = broadcast_shapes((), *shapes)
    return stretch(node(MAP, typed, tuple(operands), own, typed.output), shape)


def _fold(typed: Signature, scalars: list[Any]) -> Any:
    with np.errstate(all="ignore"):
        return np.asarray(typed.on_host(*[np.array([scalar]) for scalar in scalars]))[0]


def stretch(value: Node, shape: Shape) -> Node:
    """Broadcast a node to a shape that is known to fit."""
    if value.shape == shape:
        return value
    return values.select(value, contiguous(value.shape).broadcast(shape), value.dtype)


def cast_node(value: Node, dtype: DType, op: str = "cast") -> Node:
    if value.dtype == dtype and op == "cast":
        return value
    return map_node(signature(OPS[op], (value.dtype,), dtype), [value], value.shape)


def runs_on_host(operands: Sequence[Any], size: int) -> bool:
    """Whether an operation of `size` elements is small work that NumPy should do now."""
    if size >= settings.host_below:
        return False
    return not any(isinstance(x, Array) and stays_lazy(x) for x in operands)


def build(typed: Signature, operands: Sequence[Any], shape: Shape) -> Array:
    """The lazy result of an op on arrays, ndarrays and NumPy scalars that broadcast to `shape`."""
    order = common_order(operands, shape)
    args = [x if isinstance(x, np.generic) else values.node_of(x, order) for x in operands]
    if order is not None:
        shape = tuple([shape[axis] for axis in order])
    return values.result_of(map_node(typed, args, shape), order)


def apply(typed: Signature, operands: Sequence[Any]) -> Any:
    """An op of the table on arrays, ndarrays and NumPy scalars: at once if small, else lazily."""
    shape = broadcast_shapes(*[x.shape for x in operands])
    if typed.op.host is None or not runs_on_host(operands, contiguous(shape).size):
        return build(typed, operands, shape)
    totals.host_runs += 1
    hosts = [np.asarray(values.read(x) if isinstance(x, Array) else x) for x in operands]
    with np.errstate(all="ignore"):
        result = np.asarray(typed.on_host(*[x.astype(t) for x, t in zip(hosts, typed.inputs)]))
    return values.hosted(result) if shape else result[()]
