# cython: infer_types=True, boundscheck=False, wraparound=False, cdivision=True
"""The interpreter's threads at work: on sweeps, on the lines of an array, or on Python's calls."""

cimport numpy as cnp
from cpython.exc cimport PyErr_Clear, PyErr_CheckSignals
from numpy cimport ndarray, npy_intp

from afjit.plan.plans cimport Piece, Step, Steps, bytes_of

from math import prod

cdef extern from "interpreter/sweeps.h":
    enum:
        MAX_WORKERS, TIED, NO_MEMORY, CANCELLED
    ctypedef struct Sweep:
        Step* step
        char** addresses
        Groups* groups
        bint uses_kernels, forces_kernels
        int watched
        void* errors
        bint has_errors
        int (*is_interrupted)() noexcept nogil
    ctypedef struct Bands:
        Sweep sweeps[8]
        int count
        npy_intp tasks
    int longest_block, work_of_a_thread
    npy_intp band_bytes, least_banded
    void find_bands(Steps* plan, int workers)
    int run_bands(Steps* plan, Bands* bands, int workers) nogil
    long long nanoseconds()
    int ready(Steps* plan, Step* step)
    int folded_value(Piece* piece)
    void choose_chains(int width)
    void* ufunc_loop(object ufunc, int* types, void** data)
    int run_sweep(Steps* plan, Step* step, Sweep* sweep, int workers) nogil
    void copy_elements(char* to, char* source, int step, npy_intp count, int size, int workers) nogil
    void share_out(void (*work)(void*, int, npy_intp) noexcept nogil, void* job, npy_intp tasks, int workers) nogil
    bint post_errand(Errand work, void* job)
    bint is_on_errand()
    bint end_errand()
    ctypedef struct Lines:
        void* function
        void* data
        char* source
        char* factor
        char* target
        npy_intp outer, inner, tasks
        npy_intp lengths[2]
        npy_intp sizes[2]
        int failed
    void lines_task(void* job, int worker, npy_intp task) noexcept nogil
    ctypedef struct Bins:
        char* places
        double* weights
        char* totals
        npy_intp count, bins, tasks
        int size, is_outside
    void bins_task(void* job, int worker, npy_intp task) noexcept nogil

cnp.import_array()
choose_chains(64)

#: From this much work a sweep lets other threads run, and from this much it looks for Ctrl-C.
cdef double _WORTH_THE_GIL = 200_000, _LONG = 1e8
cdef list _interruptions = []


cdef int _is_interrupted() noexcept nogil:
    with gil:
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            _interruptions.append(error)
            return True
    return False


cdef int sweep(Steps* plan, Step* step, char** addresses, int watched, char* errors, int workers, Groups* groups, bint forced) except -1:
    """Run a step. Gives HAS_ERRORS if it has noted in `errors`, by vertex, any of those `watched`,
    USED_KERNELS if it has, and IS_TIED if its extreme may be the wrong zero. Kernels that are `forced` are used untried."""
    cdef Sweep run
    cdef int status
    run.addresses, run.watched, run.errors, run.has_errors = addresses, watched, errors, False
    run.is_interrupted, run.groups, run.forces_kernels, run.uses_kernels = NULL, groups, forced, False
    if may_be_interrupted(step):
        run.is_interrupted = _is_interrupted
    if step.work < _WORTH_THE_GIL:
        status = run_sweep(plan, step, &run, workers)
    else:
        with nogil:
            status = run_sweep(plan, step, &run, workers)
    if status == CANCELLED:
        raise _interruptions.pop()
    if status == NO_MEMORY:
        raise MemoryError
    return (HAS_ERRORS if run.has_errors else 0) | (USED_KERNELS if run.uses_kernels else 0) | (IS_TIED if status == TIED else 0)


cdef bint may_be_chained(Steps* plan, Step* step) noexcept:
    return bytes_of(plan.graph.vertices + step.outputs.vertex) >= least_banded


cdef int chain_length(Steps* plan, Step* step, int workers) noexcept:
    """How many steps from this one on are better run together, in bands. 0 if it is best alone."""
    if plan.banded_for != min(workers, MAX_WORKERS):
        find_bands(plan, min(workers, MAX_WORKERS))
    return step.chained


cdef int sweep_chain(Steps* plan, Step* step, char** addresses, int watched, char* errors, Groups** groups, bint forced) except -1:
    """As `sweep`. The addresses of each step start `most_slots` after those of the one before."""
    cdef Bands bands
    cdef int status, outcome = 0
    bands.count, bands.tasks = step.chained, step.tasks
    for n in range(bands.count):
        run = &bands.sweeps[n]
        run.step, run.addresses, run.watched, run.errors = step, addresses + n * plan.most_slots, watched, errors
        run.is_interrupted, run.groups, run.forces_kernels, step = NULL, groups[n], forced, step.next
    with nogil:
        status = run_bands(plan, &bands, plan.banded_for)
    if status == NO_MEMORY:
        raise MemoryError
    for n in range(bands.count):
        outcome |= (HAS_ERRORS if bands.sweeps[n].has_errors else 0) | (USED_KERNELS if bands.sweeps[n].uses_kernels else 0)
    return outcome


cdef int value_to_fold(Steps* plan, Step* step) except -2:
    """The instruction whose values a step's reduction is given, or -1."""
    if step.ending < 0:
        return -1
    if ready(plan, step):
        raise MemoryError
    return folded_value(step.pieces)


cdef bint may_be_interrupted(Step* step) noexcept:
    # One that writes in place cannot be given up, but is only as long as an array.
    return step.work > _LONG and not step.in_place


cdef void copy(char* to, char* source, int step, npy_intp count, int size, int workers) noexcept:
    if count < _WORTH_THE_GIL:
        copy_elements(to, source, step, count, size, workers)
    else:
        with nogil:
            copy_elements(to, source, step, count, size, workers)


cdef bint send_ahead(Errand work, void* job) noexcept:
    """Have a helper start on `work`, if one is free. `call_back` must come before the next."""
    return post_errand(work, job)


cdef bint is_ahead() noexcept:
    """Whether `call_back` would have to wait."""
    return is_on_errand()


cdef bint call_back() noexcept:
    """Whether the work was done. If not, it never began."""
    return end_errand()


cdef double now() noexcept:
    return 1e-9 * nanoseconds()


def tune(int block, int work, int vector=64):
    global longest_block, work_of_a_thread
    before = longest_block, work_of_a_thread
    choose_chains(vector)
    longest_block, work_of_a_thread = block, work
    return before


def tune_bands(npy_intp task, npy_intp least):
    global band_bytes, least_banded
    before = band_bytes, least_banded
    band_bytes, least_banded = task, least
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
    lines.function, lines.failed = ufunc_loop(ufunc, types, &lines.data), False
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
    return not lines.failed


def count_into(ndarray totals, ndarray places, ndarray weights):
    cdef Bins bins
    bins.places, bins.size, bins.count = places.data, places.itemsize, places.shape[0]
    bins.weights, bins.is_outside = NULL if weights is None else <double*>weights.data, False
    bins.totals, bins.tasks, bins.bins = totals.data, totals.shape[0], totals.shape[1]
    with nogil:
        share_out(bins_task, &bins, bins.tasks, min(bins.tasks, MAX_WORKERS))
    return not bins.is_outside
