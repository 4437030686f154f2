cimport cython

cdef Py_ssize_t _serial

cdef class Held:
    cdef public Py_ssize_t holds

@cython.final
cdef class Node(Held):
    cdef public object kind, data, shape, dtype, passed_over
    cdef public tuple args
    cdef public Py_ssize_t depth, serial, size, stamp, uses, number, idle
    cdef public int flags
    cdef object __weakref__
    cpdef bint visit(self, Py_ssize_t stamp) noexcept
    cpdef settle(self, Held buffer)
    cpdef redirect(self, Node base, layout)

cdef _release(tuple args)

cpdef Py_ssize_t new_stamp() noexcept

@cython.locals(end=Py_ssize_t, place=Py_ssize_t)
cpdef list in_order(list found)

@cython.locals(depth=Py_ssize_t, extent=Py_ssize_t, size=double)
cpdef Node node(str kind, data, tuple args, shape, dtype)
