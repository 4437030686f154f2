cdef object _ALWAYS, _NEVER, _NUMPY

cdef class Settings:
    cdef public Py_ssize_t host_below, pool_threads
    cdef public bint host_below_is_default, strict, verify, fast_math, debug
    cdef public object compile, backend, device, cache_dir, threads, device_is_gpu

    cpdef bint asks_for_kernels(self) except -1
    cpdef bint rules_out_kernels(self) except -1
    cpdef bint asks_only_for_fast_math(self) except -1
    cdef bint _insists_on_kernels(self) except -1
