from afjit.arrays cimport values
from afjit.host cimport native

cdef _host_of(array)

cdef class Flat:
    cdef readonly object base
    cdef readonly Py_ssize_t index
