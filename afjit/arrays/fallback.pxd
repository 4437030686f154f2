cimport cython
from afjit.arrays cimport crossing, arguments, values
from afjit.arrays.values cimport Value
from afjit.host cimport native

@cython.locals(place=Py_ssize_t, source=Py_ssize_t)
cpdef brought_back(result, tuple given, tuple hosts, bint guarded, bint fresh)
cdef _view_like(result, array, host, bint guarded)
