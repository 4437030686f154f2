from afjit.ir.node cimport Node
from afjit.plan.plans cimport Compiled

cdef Compiled compiled(Node node)
