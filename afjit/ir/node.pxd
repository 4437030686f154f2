cimport cython
from cpython.object cimport PyObject, PyTypeObject, Py_TYPE

from afjit.ir.geometry cimport Geometry
from afjit.ir.sites cimport Site

cdef extern from "ir/graph.h":
    enum:
        LEAF_NODE, FILL_NODE, IOTA_NODE, MAP_NODE, VIEW_NODE, UPDATE_NODE, CONCAT_NODE, GATHER_NODE
        REDUCE_NODE, SCAN_NODE, CALL_NODE
    int canonical_type(int type)

cdef enum:
    # The arithmetic that has computed a value without storing it.
    NOT_YET, BY_NUMPY, BY_DEVICE

cdef class Held:
    cdef public Py_ssize_t holds

@cython.final
cdef class Node:
    cdef public Py_ssize_t holds
    cdef readonly Py_ssize_t serial, size, depth
    cdef readonly object kind, data, dtype
    cdef int tag, type, itemsize, count, computed
    cdef Geometry geometry
    cdef PyObject** operands
    cdef PyObject* few[3]
    cdef Site site
    cdef object passed_over
    cdef int number_there
    cdef Py_ssize_t stamp
    cdef int uses, number, anchor
    cdef object __weakref__
    cdef void settle(self, Held buffer) noexcept

cdef Py_ssize_t next_serial() noexcept
cdef Node make(int tag, data, Geometry shape, dtype, int count, PyObject** operands)
cpdef Node node(str kind, data, tuple args, shape, dtype)

cdef inline bint is_node(PyObject* item) noexcept:
    return Py_TYPE(<object>item) == <PyTypeObject*>Node
