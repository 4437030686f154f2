"""From a graph to its kernels: from the disk cache, or planned and compiled."""

import gc
import warnings
from functools import cache, lru_cache
from typing import NamedTuple

from afjit.base.observers import observed
from afjit.base.threads import building
from afjit.ir.backend import Backend
from afjit.ir.device import Device
from afjit.ir.dtypes import COMPLEX128, FLOAT16, FLOAT64
from afjit.ir.graph import Graph
from afjit.ir.kernel import Kernel
from afjit.ir.program import Program
from afjit.kernels import stored_plans
from afjit.kernels.cache import KernelCache
from afjit.kernels.plan import Plan, make_plan
from afjit.kernels.schedule import schedule
from afjit.kernels.stored_plans import Recipe


class Request(NamedTuple):
    """What decides the kernels of a graph on a device."""

    fast_math: bool
    #: Values to store besides the roots.
    wanted: frozenset[int]
    #: The graph comes with varying offsets.
    moving: bool


def build(
    graph: Graph, request: Request, kernels: KernelCache, device: Device
) -> tuple[Recipe, list[object]] | str:
    """The launches and their kernels, or the name of what the device does not support."""
    watches = graph.watches and kernels.backend.can_watch and not request.fast_math
    graph = graph._replace(watches=watches)
    with building:
        key = stored_plans.key(graph, request, kernels.backend, device)
        if recipe := stored_plans.read(key):
            found = kernels.find(recipe.kernels)
            if all(name in found for name, _ in recipe.kernels):
                return recipe, [found[name] for name, _ in recipe.kernels]
        plan = _planned(graph, request, kernels.backend, device)
        if isinstance(plan, str):
            return plan
        recipe, needed = stored_plans.recipe_of(plan)
        programs = [x if isinstance(x, Program) else program_of(x, device) for x in needed]
        built = kernels.get(programs, request.fast_math)
        recipe.kernels.extend([kernels.name_of(each, request.fast_math) for each in programs])
        stored_plans.write(key, recipe)
        return recipe, built


@lru_cache(maxsize=512)
def program_of(kernel: Kernel, device: Device) -> Program:
    return schedule(kernel, device)


def _planned(graph: Graph, request: Request, backend: Backend, device: Device) -> Plan | str:
    # Planning makes many objects and no garbage, so the collector would only double its time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        with observed("plan", ""):
            plan = make_plan(graph, request.wanted, device, request.moving)
            kernels = {launch.lowered.kernel for launch in plan.launches()}
            dtypes = {value.dtype for kernel in kernels for value in kernel.values}
            if not device.float64 and not dtypes.isdisjoint((FLOAT64, COMPLEX128)):
                _say_that_it_lacks_float64(device.name)
                return "float64"
            if not all(_supported(kernel, backend, device) for kernel in kernels):
                return "float16" if FLOAT16 in dtypes else "kernel for this work"
            return plan
    finally:
        if collecting:
            gc.enable()


@lru_cache(maxsize=512)
def _supported(kernel: Kernel, backend: Backend, device: Device) -> bool:
    return backend.supports(program_of(kernel, device))


@cache
def _say_that_it_lacks_float64(name: str) -> None:
    warnings.warn(
        f"{name} has no usable float64, so that work runs on the host, with no kernel. Use "
        "float32, or choose another device; `afjit info` lists them.",
        RuntimeWarning,
        stacklevel=2,
    )
