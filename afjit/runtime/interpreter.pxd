cimport cython
from afjit.ir cimport node as nodes
from afjit.ir.node cimport Node
from afjit.runtime cimport blocks, buffer as buffers, native
from afjit.runtime.blocks cimport Sweep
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
cdef _prepare(list pending)
cdef _leave_idle(tuple args)
cdef bint _is_pending(arg) noexcept
cdef bint _is_count(Node node) except -1
@cython.locals(place=Py_ssize_t)
cdef bint _is_elementwise(Node node) except -1
cdef bint _is_reshape(Node view) except -1
cdef _extents(Node node)
cdef _in_memory(Node node, Py_ssize_t place, bint blockwise)
@cython.locals(place=Py_ssize_t, stamp=Py_ssize_t, targets=list)
cdef list _targets(list pending, roots)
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
