# A part of `recording.pyx`: `roll`, `diff`, `gradient` and `pad`, as views of one node and joins of those.

cdef Signatures _SUBTRACT = Signatures(OPS["subtract"])
cdef tuple _MODES = ("constant", "edge", "wrap", "reflect", "symmetric")


cdef int _axis_in(Node node, axis) noexcept:
    return _place_among(axis, node.geometry.axes.rank)


cdef Geometry _resized(Node node, int axis, npy_intp extent):
    cdef npy_intp shape[MAX_RANK]
    for n in range(node.geometry.axes.rank):
        shape[n] = extent if n == axis else node.geometry.axes.shape[n]
    return dense(node.geometry.axes.rank, shape)


cdef Node _part(Node node, int axis, npy_intp start, npy_intp count, npy_intp step):
    """`count` entries along an axis. A step of 0 repeats the first."""
    cdef Axes* axes = &node.geometry.axes
    cdef npy_intp shape[MAX_RANK]
    cdef npy_intp strides[MAX_RANK]
    for n in range(axes.rank):
        shape[n], strides[n] = axes.shape[n], axes.strides[n]
    shape[axis], strides[axis] = count, step * axes.strides[axis]
    return builders.select(node, placed(geometry(axes.rank, shape, strides), start * axes.strides[axis]), node.dtype)


cdef Node _joined(int axis, Node first, Node middle, Node last):
    """Either end may be None."""
    cdef PyObject* parts[3]
    cdef int count = 0
    cdef npy_intp extent = 0
    for part in (first, middle, last):
        if part is not None:
            parts[count], count, extent = <PyObject*>part, count + 1, extent + (<Node>part).geometry.axes.shape[axis]
    return middle if count == 1 else nodes.make(CONCAT_NODE, axis, _resized(middle, axis, extent), middle.dtype, count, parts)


cdef _rolled(Node node, shift, axis):
    cdef int along = _axis_in(node, 0 if axis is None and node.geometry.axes.rank == 1 else axis)
    if type(shift) is not int or along < 0 or (node.itemsize <= 2 and settings.asks_for_kernels()):
        return None
    cdef npy_intp extent = node.geometry.axes.shape[along], moved = shift % <object>extent
    if not moved or node.tag == FILL_NODE:
        return values.owner(node)
    last = _part(node, along, extent - moved, moved, 1)
    return values.owner(_joined(along, last, _part(node, along, 0, extent - moved, 1), None))


cdef Node _difference(Node node, int axis, npy_intp later, npy_intp earlier, npy_intp count, divisor):
    """Of two parts of a node, divided by a number unless that is None."""
    cdef PyObject* operands[2]
    cdef Node x = _part(node, axis, later, count, 1), y = _part(node, axis, earlier, count, 1)
    operands[0], operands[1] = <PyObject*>x, <PyObject*>y
    x = _made(_typed(_SUBTRACT, node.type, node.type), operands, 2, x.geometry)
    if x is None or divisor is None:
        return x
    divisor = native.scalar_as(node.type, node.dtype, divisor)
    operands[0], operands[1] = <PyObject*>x, <PyObject*>divisor
    return None if divisor is None else _made(_typed(_DIVIDE, node.type, node.type), operands, 2, x.geometry)


cdef _differenced(Node node, n, axis):
    cdef int along = _axis_in(node, axis)
    if type(n) is not int or n != 1 or along < 0 or node.geometry.axes.shape[along] < 2:
        return None
    if node.tag == FILL_NODE or node.type == cnp.NPY_BOOL or cnp.PyTypeNum_ISCOMPLEX(node.type):
        return None
    node = _difference(node, along, 1, 0, node.geometry.axes.shape[along] - 1, None)
    return None if node is None else values.owner(node)


cdef _slopes(Node node, tuple steps, axis):
    cdef int only = -1 if axis is None else _axis_in(node, axis), count = node.geometry.axes.rank if axis is None else 1
    cdef npy_intp extent
    cdef list slopes = []
    if node.tag == FILL_NODE or node.type not in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE) or (axis is not None and only < 0):
        return None
    if len(steps) > 1 and len(steps) != count:
        return None
    for n in range(count):
        along, step = n if only < 0 else only, steps[n if len(steps) > 1 else 0] if steps else 1.0
        extent = node.geometry.axes.shape[<int>along]
        if extent < 3 or not (type(step) is float or (native.is_number(step) and native.kind(step) in (WEAK_INT, node.type))):
            return None
        middle = _difference(node, along, 2, 0, extent - 2, 2.0 * step)
        first, last = _difference(node, along, 1, 0, 1, step), _difference(node, along, extent - 1, extent - 2, 1, step)
        if middle is None or first is None:
            return None
        slopes.append(values.owner(_joined(along, first, middle, last)))
    return slopes[0] if count == 1 else tuple(slopes)


cdef inline bint _is_pair(item) noexcept:
    return (type(item) is tuple or type(item) is list) and len(item) == 2


cdef npy_intp _width(widths, int rank, int axis, int side) except -2:
    """-1 unless `pad_width` is a number, a pair, or a pair for each axis."""
    if (type(widths) is tuple or type(widths) is list) and len(widths) == rank and _is_pair(widths[0]):
        widths = widths[axis] if _is_pair(widths[axis]) else None
    if _is_pair(widths):
        widths = widths[side]
    return native.clamped(widths) if type(widths) is int and 0 <= native.clamped(widths) < 1 << 20 else -1


cdef Node _border(Node node, int axis, int mode, npy_intp width, bint after, constant):
    cdef npy_intp extent = node.geometry.axes.shape[axis], skipped = mode == 3
    if not width:
        return None
    if mode == 0:
        return builders.filled(constant, _resized(node, axis, width), True)
    if mode == 1:
        return _part(node, axis, extent - 1 if after else 0, width, 0)
    if mode == 2:
        return _part(node, axis, 0 if after else extent - width, width, 1)
    return _part(node, axis, extent - 1 - skipped if after else width - 1 + skipped, width, -1)


cdef _padded(Node node, widths, name, given):
    cdef int rank = node.geometry.axes.rank, mode = _MODES.index(name) if type(name) is str and name in _MODES else -1
    cdef npy_intp before, after
    cdef double size = node.size
    constant = native.scalar_as(node.type, node.dtype, 0 if given is None else given) if mode == 0 else given
    if mode < 0 or (constant is None) == (mode == 0) or node.tag == FILL_NODE or (node.itemsize <= 2 and settings.asks_for_kernels()):
        return None
    for axis in range(rank):
        before, after = _width(widths, rank, axis, 0), _width(widths, rank, axis, 1)
        size *= 1 + <double>(before + after) / node.geometry.axes.shape[axis]
        # With an axis of length one, NumPy may take the array to be in Fortran's order.
        if min(before, after) < 0 or size > 2.0**48 or node.geometry.axes.shape[axis] <= (max(before, after, 1) if mode > 1 else 1):
            return None
        node = _joined(axis, _border(node, axis, mode, before, False, constant), node, _border(node, axis, mode, after, True, constant))
    return values.owner(node)
