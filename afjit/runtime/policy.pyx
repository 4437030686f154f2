# cython: infer_types=True, boundscheck=False, wraparound=False, cdivision=True
"""Which work is lazy, on how many threads it runs, and in which tier each step does.

The tiers give the same bits, so the choice between them is free, and goes by the clock. A step
stays in the interpreter until its kernel is ready and has been measured to be faster.
"""

cimport cython

from afjit.base.settings cimport Settings
from afjit.interpreter cimport blocks
from afjit.ir.node cimport MAP_NODE, VIEW_NODE
from afjit.plan.plans cimport Plan, Step

from afjit.base import settings as _settings, threads
from afjit.ir.ops import has_numpys_bits

cdef Settings settings = _settings.settings

cdef enum:
    MAX_CHOICES = 256
    # The first run in a tier fills the caches with its code.
    WARMING = 1
    FEW_RUNS = 12
    UNDERFLOW = 4
    MOST_CREDIT = 1000
    SHORTEST_PAUSE = 2000

#: In seconds: a step shorter than two launches cannot gain from a kernel, and one that has taken
#: this long in all is worth a record. The count of threads is this old at most.
cdef double _TWO_LAUNCHES = 3e-6, _WORTH_A_RECORD = 5e-3, _RECOUNT = 0.01
#: In microseconds: what an evaluation and a new plan cost, and what fusing saves for each view and
#: for each element of each operation.
cdef double _EVALUATION = 2.5, _PLANNING = 15, _VIEW = 0.4, _ELEMENT = 3.5e-4


cdef double _median(double* samples, int count) noexcept:
    for end in range(1, count):
        for n in range(end, 0, -1):
            if samples[n] < samples[n - 1]:
                samples[n], samples[n - 1] = samples[n - 1], samples[n]
    return samples[count // 2]


@cython.final
cdef class Choice:
    def __init__(self, step, name):
        self.step, self.name, self.saving, self.obstacle = step, name, -1, _obstacle(step)

    cdef bint prefers_kernel(self, int watched) except -1:
        if self.launcher is None or watched & UNDERFLOW or settings.rules_out_kernels() or not blocks.has_usual_modes():
            return False
        if _policy.force is not None:
            return _policy.force()
        return self.turn >= WARMING + self.turns if self.is_on_trial else self.uses_kernel

    cdef void _measure(self, double seconds, bint launched) noexcept:
        """One turn of a trial: some runs in the interpreter, and then as many of the kernel."""
        cdef int half = self.turn >= WARMING + self.turns, sample = self.turn % (WARMING + self.turns) - WARMING
        if sample >= 0:
            self.times[half][sample] = seconds
        self.turn += 1
        if launched == half and self.turn < 2 * (WARMING + self.turns):
            return
        if launched == half:
            self.saving = max(1 - _median(self.times[1], self.turns) / _median(self.times[0], self.turns), 0)
            self.uses_kernel = self.saving > 0.02
        self.next_trial, self.is_on_trial = 3 * self.spent, False


cdef str _obstacle(step):
    if not step.pieces:
        return "it changes no element"
    if step.reduces:
        return "it is a reduction, which a kernel would not speed up"
    for piece in step.pieces:
        for each in piece.code:
            if each.dtype.char in "eFD":
                return f"it works on {each.dtype}, which needs fast math for a kernel"
            if each.signature is not None and not has_numpys_bits(each.signature):
                return f"{each.signature.op.name} has NumPy's bits only here, and needs fast math for a kernel"
    return None


@cython.final
cdef class Policy:
    def __init__(self):
        # From so many elements, recording an operation natively costs less than fusing it saves.
        self.choices, self.least_fused, self.credit, self._next_pause = {}, 1000, MOST_CREDIT, SHORTEST_PAUSE

    cpdef Py_ssize_t fuse_from(self) noexcept:
        return self.least_fused if settings.host_below_is_default and self.pause <= 0 else settings.host_below

    cdef void weigh_small(self, Plan plan) noexcept:
        """Small work loses by being lazy if it is read after each operation, or keeps changing its
        sizes. It is then left to NumPy for a while, and for longer each time."""
        cdef double gain = -_EVALUATION - (0 if plan.history.runs else _PLANNING + plan.steps.graph.count)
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
            self._available, self._counted_at = max(threads.available() - threads.is_building.is_set(), 1), now
        return self._available

    cdef record(self, Plan plan, Step* step, double seconds, bint launched, bint stopped):
        """Note a run of a step. A kernel has `stopped` if it left some of it to the interpreter."""
        cdef Choice choice
        if step.choice == NULL:
            step.seconds += seconds if seconds > _TWO_LAUNCHES else 0
            if (step.seconds < _WORTH_A_RECORD and self.force is None) or settings.rules_out_kernels():
                return
            choice, seconds = self._choice_for(plan, step), step.seconds
            plan.kept.append(choice)
            step.choice = <void*>choice
        choice = <Choice>step.choice
        if choice.obstacle is not None:
            return
        if choice.launcher is not None and choice.launcher.is_wrong:
            choice.launcher, choice.obstacle = None, "the driver's kernel gave other bits"
            return
        choice.spent += seconds / (1 - choice.saving) if launched and 0 < choice.saving < 1 else seconds
        if choice.launcher is None:
            # A step that is run only a few times would not even see the end of a trial.
            choice.turn += not choice.is_requested
            if not choice.is_requested and choice.spent >= choice.next_trial and (choice.turn >= FEW_RUNS or self.force):
                from afjit.runtime import step_kernels

                choice.is_requested = step_kernels.consider(choice, self.force is not None)
                choice.next_trial = choice.spent + 0.01
        elif stopped:
            # Data with NaN in it is faster in the interpreter.
            choice.uses_kernel, choice.saving, choice.next_trial = False, 0, 2 * choice.spent
            choice.is_on_trial = False
        elif choice.is_on_trial:
            choice._measure(seconds, launched)
        elif choice.spent >= choice.next_trial or choice.saving < 0:
            choice.is_on_trial, choice.turn, choice.turns = True, 0, SAMPLES if seconds < 1e-3 else 3

    cdef Choice _choice_for(self, Plan plan, Step* step):
        """Steps that do the same share one record, and one kernel."""
        described = plan.describe(step)
        described = described._replace(slots=tuple([-(slot < 0) for slot in described.slots]), outputs=(), members=())
        name = repr(described)
        if name not in self.choices:
            if len(self.choices) >= MAX_CHOICES:
                del self.choices[min(self.choices, key=self.spent_on)]
            self.choices[name] = Choice(described, name)
        return self.choices[name]

    def spent_on(self, name):
        return self.choices[name].spent


cdef str tier_of(Step* step):
    if step.is_call:
        return "NumPy: no sweep has a loop for it"
    if settings.rules_out_kernels():
        return "interpreter: the settings rule out kernels"
    cdef Choice choice = None if step.choice == NULL else <Choice>step.choice
    if choice is not None and choice.obstacle is not None:
        return f"interpreter: {choice.obstacle}"
    if choice is None or not choice.is_requested:
        return "interpreter: it has not taken long enough to pay for a kernel"
    if choice.launcher is None or choice.saving < 0:
        return "interpreter: its kernel is on its way"
    return f"kernel: it saves {choice.saving:.0%}" if choice.uses_kernel else "interpreter: its kernel was no faster"


cdef Policy _policy = Policy()
policy = _policy
