cimport cython
from cpython.object cimport PyObject

@cython.final
cdef class Handling:
    cdef object source
    cdef object errors
    cdef readonly int watched
    cdef readonly bint at_once, records
    cdef readonly list filters
    cdef readonly object show, show_message

@cython.final
cdef class Site:
    cdef readonly object code, module
    cdef readonly Handling handling
    cdef int instruction
    cdef bint is_ours
    cdef Py_ssize_t _place
    cdef Py_ssize_t place(self) noexcept

cdef Handling handling()
cpdef bint must_check() except -1
cpdef bint is_recording() except -1
cdef bint was_recording() noexcept
cdef Site here(Handling how)
cdef Site watching(Handling how)
