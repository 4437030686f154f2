cimport cython
from afjit.ir cimport node as nodes
from afjit.ir.node cimport Held, Node
from afjit.host cimport native
from afjit.base.counters cimport Totals
from afjit.runtime.queue cimport Queue

cdef Totals totals
cdef object is_finalizing
cdef Py_ssize_t _LEAST_REVIEW_STEP

cdef class Buffer(Held):
    cdef public Py_ssize_t nbytes, last_write, last_use
    cdef public object host, memory, extremes
    cdef public Queue queue
    cdef public bint pooled, borrowed, idle
    cdef object __weakref__
    cpdef bint is_at_hand(self) except -1
    cpdef bint is_idle(self) except -1
    cpdef on_host(self)
    cpdef for_writing(self)

cdef class Snapshot:
    cdef Buffer buffer
    cdef object host

cpdef Py_ssize_t review_step() noexcept
cdef _count(Py_ssize_t nbytes)
cpdef Buffer on_device(Queue queue, Py_ssize_t nbytes)
cpdef Buffer on_host(Py_ssize_t nbytes)
cpdef Buffer adopt(array)
cpdef Buffer copy_of(array)
cpdef Node leaf(Buffer buffer, shape, dtype)
cpdef value_of(Node evaluated)
