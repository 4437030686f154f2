cimport cython

@cython.final
cdef class Sweep:
    cdef void* program
    cdef int room, access_room, axis_room
    cdef list kept
    cdef int _add(self, int kind, int size, Py_ssize_t work) except -1
    cdef int _access(self, memory, int size, layout, tuple shape) except -1
    cpdef load(self, memory, dtype, layout, tuple shape)
    cdef _repeat(self, int number)
    cpdef constant(self, scalar)
    cpdef joined(self, tuple whole, dtype)
    cdef int _parts(self, tuple whole, int size) except -1
    cpdef gather(self, memory, dtype, positions)
    cpdef apply(self, signature, list operands)
    cdef int _filled(self, int operand) except -1
    cdef _cast_parts(self, value, source, target)
    cpdef store(self, value, memory, layout, bint last)
    cpdef fold(self, value, op, dtype, tuple extents, memory)
    cpdef run(self, int workers)

cpdef bint can_apply(signature) except -1
cpdef bint can_fold(op, dtype) except -1
cpdef bint can_cast(source, target) except -1
