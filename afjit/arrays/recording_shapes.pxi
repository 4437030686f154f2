# A part of `recording.pyx`: views that rearrange axes, and joins.

cdef enum:
    # As in `routines/concatenation.py`.
    MOST_PARTS = 8


cdef inline int _place_among(axis, int rank) noexcept:
    """-1 unless it is a valid axis."""
    cdef npy_intp along = native.clamped(axis) if type(axis) is int else rank
    return -1 if not -rank <= along < rank else along + rank if along < 0 else along


cdef Geometry _with_an_axis(Axes* axes, int place):
    """A shape, with one more axis of length one."""
    cdef npy_intp shape[MAX_RANK]
    if place < 0 or axes.rank >= 32:
        return None
    for n in range(axes.rank + 1):
        shape[n] = 1 if n == place else axes.shape[n - (n > place)]
    return dense(axes.rank + 1, shape)


cdef Layout _permuted(Layout layout, order):
    cdef Axes* axes = &layout.geometry.axes
    cdef npy_intp shape[MAX_RANK]
    cdef npy_intp strides[MAX_RANK]
    cdef unsigned long long seen = 0
    if order is not None and (type(order) is not tuple or len(<tuple>order) != axes.rank):
        return None
    for n in range(axes.rank):
        place = axes.rank - 1 - n if order is None else _place_among((<tuple>order)[n], axes.rank)
        if place < 0 or seen >> place & 1:
            return None
        shape[n], strides[n], seen = axes.shape[place], axes.strides[place], seen | 1ULL << place
    return placed(geometry(axes.rank, shape, strides), layout.offset)


cdef Layout _swapped(Layout layout, first, second):
    cdef int rank = layout.geometry.axes.rank, one = _place_among(first, rank), other = _place_among(second, rank)
    if one < 0 or other < 0:
        return None
    return _permuted(layout, tuple([other if n == one else one if n == other else n for n in range(rank)]))


cdef _rearranged(int which, Value array, tuple args, dict kwargs):
    cdef Py_ssize_t unused = len(args) - 1 + (0 if kwargs is None else len(kwargs))
    cdef Geometry shape = None
    if array._scalar or values.storage_of(array) is None or not _is_lazy(values.size_of(array), array, None):
        return None
    cdef Layout layout = values.layout_of(array)
    cdef Axes* axes = &layout.geometry.axes
    if which == TRANSPOSE:
        order = _argument(args, kwargs, 1, "axes", None, &unused)
        layout = _permuted(layout, order)
    elif which == TRANSPOSE_METHOD:
        layout, unused = _permuted(layout, args[1] if len(args) == 2 else args[1:] or None), unused - len(args) + 1
    elif which == SWAPAXES:
        layout, unused = _swapped(layout, args[1], args[2]) if len(args) == 3 else None, unused - 2
    elif not axes.is_linear or not axes.size:
        return None
    else:
        if which == RAVEL:
            shape = dense(1, &axes.size)
        elif which == EXPAND_DIMS:
            shape = _with_an_axis(axes, _place_among(_argument(args, kwargs, 1, "axis", None, &unused), axes.rank + 1))
        elif len(args) > 1 and (which == RESHAPE_METHOD or len(args) == 2):
            shape, unused = _shape_in(args[1] if len(args) == 2 else args[1:], axes.size), unused - len(args) + 1
        layout = None if shape is None else placed(shape, layout.offset)
    return None if unused or layout is None else values.view_of(array, layout, array._dtype)


cdef bint _is_worth_joining(items) except -1:
    """NumPy joins modest parts that are at hand as soon as we would."""
    for item in items:
        if isinstance(item, Value) and values.selection_of(item) is None:
            size = values.size_of(<Value>item)
            if size >= (policy.fuse_from() if values.at_hand(<Value>item) is None else settings.host_below):
                return True
    return False


cdef _end_to_end(int which, items, axis):
    cdef PyObject* operands[MOST_PARTS]
    cdef list parts = []
    cdef Layout layout
    cdef Node part, first = None
    cdef npy_intp extent = 0, largest = 0
    cdef int along = -1, rank
    if (type(items) is not list and type(items) is not tuple) or not 1 < len(items) <= MOST_PARTS:
        return None
    if not _is_worth_joining(items):
        return None
    for item in items:
        layout = _layout(item) if _is_array(item) else None
        if layout is None or not layout.geometry.axes.rank or _kind(item) != _kind(items[0]) or _is_repeating(layout):
            return None
        largest = max(largest, layout.geometry.axes.size)
    for item in items:
        layout = _layout(item)
        part, rank = _node(item, layout, 8 * largest), layout.geometry.axes.rank
        if part is None or (part.itemsize <= 2 and settings.asks_for_kernels()):
            return None
        if which == CONCATENATE or which == STACK:
            along = _place_among(axis, rank + (which == STACK))
        else:
            along = 0 if which == VSTACK or (which == HSTACK and rank == 1) else 1
        if along < 0:
            return None
        if which == STACK or (rank == 1 and (which == VSTACK or which == COLUMN_STACK)):
            shape = _with_an_axis(&part.geometry.axes, along)
            if shape is None:
                return None
            part = builders.select(part, placed(shape, 0), part.dtype)
        first = part if first is None else first
        if part.geometry.axes.rank != first.geometry.axes.rank or _resized(part, along, 1) is not _resized(first, along, 1):
            return None
        operands[len(parts)], extent = <PyObject*>part, extent + part.geometry.axes.shape[along]
        parts.append(part)
    return values.owner(nodes.make(CONCAT_NODE, along, _resized(first, along, extent), first.dtype, len(parts), operands))
