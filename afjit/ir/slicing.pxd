from afjit.ir.geometry cimport Layout

cpdef bint is_basic(key) except -1
cdef Layout sliced(Layout layout, key, bint* is_element)
