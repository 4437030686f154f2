"""Run a plan: find each step its buffers, launch it, and turn what it stored into leaves."""

import logging
from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from afjit.ir.device import Device
from afjit.ir.dtypes import Integer
from afjit.ir.kernel import Form, Kernel
from afjit.ir.layout import window
from afjit.ir.node import Node, Vertex
from afjit.ir.program import Program
from afjit.planner.flatten import Flat
from afjit.planner.grid import Launch
from afjit.planner.plan import Plan, Step
from afjit.planner.schedule import schedule
from afjit.runtime import buffer as buffers
from afjit.runtime.backend import DeviceError
from afjit.runtime.buffer import Buffer
from afjit.runtime.counters import totals
from afjit.runtime.observers import observed
from afjit.runtime.queue import Queue
from afjit.runtime.settings import settings


@lru_cache(maxsize=512)
def program_of(kernel: Kernel, device: Device) -> Program:
    return schedule(kernel, device)


class Executable:
    """A plan with all its kernels built."""

    __slots__ = ("plan", "kernels")

    def __init__(self, plan: Plan, queue: Queue, fast_math: bool) -> None:
        launches = plan.launches()
        places: dict[Any, int] = {}
        wanted = [places.setdefault(x.program or x.lowered.kernel, len(places)) for x in launches]
        programs = [x if isinstance(x, Program) else program_of(x, queue.device) for x in places]
        built = queue.kernels.get(programs, fast_math)
        self.plan = plan
        #: By the id of each launch.
        self.kernels = {id(launch): built[place] for launch, place in zip(launches, wanted)}


class Transaction:
    """The launches of one step, and the nodes that they evaluate.

    An exception can arrive between any two lines. Until a launch has overwritten an input, the
    step is simply dropped. From then on it is carried through, once.
    """

    __slots__ = ("queue", "launches", "results", "harmless", "start")

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        #: Each a kernel, its inputs and outputs, its parameters and its grid.
        self.launches: list[tuple[Any, ...]] = []
        self.results: list[tuple[Node, Buffer]] = []
        #: How many launches come before the first that overwrites, or -1 if none does.
        self.harmless = -1
        self.start = 0

    def add(
        self,
        executable: Executable,
        launch: Launch,
        inputs: list[Any],
        outputs: list[Any],
        scalars: list[Any],
        shifts: Sequence[int] | None,
    ) -> None:
        kernel = executable.kernels[id(launch)]
        integers: Any
        for grid, integers in zip(launch.grids, launch.integers):
            if shifts is not None:
                integers = array("q", integers)
                for parameter, anchor in launch.lowered.anchored:
                    integers[parameter] += shifts[anchor]
            if settings.debug:
                _log(self.queue.submitted + len(self.launches) + 1, launch, grid)
            parameters = b"".join([integers, *scalars, launch.padding])
            self.launches.append((kernel, inputs, outputs, parameters, grid))

    def overwrites_next(self) -> None:
        if self.harmless < 0:
            self.harmless = len(self.launches)

    def run(self) -> None:
        if self.harmless >= 0:
            self.start = self.queue.backend.accepted
            _unfinished.append(self)
        try:
            self.submit(0)
        except BaseException:
            recover()
            raise
        self.commit()

    def submit(self, first: Integer) -> None:
        queue: Queue = self.queue
        buffer: Buffer
        for kernel, inputs, outputs, parameters, grid in self.launches[first:]:
            handles = []
            touched: list[Buffer] = inputs + outputs
            for buffer in touched:
                if buffer.queue is not queue:
                    buffer.move_to(queue)
                if queue.failures:
                    queue.check(buffer.last_write)
                handles.append(buffer.memory.handle)
            queue.submitted += 1
            for buffer in touched:
                buffer.last_use, buffer.idle = queue.submitted, False
                if buffer.borrowed:
                    # A write to the lender looks for its borrowers, running kernels included.
                    queue.hold(buffer)
            for buffer in outputs:
                buffer.last_write, buffer.extremes = queue.submitted, None
                buffer.host = buffer.memory.host
            queue.launch(kernel, handles, parameters, grid)

    def commit(self) -> None:
        node: Node
        for node, buffer in self.results:
            node.settle(buffer)
        if self.harmless >= 0:
            _unfinished.clear()


#: The transaction that may have overwritten an input, until its results are recorded.
_unfinished: list[Transaction] = []


def recover() -> None:
    """Drop or complete the transaction that an exception cut short, if there is one."""
    if not _unfinished:
        return
    transaction: Transaction = _unfinished[0]
    queue: Queue = transaction.queue
    done = queue.backend.accepted - transaction.start
    if done <= transaction.harmless:
        _unfinished.clear()
        return
    try:
        transaction.submit(done)
    except (DeviceError, MemoryError) as error:
        queue.failures.append((range(queue.submitted, queue.submitted + 1), str(error)))
        for _, buffer in transaction.results:
            buffer.last_write = queue.submitted
    transaction.commit()


def run(executable: Executable, queue: Queue, flat: Flat) -> None:
    """Evaluate a flattened graph. Empties its nodes, so that each is freed after its last use.

    The graph is whole after every step, so a failure loses nothing but the work still to do.
    """
    plan, given = executable.plan, flat.nodes
    origins: list[list[int]] = plan.origins
    held: dict[int, Buffer] = {}
    targets: dict[int, list[Node]] = {}
    for number in plan.leaves:
        held[number] = given[origins[number][0]].data
    for number in plan.stored:
        targets[number] = [given[origin] for origin in origins[number]]
    given.clear()
    shifts = None
    if flat.anchors and tuple(flat.anchors) != plan.graph.anchors:
        shifts = [now - planned for now, planned in zip(flat.anchors, plan.graph.anchors)]
    for step in plan.steps:
        transaction: Transaction = Transaction(queue)
        if step.launch is None:
            results = [_call(plan.graph.vertices[step.results[0].vertex], held)]
        else:
            results = _prepare(transaction, executable, step, held, flat.scalars, shifts)
        for result, buffer in zip(step.results, results):
            held[result.vertex] = buffer
            for target in targets.pop(result.vertex):
                transaction.results.append((target, buffer))
        transaction.run()
        for number in step.finished:
            del held[number]
        transaction = results = target = buffer = None  # type: ignore[assignment]


def _call(vertex: Vertex, held: dict[int, Buffer]) -> Buffer:
    call = vertex.data
    operands = [window(held[n].on_host(), *seen) for n, seen in zip(vertex.args, call.operands)]
    totals.library_calls[call.name] += 1
    with np.errstate(all="ignore"), observed("library", call.name):
        result = np.asarray(call.function(*operands))
    if result.shape != vertex.shape or result.dtype != vertex.dtype:
        raise ValueError(
            f"{call.name} returned {result.dtype}{list(result.shape)} where "
            f"{vertex.dtype}{list(vertex.shape)} was expected: its result depends on the data."
        )
    fresh = result.flags.carray and not any([np.may_share_memory(result, x) for x in operands])
    return buffers.adopt(result) if fresh else buffers.copy_of(result)


def _prepare(
    transaction: Transaction,
    executable: Executable,
    step: Step,
    held: dict[Any, Any],
    scalars: list[Any],
    shifts: Sequence[int] | None,
) -> list[Any]:
    """Add a step's launches to the transaction. Gives the buffer that each result will be in."""
    queue: Queue = transaction.queue
    queue.throttle()
    outputs: list[Buffer] = []
    overwrites = False
    for result in step.results:
        if result.donor >= 0:
            outputs.append(held[result.donor])
            overwrites = True
            continue
        outputs.append(buffers.on_device(queue, result.nbytes))
        if result.remainder is not None and not result.remainder.copy_back:
            source = result.remainder.source
            inputs, values = ([], [scalars[~source]]) if source < 0 else ([held[source]], [])
            for copy in result.remainder.copies:
                transaction.add(executable, copy, inputs, outputs[-1:], values, None)
    if overwrites:
        transaction.overwrites_next()
    launch: Any = step.launch
    inputs = [held[number] for number in step.inputs]
    values = [scalars[number] for number in launch.lowered.scalars]
    transaction.add(executable, launch, inputs, outputs[:], values, shifts)
    for place, result in enumerate(step.results):
        if result.remainder is not None and result.remainder.copy_back:
            written, outputs[place] = outputs[place], held[result.remainder.source]
            transaction.overwrites_next()
            for copy in result.remainder.copies:
                transaction.add(executable, copy, [written], [outputs[place]], [], shifts)
    return outputs


def _log(number: int, launch: Launch, grid: Any) -> None:
    logger = logging.getLogger("afjit")
    if not logger.hasHandlers():
        logger.addHandler(logging.StreamHandler())
    if not logger.level:
        logger.setLevel(logging.DEBUG)
    kernel = launch.lowered.kernel
    logger.debug(
        "launch %d: %d operations on %d buffers, axes %s, loops %s, range %s in groups of %s",
        number,
        sum([value.form in (Form.APPLY, Form.REDUCE, Form.SCAN) for value in kernel.values]),
        kernel.buffers,
        launch.lowered.outer,
        launch.lowered.inner,
        grid.extent,
        grid.group,
    )
