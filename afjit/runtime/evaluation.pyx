# cython: infer_types=True, boundscheck=False, wraparound=False
"""`eval_nodes`: flatten the graph, look its plan up, and run its steps."""

from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS

from afjit.base.settings cimport Settings
from afjit.interpreter cimport operations
from afjit.ir.flatten cimport Flat, flatten_roots
from afjit.ir.node cimport BY_DEVICE, BY_NUMPY, LEAF_NODE, Node, is_node
from afjit.plan cimport plans
from afjit.plan.plans cimport Plan, Step
from afjit.runtime cimport execution, launching, whole_graphs
from afjit.runtime.policy cimport Policy, tier_of

from afjit.base import settings as _settings, threads
from afjit.runtime import policy as _policy

cdef Settings settings = _settings.settings
cdef Policy policy = _policy.policy
cdef object _acquire = threads.lock.acquire, _release = threads.lock.release
#: A library call may start an evaluation inside another, which then needs its own.
cdef Flat _spare = None
cdef int _nesting = 0


cdef evaluate(Node root):
    """Compute one node, for the host to read."""
    cdef PyObject* roots = <PyObject*>root
    if settings.asks_for_kernels():
        return eval_nodes([root], True)
    _acquire()
    try:
        _evaluate(&roots, 1, False)
    finally:
        _release()
    execution.warn()


cpdef eval_nodes(roots, bint to_read=False, bint kernels=False):
    cdef list given = list(roots), first
    kernels |= settings.asks_for_kernels()
    _acquire()
    try:
        if to_read and kernels:
            first = _last_large(given)
            _evaluate(PySequence_Fast_ITEMS(first), len(first), kernels)
        _evaluate(PySequence_Fast_ITEMS(given), len(given), kernels)
    finally:
        _release()
    execution.warn()


cdef _evaluate(PyObject** roots, int count, bint kernels):
    global _nesting
    _nesting += 1
    try:
        _plan_and_run(roots, count, kernels)
    finally:
        _nesting -= 1


cdef inline _plan_and_run(PyObject** roots, int count, bint kernels):
    global _spare
    cdef Flat flat = Flat() if _spare is None else _spare
    cdef Plan plan
    cdef list first
    cdef bint device_fits = True
    _spare = None
    launching.recover()
    # A turn is repeated if something else has evaluated a part of the graph in the meantime.
    while flatten_roots(flat, roots, count):
        plan = plans.plan_for(flat, operations.compiled) if _nesting == 1 else plans.plan_for(flat, NULL)
        if device_fits and (kernels or plan.is_custom or flat.computed & BY_DEVICE):
            first = _computed_before(flat, roots, count)
            if first:
                _evaluate(PySequence_Fast_ITEMS(first), len(first), kernels and (<Node>first[0]).computed == BY_DEVICE)
                continue
            if whole_graphs.is_suitable(plan, flat):
                device_fits = whole_graphs.run(plan, flat)
                continue
        if not plan.is_made:
            plan.make(flat, operations.compiled)
        execution.run(plan, flat)
    _spare = flat


cdef list _computed_before(Flat flat, PyObject** roots, int count):
    """Values to compute first, with the arithmetic that has computed them once without storing."""
    cdef Node reader
    cdef dict found = {}
    if not flat.computed:
        return None
    for number in range(flat.graph.count):
        reader = <Node>flat.nodes[number]
        for n in range(0 if reader.computed else reader.count):
            if is_node(reader.operands[n]) and (<Node>reader.operands[n]).computed:
                found[<object>reader.operands[n]] = None
    for n in range(count if flat.computed == BY_DEVICE | BY_NUMPY else 0):
        if (<Node>roots[n]).computed:
            found[<object>roots[n]] = None
    return [node for node in found if (<Node>node).computed == (BY_NUMPY if flat.computed & BY_NUMPY else BY_DEVICE)]


cdef list _last_large(list roots):
    """The large roots, and under the small ones the first nodes that have a large operand.

    The host does the small work that follows those, which is not worth a kernel of its own kind.
    """
    cdef list small = [], found = []
    cdef Node node
    for node in roots:
        (small if node.tag != LEAF_NODE and node.size < settings.host_below else found).append(node)
    seen = set(small)
    for node in small:
        args = [arg for arg in node.args if type(arg) is Node]
        if any([arg.size >= settings.host_below for arg in args]):
            found.append(node)
        else:
            small += [arg for arg in args if (<Node>arg).tag != LEAF_NODE and arg not in seen]
            seen.update(args)
    return found


def steps_for(Flat flat not None):
    cdef Plan plan = plans.plan_for(flat, NULL)
    if not plan.is_made:
        plan.make(flat, operations.compiled)
    cdef Step* step = plan.steps.steps
    cdef list found = []
    while step != NULL:
        found.append((plan.describe(step), tier_of(step)))
        step = step.next
    return found
