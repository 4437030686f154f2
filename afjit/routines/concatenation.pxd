from afjit.arrays cimport maps, values
from afjit.ir cimport builders, node as nodes
from afjit.ir.node cimport Node
from afjit.host cimport native

cdef object CONCAT, FILL, UPDATE

cpdef tuple resized(tuple shape, Py_ssize_t axis, extent)
cdef bint _can_guard(tuple shape, Py_ssize_t axis, dtype) except -1
cpdef Node joined(parts, Py_ssize_t axis)
cdef Node _turned(Node whole, list turns)
cpdef rolled(array, dict shifts)
