# cython: infer_types=True, boundscheck=False, wraparound=False, cdivision=True
"""Sweeps: NumPy's inner loops in turn over blocks that stay in cache. `blocks.py` is the twin."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_Clear
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy, memset
from numpy cimport ndarray, npy_intp

from math import prod

import numpy as np

from afjit.ir.ops import OPS, signature as typed

cdef extern from "blocks.h":
    enum:
        CONSTANT, LOAD, REPEAT, COUNT, PARTS, GATHER, LOOP, CAST, WHERE, COPY, REAL, IMAG, COMPLEX
        ADD, MULTIPLY, SUBTRACT, DIVIDE, SQUARE, NEGATIVE, ABSOLUTE, ROOT, RECIPROCAL
        BLOCK_BYTES, READING
    ctypedef int (*Shortcut)(char*, char*, char*, npy_intp)
    ctypedef void (*Rows)(char*, char*, npy_intp, npy_intp)
    ctypedef void (*Pick)(char*, cnp.npy_int64*, char*, npy_intp, npy_intp, cnp.npy_int64)
    ctypedef void* PyUFuncGenericFunction
    ctypedef struct Cell:
        pass
    ctypedef struct Axis:
        npy_intp extent, step
    ctypedef struct Access:
        char* data
        Axis* axes
        npy_intp first_axis, length, row
        int rank, size, parts
    ctypedef struct Instruction:
        int kind, size, inputs, source, target, action
        Shortcut shortcut
        int input[3]
        void* function
        void* data
        npy_intp length
        Cell cell
    ctypedef struct Fold:
        PyUFuncGenericFunction function
        void* data
        char* out
        npy_intp outer, length, inner
        int value, size, sums, in_order, is_complex, stops, counts
        Cell identity
        Rows add_rows, sum_rows, scan
        Pick pick
    ctypedef struct Program:
        npy_intp size, work
        Instruction* code
        Access* accesses
        Axis* axes
        int instructions, access_count, axis_count
        Fold fold
    int longest_block, work_of_a_thread
    void* ufunc_loop(object ufunc, int* types, void** data)
    Rows add_rows_float, add_rows_double, add_rows_npy_uint64
    Rows sum_rows_float, sum_rows_double, sum_rows_npy_uint64
    Rows sums_float, sums_double, sums_npy_uint64, products_float, products_double
    Pick least_float, least_double, greatest_float, greatest_double
    Shortcut remainder_float, remainder_double, remainder_long
    int deduplicated(Program* program, npy_intp work)
    void choose_chains(int width)
    void transfer(Access* access, npy_intp start, npy_intp count, char* block, int way)
    void* casts[11][11]
    int run_program "run"(Program* program, int workers) nogil
    void share_out(void (*work)(void*, int, npy_intp) noexcept nogil, void* job, npy_intp tasks, int workers) nogil
    enum:
        MAX_WORKERS
    ctypedef struct Lines:
        void* function
        void* data
        char* source
        char* factor
        char* target
        npy_intp outer, inner, tasks
        npy_intp lengths[2]
        npy_intp sizes[2]
        int starved
    void lines_task(void* job, int worker, npy_intp task) noexcept nogil
    void PyArray_ScalarAsCtype(object scalar, void* place)

cnp.import_array()
choose_chains(64)

_MOVES = {"where": WHERE, "bitcast": COPY, "real": REAL, "imag": IMAG, "complex": COMPLEX}
_ACTIONS = {"add": ADD, "multiply": MULTIPLY, "subtract": SUBTRACT, "divide": DIVIDE, "square": SQUARE}
_ACTIONS |= {"negative": NEGATIVE, "absolute": ABSOLUTE, "sqrt": ROOT, "reciprocal": RECIPROCAL}
_REALS = [np.dtype(letter) for letter in "?bBhHiIlLfd"]
_CLIP = (np._core if np.__version__ >= "2" else np.core).umath.clip


@cython.final
cdef class Code:
    """How a block computes one signature."""

    cdef int kind, size, work, action
    cdef Shortcut shortcut
    cdef void* function
    cdef void* data
    #: For a reduction its identity, and for a cast by parts the two types.
    cdef object identity


cdef dict _codes = {}, _folds = {}


cdef Code code_of(signature):
    cdef int types[4]
    known = _codes.get(signature, _codes)
    if known is not _codes:
        return known
    cdef Code code = Code()
    op, inputs, output = signature.op, signature.inputs, signature.output
    host = _CLIP if op.name == "clip" else op.host
    code.kind, code.size, code.work = -1, output.itemsize, max(op.cost, 1)
    if host is None:
        pass
    elif isinstance(host, np.ufunc) and host.nargs == len(inputs) + 1 <= 4:
        for n, dtype in enumerate((*inputs, output)):
            types[n] = dtype.num
        code.function = ufunc_loop(host, types, &code.data)
        code.kind = LOOP if code.function else -1
        if output.char in "fd" and {*inputs} == {output}:
            code.action = _ACTIONS.get(op.name, 0)
        if op.name == "remainder" and output.char in "fdl":
            code.shortcut = remainder_float if output.char == "f" else remainder_double
            code.shortcut = remainder_long if output.char == "l" else code.shortcut
    elif op.name == "cast":
        if inputs[0] in _REALS and output in _REALS:
            code.kind = CAST
            code.function = <void*>casts[<int>_REALS.index(inputs[0])][<int>_REALS.index(output)]
        elif can_cast(inputs[0], output):
            code.kind, code.identity = CAST, (inputs[0], output)
    elif op.name in _MOVES and (inputs[0].kind == "c" or op.name not in ("real", "imag")):
        code.kind = _MOVES[op.name]
    _codes[signature] = code if code.kind >= 0 else None
    return _codes[signature]


cpdef bint can_cast(source, target) except -1:
    cdef cnp.dtype have = <cnp.dtype>source, want = <cnp.dtype>target
    if have.type_num == cnp.NPY_FLOAT16 or want.type_num == cnp.NPY_FLOAT16:
        return have.type_num == want.type_num
    return have.kind != b"c" or want.kind != b"b"


cpdef bint can_apply(signature) except -1:
    return code_of(signature) is not None


def is_quick(signature):
    cdef Code code = code_of(signature)
    return code is not None and (code.action or code.shortcut != NULL)


cdef Code fold_code(op, dtype):
    key = op, dtype
    if key not in _folds:
        _folds[key] = found = code_of(typed(op, (dtype, dtype), dtype))
        if found is not None:
            (<Code>found).identity = op.identity(dtype)
    return _folds[key]


cpdef bint can_fold(op, dtype) except -1:
    return fold_code(op, dtype) is not None


def tune(int block, int work, int vector=64):
    global longest_block, work_of_a_thread
    before = longest_block, work_of_a_thread
    choose_chains(vector)
    longest_block, work_of_a_thread = block, work
    return before


cdef void call_one(void* job, int worker, npy_intp task) noexcept nogil:
    with gil:
        calls, errors = <tuple>job
        try:
            calls[task]()
        except BaseException as error:
            errors.append(error)


def together(list calls):
    job = calls, []
    cdef int count = len(calls), workers = min(count, MAX_WORKERS)
    with nogil:
        share_out(call_one, <void*>job, count, workers)
    if job[1]:
        raise job[1].pop()


def each_line(ufunc, ndarray source, ndarray factor, ndarray target, int axis, int workers):
    cdef Lines lines
    cdef int types[3]
    types[0], types[1], types[2] = [each.dtype.num for each in (source, factor, target)]
    lines.function, lines.starved = ufunc_loop(ufunc, types, &lines.data), False
    if lines.function == NULL or not (source.flags.c_contiguous and source.flags.aligned):
        return False
    lines.source, lines.factor, lines.target = source.data, factor.data, target.data
    shape = (<object>source).shape
    lines.outer, lines.inner = prod(shape[:axis]), prod(shape[axis + 1 :])
    lines.lengths[0], lines.lengths[1] = source.shape[axis], target.shape[axis]
    lines.sizes[0], lines.sizes[1] = source.itemsize, target.itemsize
    # Each call of the loop makes its tables anew, which takes as long as a few lines do.
    workers = min(workers, MAX_WORKERS, lines.outer * lines.inner)
    lines.tasks = workers * min(max(lines.outer * lines.inner // (64 * workers), 1), 4)
    with nogil:
        share_out(lines_task, &lines, lines.tasks, workers)
    PyErr_Clear()
    return not lines.starved


cdef void* grown(void* items, int* room, int wanted, size_t size) except NULL:
    if wanted > room[0]:
        items = realloc(items, 2 * (wanted + 10) * size)
        if not items:
            raise MemoryError
        room[0] = 2 * (wanted + 10)
    return items


cdef inline Program* of(Sweep sweep) noexcept:
    return <Program*>sweep.program


cdef inline int size_of(dtype) noexcept:
    return (<cnp.dtype>dtype).itemsize


cdef Fold* ending(Sweep sweep, value, dtype, tuple extents, memory) except NULL:
    cdef Fold* fold = &of(sweep).fold
    fold.value, fold.size = sweep._filled(value), size_of(dtype)
    fold.outer, fold.length, fold.inner = extents
    fold.out = <char*>cnp.PyArray_DATA(<ndarray>memory)
    of(sweep).work += 1
    sweep.kept.append(memory)
    return fold


@cython.final
cdef class Sweep:
    def __cinit__(self, Py_ssize_t size):
        self.program, self.kept = calloc(1, sizeof(Program)), []
        if not self.program:
            raise MemoryError
        of(self).size = size

    def __dealloc__(self):
        if self.program:
            free(of(self).code)
            free(of(self).accesses)
            free(of(self).axes)
            free(self.program)

    cdef int _add(self, int kind, int size, Py_ssize_t work) except -1:
        cdef Program* program = of(self)
        cdef int number = program.instructions
        program.code = <Instruction*>grown(program.code, &self.room, number + 1, sizeof(Instruction))
        cdef Instruction* added = program.code + number
        memset(added, 0, sizeof(Instruction))
        added.kind, added.size, added.source, added.target = kind, size, -1, -1
        program.instructions += 1
        program.work += work
        return number

    cdef int _access(self, memory, int size, layout, tuple shape) except -1:
        """With no memory, steps count elements. With no layout, the elements are side by side."""
        cdef Program* program = of(self)
        cdef int number = program.access_count, rank = 0
        cdef Py_ssize_t unit = 1 if memory is None else size, extent, step, axis
        program.accesses = <Access*>grown(program.accesses, &self.access_room, number + 1, sizeof(Access))
        program.axes = <Axis*>grown(
            program.axes, &self.axis_room, program.axis_count + len(shape) + 1, sizeof(Axis)
        )
        cdef Access* access = program.accesses + number
        cdef Axis* axes = program.axes + program.axis_count
        cdef tuple extents, strides
        access.data = NULL if memory is None else <char*>cnp.PyArray_DATA(<ndarray>memory)
        axes.extent, axes.step = program.size, unit
        if layout is not None:
            extents, strides = (<tuple>layout)[0], (<tuple>layout)[1]
            access.data += <Py_ssize_t>(<tuple>layout)[2] * unit
            for axis in range(1, len(shape) + 1):
                extent, step = shape[len(shape) - axis], 0
                if axis <= len(extents) and extents[len(extents) - axis] != 1:
                    step = <Py_ssize_t>strides[len(extents) - axis] * unit
                if rank and step == axes[rank - 1].step * axes[rank - 1].extent:
                    axes[rank - 1].extent *= extent
                elif extent != 1:
                    axes[rank].extent, axes[rank].step = extent, step
                    rank += 1
        access.parts = 0
        access.rank, access.size, access.first_axis = max(rank, 1), size, program.axis_count
        program.axis_count += access.rank
        program.access_count += 1
        self.kept.append(memory)
        return number

    cpdef load(self, memory, dtype, layout, tuple shape):
        cdef int number = self._add(COUNT if memory is None else LOAD, size_of(dtype), 1)
        cdef Instruction* added = of(self).code + number
        added.source = self._access(memory, added.size, layout, shape)
        cdef Access* access = of(self).accesses + added.source
        if memory is not None and access.rank == 1 and not of(self).axes[access.first_axis].step:
            added.kind = CONSTANT
            memcpy(&added.cell, access.data, added.size)
        elif memory is not None:
            self._repeat(number)
        return deduplicated(of(self), 1) if added.kind == LOAD else number

    cdef _repeat(self, int number):
        """Write out a load of a short row that repeats, once for all blocks."""
        cdef Instruction* load = of(self).code + number
        cdef Access* access = of(self).accesses + load.source
        access.axes = of(self).axes + access.first_axis
        cdef Py_ssize_t period = of(self).size // max(access.axes[access.rank - 1].extent, 1)
        cdef Py_ssize_t count = period + BLOCK_BYTES // load.size
        if access.axes[access.rank - 1].step or 4 * period > count or 4 * count > of(self).size:
            return
        cdef ndarray repeated = np.empty(count * load.size, np.uint8)
        load.kind, load.length, load.data = REPEAT, period, cnp.PyArray_DATA(repeated)
        transfer(access, 0, count, <char*>load.data, READING)
        access.rank = 1
        self.kept.append(repeated)

    cpdef constant(self, scalar):
        cdef int number = self._add(CONSTANT, size_of(scalar.dtype), 0)
        PyArray_ScalarAsCtype(scalar, &of(self).code[number].cell)
        return deduplicated(of(self), 0)

    cdef int _filled(self, int operand) except -1:
        """Only NumPy's loops take one value for a whole block."""
        if of(self).code[operand].kind != CONSTANT:
            return operand
        cdef int number = self._add(REAL, of(self).code[operand].size, 1)
        of(self).code[number].inputs, of(self).code[number].input[0] = 1, operand
        return number

    cpdef joined(self, tuple whole, dtype):
        cdef int number = self._add(PARTS, size_of(dtype), 2), first = self._parts(whole, size_of(dtype))
        of(self).code[number].source = first
        return number

    cdef int _parts(self, tuple whole, int size) except -1:
        """Add an access for each part, side by side. Gives the place of the first."""
        cdef list parts = whole[0]
        cdef tuple shape = whole[1], part
        cdef Py_ssize_t axis = whole[2], inner = 1, n
        cdef int first = of(self).access_count, place
        for n in range(axis + 1, len(shape)):
            inner *= <Py_ssize_t>shape[n]
        for part in parts:
            extents = part[1][0] if len(part) == 2 else part[1]
            place = self._access(part[0], size, part[1], extents) if len(part) == 2 else self._access(None, size, None, ())
            of(self).accesses[place].length = inner * <Py_ssize_t>extents[axis]
            of(self).accesses[place].row = inner * <Py_ssize_t>shape[axis]
        for n, part in enumerate(parts):
            if len(part) == 3:
                place = self._parts(part, size)
                of(self).accesses[first + n].parts = place - first - n
        return first

    cpdef gather(self, memory, dtype, positions):
        cdef int given = self._filled(positions), number = self._add(GATHER, size_of(dtype), 4)
        cdef Instruction* added = of(self).code + number
        added.inputs, added.input[0], added.data = 1, given, cnp.PyArray_DATA(<ndarray>memory)
        self.kept.append(memory)
        return number

    cpdef apply(self, signature, list operands):
        cdef Code code = code_of(signature)
        cdef int given[3]
        cdef int n, count = len(operands)
        if code.kind == CAST and not code.function:
            return self._cast_parts(operands[0], code.identity[0], code.identity[1])
        for n in range(count):
            given[n] = operands[n]
            if code.kind != LOOP:
                given[n] = self._filled(given[n])
        cdef int number = self._add(code.kind, code.size, code.work)
        cdef Instruction* added = of(self).code + number
        added.inputs, added.function, added.data = count, code.function, code.data
        added.action, added.shortcut = code.action, code.shortcut
        memcpy(added.input, given, sizeof(given))
        return deduplicated(of(self), code.work)

    cdef _cast_parts(self, value, source, target):
        """To or from a complex type."""
        if source == target:
            return self.apply(typed(OPS["bitcast"], (source,), target), [value])
        have, want = [np.dtype(each.char.lower()) if each.kind == "c" else each for each in (source, target)]
        parts = [value]
        if source.kind == "c":
            names = ("real", "imag")[: 1 + (target.kind == "c")]
            parts = [self.apply(typed(OPS[name], (source,), have), [value]) for name in names]
        if have != want or target.kind != "c":
            parts = [self.apply(typed(OPS["cast"], (have,), want), [part]) for part in parts]
        if target.kind != "c":
            return parts[0]
        parts += [self.constant(want.type(0))][len(parts) - 1 :]
        return self.apply(typed(OPS["complex"], (want, want), target), parts)

    cpdef store(self, value, memory, layout, bint last):
        cdef int number = self._filled(value), given = number
        cdef Program* program = of(self)
        if program.code[number].target >= 0 or last and number != program.instructions - 1:
            number = self._add(COPY, program.code[given].size, 0)
            program.code[number].inputs, program.code[number].input[0] = 1, given
        shape = () if layout is None else layout[0]
        program.code[number].target = self._access(memory, program.code[number].size, layout, shape)
        program.work += 1

    cpdef fold(self, value, op, dtype, tuple extents, memory):
        cdef Code code = fold_code(op, dtype)
        cdef Fold* fold = ending(self, value, dtype, extents, memory)
        cdef char kind = (<cnp.dtype>dtype).kind
        cdef bint rounds = kind == b"f" or kind == b"c"
        fold.function, fold.data = <PyUFuncGenericFunction>code.function, code.data
        fold.sums, fold.in_order = rounds and op is _ADD, rounds and op is _MULTIPLY
        if op is _ADD and code.size == 8 and kind != b"c":
            fold.add_rows = add_rows_double if kind == b"f" else add_rows_npy_uint64
            fold.sum_rows = sum_rows_double if kind == b"f" else sum_rows_npy_uint64
        elif op is _ADD and code.size == 4 and kind == b"f":
            fold.add_rows, fold.sum_rows = add_rows_float, sum_rows_float
        cdef Instruction* last = of(self).code + fold.value
        if op is _ADD and fold.inner == 1 and fold.length > longest_block and last.target < 0:
            if fold.value == of(self).instructions - 1 and last.function == casts[0][7]:
                fold.value, fold.counts = last.input[0], True
                of(self).instructions -= 1
        fold.is_complex = kind == b"c"
        fold.stops = kind == b"b" and fold.outer == 1 and not op.name.endswith("xor")
        PyArray_ScalarAsCtype(code.identity, &fold.identity)

    def scan(self, value, op, dtype, tuple extents, memory):
        cdef Fold* fold = ending(self, value, dtype, extents, memory)
        if op is not _ADD:
            fold.scan = products_float if fold.size == 4 else products_double
        else:
            fold.scan = sums_npy_uint64 if dtype.kind != "f" else sums_float if fold.size == 4 else sums_double

    def pick(self, value, op, dtype, tuple extents, memory):
        cdef Fold* fold = ending(self, value, dtype, extents, memory)
        if op.name == "minimum":
            fold.pick = least_float if fold.size == 4 else least_double
        else:
            fold.pick = greatest_float if fold.size == 4 else greatest_double

    cpdef run(self, int workers):
        cdef Program* program = of(self)
        cdef int status
        if not program.instructions:
            return
        if <double>program.size * program.work < work_of_a_thread:
            status = run_program(program, 1)
        else:
            with nogil:
                status = run_program(program, workers)
        if status:
            raise MemoryError
        program.instructions = 0


cdef object _ADD = OPS["add"], _MULTIPLY = OPS["multiply"]
