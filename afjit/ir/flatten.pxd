cimport cython
from cpython.object cimport PyObject
from numpy cimport npy_intp, npy_uint8, npy_uint64

from afjit.ir.geometry cimport Axes

cdef extern from "ir/graph.h":
    enum:
        IS_NAMED, IS_ROOT, IS_WANTED, IS_BLANK
    ctypedef struct Vertex:
        npy_uint8 kind, type, itemsize, flags
        int first, count, anchor
        const Axes* shape
        const void* detail
        npy_intp offset
    ctypedef struct Graph:
        int count, operand_count
        Vertex* vertices
        int* operands
    npy_uint64 hash_of(const Graph* graph)
    bint same_graph(const Graph* a, const Graph* b)
    char* value_of_scalar(PyObject* scalar)

@cython.final
cdef class Flat:
    cdef Graph graph
    cdef PyObject** nodes
    cdef PyObject** scalars
    cdef PyObject** pending
    cdef npy_intp* anchors
    cdef int scalar_count, anchor_count, room
    cdef int watched, computed
    cdef _reserve(self, int count)
    cdef int _collect(self, PyObject** roots, int count) except -1
    cdef void _sort(self, int count) noexcept
    cdef int _add(self, PyObject* node) noexcept
    cdef fill(self, PyObject** roots, int count)

cdef inline bint flatten_roots(Flat flat, PyObject** roots, int count) except -1:
    """False if none is pending."""
    flat.fill(roots, count)
    return flat.graph.count > 0
