"""From a graph to its kernels: at once, or on a thread of its own while the program goes on."""

import atexit
import gc
import os
import threading
import warnings
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from afjit.base.observers import observed
from afjit.ir.device import Device
from afjit.ir.dtypes import COMPLEX128, FLOAT64
from afjit.ir.kernel import Kernel
from afjit.ir.node import Graph
from afjit.ir.program import Program
from afjit.kernels import stored_plans, vetting
from afjit.kernels.plan import Plan, make_plan
from afjit.kernels.schedule import schedule
from afjit.kernels.stored_plans import Recipe
from afjit.runtime.execution import Executable
from afjit.runtime.queue import Queue, building, opened


class Wish(NamedTuple):
    """All that decides the kernels of a graph."""

    backend: str | None
    device: Any
    fast_math: bool
    #: Values to store besides the roots.
    wanted: frozenset[int]
    #: The graph comes with varying offsets.
    moving: bool


class Lack(NamedTuple):
    """Why a graph has no kernels. With no `queue` there is no device, or its build failed."""

    queue: Queue | None
    what: str


def build(tasks: Sequence[tuple[Graph, Wish]]) -> list[Executable | Lack]:
    """The wishes agree on the device and on `fast_math`, so one program holds all new kernels."""
    backend, device, fast_math, _, _ = tasks[0][1]
    with building:
        queue = opened(backend, device)
        if queue is None:
            return [Lack(None, "no device")] * len(tasks)
        keys = [
            stored_plans.key(graph, wish[2:], queue.backend, queue.device) for graph, wish in tasks
        ]
        results: list[Any] = [
            _from_disk(key, queue) or _planned(*task, queue) for key, task in zip(keys, tasks)
        ]
        if _stopping and threading.current_thread() is _thread:
            return results
        new = {n: _recipe(plan, queue) for n, plan in enumerate(results) if isinstance(plan, Plan)}
        programs = [program for _, own in new.values() for program in own]
        kernels = iter(queue.kernels.get(programs, fast_math))
        for n, (recipe, own) in new.items():
            recipe.kernels.extend([queue.kernels.name_of(program, fast_math) for program in own])
            results[n] = Executable(recipe, queue, [next(kernels) for _ in own])
            stored_plans.write(keys[n], recipe)
        return results


def _from_disk(key: str, queue: Queue) -> Executable | None:
    recipe = stored_plans.read(key)
    found = queue.kernels.find(recipe.kernels) if recipe else {}
    if recipe is None or not all(key in found for key, _ in recipe.kernels):
        return None
    return Executable(recipe, queue, [found[key] for key, _ in recipe.kernels])


def _recipe(plan: Plan, queue: Queue) -> tuple[Recipe, list[Program]]:
    recipe, kernels = stored_plans.recipe_of(plan)
    return recipe, [x if isinstance(x, Program) else program_of(x, queue.device) for x in kernels]


@lru_cache(maxsize=512)
def program_of(kernel: Kernel, device: Device) -> Program:
    return schedule(kernel, device)


def _planned(graph: Graph, wish: Wish, queue: Queue) -> Plan | Lack:
    # Planning makes many objects and no garbage, so the collector would only double its time.
    collecting = gc.isenabled() and threading.current_thread() is not _thread
    if collecting:
        gc.disable()
    try:
        with observed("plan", ""):
            plan = make_plan(graph, wish.wanted, queue.device, wish.moving)
            kernels = {launch.lowered.kernel for launch in plan.launches()}
            dtypes = {value.dtype for kernel in kernels for value in kernel.values}
            if not queue.device.float64 and not dtypes.isdisjoint((FLOAT64, COMPLEX128)):
                _say_that_it_lacks_float64(queue.device.name)
                return Lack(queue, "float64")
            if not all(_supported(kernel, queue, queue.device) for kernel in kernels):
                half = np.dtype("float16") in dtypes
                return Lack(queue, "float16" if half else "kernel for this work")
            return plan
    finally:
        if collecting:
            gc.enable()


@lru_cache(maxsize=512)
def _supported(kernel: Kernel, queue: Queue, device: Device) -> bool:
    return queue.backend.supports(program_of(kernel, device))


@cache
def _say_that_it_lacks_float64(name: str) -> None:
    warnings.warn(
        f"{name} has no usable float64, so that work runs on the host, with no kernel. Use "
        "float32, or choose another device; `afjit info` lists them.",
        RuntimeWarning,
        stacklevel=2,
    )


class Job:
    """A build in the background."""

    def __init__(self, graph: Graph, wish: Wish, due: float) -> None:
        self.graph, self.wish, self.due = graph, wish, due
        self.outcome: Executable | Lack | Exception | None = None
        self._done = threading.Event()
        _waiting.append(self)
        _start()

    def result(self) -> Executable | Lack:
        """Wait for it. A failure is told once, and the graph stays with the interpreter."""
        while self.outcome is None:
            if _start():
                with observed("wait", "for a build"):
                    self._done.wait(0.1)
            elif self.outcome is None:
                _finish([self])
        if not isinstance(self.outcome, Exception):
            return self.outcome
        error, self.outcome = self.outcome, Lack(None, "its build failed")
        if not _failures:
            _failures.append(error)
            message = f"afjit goes on without kernels for some work, because {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return self.outcome


_waiting: deque[Job] = deque()
_failures: list[Exception] = []
_thread: threading.Thread | None = None
_stopping = False


def _start() -> bool:
    """Have the thread run. False if none can start, as when the interpreter is ending."""
    global _thread
    if not _stopping and (_thread is None or not _thread.is_alive()):
        _thread = threading.Thread(target=_serve, name="afjit-build", daemon=True)
        with suppress(RuntimeError):
            _thread.start()
    return _thread is not None and _thread.is_alive()


def _serve() -> None:
    while _waiting and not _stopping:
        with building:
            # Jobs that arrive while the driver opens join the first.
            with suppress(Exception):
                opened(*_waiting[0].wish[:2])
            if not _stopping:
                _finish([job for job in list(_waiting) if job.wish[:3] == _waiting[0].wish[:3]])


def _finish(jobs: list[Job]) -> None:
    try:
        outcomes: list[Any] = build([(job.graph, job.wish) for job in jobs])
    except Exception as error:
        if len(jobs) > 1:
            return _finish(jobs[:1])
        outcomes = [error]
    if _stopping and threading.current_thread() is _thread:
        return
    for job, outcome in zip(jobs, outcomes):
        job.outcome = outcome
        _waiting.remove(job)
        job._done.set()


@atexit.register
def _stop() -> None:
    """A driver crashes if its libraries are unloaded under a build, so wait for that one call."""
    global _stopping
    _stopping = True
    while _thread is not None and _thread.is_alive():
        vetting.abandon()
        _thread.join(0.02)


def _in_child() -> None:
    for job in _waiting:
        job._done = threading.Event()


os.register_at_fork(after_in_child=_in_child)
