"""`eval_nodes`, and the cache that lets a warm loop skip planning."""

import gc
import warnings
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import count
from typing import Any

import numpy as np

from afjit.ir.device import Device
from afjit.ir.dtypes import COMPLEX128, FLOAT64
from afjit.ir.kernel import Kernel
from afjit.ir.node import CALL, FILL, IOTA, LEAF, MAP, VIEW, Graph, Node
from afjit.planner.flatten import Flat, flatten, graph_of
from afjit.planner.plan import make_plan
from afjit.runtime.buffer import adopt, copy_of, value_of
from afjit.runtime.counters import count_fallback, totals
from afjit.runtime.execution import Executable, build, program_of, run
from afjit.runtime.queue import Queue, current, lock
from afjit.runtime.settings import settings
from afjit.runtime.verification import run_verified

MAX_PLANS = 512

_clock = count().__next__


class Entry:
    """What is known about one graph."""

    __slots__ = ("graph", "work", "custom", "wanted", "built_for", "executable", "last_used")

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        #: The most elements that one of its operations has, which decides where it runs.
        self.work = max(
            graph.vertices[n].size
            for number, vertex in enumerate(graph.vertices)
            if vertex.kind is not LEAF
            for n in (number, *([] if vertex.kind is VIEW else vertex.args[:1]))
            if n >= 0
        )
        #: It has a user's op, which only a kernel can compute.
        self.custom = any(v.kind is MAP and v.data.op.host is None for v in graph.vertices)
        #: Values that were asked for again after a run, and so are stored from then on.
        self.wanted: frozenset[int] = frozenset()
        self.built_for: tuple[Queue, Device, bool, frozenset[int]] | None = None
        #: Or, as text, why the device cannot run it.
        self.executable: Executable | str = ""
        self.last_used = 0


_entries: dict[tuple[Any, ...], Entry] = {}


def entry_for(flat: Flat) -> Entry:
    entry = _entries.get(flat.key)
    if entry is None:
        if len(_entries) >= MAX_PLANS:
            by_age = sorted(_entries.items(), key=lambda item: item[1].last_used)
            for key, _ in by_age[: MAX_PLANS // 4]:
                del _entries[key]
        entry = _entries[flat.key] = Entry(graph_of(flat))
    entry.last_used = _clock()
    return entry


def eval_nodes(roots: Sequence[Node]) -> None:
    """Compute `roots` together, in as few kernels as pays. Each is a leaf afterwards."""
    with lock:
        roots = [root for root in roots if root.kind is not LEAF]
        if not roots:
            return
        flat = flatten(roots)
        if flat.asked_again:
            again = list(dict.fromkeys(flat.asked_again))
            del flat
            _evaluate_together(again, flatten(again))
            del again
            return eval_nodes(roots)
        _evaluate_together(roots, flat)


def _evaluate_together(roots: Sequence[Node], flat: Flat) -> None:
    for root in roots:
        if root.passed_over is not None:
            # It is needed after all, so the graph that passed it over will store it next time.
            entry, number = root.passed_over
            entry.wanted |= {number}
    flat.asked_again.clear()
    evaluate(entry_for(flat), flat)


def evaluate(entry: Entry, flat: Flat, checked: bool = True) -> None:
    """Run a graph on the bindings in `flat`, wherever it belongs. The caller holds the lock."""
    small = entry.work < settings.host_below and checked and not entry.custom
    queue = None if small else current()
    if queue is None:
        totals.host_runs += 1
        return _evaluate_on_host(entry, flat)
    built_for = queue, queue.device, settings.fast_math, entry.wanted
    if entry.built_for != built_for:
        entry.executable = _prepare(entry, queue)
        entry.built_for = built_for
    executable = entry.executable
    if isinstance(executable, str):
        count_fallback(
            executable, f"{queue.backend.name} on {queue.device.name} has no {executable}"
        )
        return _evaluate_on_host(entry, flat)
    for number in executable.plan.passed_over:
        flat.nodes[number].passed_over = entry, number
    arguments = executable, queue, flat.nodes, flat.scalars, flat.anchors
    if settings.verify and checked:
        run_verified(entry.graph, flat, lambda: run(*arguments), _evaluate_alone)
    else:
        run(*arguments)


def _evaluate_alone(root: Node) -> None:
    flat = flatten([root])
    evaluate(entry_for(flat), flat, checked=False)


@lru_cache(maxsize=MAX_PLANS)
def _supported(kernel: Kernel, queue: Queue, device: Device) -> bool:
    return queue.backend.supports(program_of(kernel, device))


def _prepare(entry: Entry, queue: Queue) -> Executable | str:
    # Planning makes many objects and no garbage, so the collector would only double its time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        plan = make_plan(entry.graph, entry.wanted, queue.device)
    finally:
        if collecting:
            gc.enable()
    kernels = [step.launch.lowered.kernel for step in plan.steps if step.launch]
    dtypes = {value.dtype for kernel in set(kernels) for value in kernel.values}
    dtypes.update(r.remainder.dtype for step in plan.steps for r in step.results if r.remainder)
    if not queue.device.float64 and not dtypes.isdisjoint((FLOAT64, COMPLEX128)):
        _say_that_it_lacks_float64(queue.device.name)
        return "float64"
    if not all(_supported(kernel, queue, queue.device) for kernel in set(kernels)):
        return "float16" if np.dtype("float16") in dtypes else "kernel for this work"
    return build(plan, queue, settings.fast_math)


@cache
def _say_that_it_lacks_float64(name: str) -> None:
    warnings.warn(
        f"{name} has no usable float64, so that work runs in NumPy, unfused. Use float32, or "
        "choose another device; `afjit info` lists them.",
        RuntimeWarning,
        stacklevel=2,
    )


def _evaluate_on_host(entry: Entry, flat: Flat) -> None:
    from afjit.backends.reference import evaluate

    graph, nodes = entry.graph, flat.nodes
    if entry.custom:
        raise TypeError("An op from afjit.elementwise is OpenCL C, so NumPy cannot run this work.")

    wanted = set(graph.roots)
    for number, vertex in enumerate(graph.vertices):
        if vertex.external and vertex.kind not in (LEAF, FILL, IOTA, VIEW):
            wanted.add(number)
        if vertex.kind is CALL:
            totals.library_calls[vertex.data.name] += 1
    values = evaluate(graph, lambda n: value_of(nodes[n]), flat.scalars, flat.anchors, wanted)
    adopted = set()
    buffers = {}
    for number in wanted:
        value = values[number]
        # Anything else may be showing memory that belongs to another value.
        own = value.flags.owndata and value.flags.carray and id(value) not in adopted
        adopted.add(id(value))
        buffers[number] = adopt(value) if own else copy_of(value)
    for number, buffer in buffers.items():
        nodes[number].settle(buffer)
