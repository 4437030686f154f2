cimport cython
from afjit.ir cimport node as nodes
from afjit.ir.node cimport Node
from afjit.runtime cimport buffer as buffers, targets
from afjit.host cimport native
from afjit.interpreter.blocks cimport Sweep
from afjit.runtime.buffer cimport Buffer

cdef object CALL, CONCAT, FILL, GATHER, IOTA, LEAF, MAP, REDUCE, SCAN, UPDATE, VIEW, _BITCAST
cdef int _TARGET

@cython.final
cdef class Batch:
    cdef Py_ssize_t size, stamp
    cdef bint has_targets
    cdef list members, values, results
    cdef Sweep sweep
    cdef begin(self, Py_ssize_t size)
    cdef admit(self, tuple roots)
    cdef store(self, Node member)
    @cython.locals(place=Py_ssize_t, found=list)
    cdef bint _take(self, tuple roots) except -1
    cdef survey(self, tuple consumed)
    cdef recount(self)
    cdef _count(self, tuple args)
    cdef bint is_dead(self, Node leaf) except -1
    cdef emit(self, bint reuse)
    cdef _note(self, Node node, value)
    cdef _find_spare(self, Node node, list spare)
    cdef _apply(self, Node node)
    cdef value(self, Node node, shape)
    cdef run(self)
    cdef flush(self)

cpdef interpret(list pending, roots)
cpdef recover()
cdef _leave_idle(tuple args)
cdef _memory(Node leaf)
cdef tuple _part(Node node)
cdef tuple _parts(Node node)
cdef Buffer _spare_or_new(list spare, Node node)
cdef Buffer _new(Node node)
cdef _reduce(Batch batch, Node node)
cdef _concatenate(Batch batch, Node node)
cdef _update(Batch batch, Node node)
cdef bint _is_harmless(Batch batch, Node update) except -1
cdef Buffer _remainder(Node update)
cdef Buffer _whole(Node node)
