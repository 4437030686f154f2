cimport cython
from afjit.arrays cimport crossing, arguments, fallback, recording, values
from afjit.arrays.values cimport Value
from afjit.host cimport native
from afjit.base.counters cimport Totals
from afjit.host.native cimport Method
from afjit.base.settings cimport Settings
from afjit.runtime.policy cimport Policy

cdef Settings settings
cdef Policy policy
cdef list watching
cdef Totals totals
cdef Py_ssize_t _BRIEF

cdef bint _is_numbers(items) except -1
cdef bint _are_three_numbers(tuple args) except -1

cdef class Routine(Method):
    cdef public object original, name, numpy, implementation, how, public
    cdef public int size, direct, short_cut
    cdef public Py_ssize_t plain_arguments, reach
    cdef public bint evaluates, takes_all, guarded, dispatches, reads
    cdef call(self, tuple args, dict kwargs)

    @cython.locals(limit=Py_ssize_t)
    cdef _made_at_once(self, tuple args)

    @cython.locals(unused=Py_ssize_t, limit=Py_ssize_t)
    cdef _reduced_at_once(self, tuple args, dict kwargs)

    cdef _small_keywords(self, dict kwargs)
    cdef _implement(self, tuple args, dict kwargs)
    cpdef general(self, tuple args, dict kwargs)

cdef class Builtin(Routine):
    pass
