# cython: infer_types=True, boundscheck=False, wraparound=False, cdivision=True
"""What cannot be written in Python: NumPy's inner loops, and its arrays at the level of C.

`native.pyi` says what each name means. Whatever is not plain goes to NumPy, so the values,
warnings and errors are NumPy's.
"""

cimport cython
cimport numpy as cnp
from cpython.contextvars cimport get_value
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.ref cimport Py_DECREF, Py_INCREF
from cpython.sequence cimport PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from cpython.slice cimport PySlice_AdjustIndices, PySlice_Unpack
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.math cimport fabs, isfinite, sqrt
from libc.stdlib cimport labs
from libc.string cimport memchr, memcpy, memmove, memset
from numpy cimport ndarray, npy_intp

from afjit.ir.geometry cimport Axes, Layout, geometry, placed

from math import prod
from types import MethodType

from numpy import False_, True_, add, count_nonzero, divide, dtype as np_dtype, empty, float32, float64, matmul, maximum, minimum

from afjit.ir.layout import window as plain_window

cdef extern from "native.h":
    enum:
        RANK, WEAK_COMPLEX, WEAK_FLOAT, WEAK_INT, NO_KIND
    ctypedef struct Strided:
        char* data
        int rank
        npy_intp shape[8]
        npy_intp steps[8]
    int native_init() except -1
    int end_short_cuts() except -1
    bint has_loops, has_short_cuts
    Py_ssize_t whole_number(object number)
    int kind_of(object item)
    bint store(char* place, int type_number, object number)
    object load(char* place, object array)
    object new_array(int type_number, int rank, npy_intp* shape)
    object new_view(object array, Strided* geometry, object base, bint writable)
    object new_window(object memory, object dtype, Strided* geometry)
    object scalar_of(char* place, object dtype)
    object new_double(double value)
    bint has_no_other_holder(object array, int holders)
    bint describe(object array, Strided* geometry)
    bint spans_meet(Strided* a, npy_intp a_size, Strided* b, npy_intp b_size)
    bint arrays_meet(object a, object b)
    void copy_line(char* target, npy_intp step, char* source, npy_intp stride, npy_intp count,
                   npy_intp size)
    int loop_type(object ufunc, int loop, int operand)
    int loop_count(object ufunc)
    int run_loop(object ufunc, int loop, int operands, Strided* each, npy_intp* shape,
                 int rank, bint is_arithmetic) except -1
    bint dot_quietly(ndarray a, ndarray b, double* total)
    bint narrowed(float* target, double* source, npy_intp count)
    object small_product(object ufunc, int loop, ndarray a, ndarray b)
    bint is_drawing
    object of_numbers(object ufunc, int loop, object a, object b)
    object in_one_call(object ufunc, int loop, object a, object b)
    void offer_shell "offer"(object array)
    void pool_release(size_t size)
    size_t pool_bytes()
    void recycle_shell "recycle"()
    void set_class(object cls, object meta, const char* name, object new, object export)
    void buffer_by_method(object cls)
    void call_by_vector(object cls, object sample, void* field, bint binds)

cdef extern from "native_reductions.h":
    object reduce_plainly(object ufunc, int loop, bint sums, ndarray array, int first, int last, bint keeps)
    npy_intp place_of_extreme(ndarray array, bint is_largest)

cdef extern from "native_masks.h":
    npy_intp PyArray_CountNonzero(ndarray array)
    void choose_line(cnp.npy_int64* to, const char* flags, const cnp.npy_int64* yes, bint yes_moves,
                     const cnp.npy_int64* no, bint no_moves, npy_intp count)
    npy_intp first_set(ndarray flags)
    void move_masked(char* spread, npy_intp step, const char* flags, npy_intp length, char* packed,
                     npy_intp stride, npy_intp room, npy_intp size, bint packing)

cdef extern from "native_picks.h":
    ctypedef struct Picks:
        char* data
        int axes
        npy_intp count, width
        npy_intp extents[8]
        npy_intp strides[8]
        char* places[8]
        npy_intp steps[8]
    bint move_picked(const Picks* picks, char* packed, npy_intp stride, bint packing) nogil

cnp.import_array()
native_init()


# Modules that are not compiled call the inline functions too.
globals().update(
    size=size, is_ndarray=is_ndarray, is_number=is_number,
    is_fresh=is_fresh, is_writable=is_writable,
)

cdef object _BYTE = np_dtype("uint8")
#: Their bits do not depend on the strides that their loops are given.
cdef object EXACT = frozenset(
    """add subtract multiply divide negative absolute square sqrt equal not_equal less less_equal
    greater greater_equal bitwise_and bitwise_or bitwise_xor invert""".split()
)


cdef inline int type_of(array) noexcept:
    return cnp.PyArray_TYPE(<ndarray>array)


cdef inline npy_intp item_size(array) noexcept:
    return cnp.PyArray_ITEMSIZE(<ndarray>array)


cdef object dtype_of(int kind):
    if kind == WEAK_COMPLEX:
        return complex
    return float if kind == WEAK_FLOAT else int if kind == WEAK_INT else cnp.PyArray_DescrFromType(kind)


@cython.final
cdef class Loops:
    def __init__(self, ufunc):
        self.ufunc, self.exact = ufunc, ufunc.__name__ in EXACT
        self.is_arithmetic = ufunc.__name__ in ("add", "subtract", "multiply", "divide")

    cdef int _find(self, int first, int second) except -2:
        """The place of the loop for these kinds of operand, or -1."""
        kinds = (dtype_of(first), dtype_of(second))[: self.ufunc.nin]
        try:
            wanted = [dtype.num for dtype in self.ufunc.resolve_dtypes((*kinds, None))]
        except TypeError:
            return -1
        for loop in range(loop_count(self.ufunc)):
            if wanted == [loop_type(self.ufunc, loop, n) for n in range(len(wanted))]:
                return loop
        return -1

    cdef inline int loop_for(self, int first, int second) except -2:
        if not has_loops or first == NO_KIND or second == NO_KIND:
            return -1
        if not self.chosen[first][second]:
            self.chosen[first][second] = self._find(first, second) + 2
        return self.chosen[first][second] - 2

    cpdef call(self, a, b, out):
        cdef int loop = self.loop_for(kind_of(a), 0 if b is None else kind_of(b))
        # For a single element NumPy passes strides that choose a complex loop with other rounding.
        if loop >= 0 and cnp.PyTypeNum_ISCOMPLEX(loop_type(self.ufunc, loop, 0)) and is_single(a) and is_single(b):
            loop = -1
        if loop < 0 or out is not None:
            result = None
        else:
            result = in_one_call(self.ufunc, loop, a, b) if is_ndarray(a) or is_ndarray(b) else of_numbers(self.ufunc, loop, a, b)
        if loop >= 0 and result is None:
            result = through_loop(self, loop, a, b, out)
        if result is not None:
            return result
        if out is None:
            return self.ufunc(a) if b is None else self.ufunc(a, b)
        return self.ufunc(a, out=out) if b is None else self.ufunc(a, b, out=out)


cdef inline bint is_single(item) noexcept:
    return not is_ndarray(item) or size(item) == 1


cdef object through_loop(Loops self, int loop, a, b, out):
    """The result, or None where NumPy would cast, copy, or give another order than C's."""
    cdef Strided each[3]
    cdef double cells[3][2]
    cdef npy_intp extents[8]
    cdef npy_intp sizes[3]
    cdef npy_intp previous, step
    cdef int inputs = 1 if b is None else 2, rank = 0, n, axis, shift
    cdef int produced = loop_type(self.ufunc, loop, inputs)
    cdef bint trivial = True
    for n in range(inputs):
        item = b if n else a
        if is_ndarray(item):
            if type_of(item) != loop_type(self.ufunc, loop, n) or not describe(item, &each[n]):
                return None
            sizes[n], rank = item_size(item), max(rank, each[n].rank)
            trivial &= each[n].rank == 1 or cnp.PyArray_IS_C_CONTIGUOUS(<ndarray>item)
        elif store(<char*>cells[n], loop_type(self.ufunc, loop, n), item):
            each[n].data, each[n].rank, sizes[n] = <char*>cells[n], 0, 0
        else:
            return None
    for axis in range(rank):
        extents[axis] = 1
        for n in range(inputs):
            shift = axis - rank + each[n].rank
            if shift >= 0 and each[n].shape[shift] != 1:
                if extents[axis] != 1 and extents[axis] != each[n].shape[shift]:
                    return None
                extents[axis] = each[n].shape[shift]
    for n in range(inputs):
        shift, previous = rank - each[n].rank, 0
        trivial &= shift == 0 or shift == rank
        for axis in reversed(range(rank)):
            step = 0
            if axis >= shift and each[n].shape[axis - shift] == extents[axis]:
                step = each[n].steps[axis - shift]
            elif axis >= shift:
                trivial = False
            if step and extents[axis] > 1:
                if labs(step) < previous:
                    return None
                previous = labs(step)
            each[n].shape[axis], each[n].steps[axis] = extents[axis], step
        each[n].rank = rank
    if out is not None:
        if kind_of(out) != produced or not is_writable(out) or not describe(out, &each[inputs]):
            return None
        if each[inputs].rank != rank or not fits(each, sizes, inputs, item_size(out)):
            return None
        trivial &= cnp.PyArray_IS_C_CONTIGUOUS(<ndarray>out)
    if not trivial and (not self.exact or cnp.PyTypeNum_ISCOMPLEX(loop_type(self.ufunc, loop, 0))):
        return None
    result = new_array(produced, rank, extents) if out is None else out
    if out is None:
        describe(result, &each[inputs])
    run_loop(self.ufunc, loop, inputs + 1, each, extents, rank,
             self.is_arithmetic and produced in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE) and produced == loop_type(self.ufunc, loop, 0))
    return result if rank or out is not None else load(each[inputs].data, result)


cdef bint fits(Strided* each, npy_intp* sizes, int inputs, npy_intp out_size) noexcept:
    """Whether the output has the inputs' shape, and is each of them or apart from it."""
    cdef Strided* out = &each[inputs]
    cdef bint same
    for n in range(inputs):
        same = each[n].data == out.data and sizes[n] == out_size
        for axis in range(out.rank):
            if each[n].shape[axis] != out.shape[axis] or not out.steps[axis]:
                return False
            same &= each[n].steps[axis] == out.steps[axis]
        if sizes[n] and not same and spans_meet(&each[n], sizes[n], out, out_size):
            return False
    return True


cdef object entered(Function self, PyObject** given, size_t count, PyObject* names):
    cdef Py_ssize_t n, positional = <Py_ssize_t>(count << 1 >> 1)
    cdef tuple args = PyTuple_New(positional)
    for n in range(positional):
        Py_INCREF(<object>given[n])
        PyTuple_SET_ITEM(args, n, <object>given[n])
    if names == NULL or not <tuple>names:
        return self.call(args, None)
    return self.call(
        args, {name: <object>given[positional + n] for n, name in enumerate(<tuple>names)}
    )


cdef class Function:
    def __cinit__(self):
        self.entry = <void*>entered

    def __call__(self, *args, **kwargs):
        return self.call(args, kwargs or None)

    cdef call(self, tuple args, dict kwargs):
        raise NotImplementedError


cdef class Method(Function):
    def __get__(self, instance, owner):
        return self if instance is None else MethodType(self, instance)


def quicken(cls):
    cdef Function sample = Function()
    call_by_vector(cls, sample, &sample.entry, cls.__base__ is Method)


def publish(cls, meta, new, export):
    set_class(cls, meta, "afjit.Array", staticmethod(new), export)
    return cls


def use_buffer_method(cls):
    buffer_by_method(cls)


cpdef void offer(array) noexcept:
    offer_shell(array)


cpdef pooled(Py_ssize_t nbytes):
    cdef npy_intp length = nbytes
    return new_array(cnp.NPY_UINT8, 1, &length)


def blank(tuple shape, cnp.dtype dtype):
    cdef npy_intp extents[64]
    for axis, extent in enumerate(shape[:64]):
        extents[axis] = extent
    return new_array(dtype.type_num, len(shape), extents) if len(shape) <= RANK else empty(shape, dtype)


def turn_off():
    end_short_cuts()


def is_on():
    return has_short_cuts


def pooled_bytes():
    return pool_bytes()


def release(size_t nbytes):
    pool_release(nbytes)


cpdef void recycle() noexcept:
    recycle_shell()


cpdef tuple replaced(tuple items, tuple copy, Py_ssize_t place, item):
    cdef Py_ssize_t n
    if copy is None:
        copy = PyTuple_New(len(items))
        for n in range(len(items)):
            Py_INCREF(items[n])
            PyTuple_SET_ITEM(copy, n, items[n])
    Py_DECREF(copy[place])
    Py_INCREF(item)
    PyTuple_SET_ITEM(copy, place, item)
    return copy


cpdef Py_ssize_t clamped(number) noexcept:
    return whole_number(number)


cpdef Py_ssize_t count(shape) except -1:
    cdef double product = 1
    for extent in shape:
        product *= <Py_ssize_t>extent
    return <Py_ssize_t>product if product < 2.0**53 else min(prod(shape), 2**63 - 1)


cpdef Py_ssize_t broadcast_size(a, b) noexcept:
    cdef double count = 1
    cdef int first = cnp.PyArray_NDIM(<ndarray>a) if is_ndarray(a) else 0
    cdef int second = cnp.PyArray_NDIM(<ndarray>b) if is_ndarray(b) else 0, axis
    cdef npy_intp extent
    for axis in range(1, max(first, second) + 1):
        extent = cnp.PyArray_DIM(<ndarray>a, first - axis) if axis <= first else 1
        if extent == 1 and axis <= second:
            extent = cnp.PyArray_DIM(<ndarray>b, second - axis)
        count *= extent
    return <Py_ssize_t>min(count, 2.0**62)


cpdef Py_ssize_t address(array) noexcept:
    return <Py_ssize_t>cnp.PyArray_DATA(<ndarray>array)


cpdef bint is_other_number(item) noexcept:
    return kind_of(item) != NO_KIND


cpdef bint holdable(array) noexcept:
    return is_ndarray(array) and kind_of(array) != NO_KIND


cpdef bint overlap(a, b) noexcept:
    return arrays_meet(a, b)


cpdef bint is_view_of(item, array) noexcept:
    return is_ndarray(item) and (<ndarray>item).descr is (<ndarray>array).descr and arrays_meet(item, array)


cpdef bint is_set(variable) except -1:
    return get_value(variable, False) is True


cpdef bint swap_drawing(bint now) noexcept:
    global is_drawing
    now, is_drawing = is_drawing, now
    return now


cpdef tuple shape(array):
    cdef int rank = cnp.PyArray_NDIM(<ndarray>array)
    cdef tuple result = PyTuple_New(rank)
    for axis in range(rank):
        extent = <object>cnp.PyArray_DIM(<ndarray>array, axis)
        Py_INCREF(extent)
        PyTuple_SET_ITEM(result, axis, extent)
    return result


cpdef Py_ssize_t length(array) except -1:
    return cnp.PyArray_DIM(<ndarray>array, 0) if cnp.PyArray_NDIM(<ndarray>array) else len(array)


cpdef based_on(array, base, bint writable):
    return new_view(array, NULL, base, writable)


cpdef window(memory, dtype, Layout layout):
    cdef Axes* axes = &layout.geometry.axes
    cdef npy_intp width = (<cnp.dtype>dtype).itemsize
    cdef Strided found
    if axes.rank > RANK or <size_t>address(memory) % min(width, 8):
        return plain_window(memory, dtype, layout)
    found.data, found.rank = <char*>address(memory) + (layout.offset * width if axes.size else 0), axes.rank
    for axis in range(found.rank):
        found.shape[axis], found.steps[axis] = axes.shape[axis], axes.strides[axis] * width
    return new_window(memory, dtype, &found)


cpdef as_bytes(array):
    cdef Strided found
    assert cnp.PyArray_IS_C_CONTIGUOUS(<ndarray>array)
    found.data, found.rank = <char*>address(array), 1
    found.shape[0], found.steps[0] = size(array) * item_size(array), 1
    return new_window(array, _BYTE, &found)


cpdef Layout layout_in(array, Py_ssize_t start):
    cdef npy_intp strides[64]
    cdef npy_intp width = item_size(array)
    cdef int count = rank(array)
    for axis in range(count):
        strides[axis] = cnp.PyArray_STRIDE(<ndarray>array, axis) // width
    return placed(geometry(count, cnp.PyArray_DIMS(<ndarray>array), strides), (address(array) - start) // width)


cpdef bint is_unheld(array, int holders) noexcept:
    return has_no_other_holder(array, holders)


cpdef bint is_dense_array(array) noexcept:
    return cnp.PyArray_ISCARRAY(<ndarray>array) and size(array) > 0


cdef int kind(item) noexcept:
    return kind_of(item)


cdef scalar_as(int type_number, dtype, number):
    """A number as a NumPy scalar of this type, or None if NumPy might have something to say."""
    cdef double cell[2]
    if not store(<char*>cell, type_number, number):
        return None
    return new_double(cell[0]) if type_number == cnp.NPY_DOUBLE else scalar_of(<char*>cell, dtype)


cpdef number_as(dtype, number):
    cdef double cell[2]
    cdef int kind = (<cnp.dtype>dtype).type_num
    return scalar_of(<char*>cell, dtype) if store(<char*>cell, kind, number) else dtype.type(number)


cpdef transposed(array):
    cdef Strided found
    if not describe(array, &found):
        return array.T
    for axis in range(found.rank):
        found.shape[found.rank - 1 - axis] = cnp.PyArray_DIM(<ndarray>array, axis)
        found.steps[found.rank - 1 - axis] = cnp.PyArray_STRIDE(<ndarray>array, axis)
    return new_view(array, &found, array, is_writable(array))


include "native_indexing.pxi"
include "native_calls.pxi"
