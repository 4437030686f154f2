# A part of `native.pyx`: indexing.

cdef enum:
    OTHER, ELEMENT, VIEW


cdef int pick(array, key, Strided* found) except -1:
    """Fill in what a key of integers and slices picks. Any key that NumPy refuses is `OTHER`."""
    cdef bint several = type(key) is tuple
    cdef Py_ssize_t count = len(<tuple>key) if several else 1, start, stop, step, axis = 0, n
    cdef int rank = cnp.PyArray_NDIM(<ndarray>array)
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
                start = whole_number(item)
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


cdef object as_places(item):
    """A list or an array of integers as aligned int64, in one line or in C order. Else None."""
    cdef npy_intp count
    if type(item) is list:
        count = len(<list>item)
        places = new_array(cnp.NPY_INTP, 1, &count)
        for n in range(count):
            if type((<list>item)[n]) is not int:
                return None
            (<npy_intp*>address(places))[n] = clamped((<list>item)[n])
        return places if count else None
    if not holdable(item) or not size(item) or not (is_dense(item) if rank(item) != 1 else cnp.PyArray_ISALIGNED(<ndarray>item)):
        return None
    if not rank(item) or not cnp.PyTypeNum_ISINTEGER(type_of(item)):
        return None
    return item if type_of(item) == cnp.NPY_INTP else None if item_size(item) == 8 else cnp.PyArray_Cast(<ndarray>item, cnp.NPY_INTP)


cdef object find_picks(array, key, Picks* picks, Strided* found):
    """For integers and places of one shape on the first axes of an array whose other axes are dense.

    `found` gets the shape of what they pick. Gives the array of places, a list of several, or None for any other key.
    """
    cdef bint several = type(key) is tuple
    cdef int count = min(len(<tuple>key), RANK + 1) if several else 1, axis
    cdef npy_intp place, extent
    cdef list kept = None
    first = None
    if not count <= rank(array) <= RANK or not size(array) or not cnp.PyArray_ISALIGNED(<ndarray>array):
        return None
    picks.data, picks.axes, picks.width = <char*>address(array), 0, item_size(array)
    for axis in reversed(range(count, rank(array))):
        if cnp.PyArray_STRIDE(<ndarray>array, axis) != picks.width:
            return None
        picks.width *= cnp.PyArray_DIM(<ndarray>array, axis)
    for axis in range(count):
        item, extent = (<tuple>key)[axis] if several else key, cnp.PyArray_DIM(<ndarray>array, axis)
        if type(item) is int:
            place = clamped(item)
            if not -extent <= place < extent:
                return None
            picks.data += (place + extent if place < 0 else place) * cnp.PyArray_STRIDE(<ndarray>array, axis)
            continue
        item = as_places(item)
        if item is None or (first is not None and not cnp.PyArray_SAMESHAPE(item, first)):
            return None
        picks.extents[picks.axes], picks.strides[picks.axes] = extent, cnp.PyArray_STRIDE(<ndarray>array, axis)
        picks.places[picks.axes] = <char*>address(item)
        picks.steps[picks.axes] = cnp.PyArray_STRIDE(<ndarray>item, 0) if rank(item) == 1 else sizeof(npy_intp)
        picks.axes, picks.count = picks.axes + 1, size(item)
        if first is None:
            first = item
        else:
            kept = [first, item] if kept is None else kept + [item]
    if first is None or rank(first) + rank(array) - count > RANK:
        return None
    item = first
    found.rank = rank(item) + rank(array) - count
    for axis in range(found.rank):
        found.shape[axis] = cnp.PyArray_DIM(<ndarray>item, axis) if axis < rank(item) else cnp.PyArray_DIM(<ndarray>array, axis - rank(item) + count)
    return first if kept is None else kept


cdef bint move_rows(Picks* picks, char* packed, npy_intp stride, bint packing) noexcept:
    if picks.count < 1 << 17:
        return move_picked(picks, packed, stride, packing)
    with nogil:
        return move_picked(picks, packed, stride, packing)


cpdef rows_of(array, key, Py_ssize_t limit):
    cdef Picks picks
    cdef Strided found
    kept = find_picks(array, key, &picks, &found)
    if kept is None or 0 <= limit <= <double>picks.count * picks.width / item_size(array):
        return None
    result = new_array(type_of(array), found.rank, found.shape)
    return result if move_rows(&picks, <char*>address(result), picks.width, True) else None


cpdef bint put_rows(array, key, value) except -1:
    cdef double cell[2]
    cdef Picks picks
    cdef Strided found
    kept = find_picks(array, key, &picks, &found) if holdable(array) and is_writable(array) else None
    if kept is None:
        return False
    for places in kept if type(kept) is list else (kept,):
        # NumPy goes through places that run backwards from their other end, so another write is the last.
        if overlap(array, places) or cnp.PyArray_STRIDE(<ndarray>places, 0) < 0:
            return False
    if not is_ndarray(value):
        return picks.width == item_size(array) and store(<char*>cell, type_of(array), value) and move_rows(&picks, <char*>cell, 0, False)
    if kind_of(value) != type_of(array) or rank(value) != found.rank or overlap(array, value):
        return False
    if not cnp.PyArray_CompareLists(cnp.PyArray_DIMS(<ndarray>value), found.shape, found.rank):
        return False
    if found.rank == 1 and cnp.PyArray_STRIDE(<ndarray>value, 0) >= 0:
        return move_rows(&picks, <char*>address(value), cnp.PyArray_STRIDE(<ndarray>value, 0), False)
    return is_dense(value) and move_rows(&picks, <char*>address(value), picks.width, False)


cpdef bint put_element(array, key, value) except -1:
    cdef Strided found
    cdef double cell[2]
    if is_ndarray(value) or type(key) is slice or not is_writable(array) or pick(array, key, &found) != ELEMENT:
        return False
    if not store(<char*>cell, type_of(array), value):
        return False
    copy_line(found.data, 0, <char*>cell, 0, 1, item_size(array))
    return True


cpdef bint put_flat(array, key, value) except -1:
    cdef double cell[2]
    cdef npy_intp place = clamped(key), width = item_size(array)
    if not (is_dense(array) and is_writable(array) and 0 <= place < size(array) and store(<char*>cell, type_of(array), value)):
        return False
    copy_line(<char*>address(array) + place * width, 0, <char*>cell, 0, 1, width)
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
                if found.data == source.data and found.steps[0] == source.steps[0]:
                    return True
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
