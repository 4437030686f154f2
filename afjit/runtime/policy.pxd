cimport cython

from afjit.plan.plans cimport Plan, Step
from afjit.runtime.launcher cimport Launcher

cdef enum:
    SAMPLES = 7

@cython.final
cdef class Choice:
    cdef readonly object step, name
    cdef public Launcher launcher
    cdef public str obstacle
    cdef readonly double spent, saving
    cdef readonly bint uses_kernel, is_requested
    cdef object __weakref__
    cdef double next_trial
    cdef bint is_on_trial
    cdef int turn, turns
    cdef double times[2][SAMPLES]
    cdef bint prefers_kernel(self, int watched) except -1
    cdef void _measure(self, double seconds, bint launched) noexcept

@cython.final
cdef class Policy:
    cdef public bint suspended, has_remote_memory
    cdef public object force
    cdef public Py_ssize_t least_fused, pause
    cdef public double credit
    cdef Py_ssize_t _next_pause
    cdef Py_ssize_t newest_evaluated
    cdef int _available
    cdef double _counted_at
    cdef readonly dict choices
    cpdef Py_ssize_t fuse_from(self) noexcept
    cdef void weigh_small(self, Plan plan) noexcept
    cdef int workers(self) except -1
    cdef int workers_at(self, double now) except -1
    cdef record(self, Plan plan, Step* step, double seconds, bint launched, bint stopped)
    cdef Choice _choice_for(self, Plan plan, Step* step)

cdef str tier_of(Step* step)
