"""Writes to the components of an array become one update, and so one kernel.

`f[..., 0] = g(x); f[..., 1] = h(x)` is then one pass over `x` and `f`. A second write to a region
replaces the first, and its value reads the first one's value in place of the array.
"""

from collections import defaultdict
from collections.abc import Collection

from afjit.ir.graph import UPDATE, VIEW, Graph, Vertex
from afjit.ir.layout import Layout, contiguous, may_overlap

#: The most regions in one update. Each is at least that share of the array.
MAX_REGIONS = 32


def merge_updates(graph: Graph, stored: Collection[int]) -> Graph:
    """The vertices keep their numbers. An update that is merged into the next loses its readers."""
    vertices = list(graph.vertices)
    readers: dict[int, set[int]] = defaultdict(set)
    for number, vertex in enumerate(vertices):
        for arg in vertex.args:
            readers[arg].add(number)
    for number, vertex in enumerate(graph.vertices):
        if vertex.kind is not UPDATE:
            continue
        (region,), (first, value) = vertex.data, vertex.args
        old, views = vertices[first], readers[first] - {number}
        if old.kind is not UPDATE or old.external or first in stored or value == first:
            continue
        alike = [vertices[value], vertices[old.args[1]]]
        if not all(each.shape == region.shape and each.dtype == old.dtype for each in alike):
            continue
        if region.size * MAX_REGIONS < old.size or not _lines_up(vertex, region, old):
            continue
        if not all(_can_redirect(vertices[view], old) for view in views):
            continue
        for view in views:
            vertices[view] = _redirected(vertices[view], old)
            readers[vertices[view].args[0]].add(view)
        written = dict(zip(old.data, old.args[1:])) | {region: value}
        vertices[number] = vertex._replace(data=(*written,), args=(old.args[0], *written.values()))
        for arg in old.args:
            readers[arg] = readers[arg] - {first} | {number}
    return graph._replace(vertices=tuple(vertices))


def _lines_up(vertex: Vertex, layout: Layout, update: Vertex) -> bool:
    """Whether a layout is one of an update's regions, or apart from all."""
    apart = not any(may_overlap(layout, region) for region in update.data)
    return vertex.anchor == update.anchor and (apart or layout in update.data)


def _can_redirect(view: Vertex, update: Vertex) -> bool:
    return view.kind is VIEW and view.dtype == update.dtype and _lines_up(view, view.data, update)


def _redirected(view: Vertex, update: Vertex) -> Vertex:
    if view.data not in update.data:
        return view._replace(args=update.args[:1])
    value = update.args[1 + update.data.index(view.data)]
    return view._replace(data=contiguous(view.shape), args=(value,), anchor=-1)
