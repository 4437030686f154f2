cimport cython
from afjit.arrays cimport crossing, arguments, fallback, values
from afjit.arrays.values cimport Value
from afjit.runtime cimport native, threshold
from afjit.runtime.counters cimport Totals
from afjit.runtime.native cimport Method
from afjit.runtime.settings cimport Settings

cdef Settings settings
cdef list watching
cdef Totals totals
cdef Py_ssize_t HOST_BELOW, _OVERHEAD

cdef class Routine(Method):
    cdef public object original, name, numpy, implementation, how, public
    cdef public int size, direct, overhead
    cdef public bint takes_all, guarded, dispatches, fuses, reads
    cdef call(self, tuple args, dict kwargs)
    cdef _small_keywords(self, dict kwargs)
    cdef _implement(self, tuple args, dict kwargs)
    cpdef general(self, tuple args, dict kwargs)

cdef class Builtin(Routine):
    pass
