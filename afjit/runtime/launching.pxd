cimport cython
from afjit.ir.node cimport Node
from afjit.runtime cimport buffer as buffers
from afjit.runtime.buffer cimport Buffer
from afjit.base.counters cimport Totals
from afjit.runtime.queue cimport Queue
from afjit.base.settings cimport Settings

cdef Totals totals
cdef Settings settings

cdef class Executable:
    cdef public object recipe, device
    cdef public Queue queue
    cdef public list kernels

@cython.final
cdef class Transaction:
    cdef Queue queue
    cdef list launches, results
    cdef Py_ssize_t harmless, start
    cdef add(self, Executable executable, launch, list inputs, list outputs, list scalars, shifts)
    cdef overwrites_next(self)
    cdef run(self)
    cdef submit(self, first)
    cdef commit(self)

cpdef recover()
cpdef run(Executable executable, bindings)
cdef list _prepare(Transaction transaction, Executable executable, step, dict held, list scalars, shifts, list flags)
