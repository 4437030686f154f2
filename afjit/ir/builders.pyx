"""Making nodes: constants fold, empty values need no work, and views of all of a value are it."""

from cpython.object cimport PyObject
from libc.math cimport fabs, frexp

from afjit.ir cimport node as nodes, sites
from afjit.ir.geometry cimport Geometry, Layout, dense_of, packed, placed, stretched
from afjit.ir.node cimport FILL_NODE, LEAF_NODE, UPDATE_NODE, VIEW_NODE, Node

from functools import lru_cache

import numpy as np

from afjit.ir.dtypes import INT64
from afjit.ir.graph import IOTA, MAP
from afjit.ir.ops import OPS, signature

cdef object _DIVIDE = OPS["divide"], _MULTIPLY = OPS["multiply"]


cpdef broadcast(a, b):
    return a if not b or a == b else b if not a else broadcast_shapes(a, b)


@lru_cache(maxsize=4096)
def broadcast_shapes(*shapes):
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


cdef Node filled(value, Geometry shape, bint matters):
    cdef PyObject* operand = <PyObject*>value
    return nodes.make(FILL_NODE, matters, shape, value.dtype, 1, &operand)


cpdef Node fill(value, shape, bint matters=True):
    assert isinstance(value, np.generic)
    return filled(value, dense_of(shape), matters)


def positions(layout):
    return select(nodes.node(IOTA, None, (), (layout.bounds()[1] + 1,), INT64), layout, INT64)


cpdef Node select(Node base, Layout layout, dtype):
    cdef Geometry shape = packed(layout.geometry)
    cdef bint same_type = dtype is base.dtype or dtype == base.dtype
    cdef PyObject* operand = <PyObject*>base
    if not shape.axes.size:
        return filled(dtype.type(0), shape, True)
    if base.tag == FILL_NODE:
        if same_type:
            return filled(<object>base.operands[0], shape, base.data)
        if dtype.itemsize <= base.itemsize:
            pieces = np.array(base.args).view(dtype)
            if not any([s % len(pieces) for n, s in zip(layout.shape, layout.strides) if n > 1]):
                return filled(pieces[layout.offset % len(pieces)], shape, True)
    elif shape is base.geometry and same_type and layout.geometry.axes.is_linear:
        # An array that took a borrowed leaf as its value would go on changing with the lender.
        if base.tag != LEAF_NODE or not base.data.borrowed:
            return base
    return nodes.make(VIEW_NODE, layout, shape, dtype, 1, &operand)


cpdef Node map_node(typed, args, shape):
    if 0 in shape:
        return fill(typed.output.type(0), shape)
    cdef list operands = []
    own = None
    for arg in args:
        if type(arg) is Node:
            if (<Node>arg).tag != FILL_NODE:
                own = arg.shape if own is None else broadcast(own, arg.shape)
                operands.append(arg)
                continue
            arg = <object>(<Node>arg).operands[0]
        dtype = typed.inputs[len(operands)]
        if arg.dtype != dtype:
            arg = _fold(signature(OPS["cast"], (arg.dtype,), dtype), [arg])
        operands.append(arg)
    if own is None and typed.op.host is not None:
        return fill(_fold(typed, operands), shape)
    if typed.op is _DIVIDE and type(operands[1]) in (np.float64, np.float32):
        if has_exact_reciprocal(operands[1]):
            typed = signature(_MULTIPLY, typed.inputs, typed.output)
            operands[1] = np.reciprocal(operands[1])
    return stretch(nodes.node(MAP, typed, tuple(operands), own or (), typed.output), shape)


cdef bint has_exact_reciprocal(double divisor) noexcept:
    """Multiplying by that gives the same bits as dividing, several times sooner.

    It must not give a warning either, which would name the wrong operation.
    """
    cdef int exponent
    return fabs(frexp(divisor, &exponent)) == 0.5 and 0 < exponent < 100 and not sites.handling().watched & 4


cdef _fold(typed, list scalars):
    operands = [np.array([scalar]) for scalar in scalars]
    # With no Python in between, a warning names the user's line.
    if typed.warns and typed.op.converts:
        return (operands[0] if typed.output.kind == "c" else operands[0].real).astype(typed.output)[0]
    if typed.warns:
        return typed.op.host(*operands)[0]
    with np.errstate(all="ignore"):
        return np.asarray(typed.on_host(*operands))[0]


cdef Node stretch_to(Node value, Geometry shape):
    if value.geometry is shape:
        return value
    return select(value, stretched(placed(value.geometry, 0), shape), value.dtype)


cpdef Node stretch(Node value, shape):
    return stretch_to(value, dense_of(shape))


cpdef Node cast_node(Node value, dtype, str op="cast"):
    if value.dtype == dtype and op == "cast":
        return value
    return map_node(signature(OPS[op], (value.dtype,), dtype), [value], value.shape)


cdef Node written(Node old, Layout region, Node value):
    """`old` with `value` at `region`."""
    cdef PyObject* operands[2]
    operands[0], operands[1] = <PyObject*>old, <PyObject*>value
    return nodes.make(UPDATE_NODE, region, old.geometry, old.dtype, 2, operands)
