cimport cython
from numpy cimport npy_int64, npy_intp, npy_uint64

from afjit.plan.plans cimport Step, Steps

ctypedef int (*SetArgument)(void* kernel, unsigned place, size_t size, void* value) noexcept nogil
ctypedef int (*Enqueue)(
    void* queue, void* kernel, unsigned rank, size_t* first, size_t* extent, size_t* group, unsigned, void*, void*
) noexcept nogil

cdef struct Launch:
    SetArgument set_argument
    Enqueue enqueue
    void* kernel
    void* queues[64]
    npy_int64* stops

@cython.final
cdef class Launcher:
    cdef object kernel, lines, ranges
    cdef Launch how
    cdef int queue_count
    cdef tuple buffers, scalars
    cdef bytearray argument
    cdef npy_intp* rest
    cdef bint launch(self, Step* step, char** addresses, int workers) except -1
    cdef bint is_checked, is_wrong
    cdef npy_uint64 digest
    cdef bint rehearse(self, Steps* plan, Step* step, char** addresses, int workers) except -1
    cdef void compare(self, Steps* plan, Step* step, char** addresses) noexcept
    cdef _note_rest(self, npy_intp items)
