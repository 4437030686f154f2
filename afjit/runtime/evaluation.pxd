from afjit.ir.node cimport Node

cdef evaluate(Node root)
cpdef eval_nodes(roots, bint to_read=*, bint kernels=*)
