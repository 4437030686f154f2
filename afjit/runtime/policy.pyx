# cython: infer_types=True, boundscheck=False, wraparound=False, cdivision=True
"""Which work is lazy, on how many threads it runs, and in which tier each step does.

The tiers give the same bits, so the choice between them is free, and goes by the clock. A group
of pieces stays in the interpreter until its kernel is ready and has been measured to be faster.
"""

cimport cython

from afjit.base.settings cimport Settings
from afjit.interpreter cimport blocks
from afjit.interpreter.groups cimport FASTER, NO_FASTER, NO_KERNEL, OTHER_BITS, UNTRIED, Grouping, grouping_of
from afjit.ir.node cimport MAP_NODE, VIEW_NODE
from afjit.plan.plans cimport Plan, Step
from afjit.runtime.choices cimport Choice

import marshal

from afjit.base import settings as _settings, threads

cdef Settings settings = _settings.settings

cdef enum:
    MAX_CHOICES = 2048
    MOST_CREDIT = 1000
    SHORTEST_PAUSE = 2000

#: In seconds. A step is first reviewed when it has taken the first, and then after each second one.
cdef double _FIRST_REVIEW = 2e-4, _REVIEW = 1e-3
#: The disk cache is asked for a group that has taken the first, once all have taken the second.
cdef double _WORTH_A_LOOK = 2e-4, _WORTH_THE_CACHE = 0.01
#: A guess at the time of a float addition, and the most that the count of threads is out of date.
cdef double _ADDITION = 1e-10, _RECOUNT = 0.01
#: In microseconds: what an evaluation and a new plan cost, and what fusing saves for each view and
#: for each element of each operation.
cdef double _EVALUATION = 2.5, _PLANNING = 15, _VIEW = 0.4, _ELEMENT = 3.5e-4


@cython.final
cdef class Tiers:
    """A step's groups, with the choice for each and its share of the step's time."""


@cython.final
cdef class Policy:
    def __init__(self):
        # From so many elements, recording an operation natively costs less than fusing it saves.
        self.choices, self.least_fused, self.credit, self._next_pause = {}, 1000, MOST_CREDIT, SHORTEST_PAUSE

    cpdef Py_ssize_t fuse_from(self) noexcept:
        return self.least_fused if settings.host_below_is_default and self.pause <= 0 else settings.host_below

    cdef void weigh_small(self, Plan plan) noexcept:
        """Small work loses by being lazy if it is read after each operation, or keeps needing new
        plans. It is then left to NumPy for a while, and for longer each time."""
        cdef double gain = -_EVALUATION - (0 if plan.runs else _PLANNING + plan.steps.graph.count)
        if self.credit > MOST_CREDIT:
            return
        for number in range(plan.steps.graph.count):
            vertex = plan.steps.graph.vertices + number
            gain += _VIEW if vertex.kind == VIEW_NODE else _ELEMENT * vertex.shape.size if vertex.kind >= MAP_NODE else 0
        self.credit = min(self.credit + gain, MOST_CREDIT)
        if self.credit == MOST_CREDIT:
            self._next_pause = SHORTEST_PAUSE
        elif self.credit < 0:
            self.credit, self.pause = MOST_CREDIT / 10, self._next_pause
            self._next_pause = min(4 * self._next_pause, 128 * SHORTEST_PAUSE)

    cdef int workers(self) except -1:
        return self.workers_at(blocks.now())

    cdef int workers_at(self, double now) except -1:
        if settings.pool_threads or settings.threads is not None:
            return min(settings.pool_threads or settings.threads, 64)
        if now - self._counted_at > _RECOUNT or not self._available:
            self._available, self._counted_at = threads.for_sweeps(), now
        return self._available

    cdef bint is_due(self, Step* step) noexcept:
        """A large step is reviewed before its first run, which may be its only one."""
        if step.tiers != NULL:
            return step.seconds > _REVIEW
        is_hot = step.seconds + step.work * _ADDITION > _FIRST_REVIEW or self.force is not None
        return is_hot and step.size > 0 and not settings.rules_out_kernels()

    cdef review(self, Plan plan, Step* step):
        """Share out a step's time among its groups, and find kernels for those that are hot."""
        cdef double seconds = step.seconds or step.work * _ADDITION
        cdef Tiers tiers = self._tiers_for(plan, step) if step.tiers == NULL else <Tiers>step.tiers
        cdef Choice choice
        step.seconds, self._reviewed = 0, self._reviewed + seconds
        for choice, share in zip(tiers.choices, tiers.shares):
            choice.spent += seconds * <double>share
            if choice.obstacle is not None or choice.spent < choice.next_look:
                continue
            if choice.kernel.state == FASTER or choice.kernel.state == NO_FASTER:
                choice.kernel.state, choice.next_look = UNTRIED, 4 * choice.spent + _WORTH_THE_CACHE
            elif choice.kernel.state == NO_KERNEL and (
                self.force is not None or (self._reviewed > _WORTH_THE_CACHE and choice.spent > _WORTH_A_LOOK * <double>share)
            ):
                from afjit.runtime import step_kernels

                step_kernels.consider(choice, self.force is not None)
                choice.next_look = choice.spent + max(choice.spent / 8, 4 * _REVIEW * <double>share)

    cdef Tiers _tiers_for(self, Plan plan, Step* step):
        cdef Tiers tiers = Tiers()
        cdef Choice choice
        tiers.grouping = grouping_of(&plan.steps, step, blocks.value_to_fold(&plan.steps, step))
        total = sum(tiers.grouping.weights)
        tiers.choices, tiers.shares = [], [weight / total for weight in tiers.grouping.weights]
        for form in tiers.grouping.forms:
            # Later versions of the format note which objects are the same, and that varies.
            packed = marshal.dumps(form, 2)
            choice = self.choices.get(packed)
            if choice is None:
                if len(self.choices) >= MAX_CHOICES:
                    self.choices.clear()
                choice = self.choices[packed] = Choice(packed, sum([len(code) for code, _ in form[3]]))
            tiers.grouping.groups.groups[len(tiers.choices)].kernel = &choice.kernel
            tiers.choices.append(choice)
        tiers.grouping.forms = None
        plan.kept.append(tiers)
        step.tiers = <void*>tiers
        return tiers


cdef str tier_of(Step* step):
    """Of a step's costliest group."""
    if step.is_call:
        return "NumPy: no sweep has a loop for it"
    if settings.rules_out_kernels():
        return "interpreter: the settings rule out kernels"
    cdef Tiers tiers = None if step.tiers == NULL else <Tiers>step.tiers
    cdef Choice choice = None if tiers is None else tiers.choices[tiers.shares.index(max(tiers.shares))]
    if choice is not None and choice.obstacle is not None:
        return f"interpreter: {choice.obstacle}"
    if choice is None or (choice.kernel.state == NO_KERNEL and not choice.is_requested):
        return "interpreter: it has not taken long enough to pay for a kernel"
    if choice.kernel.state == OTHER_BITS:
        return "interpreter: the driver's kernel gave other bits"
    if choice.kernel.state == NO_FASTER:
        return "interpreter: its kernel was no faster"
    return f"kernel: it saves {choice.kernel.saving:.0%}" if choice.kernel.saving > 0 else "interpreter: its kernel is on its way"


cdef Policy _policy = Policy()
policy = _policy
