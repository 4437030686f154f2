# cython: infer_types=True, boundscheck=False, wraparound=False
"""The cache of plans, by the structure of their graphs."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.string cimport memcpy

from afjit.ir.flatten cimport IS_NAMED, IS_ROOT, IS_WANTED, Flat, Graph, Vertex, hash_of, same_graph
from afjit.ir.node cimport (
    CALL_NODE, GATHER_NODE, LEAF_NODE, MAP_NODE, REDUCE_NODE, SCAN_NODE, UPDATE_NODE, VIEW_NODE, Node, is_node,
)

from afjit.plan import description

cdef extern from "plan/grouping.h":
    npy_intp worth_donating
    int make_steps(Steps* plan, const char* wanted, bint keeps_named)
    void free_arena(Arena* arena)

cnp.import_array()

cdef enum:
    # A graph's hash picks one of so many sets, and each set holds so many plans.
    SETS = 256
    WAYS = 4
    # So many runs of a graph store each value that has a name. Later ones store those that turn
    # out to be needed again.
    CAUTIOUS_RUNS = 2

cdef list _plans = [None] * (SETS * WAYS)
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
                    self.steps.operations[number] = compiled.operation
                    self.kept.append(compiled)
        self.steps.steps = NULL
        if make_steps(&self.steps, self.history.wanted, self.keeps_named):
            raise MemoryError
        self.noted_count = self.wanted_count
        for number in range(count):
            if self.steps.fates[number].passed_over:
                self.noted[self.noted_count] = number
                self.noted_count += 1
        self.is_made = True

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
    # The key holds the addresses of these.
    plan.kept = []
    for number in range(count):
        vertex, node = graph.vertices + number, <Node>flat.nodes[number]
        plan.kept.append(node.geometry)
        if vertex.kind == LEAF_NODE:
            continue
        plan.kept.append(node.data)
        plan.work = max(plan.work, node.size)
        if node.count and is_node(node.operands[0]) and vertex.kind != VIEW_NODE:
            plan.work = max(plan.work, (<Node>node.operands[0]).size)
        if vertex.kind in (MAP_NODE, GATHER_NODE, UPDATE_NODE):
            plan.has_named |= vertex.flags & (IS_NAMED | IS_ROOT) == IS_NAMED
            plan.is_custom |= vertex.kind == MAP_NODE and node.data.op.host is None
        if vertex.flags & IS_WANTED:
            plan.noted[plan.wanted_count] = number
            plan.wanted_count += 1
    return plan


cdef Plan plan_for(Flat flat):
    global _clock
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
            if plan.changes == history.changes and not (plan.keeps_named and plan.has_named and history.runs >= CAUTIOUS_RUNS):
                plan.last_used = _clock
                return plan
            break
    plan = _new_plan(flat, history)
    plan.hash, plan.last_used = hash, _clock
    _plans[oldest] = plan
    return plan


def count():
    return len(_plans) - _plans.count(None)


def forget(npy_intp donate_from=-1):
    global worth_donating
    before = worth_donating
    _plans[:] = [None] * len(_plans)
    worth_donating = before if donate_from < 0 else donate_from
    return before
