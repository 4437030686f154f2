from afjit.ir.node cimport Node
from afjit.planner cimport flatten
from afjit.planner.flatten cimport Flat
from afjit.runtime cimport execution
from afjit.runtime.counters cimport Totals
from afjit.runtime.execution cimport Executable
from afjit.runtime.queue cimport Queue
from afjit.runtime.settings cimport Settings

cdef Totals totals
cdef Settings settings
cdef object LEAF

cdef class Entry:
    cdef public object graph, work, wanted, built_for, executable, last_used
    cdef public bint custom, moving

cpdef Entry entry_for(Flat flat)
cpdef eval_nodes(roots, bint to_read=*)
cdef _evaluate_all(wanted)
cdef _evaluate_together(roots, Flat flat)
cdef _evaluate(Entry entry, Flat flat, bint checked)
cdef _executable(Entry entry, Queue queue)
