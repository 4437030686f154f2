cimport cython

cdef Py_ssize_t _serial

cdef class Held:
    cdef public Py_ssize_t holds

@cython.final
cdef class Node(Held):
    cdef public object kind, data, shape, dtype, passed_over
    cdef public tuple args
    cdef public Py_ssize_t depth, serial
    cdef object __weakref__
    cpdef settle(self, Held buffer)

cdef _release(tuple args)

@cython.locals(depth=Py_ssize_t)
cpdef Node node(str kind, data, tuple args, shape, dtype)
