cimport cython

from afjit.arrays.values cimport Value

cpdef enum:
    NO_SHORT_CUT, SUM, MAX, MIN, ANY, ALL, MEAN, VAR, STD, NORM, CUMSUM, ARGMIN, ARGMAX
    COPY, FLATTEN, ASTYPE, ARRAY, ASARRAY, WHERE, ROLL, DIFF, GRADIENT, PAD, CLIP
    CONCATENATE, STACK, VSTACK, HSTACK, COLUMN_STACK
    EMPTY, ZEROS, ONES, FULL, EMPTY_LIKE, ZEROS_LIKE, ONES_LIKE, FULL_LIKE
    TRANSPOSE, TRANSPOSE_METHOD, SWAPAXES, RAVEL, EXPAND_DIMS, RESHAPE, RESHAPE_METHOD

@cython.final
cdef class Signatures:
    cdef object op
    cdef list known

cpdef operated(Signatures signatures, a, b)
cpdef chosen(condition, x, y)
cpdef mapped(Signatures signatures, a, b, out)
cpdef bint assigned(Value target, value) except -1
cpdef bint assigned_where(Value target, mask, value) except -1
cpdef item_of(Value array, key)
cpdef bint assigned_to_item(Value array, key, value) except -1
cpdef short_cut(int which, tuple args, dict kwargs)
