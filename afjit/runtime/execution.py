"""Run a plan: find each step its buffers, launch it, and turn what it stored into leaves."""

import _signal
import logging
import threading
from array import array
from functools import lru_cache
from sys import getrefcount
from typing import Any, NamedTuple

import numpy as np

from afjit.ir.device import Device
from afjit.ir.dtypes import DType
from afjit.ir.kernel import Form, Kernel
from afjit.ir.layout import Layout, complement, window
from afjit.ir.node import LEAF, Node, Vertex
from afjit.ir.program import Program
from afjit.planner.copies import copy_launch, margins_launch, margins_program
from afjit.planner.plan import Launch, Plan, Step
from afjit.planner.schedule import schedule
from afjit.runtime.backend import DeviceError
from afjit.runtime.buffer import Buffer, adopt, copy_of, on_device
from afjit.runtime.counters import totals
from afjit.runtime.observers import observed
from afjit.runtime.queue import Queue
from afjit.runtime.settings import settings


@lru_cache(maxsize=512)
def program_of(kernel: Kernel, device: Device) -> Program:
    return schedule(kernel, device)


class Executable(NamedTuple):
    plan: Plan
    #: A compiled kernel for each step that is a launch, else None.
    kernels: list[Any]


def build(plan: Plan, queue: Queue, fast_math: bool) -> Executable:
    places: dict[Kernel, int] = {}
    wanted = [
        s.launch and places.setdefault(s.launch.lowered.kernel, len(places)) for s in plan.steps
    ]
    built = queue.kernels.get([program_of(kernel, queue.device) for kernel in places], fast_math)
    return Executable(plan, [None if place is None else built[place] for place in wanted])


def _references_when_unshared() -> int:
    holder = Node(LEAF, object(), (), (), np.dtype(bool), 0)
    return getrefcount(holder.data)


UNSHARED = _references_when_unshared()


def run(
    executable: Executable, queue: Queue, nodes: list[Any], scalars: list[Any], anchors: list[int]
) -> None:
    """Evaluate a flattened graph. Empties `nodes`, so that each value is freed after its last use.

    The graph is whole after every step, so a failure loses nothing but the work still to do.
    """
    plan = executable.plan
    origins = plan.origins
    held = {number: nodes[origins[number][0]] for number in plan.leaves}
    targets = {n: [nodes[o] for o in origins[n] if nodes[o] is not None] for n in plan.stored}
    nodes.clear()
    shifts = None
    if anchors and tuple(anchors) != plan.graph.anchors:
        shifts = [now - planned for now, planned in zip(anchors, plan.graph.anchors)]

    # Between a launch that overwrites its input and the record of it, Ctrl-C has to wait.
    interrupts: list[Any] = []
    handler = None
    if plan.overwrites and threading.current_thread() is threading.main_thread():
        handler = _signal.getsignal(_signal.SIGINT)
        if callable(handler):
            _signal.signal(_signal.SIGINT, lambda *arguments: interrupts.append(arguments))
    try:
        for step, kernel in zip(plan.steps, executable.kernels):
            if kernel is None:
                buffers = [_call(plan.graph.vertices[step.results[0].vertex], held)]
            else:
                buffers = _launch_step(step, kernel, queue, held, scalars, shifts)
            for result in step.results:
                _record(result.vertex, buffers.pop(0), plan, held, targets.pop(result.vertex))
            for number in step.finished:
                del held[number]
            if interrupts:
                handler(*interrupts.pop())  # type: ignore[misc]
    finally:
        if callable(handler):
            _signal.signal(_signal.SIGINT, handler)
            if interrupts:
                handler(*interrupts.pop())


def _record(
    number: int, buffer: Buffer, plan: Plan, held: dict[int, Node], nodes: list[Node]
) -> None:
    for node in nodes:
        node.settle(buffer)
    if not nodes:
        vertex = plan.graph.vertices[number]
        nodes = [Node(LEAF, buffer, (), vertex.shape, vertex.dtype, 0)]
    held[number] = nodes[0]


def _call(vertex: Vertex, held: dict[int, Node]) -> Buffer:
    call = vertex.data
    operands = [
        window(held[arg].data.on_host(), *operand)
        for arg, operand in zip(vertex.args, call.operands)
    ]
    totals.library_calls[call.name] += 1
    with np.errstate(all="ignore"), observed("library", call.name):
        result = np.asarray(call.function(*operands))
    if result.shape != vertex.shape or result.dtype != vertex.dtype:
        raise ValueError(
            f"{call.name} returned {result.dtype}{list(result.shape)} where "
            f"{vertex.dtype}{list(vertex.shape)} was expected: its result depends on the data."
        )
    fresh = result.flags.carray and not any(np.may_share_memory(result, x) for x in operands)
    return adopt(result) if fresh else copy_of(result)


def _is_spare(leaf: Node) -> bool:
    return getrefcount(leaf.data) == UNSHARED and not leaf.data.borrowed


def _launch_step(
    step: Step,
    kernel: Any,
    queue: Queue,
    held: dict[int, Node],
    scalars: list[Any],
    shifts: list[int] | None,
) -> list[Buffer]:
    queue.throttle()

    outputs: list[Buffer] = []
    copies_back = []
    for _, nbytes, donors, remainder in step.results:
        for donor in donors:
            if _is_spare(held[donor]):
                outputs.append(held[donor].data)
                break
        else:
            outputs.append(on_device(queue, nbytes))
            if remainder is None:
                continue
            region, source = remainder.region, remainder.source
            if region and shifts and remainder.anchor >= 0:
                region = region._replace(offset=region.offset + shifts[remainder.anchor])
            if region and remainder.copy_back and _is_spare(held[source]):
                copy = _copies(queue, queue.device, region, 0, remainder.dtype, False)
                copies_back.append((len(outputs) - 1, held[source].data, copy))
                continue
            size = nbytes // remainder.dtype.itemsize
            inputs, value = ([], [scalars[~source]]) if source < 0 else ([held[source].data], [])
            for piece in _copies(queue, queue.device, region, size, remainder.dtype, source < 0):
                _launch(queue, *piece, inputs, outputs[-1:], value)

    launch = step.launch
    assert launch is not None
    inputs = [held[number].data for number in step.inputs]
    values = [scalars[number] for number in launch.lowered.scalars]
    _launch(queue, launch, kernel, shifts, inputs, outputs, values)
    for place, target, (piece,) in copies_back:
        _launch(queue, *piece, [outputs[place]], [target], [])
        outputs[place] = target
    return outputs


@lru_cache(maxsize=256)
def _copies(
    queue: Queue, device: Device, region: Layout | None, size: int, dtype: DType, fill: bool
) -> list[tuple[Launch, Any, list[int] | None]]:
    """The launches that copy or fill what `region` leaves of `size` elements, or with no `size`
    the region itself. Each comes with its kernel and its offset.
    """
    pieces = [region] if region and not size else region and complement(region, size)
    if size and pieces and (launch := margins_launch(pieces, dtype, fill, device)):
        (kernel,) = queue.kernels.get([margins_program(dtype, fill)], False)
        return [(launch, kernel, None)]
    result: list[tuple[Launch, Any, list[int] | None]] = []
    for shape, strides, offset in pieces or [Layout((size,), (1,))]:
        launch = copy_launch(shape, strides, dtype, fill, device)
        (kernel,) = queue.kernels.get([program_of(launch.lowered.kernel, device)], False)
        result.append((launch, kernel, [offset]))
    return result


def _launch(
    queue: Queue,
    launch: Launch,
    kernel: Any,
    shifts: list[int] | None,
    inputs: list[Buffer],
    outputs: list[Buffer],
    scalars: list[Any],
) -> None:
    handles = []
    buffers = inputs + outputs
    for buffer in buffers:
        if buffer.queue is not queue:
            buffer.move_to(queue)
        handles.append(buffer.memory.handle)  # type: ignore[union-attr]
    for buffer in buffers if queue.failures else ():
        queue.check(buffer.last_write)
    last = queue.submitted + len(launch.grids)
    for buffer in buffers:
        buffer.last_use = last
        if buffer.borrowed:
            # A write to the lender looks for its borrowers, which must include running kernels.
            queue.hold(buffer)
    for buffer in outputs:
        buffer.last_write, buffer.extremes = last, None
        buffer.host = buffer.memory.host  # type: ignore[union-attr]
    integers: Any
    for grid, integers in zip(launch.grids, launch.integers):
        if shifts:
            integers = array("q", integers)
            for parameter, anchor in launch.lowered.anchored:
                integers[parameter] += shifts[anchor]
        if settings.debug:
            _log(queue, launch, grid)
        try:
            queue.launch(kernel, handles, b"".join([integers, *scalars, launch.padding]), grid)
        except (DeviceError, MemoryError) as error:
            # Of a range that was split, a part has run, perhaps over its own input.
            if grid is not launch.grids[0]:
                queue.failures.append((range(last, last + 1), str(error)))
            queue.submitted = last
            raise


def _log(queue: Queue, launch: Launch, grid: Any) -> None:
    logger = logging.getLogger("afjit")
    if not logger.hasHandlers():
        logger.addHandler(logging.StreamHandler())
    if not logger.level:
        logger.setLevel(logging.DEBUG)
    kernel = launch.lowered.kernel
    logger.debug(
        "launch %d: %d operations on %d buffers, axes %s, loops %s, range %s in groups of %s",
        queue.submitted + 1,
        sum(value.form in (Form.APPLY, Form.REDUCE, Form.SCAN) for value in kernel.values),
        kernel.buffers,
        launch.lowered.outer,
        launch.lowered.inner,
        grid.extent,
        grid.group,
    )
