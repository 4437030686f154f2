"""A plan reduced to what running it takes. That is plain data, which a second process reads."""

import json
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from afjit.ir.backend import Backend, Label
from afjit.ir.device import Device
from afjit.ir.graph import CALL, MAP, REDUCE, SCAN, Graph, Vertex
from afjit.ir.kernel import Form
from afjit.kernels import disk_cache
from afjit.kernels.plan import Plan, Remainder, Result, Step

_OPERATIONS = (Form.APPLY, Form.WATCHED, Form.REDUCE, Form.SCAN)


class Launch(NamedTuple):
    #: A place among the recipe's kernels.
    kernel: int
    #: Each an extent, a work-group, and the int64 parameters as bytes.
    grids: list[tuple[list[int], list[int], bytes]]
    #: The zeros after the scalars.
    padding: bytes
    #: As in `Lowered`.
    anchored: Any
    scalars: Any
    watched: Sequence[int]
    summary: str


class Recipe(NamedTuple):
    """As `Plan`, but its steps hold the launches above."""

    steps: list[Step]
    #: For each kernel, its key on disk and what loading it takes.
    kernels: list[tuple[str, Label]]
    origins: list[list[int]]
    anchors: list[int]
    passed_over: Any
    leaves: Any
    stored: Any
    fixed: Any


def _relaunched(step: Any, convert: Any) -> Step:
    launch, inputs, results, finished = step
    converted = [
        Result._make([*result, rest and Remainder(rest[0], tuple(map(convert, rest[1])), rest[2])])
        for *result, rest in results
    ]
    return Step(launch and convert(launch), inputs, tuple(converted), finished)


def recipe_of(plan: Plan) -> tuple[Recipe, list[Any]]:
    """The recipe, with no kernels yet, and for each of those a `Kernel` or a `Program`."""
    places: dict[Any, int] = {}

    def convert(launch: Any) -> Launch:
        lowered, kernel = launch.lowered, launch.lowered.kernel
        operations = sum([v.form in _OPERATIONS for v in kernel.values])
        return Launch(
            places.setdefault(launch.program or kernel, len(places)),
            [(grid.extent, grid.group, ints) for grid, ints in zip(launch.grids, launch.integers)],
            launch.padding,
            lowered.anchored,
            lowered.scalars,
            lowered.watched,
            f"{operations} operations on {kernel.buffers} buffers, "
            f"axes {lowered.outer}, loops {lowered.inner}",
        )

    steps = [_relaunched(step, convert) for step in plan.steps]
    lives = plan.passed_over, plan.leaves, plan.stored, plan.fixed
    return Recipe(steps, [], plan.origins, list(plan.graph.anchors), *lives), list(places)


def key(graph: Graph, choices: tuple[Any, ...], backend: Backend, device: Device) -> str:
    functions: dict[Any, int] = {}

    def described(vertex: Vertex) -> Any:
        kind, data, args, shape, dtype, *rest = vertex
        if kind is MAP:
            kinds = [each.num for each in data.inputs]
            data = data.op.name, data.op.source, data.op.parameters, kinds
        elif kind is REDUCE or kind is SCAN:
            data = data.op.name, *data[1:]
        elif kind is CALL:
            data = functions.setdefault(data, len(functions))
        return kind, data, args, shape, dtype.num, rest

    fast_math, wanted, moving = choices
    scalars = [dtype.num for dtype in graph.scalars]
    whole = list(map(described, graph.vertices)), graph.roots, scalars, graph.anchors
    text = repr(
        (
            _edition(),
            np.__version__,
            device,
            whole,
            graph.literals,
            graph.watches,
            sorted(wanted),
            moving,
        )
    )
    return disk_cache.key(text, fast_math, backend.fingerprint)


@cache
def _edition() -> list[Any]:
    """Changes with any file that has a say in a plan or in a kernel's source."""
    package = Path(__file__).parent.parent
    folders = [os.walk(package / name) for name in ("ir", "kernels", "backends")]
    files = [Path(at, name) for walk in folders for at, _, names in walk for name in names]
    found = [(path.name, path.stat()) for path in files if path.suffix in (".py", ".cl")]
    return sorted((name, status.st_size, status.st_mtime_ns) for name, status in found)


def write(name: str, recipe: Recipe) -> None:
    disk_cache.write_note(name, json.dumps(recipe, default=bytes.hex).encode())


def read(name: str) -> Recipe | None:
    def convert(fields: list[Any]) -> Launch:
        kernel, grids, padding, *rest = fields
        grids = [(extent, group, bytes.fromhex(integers)) for extent, group, integers in grids]
        return Launch(kernel, grids, bytes.fromhex(padding), *rest)

    note = disk_cache.read_note(name)
    if note is None:
        return None
    steps, kernels, *rest = json.loads(note)
    labelled = [(name, Label(*label)) for name, label in kernels]
    return Recipe([_relaunched(step, convert) for step in steps], labelled, *rest)
