# cython: infer_types=True, boundscheck=False, wraparound=False, cdivision=True
"""The table of what a sweep can compute, and with which loops. NumPy is called for all else."""

cimport cython
cimport numpy as cnp
from numpy cimport npy_intp

from afjit.interpreter.libm cimport faster_loop
from afjit.ir.geometry cimport Axes
from afjit.ir.node cimport IOTA_NODE, MAP_NODE, SCAN_NODE, VIEW_NODE, Node, canonical_type, is_node
from afjit.plan.plans cimport Compiled, Operation

import numpy as np

from afjit.ir.extremes import comparisons, ties
from afjit.ir.ops import DIVIDE as DIVIDE_COST, signature

cdef extern from "interpreter/loops.h":
    enum:
        LOOP, CAST, WHERE, COPY, IMAG, COMPLEX
        ADD, MULTIPLY, SUBTRACT, DIVIDE, SQUARE, NEGATIVE, ABSOLUTE, ROOT, RECIPROCAL, AND, OR, XOR
        MAXIMUM, MINIMUM, LESS, GREATER, AT_MOST, AT_LEAST, EQUAL, UNEQUAL, BOTH, EITHER, NEITHER, SELECT
    ctypedef int (*Shortcut)(char*, char*, char*, npy_intp)
    ctypedef void (*Rows)(char*, char*, npy_intp, npy_intp)
    ctypedef void (*Pick)(char*, cnp.npy_int64*, char*, npy_intp, npy_intp, cnp.npy_int64)
    ctypedef void* PyUFuncGenericFunction
    ctypedef struct Cell:
        pass
    ctypedef struct Fold:
        PyUFuncGenericFunction function
        void* data
        npy_intp outer, length, inner
        int size, sums, in_order, is_complex, stops, counts, has_ties
        Cell identity
        Rows add_rows, sum_rows, scan
        Pick pick
    ctypedef struct Code:
        Operation operation
        int kind, action, second_action
        PyUFuncGenericFunction function
        void* data
        Shortcut shortcut
        Fold fold
    void* ufunc_loop(object ufunc, int* types, void** data)
    bint has_fused_product()
    Rows add_rows_float, add_rows_double, add_rows_npy_uint64
    Rows sum_rows_float, sum_rows_double, sum_rows_npy_uint64
    Rows sums_float, sums_double, sums_npy_uint64, products_float, products_double
    Pick least_float, least_double, greatest_float, greatest_double
    Shortcut remainder_float, remainder_double, remainder_long
    void PyArray_ScalarAsCtype(object scalar, void* place)

cnp.import_array()

_MOVES = {"where": WHERE, "bitcast": COPY, "real": COPY, "imag": IMAG, "complex": COMPLEX}
_OF_ALL = {"add": ADD, "multiply": MULTIPLY, "subtract": SUBTRACT, "square": SQUARE, "negative": NEGATIVE}
_OF_FLOATS = _OF_ALL | {"divide": DIVIDE, "absolute": ABSOLUTE, "sqrt": ROOT, "reciprocal": RECIPROCAL}
_OF_INTEGERS = _OF_ALL | {"bitwise_and": AND, "bitwise_or": OR, "bitwise_xor": XOR}
_TESTS = {"less": LESS, "greater": GREATER, "less_equal": AT_MOST, "greater_equal": AT_LEAST, "equal": EQUAL, "not_equal": UNEQUAL}
_OF_MASKS = {"logical_and": BOTH, "bitwise_and": BOTH, "logical_or": EITHER, "bitwise_or": EITHER, "logical_not": NEITHER, "invert": NEITHER}
#: Older releases sum so many elements at a time.
cdef npy_intp _LONGEST_SUM = 2**62 if np.lib.NumpyVersion(np.__version__) >= "2.3.0" else 8192
_FROM_LIBM = ("exp", "log", "sin", "cos", "power", "cexp")
_CLIP = (np._core if np.__version__ >= "2" else np.core).umath.clip

cdef enum:
    # Extremes are found in a sweep along rows up to this length, or down so many columns.
    SHORT_ROW = 16
    MANY_COLUMNS = 32
    # Flags are counted as they are along rows of this length.
    LONG_ROW = 1024


@cython.final
cdef class Loops(Compiled):
    cdef Code code
    cdef tuple axes

    def __cinit__(self):
        self.operation = &self.code.operation


cdef dict _by_signature = {}, _by_reduction = {}
cdef bint _is_on = True


def turn_off():
    global _is_on
    _is_on = False


cdef inline bint _can_convert(int source, int target) noexcept:
    if source == cnp.NPY_FLOAT16 or target == cnp.NPY_FLOAT16:
        return source == target
    return target != cnp.NPY_BOOL or not cnp.PyTypeNum_ISCOMPLEX(source)


cdef Loops _for_signature(typed):
    known = _by_signature.get(typed, typed)
    if known is typed:
        known = _by_signature[typed] = _new_for_signature(typed)
    return <Loops>known


cdef Loops _new_for_signature(typed):
    cdef int types[4]
    cdef Loops loops = Loops()
    cdef Code* code = &loops.code
    op, inputs, output = typed.op, typed.inputs, typed.output
    host = _CLIP if op.name == "clip" else op.host
    if host is None or len(inputs) > 3:
        return None
    for n, dtype in enumerate(inputs):
        types[n] = code.operation.types[n] = canonical_type(dtype.num)
        code.operation.itemsizes[n] = dtype.itemsize
    types[len(inputs)] = canonical_type(output.num)
    code.operation.work = max(op.cost, 1) * (4 if inputs[0].kind == "c" or op.cost > DIVIDE_COST else 1)
    if isinstance(host, np.ufunc) and host.nargs == len(inputs) + 1:
        code.kind, code.function = LOOP, <PyUFuncGenericFunction>ufunc_loop(host, types, &code.data)
        code.action, code.second_action = (*_actions(typed), 0, 0)[:2]
        name = {"d": host.__name__, "D": f"c{host.__name__}"}.get(output.char)
        if {*inputs} == {output} and code.function and name in _FROM_LIBM:
            faster = faster_loop(name, code.function, code.data)
            code.function = code.function if faster == NULL else <PyUFuncGenericFunction>faster
        if op.name == "remainder" and output.char in "fd" and has_fused_product():
            code.shortcut = remainder_float if output.char == "f" else remainder_double
        elif op.name == "remainder" and output.char == "l":
            code.shortcut = remainder_long
        return loops if code.function else None
    if op.name == "cast":
        code.kind = COPY if types[0] == types[1] else CAST
        return loops if _can_convert(types[0], types[1]) else None
    if op.name not in _MOVES or (inputs[0].kind != "c" and op.name in ("real", "imag")):
        return None
    code.kind = _MOVES[op.name]
    code.action = SELECT if code.kind == WHERE and (output.char in "fd" or output.kind in "iu") else 0
    return loops


cdef list _actions(typed):
    """What a chain does for one of NumPy's loops, if it can."""
    name, given = typed.op.name, typed.inputs[0]
    is_ordered = given.char in "fd" or given.kind == "i"
    if len({*typed.inputs}) > 1:
        return []
    if name in _TESTS:
        return [_TESTS[name]] * is_ordered
    if typed.output != given:
        return []
    if name not in ("minimum", "maximum", "clip"):
        actions = _OF_FLOATS if given.char in "fd" else _OF_INTEGERS if given.kind in "iu" else _OF_MASKS if given.kind == "b" else {}
        return [actions.get(name, 0)]
    if not is_ordered:
        return []
    patterns = [(False, True, True)] if name == "clip" else [(False, False), (False, True), (True, False)]
    kept = {ties(typed, numbers) for numbers in patterns} if given.kind == "f" else {(False, False)}
    if len(kept) > 1 or None in kept:
        return []
    return [(MAXIMUM if test == "greater" else MINIMUM) + keeps for test, keeps in zip(comparisons(typed), kept.pop())]


cdef Loops _for_reduction(Node node):
    cdef Node operand = <Node>node.operands[0]
    cdef tuple key = (node.tag, <size_t><void*>node.data, operand.type)
    known = _by_reduction.get(key, key)
    if known is key:
        known = _by_reduction[key] = _new_for_reduction(node, operand)
    if known is None:
        return None
    cdef Loops loops = Loops()
    cdef Fold* fold = &loops.code.fold
    loops.code = (<Loops>known).code
    if not _find_extents(fold, &operand.geometry.axes, (<Loops>known).axes):
        return None
    if fold.pick != NULL:
        suits = fold.inner >= MANY_COLUMNS or (fold.inner == 1 and fold.length <= SHORT_ROW)
        return loops if suits and _is_count(<Node>node.operands[1]) else None
    fold.counts &= fold.inner == 1 and fold.length > LONG_ROW
    fold.stops &= fold.outer == 1
    return None if fold.sums and fold.inner == 1 and fold.length > _LONGEST_SUM else loops


cdef inline bint _is_count(Node node) noexcept:
    return (<Node>node.operands[0] if node.tag == VIEW_NODE else node).tag == IOTA_NODE


cdef bint _find_extents(Fold* fold, const Axes* shape, tuple axes) except -1:
    """See the reduction as one along the middle of three axes, if it is."""
    fold.outer = fold.length = fold.inner = 1
    for axis in range(shape.rank):
        if axis in axes:
            fold.length *= shape.shape[axis]
        elif axis < axes[0]:
            fold.outer *= shape.shape[axis]
        elif axis > axes[len(axes) - 1]:
            fold.inner *= shape.shape[axis]
        elif shape.shape[axis] > 1:
            return False
    return shape.size > 0


cdef Loops _new_for_reduction(Node node, Node operand):
    """All that does not depend on the operand's shape."""
    cdef Loops loops = Loops(), pairwise
    cdef Fold* fold = &loops.code.fold
    reduction, dtype = node.data, operand.dtype
    name, letter = reduction.op.name, dtype.char
    if reduction.segmented or reduction.in_numpy:
        return None
    fold.size, loops.code.operation.work, loops.axes = dtype.itemsize, 2, reduction.axes
    if node.tag == SCAN_NODE:
        if name == "add" and letter in "fdlL":
            fold.scan = sums_npy_uint64 if dtype.kind != "f" else sums_float if letter == "f" else sums_double
        elif name == "multiply" and letter in "fd":
            fold.scan = products_float if letter == "f" else products_double
        return loops if fold.scan != NULL else None
    if reduction.pick:
        if name == "minimum":
            fold.pick = least_float if letter == "f" else least_double
        else:
            fold.pick = greatest_float if letter == "f" else greatest_double
        return loops if letter in "fd" and len(reduction.axes) == 1 else None
    pairwise = _for_signature(signature(reduction.op, (dtype, dtype), dtype))
    if pairwise is None:
        return None
    fold.function, fold.data, fold.is_complex = pairwise.code.function, pairwise.code.data, dtype.kind == "c"
    fold.sums, fold.in_order = dtype.kind in "fc" and name == "add", dtype.kind in "fc" and name == "multiply"
    if name == "add" and fold.size == 8 and dtype.kind != "c":
        fold.add_rows = add_rows_double if letter == "d" else add_rows_npy_uint64
        fold.sum_rows = sum_rows_double if letter == "d" else sum_rows_npy_uint64
        fold.counts = dtype.kind == "i"
    elif name == "add" and letter == "f":
        fold.add_rows, fold.sum_rows = add_rows_float, sum_rows_float
    fold.has_ties = letter in "fd" and name not in ("add", "multiply")
    fold.stops = dtype.kind == "b" and not name.endswith("xor")
    PyArray_ScalarAsCtype(reduction.op.identity(dtype), &fold.identity)
    return loops


cdef Compiled compiled(Node node):
    """How a sweep computes a map, a reduction or a scan. None if it cannot."""
    if not _is_on:
        return None
    if node.tag != MAP_NODE:
        return _for_reduction(node)
    cdef Loops loops = _for_signature(node.data)
    for n in range(node.count if loops is not None else 0):
        if is_node(node.operands[n]) and not _can_convert((<Node>node.operands[n]).type, loops.code.operation.types[n]):
            return None
    return loops
