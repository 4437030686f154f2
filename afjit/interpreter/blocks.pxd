from numpy cimport npy_intp

from afjit.interpreter.groups cimport Groups
from afjit.plan.plans cimport Step, Steps

cdef enum:
    HAS_ERRORS = 1
    USED_KERNELS = 2
    IS_TIED = 4
    LONGEST_CHAIN_OF_STEPS = 8

ctypedef void (*Errand)(void* job) noexcept nogil

cdef int sweep(Steps* plan, Step* step, char** addresses, int watched, char* errors, int workers, Groups* groups, bint forced) except -1
cdef bint may_be_chained(Steps* plan, Step* step) noexcept
cdef int chain_length(Steps* plan, Step* step, int workers) noexcept
cdef int sweep_chain(Steps* plan, Step* step, char** addresses, int watched, char* errors, Groups** groups, bint forced) except -1
cdef int value_to_fold(Steps* plan, Step* step) except -2
cdef bint may_be_interrupted(Step* step) noexcept
cdef void copy(char* to, char* source, int step, npy_intp count, int size, int workers) noexcept
cdef bint send_ahead(Errand work, void* job) noexcept
cdef bint is_ahead() noexcept
cdef bint call_back() noexcept
cdef double now() noexcept
