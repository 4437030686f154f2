cimport cython
from afjit.arrays cimport crossing, arguments, fallback, recording, values, writes
from afjit.arrays.table cimport Routine
from afjit.arrays.values cimport Value
from afjit.ir cimport slicing
from afjit.host cimport native
from afjit.runtime.policy cimport Policy
from afjit.base.settings cimport Settings

cdef Settings settings
cdef Routine _gather, _scatter

cdef Py_ssize_t _MODEST, _SHIFT

cdef bint _is_a_box(key) except -1

cdef _picked(host, key, bint is_array)
cdef Py_ssize_t _most_picked() except -1

@cython.locals(place=Py_ssize_t)
cdef _places_in(key, Py_ssize_t limit)
cdef bint _is_a_shift(Value array, value) except -1
cdef bint _shifted(Value array, key, Value value) except -1

@cython.locals(is_array=bint)
cpdef get_item(Value array, key)
cdef bint _put(Value array, key, source) except -1
cpdef set_item(Value array, key, value)

cdef class Items:
    cdef Value array
    cdef Py_ssize_t place

cdef Policy policy
