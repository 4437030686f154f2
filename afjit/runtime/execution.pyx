# cython: infer_types=True, boundscheck=False, wraparound=False
"""Running a plan: find each step its memory, run it in its tier, and turn its results into leaves.

The graph is whole after every step, so an exception loses nothing but the work still to do.
"""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.string cimport memset

from afjit.base.counters cimport Totals
from afjit.base.settings cimport Settings
from afjit.interpreter cimport blocks
from afjit.interpreter.blocks cimport HAS_ERRORS, IS_TIED, LONGEST_CHAIN_OF_STEPS, USED_KERNELS
from afjit.interpreter.groups cimport UNTRIED, Groups
from afjit.ir.flatten cimport IS_BLANK, IS_NAMED, Flat, Vertex, value_of_scalar
from afjit.ir.geometry cimport Axes
from afjit.ir.node cimport BY_NUMPY, FILL_NODE, LEAF_NODE, Node
from afjit.plan.plans cimport History, Output, Plan, Slot, Step, bytes_of
from afjit.runtime cimport buffer as buffers
from afjit.runtime.buffer cimport Buffer
from afjit.runtime.policy cimport Policy, Tiers, tier_of

import numpy as np

from afjit.base import counters, observers, settings as _settings
from afjit.ir.node import interned
from afjit.runtime import float_warnings, library, policy as _policy

cdef Totals totals = counters.totals
cdef Settings settings = _settings.settings
cdef Policy policy = _policy.policy
cdef list watching = observers.watching
#: Floating-point errors that have been found, and not yet warned of.
cdef list _errors = []
cdef Py_ssize_t _evaluations = 0
#: A step with less work is not worth a look at the clock, and counts as so many seconds.
cdef double _WORTH_TIMING = 15_000, _SHORT_STEP = 2e-6, _MODEST_WORK = 600_000
cdef double _LONGEST_CHAIN_WORK = 2e9
#: A pause in small lazy work is counted in small calls, and must end without any too.
cdef int _CALLS_OF_A_STEP = 20


@cython.final
cdef class Workspace:
    """For each vertex: the buffer that the step in progress uses, and its errors. For each slot: an address."""

    cdef PyObject** buffers
    cdef char** addresses
    cdef char* errors
    #: Whether an earlier step of the chain in progress reads it.
    cdef char* is_in_use
    cdef int room
    #: An exception that came after the step had begun to write. It waits until the results are recorded.
    cdef object interruption

    def __cinit__(self, int room):
        self.buffers, self.room = <PyObject**>PyMem_Calloc(room, 2 * sizeof(void*) + 2), room
        if self.buffers == NULL:
            raise MemoryError
        self.addresses, self.errors = <char**>(self.buffers + room), <char*>(self.buffers + 2 * room)
        self.is_in_use = self.errors + room

    def __dealloc__(self):
        PyMem_Free(self.buffers)


cdef Workspace _spare = None


cdef note_wanted(Plan plan, Flat flat):
    cdef Node node
    for n in range(0 if plan.steps.wants_many else plan.wanted_count):
        node = <Node>flat.nodes[plan.noted[n]]
        (<History>node.passed_over).want(node.number_there)


cdef run(Plan plan, Flat flat):
    """It stops early if Python code that it calls, or a signal's handler, evaluates anything."""
    global _spare, _evaluations
    cdef Workspace space = _spare
    cdef Step* step = plan.steps.steps
    cdef int room = max(flat.graph.count, LONGEST_CHAIN_OF_STEPS * plan.steps.most_slots)
    _spare, _evaluations = None, _evaluations + 1
    cdef Py_ssize_t own = _evaluations
    cdef int length
    if space is None or space.room < room:
        space = Workspace(2 * room)
    if plan.work >= policy.fuse_from():
        totals.interpreted += 1
    else:
        totals.host_runs += 1
    if plan.work < settings.host_below:
        policy.weigh_small(plan)
    plan.runs, plan.history.runs = plan.runs + 1, plan.history.runs + 1
    policy.newest_evaluated = (<Node>flat.nodes[flat.graph.count - 1]).serial
    note_wanted(plan, flat)
    for n in range(plan.wanted_count, plan.noted_count):
        Py_INCREF(<object>flat.nodes[plan.noted[n]])
    try:
        while step != NULL and own == _evaluations:
            if step.is_call:
                _call(<Node>flat.nodes[step.outputs.vertex])
            elif policy.is_due(step):
                policy.review(plan, step)
                continue
            elif step.next != NULL and (length := _ready_chain(plan, step)):
                if length < 0:
                    continue
                _sweep(plan, step, length, flat, space)
                for _ in range(length - 1):
                    step = step.next
            else:
                _sweep(plan, step, 1, flat, space)
            step = step.next
    finally:
        for n in range(plan.wanted_count, plan.noted_count):
            if step == NULL:
                _pass_over(plan, plan.noted[n], <Node>flat.nodes[plan.noted[n]])
            Py_XDECREF(flat.nodes[plan.noted[n]])
    _spare = space


cdef int _ready_chain(Plan plan, Step* step) except -2:
    """How many steps to run in bands from this one, or 0. -1 if Python code has run, so that this must be asked again.

    A kernel is tried on its inputs, and Ctrl-C cannot end a chain. So those steps run one by one.
    """
    cdef int length = blocks.chain_length(&plan.steps, step, policy.workers()) if blocks.may_be_chained(&plan.steps, step) else 0
    cdef Groups* groups
    cdef double work = 0
    for _ in range(length):
        if policy.is_due(step):
            policy.review(plan, step)
            return -1
        groups, work, step = _groups_of(step), work + step.work, step.next
        for n in range(0 if groups == NULL or policy.force is not None else groups.count):
            if groups.groups[n].kernel.state == UNTRIED:
                return 0
    return length if work < _LONGEST_CHAIN_WORK else 0


cdef inline void _pass_over(Plan plan, int number, Node node) noexcept:
    if node.tag != LEAF_NODE:
        node.computed, node.site = BY_NUMPY, None
        if plan.steps.graph.vertices[number].flags & IS_NAMED:
            node.passed_over, node.number_there = plan.history, number


cdef _call(Node node):
    cdef double start = blocks.now()
    site = node.site
    buffer, errors = library.computed(node)
    if errors and site is not None:
        _errors.append((node.serial, site, node.kind, node.data, errors))
    node.settle(buffer)
    if watching:
        observers.report_seconds("interpreter", "NumPy computes it whole", blocks.now() - start)


cdef inline char* _memory(Buffer buffer) except? NULL:
    host = buffer.host if buffer.queue is None and buffer.host is not None else buffer.on_host()
    return <char*>cnp.PyArray_DATA(<cnp.ndarray>host)


cdef Buffer _memory_for(Plan plan, Output* output, Flat flat, Workspace space):
    """An output's buffer, with the elements that its step leaves alone."""
    cdef Vertex* own = plan.steps.graph.vertices + output.vertex
    cdef Buffer buffer
    if output.donor >= 0 or (output.predecessor >= 0 and space.is_in_use[output.predecessor]):
        buffer = _buffer_of(output.predecessor if output.donor < 0 else output.donor, flat, space)
        buffer.for_writing()
        return buffer
    if output.remainder < 0 or plan.steps.graph.vertices[output.remainder].flags & IS_BLANK:
        return buffers.on_host(bytes_of(own))
    cdef Node base = <Node>flat.nodes[output.remainder]
    cdef bint is_constant = base.tag == FILL_NODE
    if is_constant and (<Axes*>own.detail).size < own.shape.size // 64 and not any((<object>base.operands[0]).tobytes()):
        # Pages that nobody touches then take no memory.
        return buffers.adopt(np.zeros(bytes_of(own), np.uint8))
    buffer = buffers.on_host(bytes_of(own))
    cdef char* source = value_of_scalar(base.operands[0]) if is_constant else _memory(<Buffer>base.data)
    blocks.copy(_memory(buffer), source, 0 if is_constant else own.itemsize, own.shape.size, own.itemsize, policy.workers())
    return buffer


cdef _sweep(Plan plan, Step* first, int length, Flat flat, Workspace space):
    """One step, or a chain of so many."""
    cdef int held = 0, vertex, outcome
    cdef Step* step = first
    cdef Buffer buffer
    try:
        for number in range(length):
            for n in range(step.output_count):
                buffer, vertex = _memory_for(plan, step.outputs + n, flat, space), step.outputs[n].vertex
                # Settling one output may drop the last hold on another.
                Py_INCREF(buffer)
                Py_INCREF(<object>flat.nodes[vertex])
                space.buffers[vertex], held = <PyObject*>buffer, held + 1
            _find_addresses(plan, step, space.addresses + number * plan.steps.most_slots, flat, space, length > 1)
            step = step.next
        if length == 1 and first.work < _WORTH_TIMING and not watching and policy.force is None:
            first.seconds += _SHORT_STEP
            outcome = blocks.sweep(&plan.steps, first, space.addresses, flat.watched, space.errors, max(policy._available, 1), _groups_of(first), False)
        else:
            outcome = _timed(plan, first, length, flat, space)
        if outcome & USED_KERNELS:
            totals.launches += 1
        try:
            if outcome & HAS_ERRORS:
                _collect_errors(plan, first, length, flat, space)
        finally:
            step = first
            for _ in range(length):
                for n in range(step.output_count):
                    if step.outputs[n].vertex != step.ending or not outcome & IS_TIED:
                        (<Node>flat.nodes[step.outputs[n].vertex]).settle(<Buffer>space.buffers[step.outputs[n].vertex])
                step = step.next
        if outcome & IS_TIED:
            _leave_to_numpy(<Node>flat.nodes[first.ending])
    finally:
        if length > 1:
            memset(space.is_in_use, 0, flat.graph.count)
        step = first
        while held:
            for n in range(min(step.output_count, held)):
                vertex, held = step.outputs[n].vertex, held - 1
                Py_XDECREF(space.buffers[vertex])
                Py_XDECREF(flat.nodes[vertex])
                space.buffers[vertex] = NULL
            step = step.next
    if space.interruption is not None:
        raise space.interruption


cdef inline _find_addresses(Plan plan, Step* step, char** addresses, Flat flat, Workspace space, bint is_chained):
    cdef Slot* slot
    for n in range(step.slot_count):
        slot = step.slots + n
        if slot.vertex < 0:
            addresses[n] = value_of_scalar(flat.scalars[~slot.vertex])
            continue
        addresses[n], space.is_in_use[slot.vertex] = _memory(_buffer_of(slot.vertex, flat, space)), is_chained
        if slot.anchor >= 0:
            addresses[n] += flat.anchors[slot.anchor] * plan.steps.graph.vertices[slot.vertex].itemsize


cdef _leave_to_numpy(Node extreme):
    """The rest of the graph is then planned anew."""
    global _evaluations
    _evaluations += 1
    if extreme.tag != LEAF_NODE:
        extreme.data = interned(extreme.data._replace(in_numpy=True))


cdef inline Buffer _buffer_of(int vertex, Flat flat, Workspace space):
    if space.buffers[vertex] != NULL:
        return <Buffer>space.buffers[vertex]
    assert (<Node>flat.nodes[vertex]).tag == LEAF_NODE
    return <Buffer>(<Node>flat.nodes[vertex]).data


cdef inline Groups* _groups_of(Step* step) except? NULL:
    return NULL if step.tiers == NULL or settings.rules_out_kernels() else &(<Tiers>step.tiers).grouping.groups


cdef int _timed(Plan plan, Step* step, int length, Flat flat, Workspace space) except -1:
    cdef double start = blocks.now(), work = 0
    # Amid work that NumPy does on this thread, a modest array is better left in this core's cache.
    cdef int workers = 1 if policy.pause > 0 and step.work < _MODEST_WORK else policy.workers_at(start), outcome
    policy.pause -= _CALLS_OF_A_STEP
    cdef bint is_forced = policy.force is not None, uses_none = is_forced and not policy.force()
    cdef Groups* groups[LONGEST_CHAIN_OF_STEPS]
    cdef Step* each = step
    for n in range(length):
        groups[n], work, each = NULL if uses_none else _groups_of(each), work + each.work, each.next
    # A signal's handler may evaluate this very step, and so free its inputs.
    cdef list inputs = _buffers_of(step, flat, space) if blocks.may_be_interrupted(step) else None
    if length > 1:
        outcome = blocks.sweep_chain(&plan.steps, step, space.addresses, flat.watched, space.errors, groups, is_forced)
    else:
        outcome = blocks.sweep(&plan.steps, step, space.addresses, flat.watched, space.errors, workers, groups[0], is_forced)
    cdef double seconds = blocks.now() - start
    totals.fused_seconds, each = totals.fused_seconds + seconds, step
    for _ in range(length):
        each.seconds, each = each.seconds + seconds * (each.work / work if length > 1 else 1), each.next
    try:
        if watching and outcome & USED_KERNELS:
            observers.report_seconds("launch", "", seconds)
        elif watching:
            observers.report_seconds("interpreter", tier_of(step).partition(": ")[2], seconds)
    except BaseException as error:
        space.interruption = error
    return outcome


cdef list _buffers_of(Step* step, Flat flat, Workspace space):
    return [None if step.slots[n].vertex < 0 else _buffer_of(step.slots[n].vertex, flat, space) for n in range(step.slot_count)]


cdef _collect_errors(Plan plan, Step* step, int length, Flat flat, Workspace space):
    cdef Node node
    for _ in range(length):
        for n in range(step.member_count):
            vertex = step.members[n]
            errors = space.errors[vertex] | space.errors[plan.steps.fates[vertex].twin]
            if errors:
                node = <Node>flat.nodes[vertex]
                if node.site is not None and errors & node.site.handling.watched:
                    _errors.append((node.serial, node.site, node.kind, node.data, errors))
        step = step.next
    memset(space.errors, 0, flat.graph.count)


cdef warn():
    """Give the warnings of the work so far. That may run any code, so no plan is in progress."""
    if _errors:
        found = _errors[:]
        del _errors[:]
        float_warnings.give(found)
