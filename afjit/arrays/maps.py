"""The lazy results of elementwise ops, in the memory order that NumPy would give them."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from afjit.arrays import recording, values
from afjit.arrays.values import Value
from afjit.base.counters import totals
from afjit.host import native
from afjit.ir import builders
from afjit.ir.dtypes import BOOL, Shape
from afjit.ir.layout import in_c_order, memory_order
from afjit.ir.ops import OPS, Signature, signature
from afjit.runtime.storage import policy


def common_order(operands: Sequence[Any], shape: Shape) -> tuple[int, ...] | None:
    """The memory order that NumPy gives a result of these operands, or None for C order."""
    if len(shape) < 2:
        return None
    for item in operands:
        if isinstance(item, Value):
            array: Value = item
            if array._whole:
                continue
        if item.shape and not in_c_order(values.strided(item)[1]):
            return memory_order(len(shape), *[values.strided(x) for x in operands if x.shape])
    return None


def runs_on_host(operands: Sequence[Any], size: Any) -> bool:
    """Whether an operation of `size` elements is small work that NumPy should do now."""
    if not values.is_small(size):
        return False
    return not any([isinstance(x, Value) and values.stays_lazy(x) for x in operands])


def build(typed: Signature, operands: Sequence[Any], shape: Shape) -> Any:
    """The lazy result of an op on arrays, ndarrays and NumPy scalars that broadcast to `shape`."""
    order = common_order(operands, shape)
    args = []
    for x in operands:
        is_array = isinstance(x, Value) or not native.is_number(x)
        args.append(values.node_of(x, order) if is_array else x)
    if order is not None:
        shape = tuple([shape[axis] for axis in order])
    return values.result_of(builders.map_node(typed, args, shape), order)


def compute(typed: Signature, operands: Sequence[Any]) -> Any:
    """An op that is no ufunc, on arrays, ndarrays and NumPy scalars: at once if small."""
    shape: Shape = ()
    for x in operands:
        shape = builders.broadcast(shape, x.shape)
    if typed.op.host is None or not runs_on_host(operands, prod(shape)):
        return build(typed, operands, shape)
    totals.host_runs += 1
    hosts = [np.asarray(values.read(x) if isinstance(x, Value) else x) for x in operands]
    with np.errstate(all="ignore"):
        result = np.asarray(typed.on_host(*[x.astype(t) for x, t in zip(hosts, typed.inputs)]))
    return values.hosted(result) if shape else result[()]


def choose(condition: Any, x: Any, y: Any) -> Any:
    """`where` on arrays and NumPy scalars."""
    result = None if policy.suspended else recording.chosen(condition, x, y)
    if result is not None:
        return result
    dtype = np.promote_types(x.dtype, y.dtype)
    return compute(signature(OPS["where"], (BOOL, dtype, dtype), dtype), [condition, x, y])
