"""Short cuts through `ufuncs.call` for the commonest operands.

Python's time for each operation decides the speed of all but the largest arrays, so these
functions repeat a little of the general path, inline, and leave the rest to it.
"""

from functools import cache
from math import prod
from typing import Any

import numpy as np

from afjit.array import ufuncs, values
from afjit.array.core import Array
from afjit.array.errors import error_state, must_check, quiet
from afjit.array.maps import broadcast_shapes, in_c_order
from afjit.array.values import new, owner
from afjit.ir.dtypes import BOOL, KERNEL_DTYPES
from afjit.ir.layout import Layout
from afjit.ir.node import FILL, LEAF, MAP, REDUCE, Node
from afjit.ir.ops import BY_UFUNC, OPS, Signature, signature
from afjit.runtime.buffer import copy_of, leaf
from afjit.runtime.counters import totals
from afjit.runtime.settings import settings

ndarray = np.ndarray
NUMBERS = ufuncs.NUMBERS
SCALARS = values.SCALAR_CLASSES.values()
_COMPUTED = (MAP, REDUCE)

#: By ufunc and operand types. None where the general path is needed.
_signatures: dict[tuple[Any, ...], Signature | None] = {}


def _signature(key: tuple[Any, ...]) -> Signature | None:
    ufunc, *kinds = key
    found = None
    if ufunc in BY_UFUNC and ufunc is not np.power and ufunc.nin == len(kinds):
        exact = [kind if kind in ufuncs.WEAK else np.dtype(kind) for kind in kinds]
        found = ufuncs.signatures(ufunc, (*exact, None))
    _signatures[key] = found[0] if found else None
    return _signatures[key]


def _large(array: Array) -> Node | None:
    """The node of an array that is not on the host, if it is large, in C order and no constant."""
    base = array._base
    if base is None:
        node = array._node
        size = prod(node.shape)
        lazy = size >= settings.host_below or node.kind is not LEAF
        return node if lazy and size > 1 and node.kind is not FILL else None
    layout, node = array._layout, base._node
    if type(layout) is not Layout:
        layout = values.layout_of(array)
    if base._host is not None or node.kind is FILL or not in_c_order(layout[1]):
        return None
    size = prod(layout[0])
    if size < settings.host_below or size < 2:
        return None
    return values.select(node, layout, array._dtype)


def _beside(array: Array) -> Node | None:
    """The node of a small array or a constant that meets a large one, if it is in C order."""
    host = array._host
    if host is not None and 0 < host.size < settings.host_below and host.flags.c_contiguous:
        return leaf(copy_of(host), host.shape, host.dtype)
    if array.size < 1 or not in_c_order(values.strided(array).strides):
        return None
    node = values.node_of(array)
    return None if node.kind is FILL else node


def _is_lazy(scalar: Array, other: Any) -> bool:
    """Whether an op on a lazy scalar and `other` is lazy, with the scalar's node as its operand."""
    if scalar._node.kind is not LEAF:
        return scalar._node.kind in _COMPUTED
    return type(other) is Array and other._host is None and other.size >= settings.host_below


def small(array: Array) -> Any:
    """The ndarray of an array that is not on the host, if it is at hand with no more ado."""
    known = array._window
    if known is not None:
        node = array._node if array._base is None else array._base._node
        if node is not None and known[0] == node.serial and known[1].size < settings.host_below:
            return known[1]
    return None


def unary(ufunc: Any, a: Any) -> Any:
    if type(a) is Array:
        host = a._host
        if host is None:
            x = _large(a)
            if x is not None and (error_state() is quiet[0] or not must_check()):
                key = ufunc, x.dtype
                typed = _signatures.get(key) or _signature(key)
                if typed is not None:
                    return owner(Node(MAP, typed, (x,), x.shape, typed.output, x.depth + 1))
            host = small(a)
        if host is not None and host.size < settings.host_below and ufunc.nout == 1:
            totals.host_runs += 1
            value = ufunc(host)
            if type(value) is not ndarray or value.dtype not in KERNEL_DTYPES:
                return value
            result = new(Array)
            result._host = value
            return result
    elif type(a) in NUMBERS:
        return ufunc(a)
    elif type(a) in SCALARS and a._node.kind in _COMPUTED and not must_check():
        if typed := _signatures.get((ufunc, a.dtype)) or _signature((ufunc, a.dtype)):
            return values.result_of(
                Node(MAP, typed, (a._node,), (), typed.output, a._node.depth + 1)
            )
    return ufuncs.call(ufunc, (a,), {})


def binary(ufunc: Any, a: Any, b: Any) -> Any:
    kind_a, kind_b = type(a), type(b)
    x = y = None
    if kind_a is Array:
        host_a = a._host
        if host_a is None and (a._window is None or (host_a := small(a)) is None):
            x = _large(a)
    elif kind_a in NUMBERS:
        if kind_b in NUMBERS:
            return ufunc(a, b)
        host_a = a
    elif kind_a in SCALARS and _is_lazy(a, b):
        host_a, x, kind_a = None, a._node, Array
    else:
        return ufuncs.call(ufunc, (a, b), {})
    if kind_b is Array:
        host_b = b._host
        if host_b is None and (b._window is None or (host_b := small(b)) is None):
            y = _large(b)
    elif kind_b in NUMBERS:
        host_b = b
    elif kind_b in SCALARS and _is_lazy(b, a):
        host_b, y, kind_b = None, b._node, Array
    else:
        return ufuncs.call(ufunc, (a, b), {})

    if host_a is not None and host_b is not None:
        if kind_a is not Array:
            size = host_b.size
        elif kind_b is not Array or host_a.shape == host_b.shape:
            size = host_a.size
        else:
            size = prod(broadcast_shapes(host_a.shape, host_b.shape))
        if size < settings.host_below and ufunc.nout == 1:
            totals.host_runs += 1
            value = ufunc(host_a, host_b)
            if type(value) is not ndarray or value.dtype not in KERNEL_DTYPES:
                return value
            result = new(Array)
            result._host = value
            return result
    elif error_state() is quiet[0] or not must_check():
        node = None
        if x is None and y is not None and y.shape and kind_a is Array:
            x = _beside(a)
        elif y is None and x is not None and x.shape and kind_b is Array:
            y = _beside(b)
        if x is not None and y is not None:
            key: Any = ufunc, x.dtype, y.dtype
            if typed := _signatures.get(key) or _signature(key):
                shape = x.shape if x.shape == y.shape else broadcast_shapes(x.shape, y.shape)
                depth = x.depth if x.depth > y.depth else y.depth
                node = Node(MAP, typed, (x, y), shape, typed.output, depth + 1)
        else:
            try:
                if x is not None and kind_b is not Array:
                    key = ufunc, x.dtype, kind_b
                    if typed := _signatures.get(key) or _signature(key):
                        args = x, typed.inputs[1].type(b)
                        node = Node(MAP, typed, args, x.shape, typed.output, x.depth + 1)
                elif y is not None and kind_a is not Array:
                    key = ufunc, kind_a, y.dtype
                    if typed := _signatures.get(key) or _signature(key):
                        args = typed.inputs[0].type(a), y
                        node = Node(MAP, typed, args, y.shape, typed.output, y.depth + 1)
            except OverflowError:
                pass
        if node is not None:
            return owner(node) if node.shape else values.result_of(node)
    return ufuncs.call(ufunc, (a, b), {})


def select(condition: Any, a: Any, b: Any) -> Array | None:
    """`where`, if the condition is large and each choice is large or a number."""
    if type(condition) is not Array or condition._host is not None:
        return None
    test = _large(condition)
    if test is None:
        return None
    args, shape, depth = [test], test.shape, test.depth
    kinds: list[Any] = []
    for item in a, b:
        if type(item) is Array and item._host is None and (item := _large(item)) is not None:
            shape = shape if shape == item.shape else broadcast_shapes(shape, item.shape)
            depth = max(depth, item.depth)
            kinds.append(item.dtype.type)
        elif type(item) is float or (type(item) is int and 0 <= item < 128):
            kinds.append(type(item))
        else:
            return None
        args.append(item)
    typed = _choice(*kinds)
    for place in 1, 2:
        if type(args[place]) is not Node:
            args[place] = typed.output.type(args[place])
    return owner(Node(MAP, typed, tuple(args), shape, typed.output, depth + 1))


@cache
def _choice(a: Any, b: Any) -> Signature:
    dtype = np.result_type(a(0), b(0))
    return signature(OPS["where"], (BOOL, dtype, dtype), dtype)
