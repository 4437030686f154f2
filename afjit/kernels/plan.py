"""The plan for a graph: its launches and host calls, and the life of every buffer."""

from math import prod
from typing import NamedTuple

from afjit.ir.device import Device
from afjit.ir.dtypes import DType
from afjit.ir.graph import FILL, LEAF, UPDATE, Graph, Vertex
from afjit.ir.layout import may_overlap
from afjit.kernels.copies import copies_around, copy_of_region
from afjit.kernels.fusion import fuse
from afjit.kernels.grid import Launch, launch_of
from afjit.kernels.group import Group, IndexMap, Read
from afjit.kernels.lowering import Lowered, lower
from afjit.kernels.simplify import simplify
from afjit.kernels.updates import merge_updates


class Remainder(NamedTuple):
    """How the elements that an update leaves alone get into its result."""

    #: A stored vertex, or `~k` for scalar `k`.
    source: int
    #: They copy or fill from the source, before the kernel runs.
    copies: tuple[Launch, ...]
    #: Nothing needs the source afterwards, but the kernel reads what it writes. The region is
    #: then the smaller part, so it is written elsewhere, and `copies` take it back to the source.
    copy_back: bool


class Result(NamedTuple):
    vertex: int
    nbytes: int
    #: The vertex whose buffer it overwrites, or -1.
    donor: int
    remainder: Remainder | None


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
    #: Vertices of the original graph that live on, and that are computed but not stored.
    passed_over: tuple[int, ...]
    #: The leaves that are read, and the vertices that the steps store.
    leaves: tuple[int, ...]
    stored: tuple[int, ...]
    #: The anchors that must have their planned offsets, because copies go around a region there.
    fixed: tuple[int, ...]

    def launches(self) -> list[Launch]:
        found = [step.launch for step in self.steps if step.launch]
        remainders = [r.remainder for step in self.steps for r in step.results if r.remainder]
        return found + [copy for remainder in remainders for copy in remainder.copies]


def make_plan(
    original: Graph, wanted: frozenset[int], device: Device, moving: bool = False
) -> Plan:
    """Plan `original`, also storing the vertices in `wanted`. With `moving`, fix no anchor."""
    graph, origins, stages = simplify(merge_updates(original, {*wanted, *original.roots}), device)
    also = frozenset(n for n, sources in enumerate(origins) if not wanted.isdisjoint(sources))
    fused = fuse(graph, also, device, stages)
    vertices = graph.vertices

    steps = []
    needed_later = {number for number, kept in enumerate(fused.kept) if kept} | set(graph.roots)
    seen: set[int] = set()
    for group in reversed(fused.groups):
        launch = None
        if group.position in fused.calls:
            number = fused.calls[group.position]
            inputs = vertices[number].args
            results = [Result(number, _nbytes(vertices[number]), -1, None)]
        else:
            lowered = lower(graph, group, device)
            launch, inputs = launch_of(lowered, device), lowered.inputs
            results = _results(graph, group, lowered, needed_later, device, moving)
        touched = {*inputs, *(result.vertex for result in results)}
        touched.update(result.donor for result in results if result.donor >= 0)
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
        tuple(origin for number in fused.passed_over for origin in origins[number]),
        tuple(number for number in seen if vertices[number].kind is LEAF),
        tuple(result.vertex for step in steps for result in step.results),
        tuple(
            vertices[r.vertex].anchor
            for step in steps
            for r in step.results
            if r.remainder
            and not (r.remainder.copy_back or moving or vertices[r.vertex].anchor < 0)
        ),
    )


def _nbytes(vertex: Vertex) -> int:
    return vertex.size * vertex.dtype.itemsize


def _results(
    graph: Graph,
    group: Group,
    lowered: Lowered,
    needed_later: set[int],
    device: Device,
    moving: bool,
) -> list[Result]:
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
        donor, remainder = -1, None
        if vertex.kind is UPDATE:
            source, region = vertex.args[0], vertex.data[0]
            written = len(outputs) * prod(region.shape) * dtype.itemsize
            # Several regions, or one of another type than the base's, have no known complement.
            known = region if dtype == vertex.dtype and len(outputs) == 1 else None
            dead = source not in taken
            if written >= _nbytes(vertex):
                pass
            elif vertices[source].kind is FILL:
                if vertices[source].data:
                    fills = copies_around(known, vertex.size, vertex.dtype, True, device)
                    remainder = Remainder(vertices[source].args[0], fills, False)
            elif dead and all(harmless(source, out.at, dtype, vertex.anchor) for out in outputs):
                donor = source
            elif dead and dtype == vertex.dtype and 2 * written < _nbytes(vertex):
                back = [copy_of_region(r, dtype, False, device, vertex.anchor) for r in vertex.data]
                remainder = Remainder(source, tuple(back), True)
            else:
                known = None if moving and vertex.anchor >= 0 else known
                around = copies_around(known, vertex.size, vertex.dtype, False, device)
                remainder = Remainder(source, around, False)
            if donor >= 0 or remainder:
                taken.add(source)
        else:
            for source in reads:
                alike = vertices[source].dtype == dtype and vertices[source].size == vertex.size
                if alike and source not in taken and harmless(source, at, dtype, -1):
                    donor = source
                    taken.add(source)
                    break
        results[number] = Result(number, _nbytes(vertex), donor, remainder)
    return [results[number] for number in lowered.outputs]
