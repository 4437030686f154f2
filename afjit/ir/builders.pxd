from cpython.object cimport PyObject

from afjit.ir.geometry cimport Geometry, Layout, placed
from afjit.ir.node cimport Node

cpdef broadcast(a, b)
cdef Node filled(value, Geometry shape, bint matters)
cpdef Node fill(value, shape, bint matters=*)
cpdef Node select(Node base, Layout layout, dtype)
cpdef Node map_node(typed, args, shape)
cdef bint has_exact_reciprocal(double divisor) noexcept
cdef Node stretch_to(Node value, Geometry shape)
cpdef Node stretch(Node value, shape)
cpdef Node cast_node(Node value, dtype, str op=*)
cdef Node written(Node old, Layout region, Node value)

cdef inline Layout layout_of(Node node):
    return placed(node.geometry, 0)

cdef inline Py_ssize_t size_of(Layout layout) noexcept:
    return layout.geometry.axes.size

cdef inline bint is_in_c_order(Layout layout) noexcept:
    return layout.geometry.axes.in_c_order
