"""The plan for a graph: its launches and host calls, and the life of every buffer."""

from math import prod
from struct import pack
from typing import NamedTuple

from afjit.ir.device import Device
from afjit.ir.dtypes import DType
from afjit.ir.kernel import GRID_PARAMETERS
from afjit.ir.layout import Layout, may_overlap
from afjit.ir.node import FILL, LEAF, UPDATE, Graph, Vertex
from afjit.planner.fusion import fuse
from afjit.planner.grid import Grid, grids
from afjit.planner.group import Group, IndexMap, Read
from afjit.planner.lowering import Lowered, lower
from afjit.planner.simplify import simplify


class Remainder(NamedTuple):
    """Where the elements that an update leaves alone come from."""

    #: A stored vertex, or `~k` for scalar `k`.
    source: int
    #: What the update writes, in elements of `dtype`. None if that is another type than the
    #: base's, and the whole base is to be copied first.
    region: Layout | None
    dtype: DType
    anchor: int
    #: Nothing needs the source afterwards, but the kernel reads what it writes. The region is
    #: then the smaller part, so it is written elsewhere and copied back.
    copy_back: bool


class Result(NamedTuple):
    vertex: int
    nbytes: int
    #: Vertices whose buffer it may overwrite, if nothing else turns out to hold that buffer.
    donors: tuple[int, ...]
    remainder: Remainder | None


class Launch(NamedTuple):
    lowered: Lowered
    grids: tuple[Grid, ...]
    #: For each grid, the int64 parameters as bytes. Then what pads the scalars after them.
    integers: tuple[bytes, ...]
    padding: bytes


class Step(NamedTuple):
    """A kernel, or with no `launch` the host call that computes its one result."""

    launch: Launch | None
    inputs: tuple[int, ...]
    results: tuple[Result, ...]
    #: Vertices that no later step needs.
    finished: tuple[int, ...]


class Plan(NamedTuple):
    #: The simplified graph, which the steps' vertices refer to.
    graph: Graph
    #: For each of its vertices, those of the original graph with the same value.
    origins: list[list[int]]
    steps: tuple[Step, ...]
    reasons: dict[int, str]
    #: Vertices of the original graph that the user holds, and that are computed but not stored.
    passed_over: tuple[int, ...]
    #: The leaves that are read, and the vertices that the steps store.
    leaves: tuple[int, ...]
    stored: tuple[int, ...]
    overwrites: bool


def make_plan(original: Graph, wanted: frozenset[int], device: Device) -> Plan:
    """Plan `original`, also storing the vertices in `wanted`."""
    graph, origins = simplify(original, device)
    also = frozenset(n for n, sources in enumerate(origins) if not wanted.isdisjoint(sources))
    fused = fuse(graph, also, device)
    vertices = graph.vertices

    steps = []
    needed_later = {number for number, kept in enumerate(fused.kept) if kept} | set(graph.roots)
    seen: set[int] = set()
    for group in reversed(fused.groups):
        launch = None
        if group.position in fused.calls:
            number = fused.calls[group.position]
            inputs = vertices[number].args
            results = [Result(number, _nbytes(vertices[number]), (), None)]
        else:
            lowered = lower(graph, group, device)
            launch, inputs = launch_of(lowered, device), lowered.inputs
            results = _results(graph, group, lowered, needed_later)
        touched = {*inputs, *(result.vertex for result in results)}
        touched.update(
            r.remainder.source for r in results if r.remainder and r.remainder.source >= 0
        )
        steps.append(Step(launch, inputs, tuple(results), tuple(touched - seen)))
        needed_later |= touched
        seen |= touched
    return Plan(
        graph,
        origins,
        tuple(reversed(steps)),
        fused.reasons,
        tuple(
            origin
            for number in fused.passed_over
            for origin in origins[number]
            if original.vertices[origin].external
        ),
        tuple(number for number in seen if vertices[number].kind is LEAF),
        tuple(result.vertex for step in steps for result in step.results),
        any(r.donors or (r.remainder and r.remainder.copy_back) for s in steps for r in s.results),
    )


def _nbytes(vertex: Vertex) -> int:
    return vertex.size * vertex.dtype.itemsize


def launch_of(lowered: Lowered, device: Device) -> Launch:
    launches = grids(lowered, device)
    rest = lowered.integers[GRID_PARAMETERS:]
    form = f"{len(lowered.integers)}q"
    padding = -sum(dtype.itemsize for dtype in lowered.kernel.scalars) % 8
    integers = tuple([pack(form, *grid.parameters, *rest) for grid in launches])
    return Launch(lowered, launches, integers, bytes(padding))


def _results(graph: Graph, group: Group, lowered: Lowered, needed_later: set[int]) -> list[Result]:
    """Choose where each output may be written: over a dead input, when that cannot be seen."""
    vertices = graph.vertices
    reads: dict[int, list[tuple[Read, DType]]] = {}
    for read in lowered.reads:
        reads.setdefault(read[0].vertex, []).append(read)

    def harmless(source: int, at: IndexMap, dtype: DType, anchor: int) -> bool:
        """Whether each work-item reads of `source` only what it writes itself, or nobody does."""
        for read, seen_as in reads.get(source, ()):
            if read.at is None or seen_as != dtype or read.anchor != anchor:
                return False
            # Lanes and overlapping tiles visit an element more than once.
            same = read.at == at and group.mapping is None
            if not same and may_overlap(group.layout(read.at), group.layout(at)):
                return False
        return True

    taken = set(needed_later)
    results = {}
    # An update gains the most from its base, so it chooses first.
    for number in sorted(lowered.outputs, key=lambda n: vertices[n].kind is not UPDATE):
        vertex = vertices[number]
        outputs = [output for output in group.outputs if output.vertex == number]
        at, dtype = outputs[0].at, vertices[outputs[0].value.vertex].dtype
        donors: list[int] = []
        remainder = None
        if vertex.kind is UPDATE:
            source, region = vertex.args[0], vertex.data[0]
            written = len(outputs) * prod(region.shape) * dtype.itemsize
            known = region if dtype == vertex.dtype else None
            if written >= _nbytes(vertex):
                pass
            elif vertices[source].kind is FILL:
                if vertices[source].data:
                    remainder = Remainder(vertices[source].args[0], known, vertex.dtype, -1, False)
            else:
                dead = source not in taken
                if dead and harmless(source, at, dtype, vertex.anchor):
                    donors = [source]
                copy_back = dead and not donors and bool(known) and 2 * written < _nbytes(vertex)
                remainder = Remainder(source, known, vertex.dtype, vertex.anchor, copy_back)
                taken.add(source)
        else:
            donors = [
                source
                for source in reads
                if source not in taken
                and vertices[source].dtype == dtype
                and vertices[source].size == vertex.size
                and harmless(source, at, dtype, -1)
            ][:2]
            taken.update(donors)
        results[number] = Result(number, _nbytes(vertex), tuple(donors), remainder)
    return [results[number] for number in lowered.outputs]
