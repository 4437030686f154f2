from afjit.arrays cimport arguments, maps, values
from afjit.host cimport native

cdef _selection(source, mask)
cdef _mask_of(array, tuple key)
cdef tuple _view_first(array, tuple key)
cdef bint _is_sparse(mask) except -1
cdef bint _same(a, b) except -1
