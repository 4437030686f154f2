cimport cython
from afjit.ir.node cimport Held, Node
from afjit.runtime cimport buffer as buffers
from afjit.base.counters cimport Totals
from afjit.base.settings cimport Settings

cdef Totals totals
cdef Settings settings
cdef object FILL, IOTA, LEAF, UPDATE

@cython.final
cdef class Storage:
    cdef public Node node
    cdef public Py_ssize_t loans
    cdef object __weakref__
    cpdef hold(self, Node node)
    cpdef bint is_private(self) except -1
    cpdef bint is_pending(self) except -1

cdef class Loan:
    cdef Storage storage
    cdef object buffer

cdef class Policy:
    cdef public Py_ssize_t room, first_depth
    cdef public object sites, first_site
    cdef public bint suspended

cpdef Storage storing(Node node)
cpdef track(Storage storage, Py_ssize_t soft)
cpdef list pending_storages()
cdef bint _has_work(Node node) except -1
cpdef make_private(Storage storage)
