cdef class Settings:
    cdef public Py_ssize_t host_below
    cdef public bint adapts, strict, verify, fast_math, debug
    cdef public object compile, backend, device, cache_dir

    cpdef bint asks_for_kernels(self) except -1
