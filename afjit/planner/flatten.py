"""From a DAG of nodes to ids. This runs on every evaluation, so it does nothing that can wait."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from sys import getrefcount
from typing import Any

from afjit.ir.node import LEAF, MAP, UPDATE, VIEW, Graph, Node, Vertex

_serial = attrgetter("serial")


@dataclass(slots=True)
class Flat:
    """A graph's structure as a key, and what binds that structure to this evaluation."""

    key: tuple[Any, ...]
    nodes: list[Any]
    scalars: list[Any]
    #: For each buffer that is viewed, the offset of its first view. The key holds the others
    #: relative to it, so a loop over `a[i]` has one plan, and its overlaps stay as planned.
    anchors: list[int]
    #: Values that this graph uses, and that an earlier kernel computed without storing.
    asked_again: list[Node]


def _own_references() -> int:
    """How many references `flatten` itself holds to a node when it counts them."""
    order = [object()]
    uses = dict.fromkeys(order, 0)
    for node in order:
        return getrefcount(node) - uses[node]
    raise AssertionError


_OWN = _own_references()


def reachable(roots: Sequence[Node]) -> dict[Node, int]:
    """Every node under `roots`, with the number of times that it is an operand."""
    uses = dict.fromkeys(roots, 0)
    order = list(uses)
    for node in order:
        for arg in node.args:
            if type(arg) is Node:
                if arg in uses:
                    uses[arg] += 1
                else:
                    uses[arg] = 1
                    order.append(arg)
    return uses


def flatten(roots: Sequence[Node]) -> Flat:
    """Number the pending `roots` and all that they need, in the order that the user made them."""
    uses = reachable(roots)
    order = sorted(uses, key=_serial)
    key: list[Any] = []
    ids: dict[Node, int] = {}
    scalars: list[Any] = []
    anchors: list[int] = []
    anchor_of: dict[Node, int] = {}
    asked_again: list[Node] = []
    for node in order:
        kind = node.kind
        if kind is LEAF:
            continue
        # Whether anything outside the graph refers to it.
        external = getrefcount(node) - uses[node] > _OWN
        operands = []
        for arg in node.args:
            if type(arg) is not Node:
                operands.append(~len(scalars))
                scalars.append(arg)
                continue
            if arg not in ids:
                # Leaves are numbered by first use, since their own age means nothing.
                key.append((LEAF, getrefcount(arg) - uses[arg] > _OWN, arg.shape, arg.dtype))
                ids[arg] = len(ids)
            elif arg.passed_over is not None and node.passed_over is None:
                asked_again.append(arg)
            operands.append(ids[arg])
        if kind is MAP:
            key.append((MAP, external, node.data, *operands))
        else:
            data, anchor = node.data, -1
            if kind is VIEW or kind is UPDATE:
                base = node.args[0]
                layout = data if kind is VIEW else data[0]
                dtype = node.dtype if kind is VIEW else node.args[1].dtype
                if dtype == base.dtype:
                    anchor = anchor_of.get(base, -1)
                    if anchor < 0 and base.kind is LEAF:
                        anchor = anchor_of[base] = len(anchors)
                        anchors.append(layout.offset)
                if anchor >= 0:
                    data = layout.shape, layout.strides, layout.offset - anchors[anchor]
                    if kind is UPDATE:
                        anchor_of[node] = anchor
            key.append((kind, external, anchor, data, node.shape, node.dtype, *operands))
        ids[node] = len(ids)
    key.append(tuple(map(ids.__getitem__, roots)))
    return Flat(tuple(key), list(ids), scalars, anchors, asked_again)


def graph_of(flat: Flat) -> Graph:
    """The full description of a flattened graph, for the planner."""
    vertices = []
    for node, entry in zip(flat.nodes, flat.key):
        kind, external = entry[:2]
        data = None if kind is LEAF else node.data
        args = entry[len(entry) - len(node.args) :]
        anchor = entry[2] if kind is VIEW or kind is UPDATE else -1
        vertices.append(Vertex(kind, data, args, node.shape, node.dtype, external, anchor))
    scalars = tuple([scalar.dtype for scalar in flat.scalars])
    return Graph(tuple(vertices), flat.key[-1], scalars, tuple(flat.anchors))
