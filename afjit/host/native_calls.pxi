# A part of `native.pyx`: NumPy's shortest functions, for their plainest arguments.

cdef bint extents_of(given, Strided* found, Py_ssize_t skipped=0, npy_intp total=0) noexcept:
    """Fill in a shape that is one positive integer, or a tuple of them. With a `total`, one may be -1."""
    cdef bint several = type(given) is tuple
    cdef int overflow, unknown = -1
    cdef double product = 1
    found.rank = min(len(<tuple>given) - skipped, RANK + 1) if several else 1
    for axis in range(found.rank if found.rank <= RANK else 0):
        item = (<tuple>given)[skipped + axis] if several else given
        if type(item) is not int:
            return False
        found.shape[axis] = PyLong_AsLongLongAndOverflow(item, &overflow)
        if found.shape[axis] == -1 and total and unknown < 0 and not overflow:
            unknown, found.shape[axis] = axis, 1
        if not 0 < found.shape[axis] < 1 << 20:
            return False
        product *= found.shape[axis]
    if unknown >= 0:
        found.shape[unknown] = <npy_intp>(total / product)
        product *= found.shape[unknown]
    return 0 < found.rank <= RANK and (not total or product == total)


cpdef filled(int which, given, double limit):
    cdef Strided found
    cdef double count = 1
    if not has_short_cuts or not extents_of(given, &found):
        return None
    for axis in range(found.rank):
        count *= found.shape[axis]
    # NumPy's own zeros leave the pages that nobody touches unmapped.
    if count >= limit or (which == ZEROS and count > 1 << 15):
        return None
    result = new_array(cnp.NPY_DOUBLE, found.rank, found.shape)
    cdef double* data = <double*>address(result)
    if which == ZEROS:
        memset(data, 0, size(result) * sizeof(double))
    for n in range(size(result) if which == ONES else 0):
        data[n] = 1
    return result


cdef inline bint is_dense(item) noexcept:
    return holdable(item) and cnp.PyArray_ISCARRAY_RO(<ndarray>item)


cdef object new_like(array, int type_number):
    return new_array(type_number, cnp.PyArray_NDIM(<ndarray>array), cnp.PyArray_DIMS(<ndarray>array))


cdef object reshaped(array, given, Py_ssize_t skipped):
    cdef Strided found
    cdef npy_intp step = item_size(array)
    if not size(array) or not extents_of(given, &found, skipped, size(array)):
        return None
    found.data = <char*>address(array)
    for axis in reversed(range(found.rank)):
        found.steps[axis] = step
        step *= found.shape[axis]
    return new_view(array, &found, array, is_writable(array))


cdef object counted(given):
    cdef Strided found
    if type(given) is not int or not extents_of(given, &found):
        return None
    result = new_array(cnp.NPY_INTP, 1, found.shape)
    for n in range(found.shape[0]):
        (<npy_intp*>address(result))[n] = n
    return result


cdef object spaced(start, stop, given):
    """`linspace` between two numbers, unless NumPy might warn or has another formula."""
    cdef Strided found
    cdef double ends[2][2]
    if type(given) is not int or not extents_of(given, &found) or found.shape[0] < 2 or is_ndarray(start) or is_ndarray(stop):
        return None
    if not (store(<char*>ends[0], cnp.NPY_DOUBLE, start) and store(<char*>ends[1], cnp.NPY_DOUBLE, stop)):
        return None
    cdef double first = ends[0][0], step = (ends[1][0] - first) / (found.shape[0] - 1)
    if not (1e-200 < fabs(step) < 1e200 and fabs(first) < 1e200):
        return None
    result = new_array(cnp.NPY_DOUBLE, 1, found.shape)
    cdef double* data = <double*>address(result)
    for n in range(<int>found.shape[0]):
        data[n] = n * step + first
    data[found.shape[0] - 1] = ends[1][0]
    return result


cdef object rolled(array, shift):
    """A dense vector."""
    if rank(array) != 1 or not size(array) or type(shift) is not int or labs(clamped(shift)) >> 62:
        return None
    cdef npy_intp count = size(array), width = item_size(array), last = (clamped(shift) % count + count) % count
    result = new_like(array, type_of(array))
    memcpy(<char*>address(result), <char*>address(array) + (count - last) * width, last * width)
    memcpy(<char*>address(result) + last * width, <char*>address(array), (count - last) * width)
    return result


cdef object running_sums(array):
    """Of a dense vector of doubles, unless NumPy might warn."""
    if rank(array) != 1 or not size(array) or type_of(array) != cnp.NPY_DOUBLE:
        return None
    result = new_like(array, cnp.NPY_DOUBLE)
    cdef double* given = <double*>address(array)
    cdef double* sums = <double*>address(result)
    cdef double total = given[0]
    sums[0] = total
    for n in range(1, size(array)):
        total += given[n]
        sums[n] = total
    return result if isfinite(total) else None


cdef object flipped(array):
    cdef Strided found
    if not describe(array, &found) or not found.rank:
        return None
    for axis in range(found.rank):
        found.data += (found.shape[axis] - 1) * found.steps[axis]
        found.steps[axis] = -found.steps[axis]
    return new_view(array, &found, array, is_writable(array))


cdef object stacked(list rows):
    cdef npy_intp extents[9]
    cdef int axis, rank = cnp.PyArray_NDIM(<ndarray>rows[0])
    for row in rows:
        if not is_dense(row) or type_of(row) != type_of(rows[0]) or rank > RANK:
            return None
        if not cnp.PyArray_SAMESHAPE(row, rows[0]):
            return None
    extents[0] = len(rows)
    for axis in range(rank):
        extents[axis + 1] = cnp.PyArray_DIM(<ndarray>rows[0], axis)
    return packed(rows, new_array(type_of(rows[0]), rank + 1, extents))


cdef object packed(parts, result):
    cdef char* target = <char*>address(result)
    for part in parts:
        memcpy(target, <char*>address(part), size(part) * item_size(part))
        target += size(part) * item_size(part)
    return result


cdef int copy_numbers(items, int rank, npy_intp* extents, char** place, int kind) noexcept:
    """Of nested lists. 1 if all fit, 2 if a float stands among integers, and 0 for all else."""
    cdef int outcome = 1
    if (type(items) is not list and type(items) is not tuple) or PySequence_Fast_GET_SIZE(items) != extents[0]:
        return 0
    cdef PyObject** each = PySequence_Fast_ITEMS(items)
    for n in range(extents[0]):
        if rank > 1:
            outcome = copy_numbers(<object>each[n], rank - 1, extents + 1, place, kind)
        elif type(<object>each[n]) is float and kind == cnp.NPY_DOUBLE:
            (<double*>place[0])[0], place[0] = <double><object>each[n], place[0] + 8
        elif is_ndarray(<object>each[n]):
            return 0
        elif store(place[0], kind, <object>each[n]):
            place[0] += 8
        else:
            return 2 if kind_of(<object>each[n]) in (WEAK_FLOAT, cnp.NPY_DOUBLE) else 0
        if outcome != 1:
            return outcome
    return 1


cdef object listed(items):
    """An array of doubles or of int64 from nested lists of numbers, or of a list of arrays."""
    cdef npy_intp extents[4]
    cdef int rank = 0, outcome = 2
    cdef char* place
    if type(items) is list and items and is_ndarray(items[0]):
        return stacked(items)
    first = items
    while (type(first) is list or type(first) is tuple) and first and rank < 4:
        extents[rank], rank, first = len(first), rank + 1, first[0]
    if not rank or not is_number(first) or kind_of(first) not in (WEAK_FLOAT, WEAK_INT, cnp.NPY_DOUBLE, cnp.NPY_LONG):
        return None
    for kind in range(kind_of(first) in (WEAK_FLOAT, cnp.NPY_DOUBLE), 2):
        if outcome == 2:
            result = new_array(cnp.NPY_DOUBLE if kind else cnp.NPY_LONG, rank, extents)
            place = <char*>address(result)
            outcome = copy_numbers(items, rank, extents, &place, type_of(result))
    return result if outcome == 1 else None


cdef object joined(parts):
    cdef npy_intp length = 0
    for part in parts:
        if not is_dense(part) or cnp.PyArray_NDIM(<ndarray>part) != 1:
            return None
        if type_of(part) != type_of(parts[0]):
            return None
        length += size(part)
    return packed(parts, new_array(type_of(parts[0]), 1, &length))


cdef inline bint ends_like(part, whole) noexcept:
    """Whether an array has the last axes of another, or none."""
    cdef int lead = rank(whole) - rank(part)
    return lead >= 0 and cnp.PyArray_CompareLists(cnp.PyArray_DIMS(<ndarray>part), cnp.PyArray_DIMS(<ndarray>whole) + lead, rank(part))


cdef object chosen(condition, x, y):
    """`where`, between arrays of 8-byte elements and numbers that leave their type as it is.

    Each array has the shape of the result, or that of the condition, which is repeated along first axes.
    """
    cdef double cells[2][2]
    cdef cnp.npy_int64* sides[2]
    cdef npy_intp moves[2]
    cdef npy_intp pitches[2]
    cdef int kind = kind_of(x) if is_ndarray(x) else kind_of(y) if is_ndarray(y) else cnp.NPY_DOUBLE if type(x) is float or type(y) is float else cnp.NPY_LONG
    if type_of(condition) != cnp.NPY_BOOL or not rank(condition) or not size(condition) or (kind != cnp.NPY_DOUBLE and kind != cnp.NPY_LONG):
        return None
    whole = x if is_ndarray(x) and rank(x) > rank(condition) else y if is_ndarray(y) and rank(y) > rank(condition) else condition
    cdef npy_intp length = size(condition)
    for n in range(2):
        side = x if n else y
        if not is_ndarray(side):
            if not store(<char*>cells[n], kind, side):
                return None
            sides[n], moves[n], pitches[n] = <cnp.npy_int64*>cells[n], 0, 0
        elif is_dense(side) and type_of(side) == kind and ends_like(side, whole) and rank(side) in (0, rank(condition), rank(whole)):
            sides[n], moves[n] = <cnp.npy_int64*>address(side), -1 if rank(side) else 0
            pitches[n] = length if rank(side) > rank(condition) else 0
        else:
            return None
    if not ends_like(condition, whole) or rank(whole) > RANK:
        return None
    result = new_like(whole, kind)
    for row in range(size(whole) // length):
        choose_line(<cnp.npy_int64*>address(result) + row * length, <char*>address(condition), sides[1] + row * pitches[1],
                    moves[1] != 0, sides[0] + row * pitches[0], moves[0] != 0, length)
    return result


cdef dict _DTYPES = {}


cdef object converted(array, name):
    """Between the real types that programs use most, where no value can raise a warning."""
    dtype = _DTYPES.get(name) if type(name) is str or type(name) is type else name
    if dtype is None and name in ("float32", "float64", float, float32, float64):
        dtype = _DTYPES[name] = np_dtype(name)
    if not isinstance(dtype, cnp.dtype) or not cnp.PyArray_ISNBO((<cnp.dtype>dtype).byteorder):
        return None
    cdef int source = type_of(array), target = (<cnp.dtype>dtype).type_num
    cdef char* given = <char*>address(array)
    if target == cnp.NPY_DOUBLE and source == cnp.NPY_INT64:
        result = new_like(array, target)
        for n in range(size(array)):
            (<double*>address(result))[n] = (<cnp.npy_int64*>given)[n]
    elif target == cnp.NPY_FLOAT and source == cnp.NPY_DOUBLE:
        result = new_like(array, target)
        return result if narrowed(<float*>address(result), <double*>given, size(array)) else None
    else:
        return None
    return result


cdef inline bint is_plain_vector(item) noexcept:
    if not is_ndarray(item) or kind_of(item) != cnp.NPY_DOUBLE or rank(item) != 1:
        return False
    return cnp.PyArray_ISALIGNED(<ndarray>item) and cnp.PyArray_STRIDE(<ndarray>item, 0) > 0


cdef inner_product(a, b):
    """`a @ b` for two vectors of doubles, unless NumPy might warn of it."""
    cdef double total
    if not (has_short_cuts and is_plain_vector(a) and is_plain_vector(b)):
        return None
    if size(a) != size(b) or size(a) < 2 or not dot_quietly(<ndarray>a, <ndarray>b, &total):
        return None
    return load(<char*>&total, a)


cdef Loops _MATMUL = Loops(matmul)


cpdef product(int which, a, b):
    if not has_short_cuts or not holdable(a) or not holdable(b):
        return None
    if rank(a) == 1 == rank(b):
        return inner_product(a, b)
    cdef int kind = type_of(a), loop
    if kind != type_of(b) or kind not in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT, cnp.NPY_CDOUBLE, cnp.NPY_LONG):
        return None
    if which == DOT:
        is_small = 0 < rank(a) <= 2 and 0 < rank(b) <= 2 and size(a) <= 256 and size(b) <= 256 and rank(a) + rank(b) > 2
        return cnp.PyArray_MatrixProduct(a, b) if is_small else None
    loop = _MATMUL.loop_for(kind, kind)
    return None if loop < 0 else small_product(matmul, loop, <ndarray>a, <ndarray>b)


cdef tuple _REDUCERS = tuple([Loops(f) for f in (add, maximum, minimum)])


cpdef reduced(int which, array, axis, bint keeps):
    cdef npy_intp found[2]
    if not has_short_cuts or not holdable(array) or not size(array) or not rank(array):
        return None
    if which >= SUM:
        return folded(which, array, axis, keeps)
    if axis is not None or keeps or not is_dense(array):
        return None
    if which == NORM:
        total = inner_product(array, array)
        return None if total is None else new_double(sqrt(total))
    if which == COUNT:
        return None if _COUNTS_AS_INT else load(<char*>_counted(found, array), _POSITION)
    if type_of(array) != cnp.NPY_BOOL or which == ARGMIN:
        if which > ARGMIN:
            return None
        found[0] = place_of_extreme(<ndarray>array, which == ARGMAX)
        return load(<char*>found, _POSITION)
    cdef char* flags = <char*>address(array)
    if which == ALL:
        return _TRUTHS[memchr(flags, 0, size(array)) == NULL]
    found[0] = first_set(<ndarray>array)
    return load(<char*>found, _POSITION) if which == ARGMAX else _TRUTHS[flags[found[0]] != 0]


cdef inline npy_intp* _counted(npy_intp* place, array) noexcept:
    place[0] = PyArray_CountNonzero(<ndarray>array)
    return place


cdef bint find_axes(axis, int count, int* first, int* last) noexcept:
    """False unless it is None, a valid axis, or a tuple of neighbouring ones in rising order."""
    cdef bint several = type(axis) is tuple
    cdef npy_intp along
    first[0], last[0] = 0, count - 1
    for n in range(0 if axis is None else len(<tuple>axis) if several else 1):
        item = (<tuple>axis)[n] if several else axis
        along = clamped(item) if type(item) is int else count
        along += count if -count <= along < 0 else 0
        if not 0 <= along < count or (n and along != last[0] + 1):
            return False
        first[0], last[0] = first[0] if n else along, along
    return not several or len(<tuple>axis) > 0


cdef object folded(int which, array, axis, bint keeps):
    cdef Loops loops = <Loops>_REDUCERS[0 if which == MEAN else which - SUM]
    cdef int kind = type_of(array), loop = -1, first, last
    if not find_axes(axis, rank(array), &first, &last):
        return None
    if kind == cnp.NPY_DOUBLE or (which != MEAN and (kind == cnp.NPY_FLOAT or kind == cnp.NPY_LONG)):
        loop = loops.loop_for(kind, kind)
    result = None if loop < 0 else reduce_plainly(loops.ufunc, loop, which == SUM or which == MEAN, <ndarray>array, first, last, keeps)
    if which != MEAN:
        return loops.ufunc.reduce(array, axis, None, None, keeps) if result is None else result
    if result is None:
        return None
    count = <double>cnp.PyArray_MultiplyList(cnp.PyArray_DIMS(<ndarray>array) + first, last + 1 - first)
    return _DIVIDE.call(result, count, None) if is_ndarray(result) else result / count


cdef Loops _DIVIDE = Loops(divide)
cdef bint _COUNTS_AS_INT = type(count_nonzero(empty(0))) is int
cdef object _POSITION = counted(1)
cdef tuple _TRUTHS = (False_, True_)


cpdef set_writable(ndarray array, bint writable):
    """NumPy's own setter refuses to undo this for some owners of memory."""
    if writable:
        cnp.PyArray_ENABLEFLAGS(array, cnp.NPY_ARRAY_WRITEABLE)
    else:
        cnp.PyArray_CLEARFLAGS(array, cnp.NPY_ARRAY_WRITEABLE)


cpdef direct(int which, tuple args, first=None):
    cdef Py_ssize_t given = len(args)
    if not given or not has_short_cuts:
        return None
    first = args[0] if first is None else first
    if which >= NORM:
        return reduced(which, first, args[1] if given == 2 else None, False) if given <= 1 + (which > NORM) else None
    if given == 1:
        if which <= ONES:
            return filled(which, first, 2.0**46)
        if which == ARANGE:
            return counted(first)
        if which == ARRAY or which == ASARRAY:
            return listed(first)
        if which == CONCATENATE:
            return joined(first) if (type(first) is list or type(first) is tuple) and first else None
    if which == MATMUL or which == DOT:
        return product(which, first, args[1]) if given == 2 else None
    if which == LINSPACE:
        return spaced(first, args[1], args[2]) if given == 3 else None
    if which == FLIP:
        return flipped(first) if given == 1 and holdable(first) else None
    if not is_dense(first):
        return None
    if which == ROLL:
        return rolled(first, args[1]) if given == 2 else None
    if which == CUMSUM:
        return running_sums(first) if given == 1 else None
    if given == 1 and (which == EMPTY_LIKE or which == COPY):
        result = new_like(first, type_of(first))
        if which == COPY:
            memcpy(<char*>address(result), <char*>address(first), size(first) * item_size(first))
        return result
    if which == RESHAPE and given > 1:
        return reshaped(first, args[1], 0) if given == 2 else reshaped(first, args, 1)
    if which == RAVEL and given == 1:
        return reshaped(first, -1, 0)
    if which == EXTRACT:
        return selected(args[1], first) if given == 2 and holdable(args[1]) and rank(args[1]) == rank(first) else None
    if which == WHERE and given == 3:
        return chosen(first, args[1], args[2])
    return converted(first, args[1]) if which == ASTYPE and given == 2 else None
