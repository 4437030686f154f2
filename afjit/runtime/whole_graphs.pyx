# cython: infer_types=True
"""When kernels are asked for, those of the whole graph stand in for all the steps of its plan.

They use the device's functions and its order of sums, and so are always waited for.
"""

cimport cython

from afjit.base.settings cimport Settings
from afjit.interpreter cimport operations
from afjit.ir.flatten cimport IS_NAMED, Flat
from afjit.ir.node cimport BY_DEVICE, BY_NUMPY, LEAF_NODE, MAP_NODE, REDUCE_NODE, SCAN_NODE, Node
from afjit.plan cimport plans
from afjit.plan.plans cimport History, Plan, Step
from afjit.runtime cimport execution, launching
from afjit.runtime.launching cimport Executable

from functools import partial

from afjit.base import settings as _settings
from afjit.base.counters import count_fallback
from afjit.ir.flatten import flatten
from afjit.ir.ops import has_numpys_bits
from afjit.runtime.policy import policy
from afjit.runtime.queue import opened

cdef Settings settings = _settings.settings

cdef enum:
    # Below so many elements a launch takes as long as its kernel.
    WORTH_A_VARIANT = 1 << 16
    # Below the work of so many additions, a launch takes longer than fast math saves.
    WORTH_A_LAUNCH = 2_500_000
    LONG_SUM = 64


@cython.final
cdef class Kernels:
    cdef object graph, anchors, variant
    #: An `Executable`, or why there is none; and what it was built for.
    cdef object built
    cdef tuple built_for
    #: The graph has come with other offsets than its first; and other bits would make it no faster.
    cdef bint moving, gains_nothing


cdef bint _is_long_sum(Node node) noexcept:
    """NumPy's order costs nothing then, and a sweep needs no launch."""
    return node.tag == SCAN_NODE or (<Node>node.operands[0]).size >= LONG_SUM * node.size


cdef Kernels _kernels_of(Plan plan, Flat flat):
    cdef Kernels kernels = plan.history.kernels
    cdef Node node
    if kernels is None:
        kernels = Kernels()
        kernels.graph, kernels.gains_nothing = flat.described(), True
        for node in flat.bindings().nodes:
            if node.tag == MAP_NODE:
                kernels.gains_nothing &= bool(has_numpys_bits(node.data))
            elif node.tag == REDUCE_NODE or node.tag == SCAN_NODE:
                kernels.gains_nothing &= node.dtype.kind not in "fc" or node.data.op.name not in ("add", "multiply") or _is_long_sum(node)
        plan.history.kernels = kernels
    # Looking for errors makes a kernel several times longer to compile, so it waits until they matter.
    if flat.watched and not kernels.graph.watches:
        kernels.graph, kernels.built_for = kernels.graph._replace(watches=True), None
    return kernels


cdef bint is_suitable(Plan plan, Flat flat) except -1:
    if plan.is_custom or flat.computed == BY_DEVICE:
        return True
    if flat.computed == BY_NUMPY or plan.work < settings.host_below or settings.rules_out_kernels():
        return False
    return not (settings.asks_only_for_fast_math() and (_work_of(plan, flat) < WORTH_A_LAUNCH or _kernels_of(plan, flat).gains_nothing))


cdef double _work_of(Plan plan, Flat flat) except -1:
    cdef double work = 0
    if not plan.is_made:
        plan.make(flat, operations.compiled)
    cdef Step* step = plan.steps.steps
    while step != NULL:
        work, step = work + (WORTH_A_LAUNCH if step.is_call else step.work), step.next
    return work


cdef tuple _request(Plan plan, Kernels kernels):
    return settings.backend, settings.device, settings.fast_math, plan.history.changes, kernels.moving


cdef bint _is_built(Plan plan, Kernels kernels, list anchors) except -1:
    """Whether what was built fits the settings, and the offsets of this evaluation."""
    cdef Executable executable
    if type(kernels.built) is Executable:
        executable = <Executable>kernels.built
        for anchor in executable.recipe.fixed:
            kernels.moving |= bool(anchors[anchor] != executable.recipe.anchors[anchor])
        if executable.device is not executable.queue.device:
            return False
    return kernels.built_for == _request(plan, kernels)


cdef _wanted(History history):
    return frozenset([number for number, wanted in enumerate(history.wanted) if wanted])


def _built(graph, queue, fast_math, wanted, moving):
    # Many programs never need the planner's kernel half, which is slow to import.
    from afjit.kernels import builder

    found = builder.build(graph, builder.Request(fast_math, wanted, moving), queue.kernels, queue.device)
    return found if type(found) is str else Executable(found[0], queue, found[1])


cdef bint run(Plan plan, Flat flat) except -1:
    """False if the rest of the graph has to run in the interpreter."""
    cdef Kernels kernels = _kernels_of(plan, flat)
    cdef list anchors = [flat.anchors[n] for n in range(flat.anchor_count)]
    execution.note_wanted(plan, flat)
    bindings, queue = flat.bindings(), None
    while not _is_built(plan, kernels, anchors):
        queue, request = opened(settings.backend, settings.device), _request(plan, kernels)
        kernels.built = queue and _built(kernels.graph, queue, settings.fast_math, _wanted(plan.history), kernels.moving)
        kernels.built_for = request
    if type(kernels.built) is not Executable:
        if plan.is_custom:
            raise TypeError("An op from afjit.elementwise is OpenCL C, so NumPy cannot run this work.")
        if kernels.built is not None:
            queue = opened(settings.backend, settings.device)
            count_fallback(kernels.built, f"{queue.backend.name} on {queue.device.name} has no {kernels.built}")
        return False
    try:
        if settings.verify:
            from afjit.runtime.verification import run_verified

            run_verified(kernels.graph, bindings, partial(_launch, plan, kernels, bindings), _evaluate_alone)
        else:
            _launch(plan, kernels, bindings)
    except MemoryError:
        if plan.is_custom:
            raise
        return False
    return True


def _launch(Plan plan, Kernels kernels, bindings):
    cdef Executable executable = kernels.built
    cdef Node node
    if plan.work >= WORTH_A_VARIANT:
        if kernels.variant is None or kernels.variant.general is not executable:
            from afjit.runtime.variants import Variant

            build = partial(_built, queue=executable.queue, fast_math=settings.fast_math, wanted=_wanted(plan.history), moving=kernels.moving)
            kernels.variant = Variant(executable, kernels.graph, bindings.scalars, build)
        executable = kernels.variant.choose(bindings, plan.work)
    for number in executable.recipe.passed_over:
        node = bindings.nodes[number]
        node.computed = BY_DEVICE
        if kernels.graph.vertices[number].external:
            node.passed_over, node.number_there = plan.history, number
    node = None
    policy.has_remote_memory |= not executable.queue.shares_memory
    launching.run(executable, bindings)


def _evaluate_alone(Node root):
    cdef Flat flat = flatten([root])
    cdef Plan plan = plans.plan_for(flat, NULL)
    verifying, settings.verify = settings.verify, False
    try:
        return run(plan, flat)
    finally:
        settings.verify = verifying


def request_for(Flat flat not None):
    cdef Plan plan = plans.plan_for(flat, NULL)
    cdef Kernels kernels = _kernels_of(plan, flat)
    return kernels.graph._replace(watches=kernels.graph.watches and not settings.fast_math), _wanted(plan.history), kernels.moving, is_suitable(plan, flat), plan.is_custom
