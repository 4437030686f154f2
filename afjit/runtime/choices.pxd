cimport cython

from afjit.interpreter.groups cimport Loadable

@cython.final
cdef class Choice(Loadable):
    cdef readonly tuple form
    cdef public str key, obstacle
    cdef readonly double spent
    cdef double next_look
    cdef public bint is_requested
