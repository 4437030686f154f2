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
    cdef bint has_ellipsis = False
    if rank > RANK or not rank:
        return OTHER
    stop = rank
    for n in range(count if count + rank > RANK else 0):
        stop += not several or (<tuple>key)[n] is None
    if stop > RANK:
        return OTHER
    found.data, found.rank = <char*>cnp.PyArray_DATA(<ndarray>array), 0
    for n in range(count):
        item = (<tuple>key)[n] if several else key
        if item is None:
            found.shape[found.rank], found.steps[found.rank] = 1, 0
            found.rank += 1
            continue
        if item is ...:
            # With one, NumPy gives a view even of one element.
            if has_ellipsis:
                return OTHER
            has_ellipsis, stop = True, rank - axis
            for start in range(n + 1, count):
                stop -= (<tuple>key)[start] is not None
            for _ in range(stop):
                found.shape[found.rank], found.steps[found.rank] = extents[axis], strides[axis]
                found.rank, axis = found.rank + 1, axis + 1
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
    return VIEW if found.rank else OTHER if has_ellipsis else ELEMENT


cpdef get(array, key):
    cdef Strided found
    cdef int what = pick(array, key, &found)
    if what == ELEMENT:
        return load(found.data, array)
    if what == VIEW:
        return new_view(array, &found, array, is_writable(array))
    if not is_ndarray(key):
        return None
    return selected(array, key) if type_of(key) == cnp.NPY_BOOL else rows_of(array, key, -1) if rank(array) == 1 else None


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


cdef object row_numbers(array, key):
    """`key` as a vector of places along the first axis, if it is one and the rows are each dense."""
    cdef int overflow = 0
    cdef npy_intp count
    if not rank(array) or not size(array) or not cnp.PyArray_ISALIGNED(<ndarray>array) or rank(array) > RANK:
        return None
    if rank(array) > 1 and not is_dense(array):
        return None
    if type(key) is not list:
        plain = is_ndarray(key) and kind_of(key) == cnp.NPY_INTP and rank(key) == 1 and cnp.PyArray_ISALIGNED(<ndarray>key)
        return key if plain and size(key) else None
    count = len(<list>key)
    places = new_array(cnp.NPY_INTP, 1, &count)
    for n in range(count):
        if type((<list>key)[n]) is not int:
            return None
        (<npy_intp*>address(places))[n] = clamped((<list>key)[n])
    return places if count else None


cdef bint move_rows(array, places, char* packed, npy_intp stride, bint packing) noexcept:
    """False, with nothing moved, if a place is out of range."""
    cdef npy_intp extent = cnp.PyArray_DIM(<ndarray>array, 0), width = size(array) // extent * item_size(array), place
    cdef npy_intp step = width if rank(array) > 1 else cnp.PyArray_STRIDE(<ndarray>array, 0), apart = cnp.PyArray_STRIDE(<ndarray>places, 0)
    cdef char* given = <char*>address(places)
    cdef char* start = <char*>address(array)
    cdef bint is_outside = False
    for n in range(size(places)):
        is_outside |= <size_t>(<npy_intp*>(given + n * apart))[0] + extent >= <size_t>(2 * extent)
    for n in range(0 if is_outside else size(places)):
        place = (<npy_intp*>(given + n * apart))[0]
        place += extent if place < 0 else 0
        if width == 8:
            memcpy(packed + n * stride if packing else start + place * step, start + place * step if packing else packed + n * stride, 8)
        else:
            memcpy(packed + n * stride if packing else start + place * step, start + place * step if packing else packed + n * stride, width)
    return not is_outside


cpdef rows_of(array, key, Py_ssize_t limit):
    cdef npy_intp extents[8]
    places = row_numbers(array, key)
    if places is None or 0 <= limit <= <double>size(places) * size(array) / length(array):
        return None
    for axis in range(rank(array)):
        extents[axis] = cnp.PyArray_DIM(<ndarray>array, axis) if axis else size(places)
    result = new_array(type_of(array), rank(array), extents)
    return result if move_rows(array, places, <char*>address(result), size(result) // extents[0] * item_size(array), True) else None


cpdef bint put_rows(array, key, value) except -1:
    cdef double cell[2]
    places = row_numbers(array, key) if is_writable(array) else None
    if places is None or overlap(array, places):
        return False
    if not is_ndarray(value):
        return rank(array) == 1 and store(<char*>cell, type_of(array), value) and move_rows(array, places, <char*>cell, 0, False)
    if not is_dense(value) or type_of(value) != type_of(array) or rank(value) != rank(array) or overlap(array, value):
        return False
    for axis in range(rank(array)):
        if cnp.PyArray_DIM(<ndarray>value, axis) != (cnp.PyArray_DIM(<ndarray>array, axis) if axis else size(places)):
            return False
    return move_rows(array, places, <char*>address(value), size(value) // size(places) * item_size(array), False)


cpdef bint put_element(array, key, value) except -1:
    cdef Strided found
    cdef double cell[2]
    if is_ndarray(value) or type(key) is slice or not is_writable(array) or pick(array, key, &found) != ELEMENT:
        return False
    if not store(<char*>cell, type_of(array), value):
        return False
    copy_line(found.data, 0, <char*>cell, 0, 1, item_size(array))
    return True


cpdef bint put(array, key, value, Py_ssize_t limit) except -1:
    cdef Strided found, source
    cdef double cell[2]
    cdef npy_intp count = 1, width = item_size(array)
    if pick(array, key, &found) == OTHER:
        if is_ndarray(key) and type_of(key) == cnp.NPY_BOOL:
            return size(array) < limit and put_selected(array, key, value)
        return put_rows(array, key, value)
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
    elif found.rank == 2 and is_writable(array) and not is_ndarray(value) and store(<char*>cell, type_of(array), value):
        for row in range(found.shape[0]):
            copy_line(found.data + row * found.steps[0], found.steps[1], <char*>cell, 0, found.shape[1], width)
        return True
    array[key] = value
    return True
