cimport cython

from afjit.arrays.values cimport Value

cpdef enum:
    NO_SHORT_CUT, SUM, MAX, MIN, ANY, ALL, MEAN, COPY, ASTYPE, RESHAPE, WHERE, ROLL, DIFF, GRADIENT, PAD, CLIP
    EMPTY, ZEROS, ONES, EMPTY_LIKE, ZEROS_LIKE, ONES_LIKE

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
