# A part of `recording.pyx`: reductions and scans, and the means, variances and norms that NumPy makes of them.

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void* data, cnp.dtype dtype, PyObject* base)

cdef dict _REDUCTIONS = {}
cdef tuple _REDUCERS = tuple([OPS[name] for name in ("add", "maximum", "minimum", "logical_or", "logical_and")])
cdef Signatures _DIVIDE = Signatures(OPS["divide"]), _MULTIPLY = Signatures(OPS["multiply"])
cdef Signatures _SQUARE = Signatures(OPS["square"]), _SQRT = Signatures(OPS["sqrt"])
#: NumPy's choice of ufunc shows in the warning of an overflow.
cdef bint _VARIANCE_SQUARES = np.lib.NumpyVersion(np.__version__) >= "2.4.0"


cdef _reduced(int which, Node node, axis, keepdims):
    cdef Axes* axes = &node.geometry.axes
    cdef npy_intp shape[MAX_RANK]
    cdef npy_intp length = node.size
    cdef int rank = 0, place = -1
    cdef bint sums = which == SUM or which == MEAN, rounds = sums and cnp.PyTypeNum_ISFLOAT(node.type)
    if node.type == cnp.NPY_FLOAT16 or type(keepdims) is not bool:
        return None
    if which == MEAN and node.type != cnp.NPY_DOUBLE and node.type != cnp.NPY_BOOL:
        return None
    if sums and node.type == cnp.NPY_BOOL:
        node = builders.cast_node(node, cnp.PyArray_DescrFromType(cnp.NPY_LONG))
    if node.type != cnp.NPY_BOOL if which == ANY or which == ALL else sums and not rounds and node.type != cnp.NPY_LONG:
        return None
    if axis is not None:
        place = _place_among(axis, axes.rank)
        if place < 0:
            return None
        length = axes.shape[place]
    cdef Handling how = sites.handling()
    if length < 2 or node.tag == FILL_NODE or (rounds and how.at_once):
        return None
    for n in range(axes.rank):
        if keepdims or (place >= 0 and n != place):
            shape[rank] = axes.shape[n] if place >= 0 and n != place else 1
            rank += 1
    reduction = _reduction(which, SUM if sums else which, axes.rank, place)
    cdef PyObject* operand = <PyObject*>node
    node = nodes.make(REDUCE_NODE, reduction, dense(rank, shape), node.dtype, 1, &operand)
    node.site = sites.watching(how) if rounds else None
    if not rank and values.keeps_scalars_lazy():
        result = values.owner(node, True)
        return result / length if which == MEAN else result
    if rank:
        result = values.owner(node)
        return _divided(result, length) if which == MEAN else result
    evaluation.evaluate(node)
    result = PyArray_Scalar(cnp.PyArray_DATA((<Buffer>node.data).on_host()), node.dtype, NULL)
    return result / length if which == MEAN else result


cdef _running_sums(Node node, axis):
    cdef int along = _place_among(axis, node.geometry.axes.rank)
    cdef Handling how = sites.handling()
    cdef PyObject* operand = <PyObject*>node
    if along < 0 or node.type not in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT, cnp.NPY_LONG) or how.at_once or node.geometry.axes.shape[along] < 2:
        return None
    cdef Node sums = nodes.make(SCAN_NODE, _reduction(CUMSUM, SUM, 0, along), node.geometry, node.dtype, 1, &operand)
    sums.site = None if node.type == cnp.NPY_LONG else sites.watching(how)
    return values.owner(sums)


cdef _places_of_extremes(int which, Node node, axis):
    cdef Axes* axes = &node.geometry.axes
    cdef int along = _place_among(axis, axes.rank)
    cdef npy_intp shape[MAX_RANK]
    cdef npy_intp strides[MAX_RANK]
    cdef PyObject* operands[2]
    if along < 0 or axes.rank < 2 or axes.shape[along] < 2 or node.tag == FILL_NODE:
        return None
    for n in range(axes.rank):
        shape[n], strides[n] = axes.shape[min(n + (n >= along), axes.rank - 1)], n == along
    count = nodes.make(IOTA_NODE, None, dense(1, axes.shape + along), INT64, 0, NULL)
    places = builders.select(count, placed(geometry(axes.rank, axes.shape, strides), 0), INT64)
    operands[0], operands[1] = <PyObject*>node, <PyObject*>places
    reduction = _reduction(which, MAX if which == ARGMAX else MIN, 0, along)
    return values.owner(nodes.make(REDUCE_NODE, reduction, dense(axes.rank - 1, shape), INT64, 2, operands))


cdef _reduction(int which, int reducer, int rank, int place):
    """Along one axis, or with a `place` of -1 along all of so many."""
    key = (which * 256 + rank) * 256 + place + 1
    known = _REDUCTIONS.get(key)
    if known is None:
        axes = tuple(range(rank)) if place < 0 else (place,)
        known = _REDUCTIONS[key] = interned(Reduction(_REDUCERS[reducer - SUM], axes, pick=which == ARGMIN or which == ARGMAX))
    return known


cdef _divided(totals, npy_intp count):
    quotient = mapped(_DIVIDE, totals, count, None)
    return totals / count if quotient is None else quotient


cdef _root(total):
    root = mapped(_SQRT, total, None, None) if isinstance(total, Value) else None
    return np.sqrt(total) if root is None else root


cdef _total(Value terms, axis, keepdims):
    return None if terms is None else _reduced(SUM, terms._storage.node, axis, keepdims)


cdef _spread(int which, Value array, Node node, axis, keepdims, ddof):
    cdef int along = -1 if axis is None else _axis_in(node, axis)
    if node.type != cnp.NPY_DOUBLE or type(ddof) is not int or type(keepdims) is not bool or (axis is not None and along < 0):
        return None
    freedom = (node.size if along < 0 else node.geometry.axes.shape[along]) - ddof
    if not 0 < freedom < 2**53 or values.keeps_scalars_lazy() or node.size < policy.fuse_from():
        return None
    mean = _reduced(MEAN, node, axis, along >= 0)
    apart = None if mean is None else mapped(_SUBTRACT, array, mean, None)
    if apart is None:
        return None
    apart = mapped(_SQUARE, apart, None, None) if _VARIANCE_SQUARES else mapped(_MULTIPLY, apart, apart, None)
    total = _total(apart, axis, keepdims)
    if total is None:
        return None
    total = _divided(total, freedom) if isinstance(total, Value) else total / freedom
    return _root(total) if which == STD else total


cdef _lengths(Value array, Node node, axis, keepdims):
    """`norm` along an axis."""
    if node.type not in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE) or _axis_in(node, axis) < 0 or node.tag == FILL_NODE:
        return None
    total = _total(mapped(_MULTIPLY, array, array, None), axis, keepdims)
    return None if total is None else _root(total)
