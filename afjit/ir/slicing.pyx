# cython: infer_types=True, boundscheck=False, wraparound=False
"""NumPy's basic indexing, on layouts."""

from cpython.slice cimport PySlice_AdjustIndices, PySlice_Unpack
from numpy cimport npy_intp

from afjit.ir.geometry cimport MAX_RANK, Axes, Layout, geometry, placed

import numpy as np

cdef extern from "Python.h":
    Py_ssize_t PyNumber_AsSsize_t(object number, object error) except? -1

#: The types of index that give a view or an element, and that need no conversion.
BASIC = frozenset(
    [int, slice, type(None), type(...), *(np.dtype(code).type for code in np.typecodes["AllInteger"])]
)
cdef frozenset _BASIC = BASIC


cdef inline bint _is_basic(item) except -1:
    return type(item) is slice or type(item) is int or type(item) in _BASIC


cpdef bint is_basic(key) except -1:
    if type(key) is not tuple:
        return _is_basic(key)
    for item in <tuple>key:
        if not _is_basic(item):
            return False
    return True


cdef Layout sliced(Layout layout, key, bint* is_element):
    cdef npy_intp shape[MAX_RANK]
    cdef npy_intp strides[MAX_RANK]
    cdef Axes* own = &layout.geometry.axes
    cdef bint several = type(key) is tuple
    cdef Py_ssize_t count = len(<tuple>key) if several else 1, offset = layout.offset, start, stop, step
    cdef int axis = 0, rank = 0, ellipses = 0, indexed = 0, added = 0
    # NumPy looks at the key as a whole before it looks at any item.
    for n in range(count):
        item = (<tuple>key)[n] if several else key
        ellipses += item is ...
        added += item is None or type(item) is slice
        indexed += item is not None and item is not ...
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if indexed > own.rank:
        raise IndexError(
            f"too many indices for array: array is {own.rank}-dimensional, but {indexed} were indexed"
        )
    if own.rank - indexed + added > 64:
        raise IndexError(
            f"number of dimensions must be within [0, 64], indexing result would have {own.rank - indexed + added}"
        )
    for n in range(count + (not ellipses)):
        item = ... if n == count else (<tuple>key)[n] if several else key
        if type(item) is slice:
            PySlice_Unpack(item, &start, &stop, &step)
            shape[rank] = PySlice_AdjustIndices(own.shape[axis], &start, &stop, step)
            if shape[rank] < 2 and not -(1 << 30) < step < 1 << 30:
                step = 1  # The stride is never taken, and could overflow.
            strides[rank] = own.strides[axis] * step
            offset += start * own.strides[axis]
            axis, rank = axis + 1, rank + 1
        elif item is None:
            shape[rank], strides[rank] = 1, 0
            rank += 1
        elif item is ...:
            for _ in range(own.rank - indexed):
                shape[rank], strides[rank] = own.shape[axis], own.strides[axis]
                axis, rank = axis + 1, rank + 1
        else:
            start = PyNumber_AsSsize_t(item, IndexError)
            if not -own.shape[axis] <= start < own.shape[axis]:
                raise out_of_bounds(start, axis, own.shape[axis])
            offset += (start + own.shape[axis] if start < 0 else start) * own.strides[axis]
            axis += 1
    is_element[0] = not rank and not ellipses
    return placed(geometry(rank, shape, strides), offset)


def index_layout(Layout layout not None, key):
    cdef bint is_element
    return sliced(layout, key, &is_element), is_element


def out_of_bounds(position, axis, extent):
    return IndexError(f"index {position} is out of bounds for axis {axis} with size {extent}")
