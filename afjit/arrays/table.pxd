cimport cython
from afjit.arrays cimport crossing, arguments, fallback, recording, short_calls, values
from afjit.arrays.values cimport Value
from afjit.host cimport native
from afjit.base.counters cimport Totals
from afjit.host.native cimport Method
from afjit.base.settings cimport Settings

cdef Settings settings
cdef list watching
cdef Totals totals
cdef int _BROADCAST, _CONTRACTION

cdef class Routine(Method):
    cdef public object original, name, numpy, implementation, how, public
    cdef public int size, direct, short_cut
    cdef public Py_ssize_t plain_arguments, reach
    cdef public bint evaluates, takes_all, guarded, dispatches, reads, only_views

    @cython.locals(count=Py_ssize_t, reach=Py_ssize_t, is_large=bint, unmarked=bint)
    cdef call(self, tuple args, dict kwargs)

    cdef _small_keywords(self, dict kwargs, Py_ssize_t reach)
    cdef _implement(self, tuple args, dict kwargs)
    cpdef general(self, tuple args, dict kwargs)

cdef class Builtin(Routine):
    pass
