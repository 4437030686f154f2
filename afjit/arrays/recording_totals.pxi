# A part of `recording.pyx`: reductions, and the means, variances and norms that NumPy makes of them.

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
    key = (which * 256 + axes.rank) * 256 + place + 1
    reduction = _REDUCTIONS.get(key)
    if reduction is None:
        op = _REDUCERS[0 if sums else which - SUM]
        reduction = _REDUCTIONS[key] = interned(Reduction(op, tuple(range(axes.rank)) if place < 0 else (place,)))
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
