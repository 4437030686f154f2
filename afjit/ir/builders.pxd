from afjit.ir cimport node as nodes
from afjit.ir.node cimport Node

cdef object FILL, IOTA, LEAF, MAP, VIEW, _DIVIDE, _MULTIPLY

cpdef broadcast(a, b)
cpdef Node fill(value, shape, bint matters=*)
cpdef Node select(Node base, layout, dtype)
cpdef Node map_node(typed, args, shape)
cdef bint _has_exact_reciprocal(divisor) except -1
cpdef Node stretch(Node value, shape)
cpdef Node cast_node(Node value, dtype, str op=*)
