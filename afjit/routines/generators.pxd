cimport cython
from afjit.arrays cimport values
from afjit.arrays.values cimport Value
from afjit.host cimport native
from afjit.base.counters cimport Totals
from afjit.host.native cimport Method

cdef Totals totals
cdef list watching
cdef object Records, _BULK
cdef dict _plain_callers

cdef bint _expects_numpy() except -1
cdef _count(size)
cdef bint _holds_arrays(items) except -1

cdef class Draw(Method):
    cdef object original, name
    cdef bint is_method
    cdef int place

    @cython.locals(first=Py_ssize_t)
    cdef _in_bulk(self, tuple args, dict kwargs)
    cdef call(self, tuple args, dict kwargs)

cdef class GlobalDraw(Draw):
    pass
