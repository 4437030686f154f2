cdef class Settings:
    cdef public Py_ssize_t host_below
    cdef public bint strict, verify, fast_math, debug
    cdef public object backend, device, cache_dir
