cimport cython
from afjit.base.counters cimport Totals
from afjit.base.settings cimport Settings

cdef Totals totals
cdef Settings settings

@cython.final
cdef class Queue:
    cdef public object backend, verdict, device, kernels, _returned
    cdef public Py_ssize_t submitted, completed, _reported, _orphaned, _pooled
    cdef public list failures, _accepted, _held
    cdef public dict _free
    cdef public bint shares_memory, _busy
    cpdef launch(self, kernel, list handles, bytes parameters, extent, group)
    cpdef throttle(self)
    cpdef tuple allocate(self, nbytes)
    cpdef give_back(self, memory, Py_ssize_t last_launch, bint reusable)
    cpdef _collect(self, bint keep=*)
    cdef _resize_pool(self, Py_ssize_t change)
