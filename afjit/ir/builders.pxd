from afjit.ir cimport node as nodes
from afjit.ir.node cimport Node

cdef object FILL, IOTA, LEAF, MAP, VIEW

cpdef broadcast(a, b)
cpdef Node fill(value, shape, bint matters=*)
cpdef Node select(Node base, layout, dtype)
cpdef Node map_node(typed, args, shape)
cpdef Node stretch(Node value, shape)
cpdef Node cast_node(Node value, dtype, str op=*)
