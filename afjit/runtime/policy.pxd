cimport cython

from afjit.interpreter.groups cimport Grouping
from afjit.plan.plans cimport Plan, Step

@cython.final
cdef class Tiers:
    cdef Grouping grouping
    cdef list choices, shares

@cython.final
cdef class Policy:
    cdef public bint suspended, has_remote_memory
    cdef public object force
    cdef public Py_ssize_t least_fused, pause
    cdef public double credit
    cdef Py_ssize_t _next_pause
    cdef Py_ssize_t newest_evaluated
    cdef int _available
    cdef double _counted_at, _reviewed
    cdef readonly dict choices
    cpdef Py_ssize_t fuse_from(self) noexcept
    cdef void weigh_small(self, Plan plan) noexcept
    cdef int workers(self) except -1
    cdef int workers_at(self, double now) except -1
    cdef bint is_due(self, Step* step) noexcept
    cdef review(self, Plan plan, Step* step)
    cdef Tiers _tiers_for(self, Plan plan, Step* step)

cdef str tier_of(Step* step)
