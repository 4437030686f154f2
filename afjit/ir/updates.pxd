from afjit.ir cimport builders, node as nodes
from afjit.ir.node cimport Node

cdef object LEAF, UPDATE, VIEW

cpdef bint is_component(size, total) except -1
cpdef Node written(Node old, region, Node value)
cdef bint _can_join(Node old, region, Node value) except -1
cdef bint _is_apart(layout, tuple regions) except -1
cdef bint _redirect_views(Node update, Node value) except -1
cdef list _views_of(Node base, Node reader)
