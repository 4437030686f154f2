cimport cython
from numpy cimport npy_intp

@cython.final
cdef class Launcher:
    cdef object backend, kernel, lowered, interruption, stops, ranges, stops_memory
    cdef tuple buffers, scalars
    cdef bytearray parameters
    cdef bint by_address
    cdef npy_intp* rest
    cdef bint launch(self, char** addresses, int workers, list buffers) except -1
    cdef take_interruption(self)
    cdef _note_rest(self, int workers)
