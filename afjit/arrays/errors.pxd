cpdef bint must_check() except -1
