"""Rewrites of a flattened graph that come before fusion."""

from typing import Any, NamedTuple

from afjit.ir.device import Device
from afjit.ir.graph import LEAF, REDUCE, SCAN, UPDATE, Graph, Vertex
from afjit.kernels.reductions import chunks_of
from afjit.kernels.stages import in_bands, in_pieces, pieces_of, suits_bands


class Simplified(NamedTuple):
    graph: Graph
    #: For each vertex, the vertices of the original graph that have its value.
    origins: list[list[int]]
    #: The vertices that must not fuse into their readers.
    stored: set[int]


def simplify(graph: Graph, device: Device) -> Simplified:
    """Share common subexpressions and split long reductions, long scans and wide updates."""
    vertices: list[Vertex] = []
    origins: list[list[int]] = []
    stored: set[int] = set()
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

    def in_turns(vertex: Vertex) -> Vertex:
        """An update whose regions need more arguments than one kernel takes, as several."""
        most = max((device.max_parameter_bytes - 256) // (16 * len(vertex.data[0].shape) + 48), 1)
        while len(vertex.data) > most:
            first = vertex._replace(data=vertex.data[:most], args=vertex.args[: most + 1])
            args = (add(first._replace(external=False)), *vertex.args[most + 1 :])
            vertex = vertex._replace(data=vertex.data[most:], args=args)
        return vertex

    renamed: list[int] = []
    for origin, vertex in enumerate(graph.vertices):
        args = tuple([arg if arg < 0 else renamed[arg] for arg in vertex.args])
        if args != vertex.args:
            vertex = vertex._replace(args=args)
        if vertex.kind is REDUCE:
            if suits_bands(vertex, vertices[args[0]].shape, device):
                vertex, bands = in_bands(vertex, vertices[args[0]].shape, add)
                stored.add(bands)
            chunks = chunks_of(vertex, vertices[vertex.args[0]].shape, device)
            if chunks:
                vertex = split(vertex, chunks)
        elif vertex.kind is SCAN and (count := pieces_of(vertex, device)):
            vertex = in_pieces(vertex, count, add)
        elif vertex.kind is UPDATE:
            vertex = in_turns(vertex)
        renamed.append(add(vertex))
        origins[renamed[-1]].append(origin)
    roots = tuple(dict.fromkeys(renamed[root] for root in graph.roots))
    return Simplified(graph._replace(vertices=tuple(vertices), roots=roots), origins, stored)
