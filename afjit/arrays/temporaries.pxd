from afjit.arrays cimport apply, maps, values
from afjit.arrays.apply cimport Ufunc
from afjit.arrays.values cimport Value
from afjit.host cimport native
from afjit.ir cimport builders

cdef Ufunc _MULTIPLY
cdef Py_ssize_t _LEAST_ELEMENTS

cdef operated(Ufunc op, a, b, bint first, bint second)
cdef bint _is_large(item) except -1
cdef bint _is_plain(item) except -1
cdef bint _is_complex(item) except -1
cdef bint _is_reused(Ufunc op, array, other) except -1
