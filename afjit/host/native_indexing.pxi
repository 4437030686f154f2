# A part of `native.pyx`: indexing.

cdef enum:
    OTHER, ELEMENT, VIEW


cdef int pick(array, key, Strided* found) except -1:
    """Fill in what a key of integers and slices picks. Any key that NumPy refuses is `OTHER`."""
    cdef bint several = type(key) is tuple
    cdef Py_ssize_t count = len(<tuple>key) if several else 1, start, stop, step, axis = 0, n
    cdef int rank = cnp.PyArray_NDIM(<ndarray>array), overflow
    cdef npy_intp* extents = cnp.PyArray_DIMS(<ndarray>array)
    cdef npy_intp* strides = cnp.PyArray_STRIDES(<ndarray>array)
    if count + rank > RANK or not rank:
        return OTHER
    found.data, found.rank = <char*>cnp.PyArray_DATA(<ndarray>array), 0
    for n in range(count):
        item = (<tuple>key)[n] if several else key
        if item is None:
            found.shape[found.rank], found.steps[found.rank] = 1, 0
            found.rank += 1
            continue
        if axis == rank:
            return OTHER
        if type(item) is slice:
            PySlice_Unpack(item, &start, &stop, &step)
            stop = PySlice_AdjustIndices(extents[axis], &start, &stop, step)
            if not stop:
                start, step = 0, 1
            found.shape[found.rank], found.steps[found.rank] = stop, step * strides[axis]
            found.rank += 1
        else:
            if type(item) is int:
                start = PyLong_AsLongLongAndOverflow(item, &overflow)
                if overflow:
                    return OTHER
            elif is_ndarray(item) or kind_of(item) != cnp.NPY_INTP:
                return OTHER
            else:
                store(<char*>&start, cnp.NPY_INTP, item)
            if not -extents[axis] <= start < extents[axis]:
                return OTHER
            if start < 0:
                start += extents[axis]
        found.data += start * strides[axis]
        axis += 1
    for axis in range(axis, rank):
        found.shape[found.rank], found.steps[found.rank] = extents[axis], strides[axis]
        found.rank += 1
    return VIEW if found.rank else ELEMENT


cpdef get(array, key):
    cdef Strided found
    cdef int what = pick(array, key, &found)
    if what == ELEMENT:
        return load(found.data, array)
    if what == VIEW:
        return new_view(array, &found, array, is_writable(array))
    if not is_ndarray(key):
        return None
    return selected(array, key) if type_of(key) == cnp.NPY_BOOL else gathered(array, key)


cpdef element(array, Py_ssize_t position):
    cdef char* place = <char*>address(array)
    cdef int axis
    cdef npy_intp extent
    if cnp.PyArray_IS_C_CONTIGUOUS(<ndarray>array):
        return load(place + position * item_size(array), array)
    for axis in reversed(range(cnp.PyArray_NDIM(<ndarray>array))):
        extent = cnp.PyArray_DIM(<ndarray>array, axis)
        place += (position % extent if axis else position) * cnp.PyArray_STRIDE(<ndarray>array, axis)
        position = position // extent if axis else 0
    return load(place, array)


cdef npy_intp masked_bytes(array, mask) noexcept:
    """The bytes that one flag stands for, or 0 unless those lie together, and evenly apart."""
    cdef int rank = cnp.PyArray_NDIM(<ndarray>mask), axis
    if not is_dense(mask) or type_of(mask) != cnp.NPY_BOOL or not size(array):
        return 0
    if not 0 < rank <= cnp.PyArray_NDIM(<ndarray>array) <= RANK:
        return 0
    if cnp.PyArray_NDIM(<ndarray>array) > 1 and not is_dense(array):
        return 0
    for axis in range(rank):
        if cnp.PyArray_DIM(<ndarray>mask, axis) != cnp.PyArray_DIM(<ndarray>array, axis):
            return 0
    return size(array) // size(mask) * item_size(array)


cdef void move(array, mask, npy_intp width, char* packed, npy_intp stride, npy_intp room, bint packing) noexcept:
    cdef npy_intp step = width if cnp.PyArray_NDIM(<ndarray>array) > 1 else cnp.PyArray_STRIDE(<ndarray>array, 0)
    move_masked(<char*>address(array), step, <char*>address(mask), size(mask), packed, stride, room, width, packing)


cpdef selected(array, mask):
    cdef npy_intp extents[8]
    cdef npy_intp width = masked_bytes(array, mask)
    cdef int axis, first = cnp.PyArray_NDIM(<ndarray>mask)
    if not width:
        return None
    extents[0] = PyArray_CountNonzero(<ndarray>mask)
    for axis in range(first, cnp.PyArray_NDIM(<ndarray>array)):
        extents[axis - first + 1] = cnp.PyArray_DIM(<ndarray>array, axis)
    result = new_array(type_of(array), cnp.PyArray_NDIM(<ndarray>array) - first + 1, extents)
    move(array, mask, width, <char*>address(result), width, extents[0], True)
    return result


cpdef bint put_selected(array, mask, value) except -1:
    cdef double cell[2]
    cdef npy_intp width = masked_bytes(array, mask)
    if not width or not is_writable(array) or overlap(array, mask):
        return False
    if not is_ndarray(value):
        if width != item_size(array) or not store(<char*>cell, type_of(array), value):
            return False
        move(array, mask, width, <char*>cell, 0, size(mask), False)
        return True
    if kind_of(value) != type_of(array) or overlap(array, value):
        return False
    if shape(value) != (PyArray_CountNonzero(<ndarray>mask), *shape(array)[cnp.PyArray_NDIM(<ndarray>mask) :]):
        return False
    if cnp.PyArray_NDIM(<ndarray>value) > 1 and not is_dense(value):
        value = value.copy()
    move(array, mask, width, <char*>address(value), cnp.PyArray_STRIDE(<ndarray>value, 0), length(value), False)
    return True


cdef object gathered(array, key):
    cdef Strided source, places
    cdef npy_intp n, place, width = item_size(array)
    if kind_of(key) != cnp.NPY_INTP or not describe(array, &source) or not describe(key, &places):
        return None
    if source.rank != 1 or places.rank != 1:
        return None
    result = new_array(type_of(array), 1, places.shape)
    cdef char* target = <char*>cnp.PyArray_DATA(<ndarray>result)
    for n in range(places.shape[0]):
        place = (<npy_intp*>(places.data + n * places.steps[0]))[0]
        place += source.shape[0] if place < 0 else 0
        if not 0 <= place < source.shape[0]:
            return None
        copy_line(target + n * width, 0, source.data + place * source.steps[0], 0, 1, width)
    return result


cpdef bint put(array, key, value, Py_ssize_t limit) except -1:
    cdef Strided found, source
    cdef double cell[2]
    cdef npy_intp count = 1, width = item_size(array)
    if pick(array, key, &found) == OTHER:
        return is_ndarray(key) and size(array) < limit and put_selected(array, key, value)
    for axis in range(found.rank):
        count *= found.shape[axis]
    if count >= limit:
        return False
    if found.rank <= 1 and is_writable(array):
        if not found.rank:
            found.steps[0] = 0
        if not is_ndarray(value):
            if store(<char*>cell, type_of(array), value):
                copy_line(found.data, found.steps[0], <char*>cell, 0, count, width)
                return True
        elif found.rank and kind_of(value) == type_of(array) and describe(value, &source):
            if source.rank == 1 and source.shape[0] == count:
                if found.steps[0] == width == source.steps[0]:
                    memmove(found.data, source.data, count * width)
                    return True
                if not spans_meet(&found, width, &source, width):
                    copy_line(found.data, found.steps[0], source.data, source.steps[0], count, width)
                    return True
    array[key] = value
    return True
