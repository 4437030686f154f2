"""Rewrites of a flattened graph that come before fusion."""

from collections import Counter
from typing import Any, NamedTuple

from afjit.ir.device import Device
from afjit.ir.layout import may_overlap, writes_to_fill
from afjit.ir.node import LEAF, REDUCE, UPDATE, VIEW, Graph, Vertex
from afjit.planner.reductions import chunks_of


class Simplified(NamedTuple):
    graph: Graph
    #: For each vertex, the vertices of the original graph that have its value.
    origins: list[list[int]]


def simplify(graph: Graph, device: Device) -> Simplified:
    """Share common subexpressions, merge neighbouring writes and split long reductions."""
    vertices: list[Vertex] = []
    origins: list[list[int]] = []
    known: dict[tuple[Any, ...], int] = {}

    def add(vertex: Vertex) -> int:
        # Scalars are never merged, so this holds whatever their values are.
        key = (*vertex[:5], vertex.anchor)
        number = len(vertices) if vertex.kind is LEAF else known.setdefault(key, len(vertices))
        if number == len(vertices):
            vertices.append(vertex)
            origins.append([])
        elif vertex.external:
            vertices[number] = vertex
        return number

    def split(vertex: Vertex, chunks: int) -> Vertex:
        reduction, x = vertex.data, vertices[vertex.args[0]]
        partial = vertex._replace(
            data=reduction._replace(chunks=chunks), shape=(chunks, *vertex.shape), external=False
        )
        values = partial._replace(
            data=partial.data._replace(pick=False), args=vertex.args[:1], dtype=x.dtype
        )
        args = (add(values), add(partial)) if reduction.pick else (add(values),)
        return vertex._replace(data=reduction._replace(axes=(0,), final=True), args=args)

    renamed: list[int] = []
    for origin, vertex in enumerate(_merge_writes(graph)):
        args = tuple([arg if arg < 0 else renamed[arg] for arg in vertex.args])
        if args != vertex.args:
            vertex = vertex._replace(args=args)
        if vertex.kind is REDUCE:
            chunks = chunks_of(vertex, vertices[args[0]].shape, device)
            if chunks:
                vertex = split(vertex, chunks)
        renamed.append(add(vertex))
        origins[renamed[-1]].append(origin)
    roots = tuple(dict.fromkeys(renamed[root] for root in graph.roots))
    return Simplified(graph._replace(vertices=tuple(vertices), roots=roots), origins)


def _merge_writes(graph: Graph) -> list[Vertex]:
    """Make one update of each run of updates that between them overwrite a whole array.

    `out[0] = f(x); out[1] = g(x)` then reads `x` once, and the old `out` not at all.
    """
    vertices = list(graph.vertices)
    updates = [number for number, vertex in enumerate(vertices) if vertex.kind is UPDATE]
    if len(updates) < 2:
        return vertices
    readers = Counter(arg for vertex in vertices for arg in vertex.args)
    views: dict[int, list[int]] = {}
    for number, vertex in enumerate(vertices):
        if vertex.kind is VIEW:
            views.setdefault(vertex.args[0], []).append(number)

    # A view that may stay pending keeps the update under it, which must then not be merged away.
    may_stay = {number for number, vertex in enumerate(vertices) if vertex.external}
    for number in reversed(range(len(vertices))):
        if number in may_stay and number not in graph.roots and vertices[number].kind is not UPDATE:
            may_stay.update(vertices[number].args)

    def run_ending_at(last: int) -> list[int] | None:
        final = vertices[last]
        count = writes_to_fill(final.size, final.data[0].size)
        if not count:
            return None
        run = [last]
        while len(run) < count:
            number = vertices[run[0]].args[0]
            vertex = vertices[number]
            private = readers[number] == 1 + len(views.get(number, ())) and number not in may_stay
            if vertex.kind is not UPDATE or len(vertex.data) > 1 or not private:
                return None
            run.insert(0, number)
        written: list[Any] = []
        for number in run:
            vertex = vertices[number]
            (region,) = vertex.data
            alike = region.shape == final.data[0].shape and vertex.anchor == final.anchor
            if not alike or vertices[vertex.args[1]].dtype != final.dtype:
                return None
            if any(may_overlap(region, earlier) for earlier in written):
                return None
            written.append(region)
            for view in views.get(number, ()) if number != last else ():
                seen = vertices[view]
                if seen.dtype != final.dtype or any(may_overlap(seen.data, w) for w in written):
                    return None
        return run

    for last in updates:
        run = run_ending_at(last)
        if run is None:
            continue
        base = vertices[run[0]].args[0]
        for number in run[:-1]:
            for view in views.pop(number, ()):
                vertices[view] = vertices[view]._replace(args=(base,))
        vertices[last] = vertices[last]._replace(
            data=tuple(vertices[number].data[0] for number in run),
            args=(base, *(vertices[number].args[1] for number in run)),
        )
    return vertices
