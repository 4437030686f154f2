"""`eval_nodes`, and the cache that lets a warm loop skip planning."""

import gc
import warnings
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from math import prod
from typing import Any

import numpy as np

from afjit.backends.reference import evaluate
from afjit.ir.device import Device
from afjit.ir.dtypes import COMPLEX128, FLOAT64
from afjit.ir.kernel import Kernel
from afjit.ir.node import CALL, FILL, IOTA, LEAF, MAP, VIEW, Graph, Node
from afjit.planner import flatten
from afjit.planner.flatten import Flat
from afjit.planner.plan import make_plan
from afjit.runtime import execution
from afjit.runtime.buffer import adopt, copy_of, value_of
from afjit.runtime.counters import count_fallback, totals
from afjit.runtime.execution import Executable
from afjit.runtime.queue import Queue, current, lock
from afjit.runtime.settings import settings
from afjit.runtime.verification import run_verified

MAX_PLANS = 512

_clock = 0


class Entry:
    """What is known about one graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        #: The most elements that one of its operations has, which decides where it runs.
        self.work = _work(graph)
        #: It has a user's op, which only a kernel can compute.
        self.custom = any([v.kind is MAP and v.data.op.host is None for v in graph.vertices])
        #: Values that were asked for again after a run, and so are stored from then on.
        self.wanted: frozenset[int] = frozenset()
        #: It has come with other offsets than a plan was fixed to.
        self.moving = False
        self.built_for: tuple[Any, ...] | None = None
        #: Or, as text, why the device cannot run it.
        self.executable: Executable | str = ""
        self.last_used = 0


def _work(graph: Graph) -> int:
    return max(
        graph.vertices[n].size
        for number, vertex in enumerate(graph.vertices)
        if vertex.kind is not LEAF
        for n in (number, *([] if vertex.kind is VIEW else vertex.args[:1]))
        if n >= 0
    )


_entries: dict[tuple[Any, ...], Entry] = {}


def entry_for(flat: Flat) -> Entry:
    global _clock
    entry = _entries.get(flat.key)
    if entry is None:
        if len(_entries) >= MAX_PLANS:
            by_age = sorted(_entries.items(), key=_last_used)
            for key, _ in by_age[: MAX_PLANS // 4]:
                del _entries[key]
        entry = _entries[flat.key] = Entry(flatten.graph_of(flat))
    _clock += 1
    entry.last_used = _clock
    return entry


def _last_used(item: tuple[Any, Entry]) -> int:
    return item[1].last_used


def eval_nodes(roots: Sequence[Node], to_read: bool = False) -> None:
    """Compute `roots` together, in as few kernels as pays. Each is a leaf afterwards.

    If the host is about `to_read` them, it does the small work that follows the last large
    operation, which is not worth a kernel of its own kind.
    """
    with lock:
        execution.recover()
        if to_read:
            _evaluate_all(_last_large(roots))
        _evaluate_all(roots)


def _last_large(roots: Sequence[Node]) -> list[Node]:
    """The large roots, and under the small ones the first nodes that have a large operand."""
    limit = settings.host_below
    small: list[Node] = []
    found: list[Node] = []
    node: Node
    for node in roots:
        (small if node.kind is not LEAF and prod(node.shape) < limit else found).append(node)
    seen = set(small)
    for node in small:
        args = [arg for arg in node.args if isinstance(arg, Node)]
        if any([prod(arg.shape) >= limit for arg in args]):
            found.append(node)
        else:
            small += [arg for arg in args if arg.kind is not LEAF and arg not in seen]
            seen.update(args)
    return found


def _evaluate_all(wanted: Sequence[Node]) -> None:
    roots = [root for root in wanted if root.kind is not LEAF]
    if not roots:
        return
    flat: Flat = flatten.flatten(roots)
    if flat.asked_again:
        again = list(dict.fromkeys(flat.asked_again))
        flat = flatten.flatten(again)
        _evaluate_together(again, flat)
        again.clear()
        _evaluate_all(roots)
    else:
        _evaluate_together(roots, flat)


def _evaluate_together(roots: Sequence[Node], flat: Flat) -> None:
    root: Node
    for root in roots:
        if root.passed_over is not None:
            # It is needed after all, so the graph that passed it over will store it next time.
            entry, number = root.passed_over
            entry.wanted |= {number}
    flat.asked_again.clear()
    _evaluate(entry_for(flat), flat, True)


def _evaluate(entry: Entry, flat: Flat, checked: bool) -> None:
    """Run a graph on the bindings in `flat`, wherever it belongs."""
    small = entry.work < settings.host_below and checked and not entry.custom
    queue: Any = None if small else current()
    if queue is None:
        totals.host_runs += 1
        _evaluate_on_host(entry, flat)
        return
    found = _executable(entry, queue)
    if isinstance(found, str):
        count_fallback(found, f"{queue.backend.name} on {queue.device.name} has no {found}")
        _evaluate_on_host(entry, flat)
        return
    executable: Executable = found
    for anchor in executable.plan.fixed:
        if flat.anchors[anchor] != entry.graph.anchors[anchor]:
            entry.moving = True
            executable = _executable(entry, queue)
    for number in executable.plan.passed_over:
        flat.nodes[number].passed_over = entry, number
    if settings.verify and checked:
        run = partial(_run, executable, queue, flat)
        run_verified(entry.graph, flat, run, _evaluate_alone)
    else:
        execution.run(executable, queue, flat)


def _run(executable: Executable, queue: Queue, flat: Flat) -> None:
    execution.run(executable, queue, flat)


def _evaluate_alone(root: Node) -> None:
    flat: Flat = flatten.flatten([root])
    _evaluate(entry_for(flat), flat, False)


def _executable(entry: Entry, queue: Queue) -> Any:
    built_for = queue, queue.device, settings.fast_math, entry.wanted, entry.moving
    if entry.built_for != built_for:
        entry.executable = _prepare(entry, queue)
        entry.built_for = built_for
    return entry.executable


@lru_cache(maxsize=MAX_PLANS)
def _supported(kernel: Kernel, queue: Queue, device: Device) -> bool:
    return queue.backend.supports(execution.program_of(kernel, device))


def _prepare(entry: Entry, queue: Queue) -> Executable | str:
    # Planning makes many objects and no garbage, so the collector would only double its time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        plan = make_plan(entry.graph, entry.wanted, queue.device, entry.moving)
    finally:
        if collecting:
            gc.enable()
    kernels = [launch.lowered.kernel for launch in plan.launches()]
    dtypes = {value.dtype for kernel in set(kernels) for value in kernel.values}
    if not queue.device.float64 and not dtypes.isdisjoint((FLOAT64, COMPLEX128)):
        _say_that_it_lacks_float64(queue.device.name)
        return "float64"
    if not all(_supported(kernel, queue, queue.device) for kernel in set(kernels)):
        return "float16" if np.dtype("float16") in dtypes else "kernel for this work"
    return Executable(plan, queue, settings.fast_math)


@cache
def _say_that_it_lacks_float64(name: str) -> None:
    warnings.warn(
        f"{name} has no usable float64, so that work runs in NumPy, unfused. Use float32, or "
        "choose another device; `afjit info` lists them.",
        RuntimeWarning,
        stacklevel=2,
    )


def _evaluate_on_host(entry: Entry, flat: Flat) -> None:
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
