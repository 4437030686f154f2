cimport cython
from numpy cimport npy_intp, npy_uint64

cdef extern from "ir/geometry.h":
    ctypedef struct Axes:
        int rank
        bint is_linear, in_c_order
        npy_intp size, low, high
        npy_intp* shape
        npy_intp* strides
    ctypedef struct Walk:
        int rank
        const npy_intp* shape
        const npy_intp* strides
        npy_intp offset
    npy_uint64 mixed(npy_uint64 hash, npy_uint64 word)
    Walk walk_of(const Axes* axes, npy_intp offset)
    void dense_strides(int rank, const npy_intp* shape, npy_intp* strides)

cdef enum:
    # A routine may split each of an array's 64 axes in two.
    MAX_RANK = 132

@cython.final
cdef class Geometry:
    cdef Axes axes
    cdef npy_uint64 hash
    cdef tuple _shape, _strides
    cdef Geometry _dense
    cdef Layout _at_zero
    cdef tuple shape(self)
    cdef tuple strides(self)

@cython.final
cdef class Layout:
    cdef Geometry geometry
    cdef readonly npy_intp offset

cdef Geometry geometry(int rank, const npy_intp* shape, const npy_intp* strides)
cdef Geometry dense(int rank, const npy_intp* shape)
cdef Geometry dense_of(shape)
cdef Geometry broadcast_together(Geometry a, Geometry b)
cdef Layout placed(Geometry axes, npy_intp offset)
cdef Layout stretched(Layout layout, Geometry shape)
cpdef Layout contiguous(shape)

cdef inline Geometry packed(Geometry axes):
    """The same shape in C order."""
    return axes if axes._dense is None else axes._dense
