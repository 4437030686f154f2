from afjit.ir.node cimport Node
from afjit.ir cimport flatten
from afjit.ir.flatten cimport Flat
from afjit.interpreter cimport blocks
from afjit.runtime cimport execution, interpreter
from afjit.base.counters cimport Totals
from afjit.runtime.execution cimport Executable
from afjit.base.settings cimport Settings

cdef Totals totals
cdef Settings settings
cdef object CALL, GATHER, LEAF, MAP, REDUCE, SCAN, UPDATE, VIEW

cdef class Entry:
    cdef public object wanted, built, built_for, job, variant, last_used, family, anchors, _graph
    cdef public list external
    cdef public Py_ssize_t work, operations, largest, interpretations
    cdef public double cost, saving, heat
    cdef public bint custom, moving
    cdef _measure(self, Flat flat)

cpdef Entry entry_for(Flat flat)
cpdef eval_nodes(roots, bint to_read=*, bint kernels=*)
cdef _evaluate_all(wanted, bint kernels)
cdef _evaluate_together(roots, Flat flat, bint kernels)
cdef _want(Node node)
cdef tuple _wish(Entry entry)
cdef bint _is_built(Entry entry, Flat flat) except -1
cdef _at_once(Entry entry, Flat flat)
cdef _once_hot(Entry entry, Flat flat)
cdef _download(Flat flat)
cdef _interpret(Entry entry, Flat flat, roots, reason)
cdef list _last_large(roots)
