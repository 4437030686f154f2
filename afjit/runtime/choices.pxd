cimport cython

from afjit.interpreter.groups cimport Loadable

@cython.final
cdef class Choice(Loadable):
    cdef readonly bytes packed
    cdef readonly Py_ssize_t size
    cdef public str key, obstacle
    cdef readonly double spent
    cdef double next_look
    cdef public bint is_requested
