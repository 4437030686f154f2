cdef class Totals:
    cdef public Py_ssize_t launches, compiles, disk_hits, host_runs, interpreted
    cdef public Py_ssize_t pool_bytes, live_bytes, next_review
    cdef public object library_calls, fallbacks
    cdef public double fused_seconds
