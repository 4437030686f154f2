cimport cython
from cpython.object cimport PyObject

from afjit.ir.node cimport Node

@cython.final
cdef class Storage:
    cdef readonly Node node
    cdef public Py_ssize_t loans
    cdef PyObject* newer
    cdef PyObject* older
    cdef bint is_listed, is_recorded
    cdef object __weakref__
    cpdef hold(self, Node node)
    cpdef bint is_private(self) noexcept
    cpdef bint is_pending(self) noexcept

cdef class Loan:
    cdef Storage storage
    cdef object buffer

cdef enum:
    # A chain this deep is evaluated at a line where one was evaluated before, so that a loop is cut
    # at the same point of its body each time. One twice as deep is evaluated wherever it has got to.
    SOFT_DEPTH = 448
    # A loop that updates its state in place is cut sooner, which shortens its first compile. A
    # write to part of an array mostly ends a step anyway.
    SOFT_DEPTH_AT_A_WRITE = 64
    SOFT_DEPTH_AT_A_PARTIAL_WRITE = 48

cdef Storage storing(Node node)
cdef track_new(Storage storage)
cdef replace(Storage storage, Node node)
cpdef list pending_storages()
cpdef make_private(Storage storage)
cpdef materialise(Storage storage)
