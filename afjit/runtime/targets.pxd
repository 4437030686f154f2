cimport cython
from afjit.ir cimport node as nodes
from afjit.ir.node cimport Node
from afjit.interpreter cimport blocks
from afjit.host cimport native

cdef object CONCAT, FILL, GATHER, IOTA, LEAF, MAP, REDUCE, SCAN, UPDATE, VIEW
cdef int _TARGET

@cython.locals(place=Py_ssize_t, stamp=Py_ssize_t, largest=Py_ssize_t, targets=list)
cpdef list of(list pending, roots)
cdef _prepare(list pending)
@cython.locals(place=Py_ssize_t)
cdef bint _is_elementwise(Node node) except -1
cdef bint _is_reshape(Node view) except -1
cpdef extents(Node node)
cpdef in_memory(Node node, Py_ssize_t place, bint blockwise)
cpdef bint is_pending(arg) noexcept
cpdef bint is_count(Node node) except -1
