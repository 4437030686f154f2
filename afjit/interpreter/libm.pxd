cdef void* faster_loop(str name, void* numpy_loop, void* numpy_data) except? NULL
