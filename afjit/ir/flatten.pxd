cimport cython
from afjit.ir cimport node as nodes
from afjit.ir.node cimport Held, Node

cdef object LEAF, MAP, UPDATE, VIEW

@cython.final
cdef class Flat:
    cdef public tuple key
    cdef public list nodes, scalars, anchors, asked_again, used_again

cpdef dict reachable(roots)
@cython.locals(stamp=Py_ssize_t, found=list)
cpdef Flat flatten(roots)
cdef _number(arg, Node reader, Flat flat, list key)
cdef Py_ssize_t _anchor(Node node, dict anchor_of, list anchors) except -2
cdef tuple _relative(layout, start)
