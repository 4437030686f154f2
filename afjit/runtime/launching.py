"""Launching the kernels of a whole graph, and turning what they stored into leaves."""

from array import array
from collections.abc import Sequence
from typing import Any

from afjit.base.settings import settings
from afjit.ir.backend import DeviceError
from afjit.ir.dtypes import Integer
from afjit.ir.graph import Bindings
from afjit.ir.node import Node
from afjit.ir.ops import Signature
from afjit.ir.sites import Site
from afjit.runtime import buffer as buffers, error_flags, library
from afjit.runtime.buffer import Buffer
from afjit.runtime.queue import Queue


class Executable:
    """A recipe with its kernels built, for a queue's device as it then was."""

    __slots__ = ("recipe", "queue", "device", "kernels")

    def __init__(self, recipe: Any, queue: Queue, kernels: list[Any]) -> None:
        self.recipe, self.queue, self.device, self.kernels = recipe, queue, queue.device, kernels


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
        launch: Any,
        inputs: list[Any],
        outputs: list[Any],
        scalars: list[Any],
        shifts: Sequence[int] | None,
    ) -> None:
        kernel = executable.kernels[launch.kernel]
        integers: Any
        for extent, group, integers in launch.grids:
            if shifts is not None:
                integers = array("q", integers)
                for parameter, anchor in launch.anchored:
                    integers[parameter] += shifts[anchor]
            if settings.debug:
                _log(self.queue.submitted + len(self.launches) + 1, launch.summary, extent, group)
            parameters = b"".join([integers, *scalars, launch.padding])
            self.launches.append((kernel, inputs, outputs, parameters, extent, group))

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
        for kernel, inputs, outputs, parameters, extent, group in self.launches[first:]:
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
            queue.launch(kernel, handles, parameters, extent, group)

    def commit(self) -> None:
        node: Node
        for node, buffer in self.results:
            node.settle_as(buffer)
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


def run(executable: Executable, bindings: Bindings) -> None:
    """Evaluate a flattened graph. Empties its nodes, so that each is freed after its last use.

    The graph is whole after every step, so a failure loses nothing but the work still to do.
    """
    plan, given = executable.recipe, bindings.nodes
    origins: list[list[int]] = plan.origins
    held: dict[int, Buffer] = {}
    targets: dict[int, list[Node]] = {}
    for number in plan.leaves:
        held[number] = given[origins[number][0]].data
    for number in plan.stored:
        targets[number] = [given[origin] for origin in origins[number]]
    sources: dict[int, tuple[tuple[Site, Signature], ...]] = {}
    for step in plan.steps:
        for number in step.launch.watched if step.launch else ():
            sources[number] = _sources([given[origin] for origin in origins[number]])
    given.clear()
    shifts = None
    if bindings.anchors and bindings.anchors != plan.anchors:
        shifts = [now - planned for now, planned in zip(bindings.anchors, plan.anchors)]
    for step in plan.steps:
        transaction: Transaction = Transaction(executable.queue)
        watched = tuple([sources[number] for number in step.launch.watched]) if step.launch else ()
        flags = [error_flags.for_launch(executable.queue, watched)] if watched else []
        if step.launch is None:
            bases = [held[n] for n in step.inputs]
            results, bases = [library.call(targets[step.results[0].vertex][0], bases)], []
        else:
            results = _prepare(transaction, executable, step, held, bindings.scalars, shifts, flags)
        for result, buffer in zip(step.results, results):
            held[result.vertex] = buffer
            for target in targets.pop(result.vertex):
                transaction.results.append((target, buffer))
        transaction.run()
        if flags:
            error_flags.read_after_wait(executable.queue, watched, flags[0])
        for number in step.finished:
            del held[number]
        transaction = results = target = buffer = None  # type: ignore[assignment]


def _sources(nodes: list[Node]) -> tuple[tuple[Site, Signature], ...]:
    node: Node
    found = []
    for node in nodes:
        if node.site is not None:
            found.append((node.site, node.data))
    return tuple(found)


def _prepare(
    transaction: Transaction,
    executable: Executable,
    step: Any,
    held: dict[Any, Any],
    scalars: list[Any],
    shifts: Sequence[int] | None,
    flags: Sequence[Buffer],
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
    values = [scalars[number] for number in launch.scalars]
    transaction.add(executable, launch, inputs, [*outputs, *flags], values, shifts)
    for place, result in enumerate(step.results):
        if result.remainder is not None and result.remainder.copy_back:
            written, outputs[place] = outputs[place], held[result.remainder.source]
            transaction.overwrites_next()
            for copy in result.remainder.copies:
                transaction.add(executable, copy, [written], [outputs[place]], [], shifts)
    return outputs


def _log(number: int, summary: str, extent: Any, group: Any) -> None:
    import logging

    logger = logging.getLogger("afjit")
    if not logger.hasHandlers():
        logger.addHandler(logging.StreamHandler())
    if not logger.level:
        logger.setLevel(logging.DEBUG)
    logger.debug("launch %d: %s, range %s in groups of %s", number, summary, extent, group)
