cimport cython
from afjit.arrays cimport values
from afjit.arrays.values cimport Value
from afjit.host cimport native
from afjit.base.settings cimport Settings

cdef Settings settings
cdef object _LARGE, _INERT
cdef int _LARGEST, _UNKNOWN, _SHAPE, _SQUARE, _PAIRS, _BROADCAST, _CONTRACTION, _RANGE, _SAMPLES
cdef int _DATA, _LIKE, _JOINED, _TARGET

cpdef list arrays_in(items, list found)
cpdef bint is_data(items) except -1

@cython.locals(place=Py_ssize_t)
cpdef for_numpy(tuple items, bint guarded, bint but_first=*, Py_ssize_t reach=*, bint evaluates=*)
cdef _for_numpy(item, bint guarded, Py_ssize_t reach, bint evaluates)
cdef _within_reach(item, Py_ssize_t reach, bint evaluates)
cpdef bint may_reach() except -1

@cython.locals(size=double, limit=Py_ssize_t)
cpdef bint is_small_work(int rule, tuple hosts, Py_ssize_t reach) except -1

@cython.locals(count=double)
cpdef double count_of(item) except? -1
cpdef bint is_overridden(items) except -1

cpdef read_if_small(item)
