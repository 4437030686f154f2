# cython: infer_types=True, boundscheck=False, wraparound=False
"""The expression DAG. `graph.py` says what each kind of node holds."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.sequence cimport PySequence_Fast_ITEMS

from afjit.ir cimport sites
from afjit.ir.geometry cimport Geometry, dense_of

from afjit.ir.graph import CALL, CONCAT, FILL, GATHER, IOTA, LEAF, MAP, REDUCE, SCAN, UPDATE, VIEW

cnp.import_array()

cdef tuple KINDS = (LEAF, FILL, IOTA, MAP, VIEW, UPDATE, CONCAT, GATHER, REDUCE, SCAN, CALL)
cdef dict _TAGS = {kind: tag for tag, kind in enumerate(KINDS)}
cdef Py_ssize_t _serial = 0
#: Equal reductions are one object, since a key holds only its address.
cdef dict _reductions = {}
#: Freeing a long chain would overflow the stack, so past this depth nodes wait in a list.
cdef int _MOST_NESTING = 500, _nesting = 0
cdef list _dying = []

cdef enum:
    # A link that often ends a step counts as so many operations, so loops of those are cut sooner.
    HEAVY = 8


cdef class Held:
    """What knows how many others keep it for later use. A local variable is no holder.

    A hold is taken before it is needed and dropped last, so that an exception in between can
    only leave the count too high, which costs a copy and never a result.
    """


@cython.final
cdef class Node:
    def __dealloc__(self):
        if self.tag == LEAF_NODE and self.data is not None:
            (<Held>self.data).holds -= 1
        _release(self)

    @property
    def shape(self):
        return self.geometry.shape()

    @property
    def args(self):
        return tuple([<object>self.operands[n] for n in range(self.count)])

    cdef void settle(self, Held buffer) noexcept:
        if self.tag != LEAF_NODE:
            buffer.holds += 1
            self.tag, self.kind, self.depth = LEAF_NODE, KINDS[LEAF_NODE], 0
            self.site, self.passed_over, self.computed = None, None, NOT_YET
            former, self.data = self.data, buffer
            _release(self)

    def settle_as(self, Held buffer not None):
        self.settle(buffer)


cdef void _release(Node self) noexcept:
    global _nesting
    cdef int count = self.count
    self.count = 0
    _nesting += 1
    for n in range(count):
        if is_node(self.operands[n]):
            (<Node>self.operands[n]).holds -= 1
            if _nesting > _MOST_NESTING:
                _dying.append(<object>self.operands[n])
        Py_XDECREF(self.operands[n])
    while _nesting == 1 and _dying:
        _dying.pop()
    _nesting -= 1
    if count > 3:
        PyMem_Free(self.operands)


cdef Py_ssize_t next_serial() noexcept:
    global _serial
    _serial += 1
    return _serial


cdef Node make(int tag, data, Geometry shape, dtype, int count, PyObject** operands):
    cdef Node made = Node.__new__(Node)
    cdef Py_ssize_t depth = 0
    made.operands = &made.few[0] if count <= 3 else <PyObject**>PyMem_Malloc(count * sizeof(PyObject*))
    if made.operands == NULL:
        raise MemoryError
    for n in range(count):
        Py_INCREF(<object>operands[n])
        made.operands[n] = operands[n]
        if is_node(operands[n]):
            (<Node>operands[n]).holds += 1
            depth = max(depth, (<Node>operands[n]).depth)
    if tag == LEAF_NODE:
        (<Held>data).holds += 1
    elif tag == MAP_NODE or tag == UPDATE_NODE or (tag == VIEW_NODE and not depth):
        depth += 1
    elif tag != FILL_NODE and tag != IOTA_NODE:
        depth += HEAVY
    made.tag, made.kind, made.data, made.count, made.depth = tag, KINDS[tag], data, count, depth
    made.geometry, made.size, made.serial = shape, shape.axes.size, next_serial()
    made.dtype, made.itemsize = dtype, (<cnp.dtype>dtype).itemsize
    made.type = canonical_type((<cnp.dtype>dtype).type_num)
    return made


cpdef Node node(str kind, data, tuple args, shape, dtype):
    cdef int tag = _TAGS[kind]
    cdef bint warns = tag == MAP_NODE and data.warns
    assert isinstance(dtype, cnp.dtype)
    if tag == REDUCE_NODE or tag == SCAN_NODE:
        data = _reductions.setdefault(data, data)
        warns = dtype.kind in "fc" and data.op.name in ("add", "multiply")
    elif tag == CALL_NODE:
        warns = dtype.kind in "fc"
    cdef Node made = make(tag, data, dense_of(shape), dtype, len(args), PySequence_Fast_ITEMS(args))
    if warns:
        made.site = sites.watching(sites.handling())
    return made


def interned(reduction):
    return _reductions.setdefault(reduction, reduction)
