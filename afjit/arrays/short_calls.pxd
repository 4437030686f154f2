cimport cython
from afjit.arrays cimport arguments, values
from afjit.arrays.values cimport Value
from afjit.base.counters cimport Totals
from afjit.base.settings cimport Settings
from afjit.host cimport native
from afjit.runtime.policy cimport Policy

cdef Settings settings
cdef Policy policy
cdef Totals totals
cdef list watching
cdef Py_ssize_t _BRIEF
cdef object _DIAG

cdef tried(int which, str name, tuple args, dict kwargs)
cdef _of_an_array(int which, Value array)
cdef _made(int which, tuple args)

@cython.locals(unused=Py_ssize_t, limit=Py_ssize_t)
cdef _reduced(int which, str name, tuple args, dict kwargs)
cdef _evaluated(item)
cdef viewed(function, tuple args, dict kwargs)
cdef bint _are_plain(items) except -1
cdef bint _is_numbers(items) except -1
cdef bint _are_three_numbers(tuple args) except -1
cdef bint are_lazy_twins(tuple args, first, second) except -1
