cimport cython
from afjit.arrays cimport arguments, crossing, maps, recording, values, writes
from afjit.arrays.table cimport Routine
from afjit.arrays.values cimport Value
from afjit.ir cimport builders, sites
from afjit.host cimport native
from afjit.base.counters cimport Totals
from afjit.host.native cimport Function, Loops
from afjit.base.settings cimport Settings
from afjit.runtime.policy cimport Policy
from afjit.runtime.storage cimport Storage

cdef Totals totals
cdef Settings settings
cdef Policy policy
cdef list watching

cdef class Ufunc(Function):
    cdef readonly object original, op
    cdef readonly Routine routine
    cdef int arity
    cdef recording.Signatures native_signatures
    cdef Loops loops
    cdef dict signatures

    @cython.locals(count=Py_ssize_t)
    cdef call(self, tuple args, dict kwargs)

cpdef apply(Ufunc op, a, b, out)
cdef bint _fits(x, y, out, Py_ssize_t limit) except -1
cdef _at_once(Ufunc op, x, y, out)
cdef _lazily(Ufunc op, list operands, out)
