cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject

from afjit.ir.geometry cimport Layout

cpdef enum:
    EMPTY, ZEROS, ONES, EMPTY_LIKE, COPY, ROLL, CUMSUM, FLIP, RAVEL, RESHAPE
    ARANGE, LINSPACE, ARRAY, ASARRAY, SHAPE, NDIM, SIZE, CONCATENATE, WHERE, ASTYPE, EXTRACT
    MATMUL, DOT, NORM, COUNT, ARGMAX, ARGMIN, ANY, ALL, SUM, MAX, MIN, MEAN

@cython.final
cdef class Loops:
    cdef object ufunc
    cdef bint exact, is_arithmetic
    cdef short chosen[32][32]
    cdef int _find(self, int first, int second) except -2
    cdef inline int loop_for(self, int first, int second) except -2
    cpdef call(self, a, b, out)

cdef class Function:
    cdef void* entry
    cdef dict __dict__
    cdef call(self, tuple args, dict kwargs)

cdef class Method(Function):
    pass

cpdef void offer(array) noexcept
cpdef pooled(Py_ssize_t nbytes)
cpdef void recycle() noexcept
cpdef tuple replaced(tuple items, tuple copy, Py_ssize_t place, item)
cpdef Py_ssize_t clamped(number) noexcept
cpdef Py_ssize_t count(shape) except -1
cpdef Py_ssize_t broadcast_size(a, b) noexcept
cpdef Py_ssize_t address(array) noexcept
cpdef bint is_other_number(item) noexcept
cpdef bint holdable(array) noexcept
cpdef bint overlap(a, b) noexcept
cpdef tuple shape(array)
cpdef Py_ssize_t length(array) except -1
cpdef based_on(array, base, bint writable)
cpdef window(memory, dtype, Layout layout)
cpdef as_bytes(array)
cpdef Layout layout_in(array, Py_ssize_t start)
cpdef bint is_unheld(array, int holders) noexcept
cpdef bint is_dense_array(array) noexcept
cdef object dtype_of(int kind)
cdef int kind(item) noexcept
cdef scalar_as(int type_number, dtype, number)
cpdef number_as(dtype, number)
cpdef transposed(array)
cpdef get(array, key)
cpdef bint put_element(array, key, value) except -1
cpdef bint put_flat(array, key, value) except -1
cpdef bint put(array, key, value, Py_ssize_t limit) except -1
cpdef element(array, Py_ssize_t position)
cpdef selected(array, mask)
cpdef bint put_selected(array, mask, value) except -1
cpdef filled(int which, given, double limit)
cpdef direct(int which, tuple args, first=*)
cpdef reduced(int which, array, axis, bint keeps)
cpdef product(int which, a, b)
cpdef bint is_view_of(item, array) noexcept
cpdef set_writable(cnp.ndarray array, bint writable)
cpdef bint is_set(variable) except -1
cpdef bint swap_drawing(bint now) noexcept
cpdef rows_of(array, key, Py_ssize_t limit)
cpdef bint put_rows(array, key, value) except -1

cdef inline instance(base, cls):
    cdef tuple nothing = ()
    return (<PyTypeObject*>base).tp_new(<type>cls, <PyObject*>nothing, NULL)

cdef inline bint is_ndarray(item) noexcept:
    return type(item) is cnp.ndarray

cdef inline bint is_number(item) noexcept:
    return type(item) is float or type(item) is int or not is_ndarray(item) and is_other_number(item)

cdef inline Py_ssize_t size(array) noexcept:
    cdef Py_ssize_t product = 1
    cdef int axis
    for axis in range(cnp.PyArray_NDIM(<cnp.ndarray>array)):
        product *= cnp.PyArray_DIM(<cnp.ndarray>array, axis)
    return product

cdef inline bint is_fresh(array) noexcept:
    return cnp.PyArray_BASE(<cnp.ndarray>array) == NULL

cdef inline bint is_writable(array) noexcept:
    return cnp.PyArray_ISWRITEABLE(<cnp.ndarray>array)

cdef inline int rank(array) noexcept:
    return cnp.PyArray_NDIM(<cnp.ndarray>array)

cdef inline bint is_complex(dtype) noexcept:
    return (<cnp.dtype>dtype).kind == b"c"

cdef inline bint is_in_c_order(array) noexcept:
    return cnp.PyArray_IS_C_CONTIGUOUS(<cnp.ndarray>array) or cnp.PyArray_NDIM(<cnp.ndarray>array) < 2

cdef extern from *:
    """
    #if PY_VERSION_HEX >= 0x030E0000
    #define is_temporary PyUnstable_Object_IsUniqueReferencedTemporary
    #else
    #define is_temporary(item) (Py_REFCNT(item) == 1)
    #endif
    """
    bint is_temporary(item)
