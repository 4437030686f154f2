from numpy cimport npy_intp

from afjit.plan.plans cimport Step, Steps

ctypedef void (*Task)(void* job, int worker, npy_intp task) noexcept nogil

cdef int sweep(Steps* plan, Step* step, char** addresses, int watched, char* errors, int workers, npy_intp* rest) except -1
cdef npy_intp tasks_of(Step* step, int* workers) noexcept
cdef void share(Step* step, Task task, void* job, npy_intp tasks, int workers) noexcept
cdef bint may_be_interrupted(Step* step) noexcept
cdef bint has_usual_modes() noexcept
cdef void copy(char* to, char* source, int step, npy_intp count, int size, int workers) noexcept
cdef double now() noexcept
