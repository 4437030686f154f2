"""`eval_nodes`: flatten, look the graph up, and run it in the interpreter or as kernels.

The builder and the planner are imported at first use, since many programs never need them.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from afjit.base.counters import count_fallback, totals
from afjit.base.observers import observed, watching
from afjit.base.settings import settings
from afjit.base.threads import lock
from afjit.interpreter import blocks
from afjit.interpreter.blocks import is_quick as _is_quick
from afjit.ir import flatten
from afjit.ir.flatten import Flat
from afjit.ir.node import CALL, GATHER, LEAF, MAP, REDUCE, SCAN, UPDATE, VIEW, Graph, Node
from afjit.ir.ops import DIVIDE
from afjit.runtime import execution, heat, interpreter
from afjit.runtime.execution import Executable
from afjit.runtime.queue import current
from afjit.runtime.variants import Variant
from afjit.runtime.verification import run_verified

MAX_PLANS = 512
#: How many times slower an op is as a whole NumPy call, which may even loop in Python.
_UNBLOCKED = 16

#: So many runs of a graph store each value that has a name, to learn which are used again.
_LESSONS = 2
#: Below so many elements a launch takes as long as its kernel.
_WORTH_A_VARIANT = 1 << 16

_SCALAR_IN_NUMPY = frozenset(["sin", "cos", "hypot", "erf", "erfc", "gammaln", "logaddexp"])
_NONE: Any = frozenset()
_clock = 0


class Entry:
    """What is known about one graph."""

    def __init__(self, flat: Flat) -> None:
        #: The most elements that one of its operations has, which decides whether it is small.
        self.work = 0
        #: It has a user's op, which only a kernel can compute.
        self.custom = False
        self.operations = 0
        #: The interpreter's work on it, and of that what kernels would save: once, and so far.
        self.cost, self.saving, self.heat = 0.0, 0.0, 0.0
        #: The vertices that something outside holds, and the most elements that any vertex has.
        self.external: list[int] = []
        self.largest = 0
        self.interpretations = 0
        self.family = heat.family_of(self._measure(flat))
        #: Values that were asked for again after a run, and so are stored from then on.
        self.wanted: frozenset[int] = frozenset()
        #: It has come with other offsets than these.
        self.anchors, self.moving = flat.anchors, False
        #: An `Executable` or a `Lack`, the fields of the `Wish` that it is for, and the next one.
        self.built: Any = None
        self.built_for: tuple[Any, ...] = ()
        self.job: Any = None
        self.variant: Any = None
        self.last_used = 0
        self._graph: Any = None

    def _measure(self, flat: Flat) -> Any:
        """Fill in the sizes above. Gives a hash of the graph's operations."""
        kinds: list[Any] = []
        node: Node
        for number, node in enumerate(flat.nodes):
            kind, self.largest = node.kind, max(self.largest, node.size)
            if kind is LEAF:
                continue
            size, cost, quick = node.size, 1, False
            if node.args and isinstance(node.args[0], Node) and kind is not VIEW:
                self.work = max(self.work, node.args[0].size)
            self.work = max(self.work, size)
            if kind is MAP:
                self.custom = self.custom or node.data.op.host is None
                cost, quick = max(node.data.op.cost, 1), _is_quick(node.data)
                cost = min(cost, DIVIDE) if quick else cost * _slowness(node.data)
                cost *= 1 if blocks.can_apply(node.data) else _UNBLOCKED
            elif kind is UPDATE:
                size = node.args[1].size * len(node.data)
            elif kind is REDUCE or kind is SCAN:
                # `any` and `all` may stop early, which kernels never do.
                size, cost = node.args[0].size, 2 * (node.args[0].dtype.kind != "b")
            elif kind is GATHER or kind is CALL:
                cost = 4 * (kind is GATHER)
            self.cost += float(size) * cost
            self.saving += float(size) * (0.5 if quick else cost)
            self.operations += 1
            kinds.append(node.data if kind is MAP else kind)
            if flat.key[number][1]:
                self.external.append(number)
        # One pass over memory takes as long either way.
        self.saving = max(self.saving - 2.0 * self.work, 0.0)
        return hash(tuple(kinds))

    def graph(self, flat: Flat) -> Graph:
        if self._graph is None:
            self._graph = flatten.graph_of(flat)
        return self._graph


def _slowness(typed: Any) -> int:
    """How many times its op's cost NumPy's loop takes, where that has no vector code."""
    if typed.inputs[0].kind == "c":
        return 8 if typed.op.cost > DIVIDE else 3
    return 4 if typed.inputs[0].itemsize == 8 and typed.op.name in _SCALAR_IN_NUMPY else 1


_entries: dict[tuple[Any, ...], Entry] = {}


def entry_for(flat: Flat) -> Entry:
    global _clock
    entry = _entries.get(flat.key)
    if entry is None:
        if len(_entries) >= MAX_PLANS:
            by_age = sorted(_entries.items(), key=_last_used)
            for key, _ in by_age[: MAX_PLANS // 4]:
                del _entries[key]
        entry = _entries[flat.key] = Entry(flat)
    _clock += 1
    entry.last_used = _clock
    return entry


def _last_used(item: tuple[Any, Entry]) -> int:
    return item[1].last_used


def eval_nodes(roots: Sequence[Node], to_read: bool = False, kernels: bool = False) -> None:
    """Compute `roots` together. Each is a leaf afterwards. With `kernels`, however cold they are.

    If the host is about `to_read` them, it does the small work that follows the last large
    operation, which is not worth a kernel of its own kind.
    """
    with lock:
        execution.recover()
        interpreter.recover()
        if to_read:
            _evaluate_all(_last_large(roots), kernels)
        _evaluate_all(roots, kernels)


def _last_large(roots: Sequence[Node]) -> list[Node]:
    """The large roots, and under the small ones the first nodes that have a large operand."""
    limit = settings.host_below
    small: list[Node] = []
    found: list[Node] = []
    node: Node
    for node in roots:
        (small if node.kind is not LEAF and node.size < limit else found).append(node)
    seen = set(small) if small else _NONE
    for node in small:
        args = [arg for arg in node.args if isinstance(arg, Node)]
        if any([arg.size >= limit for arg in args]):
            found.append(node)
        else:
            small += [arg for arg in args if arg.kind is not LEAF and arg not in seen]
            seen.update(args)
    return found


def _evaluate_all(wanted: Sequence[Node], kernels: bool) -> None:
    root: Node
    roots = []
    for root in wanted:
        if root.kind is not LEAF:
            roots.append(root)
    if not roots:
        return
    flat: Flat = flatten.flatten(roots)
    if flat.asked_again:
        again = list(dict.fromkeys(flat.asked_again))
        flat = flatten.flatten(again)
        _evaluate_together(again, flat, kernels)
        again.clear()
        _evaluate_all(roots, kernels)
    else:
        _evaluate_together(roots, flat, kernels)


def _evaluate_together(roots: Sequence[Node], flat: Flat, kernels: bool) -> None:
    node: Node
    for node in roots:
        _want(node)
    for node in flat.used_again:
        _want(node)
    flat.asked_again.clear()
    flat.used_again.clear()
    entry: Entry = entry_for(flat)
    found: Any
    if entry.custom:
        found = _at_once(entry, flat)
    elif entry.work < settings.host_below:
        totals.host_runs += 1
        found = "it is small"
    elif settings.compile == "never" or settings.backend == "numpy":
        found = "the settings rule out kernels"
    elif kernels or settings.verify or not settings.host_below or settings.compile == "always":
        found = _at_once(entry, flat)
    else:
        found = _once_hot(entry, flat)
    if not isinstance(found, Executable):
        _interpret(entry, flat, roots, found)
    elif settings.verify:
        run_verified(entry.graph(flat), flat, partial(_launch, entry, flat), _evaluate_alone)
    else:
        _launch(entry, flat)


def _want(node: Node) -> None:
    """A value is needed after all, so the graph that computed it will store it from now on."""
    if node.passed_over is not None:
        entry, number = node.passed_over
        if number not in entry.wanted:
            entry.wanted |= {number}
        if node.kind is LEAF:
            node.passed_over = None


def _evaluate_alone(root: Node) -> None:
    flat: Flat = flatten.flatten([root])
    entry: Entry = entry_for(flat)
    found = _at_once(entry, flat)
    if isinstance(found, Executable):
        _launch(entry, flat)
    else:
        _interpret(entry, flat, [root], found)


def _wish(entry: Entry) -> tuple[Any, ...]:
    return settings.backend, settings.device, settings.fast_math, entry.wanted, entry.moving


def _is_built(entry: Entry, flat: Flat) -> bool:
    """Whether what was built for a graph fits the settings, and the offsets of this evaluation."""
    if isinstance(entry.built, Executable):
        executable: Executable = entry.built
        for anchor in executable.recipe.fixed:
            entry.moving = entry.moving or flat.anchors[anchor] != executable.recipe.anchors[anchor]
        if executable.device is not executable.queue.device:
            return False
    return entry.built_for == _wish(entry)


def _at_once(entry: Entry, flat: Flat) -> Any:
    """The graph's kernels, or why it has none."""
    while not _is_built(entry, flat):
        from afjit.runtime import builder

        wish = builder.Wish(*_wish(entry))
        entry.built, entry.built_for = builder.build([(entry.graph(flat), wish)])[0], wish
        heat.note_driver()
    return entry.built


def _once_hot(entry: Entry, flat: Flat) -> Any:
    """As `_at_once`, but the interpreter stands in until the graph has earned its kernels."""
    heat.clock.now += entry.cost
    heat.clock.serial = flat.nodes[-1].serial
    if _is_built(entry, flat):
        return entry.built
    if settings.backend is not None or settings.device is not None:
        # A device that was asked for by name, and is missing, is an error.
        current()
    if entry.built is None and flat.anchors != entry.anchors:
        entry.moving = True
    if entry.job is None or entry.job.wish != _wish(entry):
        saving = entry.saving + _download(flat)
        entry.heat += saving
        entry.family.heat += saving
        heat.clock.forgone += saving
        due = heat.due(entry.family, entry.heat, entry.operations, entry.cost)
        if due is None:
            return "it is not hot yet"
        from afjit.runtime import builder

        entry.job = builder.Job(entry.graph(flat), builder.Wish(*_wish(entry)), due)
    if heat.clock.now < entry.job.due:
        return "its kernels are on their way"
    entry.built, entry.built_for = entry.job.result(), entry.job.wish
    entry.job = None
    return entry.built if _is_built(entry, flat) else "its offsets have changed"


def _download(flat: Flat) -> Any:
    """What it costs to fetch the inputs that only a device has."""
    node: Node
    cost = 0
    for node in flat.nodes if heat.clock.free_at >= 0 else ():
        if node.kind is LEAF and node.data.host is None:
            cost += 2 * node.data.nbytes
    return cost


def _launch(entry: Entry, flat: Flat) -> None:
    executable: Executable = entry.built
    if entry.work >= _WORTH_A_VARIANT:
        if entry.variant is None or entry.variant.general is not executable:
            entry.variant = Variant(executable, flat.scalars)
        if entry.variant.fixed:
            executable = entry.variant.choose(entry, flat)
    for number in executable.recipe.passed_over:
        flat.nodes[number].passed_over = entry, number
    execution.run(executable, flat)


def _interpret(entry: Entry, flat: Flat, roots: Sequence[Node], reason: Any) -> None:
    """`reason` is a text or a `Lack`."""
    if entry.custom:
        raise TypeError("An op from afjit.elementwise is OpenCL C, so NumPy cannot run this work.")
    if type(reason) is not str:
        queue, reason = reason
        if queue is not None:
            count_fallback(reason, f"{queue.backend.name} on {queue.device.name} has no {reason}")
            reason = f"the device has no {reason}"
    totals.interpreted += entry.work >= settings.host_below
    node: Node
    named = []
    for number in entry.external if entry.cost > 2 * entry.work else ():
        if number not in flat.key[-1]:
            node = flat.nodes[number]
            named.append((node, number))
            # Left pending, a small value could make a write copy the large one that it reads.
            if entry.interpretations >= _LESSONS and 4 * node.size >= entry.largest:
                node.passed_over = None if number in entry.wanted else (entry, number)
    entry.interpretations += 1
    if watching:
        with observed("interpreter", reason):
            interpreter.interpret(flat.nodes, roots)
    else:
        interpreter.interpret(flat.nodes, roots)
    for node, number in named:
        if node.kind is LEAF:
            node.passed_over = entry, number
