cimport cython
from afjit.arrays cimport crossing, arguments, values
from afjit.arrays.values cimport Value
from afjit.base.counters cimport Totals
from afjit.host cimport native
from afjit.runtime.storage cimport Storage

cdef Totals totals

@cython.locals(small=bint, are_at_hand=bint, is_ours=bint)
cpdef run(function, tuple args, dict kwargs, writes=*, bint library=*, str name=*)
cpdef count(str name, bint library, bint small)
cdef bint _has_callback(items) except -1
cdef _call_writing(function, args, kwargs, list found, writes)

@cython.locals(hosts=dict, lent=list, shared=list, storage=Storage)
cdef _call(function, args, kwargs, list found, list written)
cdef _replace(item, dict hosts)
cdef bint _may_keep_arrays(item) except -1

@cython.locals(place=Py_ssize_t, source=Py_ssize_t)
cpdef brought_back(result, tuple given, tuple hosts, bint guarded, bint fresh)
cdef _view_like(result, array, host, bint guarded)
