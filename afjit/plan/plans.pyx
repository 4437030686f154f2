# cython: infer_types=True, boundscheck=False, wraparound=False
"""The cache of plans, by the structure of their graphs."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.string cimport memcpy, memset

from afjit.ir.flatten cimport IS_NAMED, IS_ROOT, IS_WANTED, Flat, Graph, Vertex, hash_of, same_graph
from afjit.ir.node cimport (
    CALL_NODE, GATHER_NODE, LEAF_NODE, MAP_NODE, REDUCE_NODE, SCAN_NODE, UPDATE_NODE, VIEW_NODE, Node, is_node,
)

from afjit.plan import description

cdef extern from "plan/stretching.h":
    npy_intp worth_donating
    int make_steps(Steps* plan, const char* wanted, bint keeps_named)
    void free_arena(Arena* arena)
    npy_uint64 hash_of_outline(const Graph* graph)
    bint same_outline(const Graph* a, const Graph* b)
    bint is_elastic(const Steps* plan)
    bint stretch(Steps* plan, const Graph* graph)

cnp.import_array()

cdef enum:
    # A graph's hash picks one of so many sets, and each set holds so many plans.
    SETS = 256
    WAYS = 4
    # So many runs of a graph store each value that has a name. Later ones store those that turn
    # out to be needed again.
    CAUTIOUS_RUNS = 2
    # After so many new plans, those used longest ago are dropped until all fit in so many bytes.
    NEW_PLANS = 32
    MOST_BYTES = 3 << 20
    # But those of the last 32 evaluations stay, whatever their size.
    RECENT = 6

cdef list _plans = [None] * (SETS * WAYS)
#: By the hash of an outline, which is a graph without the lengths of its first axes: its latest plan.
cdef list _by_outline = [None] * (SETS * WAYS)
cdef Py_ssize_t _arrivals = 0
cdef Py_ssize_t _clock = 0


cdef class Compiled:
    """What keeps an `Operation` alive."""


@cython.final
cdef class History:
    """What has been learnt of one graph. It outlives the plans that it makes out of date."""

    cdef void want(self, int number) noexcept:
        """A value was needed after all, so the graph will store it from now on."""
        self.changes += not self.wanted[number]
        self.wanted[number] = True


@cython.final
cdef class Plan:
    def __dealloc__(self):
        free_arena(&self.steps.arena)
        PyMem_Free(self.steps.graph.vertices)

    cdef make(self, Flat flat, Compiler compiler):
        """Make the steps. A graph that only ever runs as one set of kernels needs none."""
        cdef Compiled compiled
        cdef int count = self.steps.graph.count
        for number in range(count):
            if self.steps.graph.vertices[number].kind in (MAP_NODE, REDUCE_NODE, SCAN_NODE):
                compiled = compiler(<Node>flat.nodes[number])
                if compiled is not None:
                    self.steps.operations[number], self.kept[3 * number + 2] = compiled.operation, compiled
        self.steps.steps = NULL
        if make_steps(&self.steps, self.history.wanted, self.keeps_named):
            raise MemoryError
        self.noted_count = self.wanted_count
        for number in range(count):
            if self.steps.fates[number].passed_over:
                self.noted[self.noted_count] = number
                self.noted_count += 1
        self.is_made, self.is_elastic = True, is_elastic(&self.steps)

    cdef bint is_current(self) noexcept:
        return self.changes == self.history.changes and not (self.keeps_named and self.has_named and self.history.runs >= CAUTIOUS_RUNS)

    cdef void keep_key(self, Flat flat) noexcept:
        """The key holds the addresses of the nodes' shapes and data."""
        cdef Node node
        self.work = 0
        for number in range(flat.graph.count):
            node = <Node>flat.nodes[number]
            self.kept[3 * number] = node.geometry
            if node.tag == LEAF_NODE:
                continue
            self.kept[3 * number + 1], self.work = node.data, max(self.work, node.size)
            if node.count and is_node(node.operands[0]) and node.tag != VIEW_NODE:
                self.work = max(self.work, (<Node>node.operands[0]).size)

    cdef bint take_sizes(self, Flat flat, Compiler compiler) except -1:
        """Of a graph with the same outline. False, with nothing changed, if they do not suit the steps."""
        cdef list folds = []
        cdef Compiled compiled
        cdef int number
        for number in range(flat.graph.count):
            if flat.graph.vertices[number].kind in (REDUCE_NODE, SCAN_NODE):
                compiled = compiler(<Node>flat.nodes[number])
                if (compiled is None) != (self.steps.operations[number] == NULL):
                    return False
                if compiled is not None:
                    folds.append((number, compiled))
        if not stretch(&self.steps, &flat.graph):
            return False
        for number, compiled in folds:
            self.steps.operations[number], self.kept[3 * number + 2] = compiled.operation, compiled
        self.keep_key(flat)
        return True

    cdef describe(self, Step* step):
        cdef Piece* piece = step.pieces
        cdef list shapes = []
        while piece != NULL:
            shapes.append(tuple([piece.shape[n] for n in range(piece.rank)]))
            piece = piece.next
        return description.Step(
            step.is_call,
            tuple([step.slots[n].vertex for n in range(step.slot_count)]),
            tuple([
                description.Output(
                    step.outputs[n].vertex, step.outputs[n].donor, self.steps.fates[step.outputs[n].vertex].reason.decode()
                )
                for n in range(step.output_count)
            ]),
            tuple(sorted([step.members[n] for n in range(step.member_count)])),
            tuple(shapes),
        )


cdef Plan _new_plan(Flat flat, History history):
    cdef Plan plan = Plan.__new__(Plan)
    cdef Graph* graph = &plan.steps.graph
    cdef int count = flat.graph.count
    cdef Vertex* vertex
    cdef Node node
    graph.count, graph.operand_count = count, flat.graph.operand_count
    graph.vertices = <Vertex*>PyMem_Calloc(1, count * (sizeof(Vertex) + 16) + graph.operand_count * sizeof(int))
    if graph.vertices == NULL:
        raise MemoryError
    plan.steps.operations = <const Operation**>(graph.vertices + count)
    plan.noted = <int*>(plan.steps.operations + count)
    graph.operands = plan.noted + 2 * count
    memcpy(graph.vertices, flat.graph.vertices, count * sizeof(Vertex))
    memcpy(graph.operands, flat.graph.operands, graph.operand_count * sizeof(int))
    if history is None:
        history = History.__new__(History)
        history.wanted = bytearray(count)
    plan.history, plan.changes, plan.keeps_named = history, history.changes, history.runs < CAUTIOUS_RUNS
    plan.kept = [None] * (3 * count)
    plan.keep_key(flat)
    for number in range(count):
        vertex, node = graph.vertices + number, <Node>flat.nodes[number]
        if vertex.kind in (MAP_NODE, GATHER_NODE, UPDATE_NODE):
            plan.has_named |= vertex.flags & (IS_NAMED | IS_ROOT) == IS_NAMED
            plan.is_custom |= vertex.kind == MAP_NODE and node.data.op.host is None
        if vertex.flags & IS_WANTED:
            plan.noted[plan.wanted_count] = number
            plan.wanted_count += 1
    return plan


cdef History _copy_of(History history):
    cdef History copy = History.__new__(History)
    copy.wanted, copy.runs = bytearray(history.wanted), history.runs
    return copy


cdef void _drop(Py_ssize_t place) noexcept:
    cdef Plan plan = <Plan>_plans[place]
    _plans[place] = None
    if plan is not None and _by_outline[plan.outline] is plan:
        _by_outline[plan.outline] = None


cdef void _put(Plan plan, Py_ssize_t place) noexcept:
    if _plans[plan.place] is plan:
        _drop(plan.place)
    _drop(place)
    _plans[place] = _by_outline[plan.outline] = plan
    plan.place = place


cdef void _make_room() noexcept:
    cdef Py_ssize_t ages[64]
    cdef Py_ssize_t total = 0, oldest = 0
    memset(ages, 0, sizeof(ages))
    for plan in _plans:
        if plan is not None:
            ages[_age_of(<Plan>plan)] += (<Plan>plan).steps.arena.bytes + (<Plan>plan).steps.graph.count * 3 * sizeof(Vertex)
    while oldest < 63 and (total + ages[oldest] <= MOST_BYTES or oldest < RECENT):
        total, oldest = total + ages[oldest], oldest + 1
    for place in range(SETS * WAYS):
        if _plans[place] is not None and _age_of(<Plan>_plans[place]) >= oldest:
            _drop(place)


cdef inline int _age_of(Plan plan) noexcept:
    """The logarithm of the evaluations since its last use."""
    cdef Py_ssize_t since = _clock - plan.last_used
    cdef int age = 0
    while since >> age:
        age += 1
    return age


cdef Plan plan_for(Flat flat, Compiler compiler):
    """With a `compiler`, the plan of a graph with other sizes may be given these. None may be in use then."""
    global _clock, _arrivals
    cdef npy_uint64 hash = hash_of(&flat.graph)
    cdef Py_ssize_t first = hash % SETS * WAYS, oldest = first, age = _clock
    cdef History history = None
    cdef Plan plan
    _clock += 1
    for place in range(first, first + WAYS):
        plan = <Plan>_plans[place]
        if plan is None or plan.last_used < age:
            oldest, age = place, -1 if plan is None else plan.last_used
        if plan is not None and plan.hash == hash and same_graph(&plan.steps.graph, &flat.graph):
            history, oldest = plan.history, place
            if plan.is_current():
                plan.last_used = _clock
                return plan
            break
    cdef Py_ssize_t outline = hash_of_outline(&flat.graph) % (SETS * WAYS)
    plan = <Plan>_by_outline[outline]
    if history is None and plan is not None and plan.history.kernels is None and same_outline(&plan.steps.graph, &flat.graph):
        if plan.is_current() and same_graph(&plan.steps.graph, &flat.graph):
            plan.hash, plan.last_used = hash, _clock
            _put(plan, oldest)
            return plan
        if plan.is_current() and plan.is_elastic and compiler != NULL and plan.take_sizes(flat, compiler):
            plan.last_used = _clock
            return plan
        history = _copy_of(plan.history)
    plan = _new_plan(flat, history)
    plan.hash, plan.outline, plan.last_used, _arrivals = hash, outline, _clock, _arrivals + 1
    _put(plan, oldest)
    if not _arrivals % NEW_PLANS:
        _make_room()
    return plan


def count():
    return len(_plans) - _plans.count(None)


def forget(npy_intp donate_from=-1):
    global worth_donating
    before = worth_donating
    _plans[:] = _by_outline[:] = [None] * len(_plans)
    worth_donating = before if donate_from < 0 else donate_from
    return before
