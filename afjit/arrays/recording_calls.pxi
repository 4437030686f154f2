# A part of `recording.pyx`: the routines that loops call most, for their plainest arguments.

cdef dict _BY_NAME = {}


cdef Typed _named(str name, dtype, given):
    """The signature of `where`, `clip` or `cast` that gives `dtype`."""
    key = name, dtype, given
    known = _BY_NAME.get(key)
    if known is None:
        inputs = (given,) if name == "cast" else (given, dtype, dtype)
        known = _BY_NAME[key] = Typed(signature(OPS[name], inputs, dtype))
    return <Typed>known


cdef Node _of_three(Typed typed, a, b, c, Geometry shape):
    cdef PyObject* operands[3]
    x = _operand(a, _layout(a), shape.axes.size, typed, 0)
    y = _operand(b, _layout(b) if _is_array(b) else None, shape.axes.size, typed, 1)
    z = _operand(c, _layout(c) if _is_array(c) else None, shape.axes.size, typed, 2)
    operands[0], operands[1], operands[2] = <PyObject*>x, <PyObject*>y, <PyObject*>z
    return None if x is None or y is None or z is None else _applied(typed, operands, 3, shape)


cdef Geometry _with(Geometry shape, item):
    """A shape, broadcast with that of one more operand."""
    if shape is None or not _is_array(item):
        return shape
    cdef Layout layout = _layout(item)
    return None if layout is None else broadcast_together(shape, packed(layout.geometry))


cdef int _common_kind(a, b) noexcept:
    """The type of a result that has elements of both, where that is plain to see."""
    cdef int first = _kind(a), second = _kind(b)
    if first == WEAK_COMPLEX or second == WEAK_COMPLEX:
        return NO_KIND
    if first >= WEAK_FLOAT and second >= WEAK_FLOAT and NO_KIND not in (first, second):
        return cnp.NPY_DOUBLE if WEAK_FLOAT in (first, second) else cnp.NPY_LONG
    if second < first:
        first, second = second, first
    if second == WEAK_FLOAT:
        return first if cnp.PyTypeNum_ISFLOAT(first) else NO_KIND
    if second == WEAK_INT:
        return first if first != cnp.NPY_BOOL else NO_KIND
    return first if first == second else NO_KIND


cpdef chosen(condition, x, y):
    cdef Geometry shape = _with(_with(_with(_NO_AXES, condition), x), y)
    cdef int kind = _common_kind(x, y)
    if shape is None or kind == NO_KIND or not _is_array(condition) or _kind(condition) != cnp.NPY_BOOL:
        return None
    if not shape.axes.rank or not _is_lazy(shape.axes.size, condition, x):
        return None
    cdef Node node = _of_three(_named("where", cnp.PyArray_DescrFromType(kind), BOOL), condition, x, y, shape)
    return None if node is None else values.owner(node)


cpdef bint assigned_where(Value target, mask, value) except -1:
    if _is_array(value) or not isinstance(mask, Value) or _kind(mask) != cnp.NPY_BOOL:
        return False
    cdef Layout region = _target(target), flags = _layout(mask)
    if region is None or flags is None or packed(region.geometry) is not packed(flags.geometry):
        return False
    if region.geometry.axes.size < policy.fuse_from() or not region.geometry.axes.rank:
        return False
    cdef Node node = _of_three(_named("where", target._dtype, BOOL), mask, value, target, packed(region.geometry))
    return node is not None and _write(target._storage, region, node)


cdef _clipped(Value array, Node node, low, high):
    if _is_array(low) or _is_array(high) or not _common_kind(array, low) == _common_kind(array, high) == node.type:
        return None
    node = _of_three(_named("clip", node.dtype, node.dtype), array, low, high, node.geometry)
    return None if node is None else values.owner(node)


cdef Geometry _shape_in(given, npy_intp size):
    """An integer or a tuple of them as a shape. With a `size`, one of them may be -1."""
    cdef npy_intp shape[MAX_RANK]
    cdef double product = 1
    cdef int rank = len(<tuple>given) if type(given) is tuple else 1, unknown = -1
    if not 0 < rank <= 32:
        return None
    for axis in range(rank):
        item = (<tuple>given)[axis] if type(given) is tuple else given
        shape[axis] = native.clamped(item) if type(item) is int else 0
        if shape[axis] == -1 and unknown < 0 and size:
            unknown, shape[axis] = axis, 1
        product *= max(shape[axis], 0)
    if not 0 < product < 2.0**48:
        return None
    if unknown >= 0:
        shape[unknown] = size // <npy_intp>product
    cdef Geometry found = dense(rank, shape)
    return found if not size or found.axes.size == size else None


cdef dict _DTYPES = {}


cdef _dtype_named(name):
    if type(name) is not str and type(name) is not type:
        return name if isinstance(name, cnp.dtype) and name is cnp.PyArray_DescrFromType((<cnp.dtype>name).type_num) and name in KERNEL_DTYPES else None
    if name not in _DTYPES:
        if name not in (float, int, bool, complex) and not any([name in (each.name, each.type) for each in KERNEL_DTYPES]):
            return None
        _DTYPES[name] = np.dtype(name)
    return _DTYPES[name]


cdef _constant(int which, Geometry shape, dtype, value):
    if shape is None or dtype is None or shape.axes.size < policy.fuse_from() or settings.verify:
        return None
    # NumPy makes these sooner than they are described and then made, if they are to be filled bit by bit.
    if which == EMPTY and shape.axes.size < settings.host_below:
        return None
    if which != FULL:
        value = native.number_as(dtype, 1 if which == ONES else 0)
    elif type(value) is int or (type(value) is float and cnp.PyTypeNum_ISFLOAT((<cnp.dtype>dtype).type_num)):
        value = native.scalar_as((<cnp.dtype>dtype).type_num, dtype, value)
    else:
        return None
    return None if value is None else values.owner(builders.filled(value, shape, which != EMPTY))


cdef _made_like(int which, Geometry shape, default, tuple args, dict kwargs):
    cdef Py_ssize_t unused = len(args) - 1 + (0 if kwargs is None else len(kwargs))
    value = _argument(args, kwargs, 1, "fill_value", None, &unused) if which == FULL else None
    dtype = _argument(args, kwargs, 1 + (which == FULL), "dtype", default if default is not None else int if type(value) is int else float, &unused)
    return None if unused else _constant(which, shape, _dtype_named(dtype), value)


cdef inline bint _is_repeating(Layout layout) noexcept:
    cdef Axes* axes = &layout.geometry.axes
    for axis in range(axes.rank):
        if not axes.strides[axis] and axes.shape[axis] > 1:
            return True
    return False


cdef inline _argument(tuple args, dict kwargs, Py_ssize_t place, str name, default, Py_ssize_t* unused):
    if 0 < place < len(args):
        unused[0] -= 1
        return args[place]
    if kwargs is not None and name in kwargs:
        unused[0] -= 1
        return kwargs[name]
    return default


cpdef short_cut(int which, tuple args, dict kwargs):
    cdef Py_ssize_t unused = len(args) - 1 + (0 if kwargs is None else len(kwargs))
    if not args or policy.suspended:
        return None
    first = args[0]
    if which == WHERE:
        return chosen(first, args[1], args[2]) if len(args) == 3 and kwargs is None else None
    if EMPTY <= which <= FULL:
        return _made_like(which, _shape_in(first, 0), None, args, kwargs)
    if CONCATENATE <= which <= COLUMN_STACK:
        second = _argument(args, kwargs, 1, "axis", 0, &unused) if which <= STACK else None
        return None if unused else _end_to_end(which, first, second)
    if not isinstance(first, Value) or values.selection_of(first) is not None:
        return None
    cdef Value array = <Value>first
    if which >= TRANSPOSE:
        return _rearranged(which, array, args, kwargs)
    if not _is_lazy(values.size_of(array), array, None):
        return None
    cdef Layout layout = _layout(array)
    if layout is None or not layout.geometry.axes.rank or _is_repeating(layout):
        return None
    if which >= EMPTY_LIKE:
        return _made_like(which - EMPTY_LIKE + EMPTY, packed(layout.geometry), values.dtype_of(array), args, kwargs)
    # NumPy sums a strided array in another order, unless it is a vector.
    if (which == SUM or MEAN <= which <= STD) and not layout.geometry.axes.is_linear:
        if layout.geometry.axes.rank > 1 or layout.geometry.axes.strides[0] < 0:
            return None
    # With nothing to fuse and nothing to share out, NumPy's own loop does as well.
    if which <= COPY and layout.geometry.axes.size < settings.host_below and values.at_hand(array) is not None:
        if which <= MEAN and (len(args) == 1 and kwargs is None or layout.geometry.axes.rank == 1):
            return None
    if (which == ANY or which == ALL) and len(args) == 1 and kwargs is None and layout.geometry.axes.size <= 1 << 20:
        # NumPy stops at the first flag that decides it.
        if values.at_hand(array) is not None and settings.host_below_is_default and not values.keeps_scalars_lazy():
            return None
    if which <= MEAN:
        second, third = _argument(args, kwargs, 1, "axis", None, &unused), _argument(args, kwargs, 0, "keepdims", False, &unused)
    elif which <= NORM:
        second = _argument(args, kwargs, 0 if which == NORM else 1, "axis", None, &unused)
        third = _argument(args, kwargs, 0, "keepdims", False, &unused)
        fourth = None if which == NORM else _argument(args, kwargs, 0, "ddof", 0, &unused)
    elif which <= ARGMAX:
        second = _argument(args, kwargs, 1, "axis", None, &unused)
        if (second is None and (which != CUMSUM or layout.geometry.axes.rank > 1)) or layout.geometry.axes.size < settings.host_below:
            return None
    elif which == ROLL:
        second, third = _argument(args, kwargs, 1, "shift", None, &unused), _argument(args, kwargs, 2, "axis", None, &unused)
    elif which == DIFF:
        second, third = _argument(args, kwargs, 1, "n", 1, &unused), _argument(args, kwargs, 2, "axis", -1, &unused)
    elif which == GRADIENT:
        second, unused = args[1:], unused - len(args) + 1
        third = _argument(args, kwargs, 0, "axis", None, &unused)
    elif which == PAD:
        second, third = _argument(args, kwargs, 1, "pad_width", None, &unused), _argument(args, kwargs, 2, "mode", "constant", &unused)
        fourth = _argument(args, kwargs, 0, "constant_values", None, &unused) if kwargs and kwargs.get("constant_values") is not None else None
    elif which == CLIP and len(args) == 3:
        second, third, unused = args[1], args[2], unused - 2
    elif which == ASTYPE:
        second = _dtype_named(_argument(args, kwargs, 1, "dtype", None, &unused))
    elif which == ARRAY or which == ASARRAY:
        second = _dtype_named(_argument(args, kwargs, 1, "dtype", values.dtype_of(array), &unused))
        if which == ASARRAY and (second is None or second == values.dtype_of(array)):
            return None if unused or second is None else array
        which = ASTYPE
    elif which != COPY and which != FLATTEN:
        return None
    cdef Node node = None if unused else _node(array, layout, layout.geometry.axes.size)
    if node is None:
        return None
    if which <= MEAN:
        return _reduced(which, node, second, third)
    if which <= NORM:
        return _lengths(array, node, second, third) if which == NORM else _spread(which, array, node, second, third, fourth)
    if which <= ARGMAX:
        return _running_sums(node, 0 if second is None else second) if which == CUMSUM else _places_of_extremes(which, node, second)
    if which == FLATTEN:
        return values.owner(builders.select(node, placed(dense(1, &node.geometry.axes.size), 0), node.dtype))
    if which == ROLL:
        return _rolled(node, second, third)
    if which == DIFF:
        return _differenced(node, second, third)
    if which == GRADIENT:
        return _slopes(node, second, third)
    if which == PAD:
        return _padded(node, second, third, fourth)
    if which == CLIP:
        return _clipped(array, node, second, third)
    if which == ASTYPE and second is not node.dtype:
        if second is None or cnp.PyTypeNum_ISCOMPLEX(node.type):
            return None
        operand = <PyObject*>node
        node = _applied(_named("cast", second, node.dtype), &operand, 1, node.geometry)
    return None if node is None else values.owner(node)
