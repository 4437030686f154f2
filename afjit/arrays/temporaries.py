"""NumPy computes `a op b` into an operand that is a large temporary, and that shows in two ways.

The result has the temporary's memory order. And if that is `b`, the two change places, which
changes the last bits of a complex product.
"""

from typing import Any

import numpy as np

from afjit.arrays import apply, maps, values
from afjit.arrays.apply import Ufunc
from afjit.arrays.values import Value
from afjit.host import native
from afjit.ir import builders

_LEAST_BYTES = 256 * 1024
_LEAST_ELEMENTS = _LEAST_BYTES // 16
_COMMUTATIVE = frozenset([np.add, np.multiply, np.bitwise_and, np.bitwise_or, np.bitwise_xor])
_OTHERS = frozenset([np.subtract, np.divide, np.floor_divide, np.left_shift, np.right_shift])
_MULTIPLY = apply.ufunc(np.multiply)


def operated(op: Ufunc, a: Any, b: Any, first: bool, second: bool) -> Any:
    """`a op b`, given for each operand whether it is a temporary."""
    if not (first and _is_large(a)) and not (second and _is_large(b)):
        return apply.apply(op, a, b, None)
    if _is_plain(a) and _is_plain(b) and not (second and op is _MULTIPLY and _is_complex(b)):
        return apply.apply(op, a, b, None)
    commutes = op.original in _COMMUTATIVE
    if not (first and (commutes or op.original in _OTHERS) and _is_reused(op, a, b)):
        if not (second and commutes and not isinstance(a, np.generic) and _is_reused(op, b, a)):
            return apply.apply(op, a, b, None)
        a, b = b, a
    order = maps.common_order([a], a.shape)
    if native.is_number(b) or order == maps.common_order([a, b], a.shape):
        return apply.apply(op, a, b, None)
    shape = a.shape if order is None else tuple([a.shape[axis] for axis in order])
    return apply.apply(
        op, a, b, values.ordered(builders.fill(a.dtype.type(0), shape, False), order)
    )


def _is_large(item: Any) -> bool:
    if not values.is_array(item):
        return False
    array: Value = item
    if array._host is not None:
        return native.size(array._host) >= _LEAST_ELEMENTS
    return array._storage is not None and array._storage.node.size >= _LEAST_ELEMENTS


def _is_plain(item: Any) -> bool:
    """Whether it is a number, or has its axes in C order."""
    if not isinstance(item, Value):
        return not native.is_ndarray(item) or native.is_in_c_order(item)
    array: Value = item
    if array._host is not None:
        return native.is_in_c_order(array._host)
    return array._layout is None or builders.is_in_c_order(array._layout)


def _is_complex(item: Any) -> bool:
    return values.is_array(item) and native.is_complex(values.dtype_of(item))


def _is_reused(op: Ufunc, array: Any, other: Any) -> bool:
    if not values.is_array(array) or values.selection_of(array) is not None:
        return False
    if values.size_of(array) * array.itemsize < _LEAST_BYTES or array.base is not None:
        return False
    if values.is_exposed(array) or (op.original is np.divide and array.dtype.kind not in "fc"):
        return False
    if native.is_number(other):
        return np.can_cast(np.dtype(type(other)), array.dtype)
    if not (isinstance(other, Value) or native.is_ndarray(other)):
        return False
    return other.shape in ((), array.shape) and np.can_cast(other.dtype, array.dtype)
