cpdef bint is_basic(key) except -1
cpdef tuple index_layout(layout, key)
