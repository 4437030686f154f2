"""From a DAG of nodes to ids. This runs on every evaluation, so it does nothing that can wait."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from afjit.ir import node as nodes
from afjit.ir.node import LEAF, MAP, UPDATE, VIEW, Graph, Held, Node, Vertex

_serial = attrgetter("serial")


class Flat:
    """A graph's structure as a key, and what binds that structure to this evaluation."""

    __slots__ = ("key", "nodes", "scalars", "anchors", "asked_again", "used_again")

    def __init__(self) -> None:
        self.key: tuple[Any, ...] = ()
        self.nodes: list[Any] = []
        self.scalars: list[Any] = []
        #: For each buffer that is viewed, the offset of its first view. The key holds the others
        #: relative to it, so a loop over `a[i]` has one plan, and its overlaps stay as planned.
        self.anchors: list[int] = []
        #: Values that this graph uses, and that an earlier kernel computed without storing.
        self.asked_again: list[Node] = []
        #: Leaves that it uses, which the interpreter stored though nobody had asked for them.
        self.used_again: list[Node] = []


def reachable(roots: Sequence[Node]) -> dict[Node, int]:
    """Every node under `roots`, with the number of times that it is an operand."""
    uses: dict[Node, int] = {root: 0 for root in roots}
    order: list[Node] = list(uses)
    node: Node
    for node in order:
        for arg in node.args:
            if isinstance(arg, Node):
                known = uses.get(arg)
                if known is None:
                    uses[arg] = 1
                    order.append(arg)
                else:
                    uses[arg] = known + 1
    return uses


def substituted(roots: Sequence[Node], leaves: dict[Node, Node]) -> list[Node]:
    """The same work anew, on other values for some of its leaves."""
    made: dict[Any, Any] = dict(leaves)
    old: Node
    for old in sorted(reachable(roots), key=_serial):
        if old.kind is not LEAF:
            args = tuple([made.get(arg, arg) if isinstance(arg, Node) else arg for arg in old.args])
            made[old] = nodes.node(old.kind, old.data, args, old.shape, old.dtype)
    return [made.get(root, root) for root in roots]


def flatten(roots: Sequence[Node]) -> Flat:
    """Number the pending `roots` and all that they need, in the order that the user made them."""
    uses: dict[Node, int] = reachable(roots)
    flat: Flat = Flat()
    key: list[Any] = []
    ids: dict[Node, int] = {}
    anchor_of: dict[Node, int] = {}
    node: Node
    for node in sorted(uses, key=_serial):
        kind = node.kind
        if kind is LEAF:
            continue
        external = node.holds > uses[node]
        entry: list[Any] = [kind, external, node.data]
        if kind is not MAP:
            anchor = (
                _anchor(node, anchor_of, flat.anchors) if kind is VIEW or kind is UPDATE else -1
            )
            if anchor >= 0:
                shape, strides, offset = node.data if kind is VIEW else node.data[0]
                entry[2] = shape, strides, offset - flat.anchors[anchor]
            entry += (anchor, node.shape, node.dtype)
        for arg in node.args:
            if not isinstance(arg, Node):
                entry.append(~len(flat.scalars))
                flat.scalars.append(arg)
                continue
            operand: Node = arg
            number = ids.get(operand)
            if number is None:
                # Leaves are numbered by first use, since their own age means nothing.
                buffer: Held = operand.data
                external = operand.holds > uses[operand] or buffer.holds > 1
                key.append((LEAF, external, operand.shape, operand.dtype))
                number = ids[operand] = len(ids)
                if operand.passed_over is not None:
                    flat.used_again.append(operand)
            elif operand.kind is LEAF:
                pass
            elif operand.passed_over is not None and node.passed_over is None:
                flat.asked_again.append(operand)
            entry.append(number)
        key.append(tuple(entry))
        ids[node] = len(ids)
    key.append(tuple([ids[root] for root in roots]))
    flat.key, flat.nodes = tuple(key), list(ids)
    return flat


def _anchor(node: Node, anchor_of: dict[Any, Any], anchors: list[Any]) -> int:
    """The anchor that the offset of a view or an update moves with, or -1."""
    base: Node = node.args[0]
    picked: Node = node if node.kind is VIEW else node.args[1]
    if picked.dtype != base.dtype:
        return -1
    anchor = anchor_of.get(base, -1)
    if anchor < 0 and base.kind is LEAF:
        anchor = anchor_of[base] = len(anchors)
        anchors.append((node.data if node.kind is VIEW else node.data[0])[2])
    if anchor >= 0 and node.kind is UPDATE:
        anchor_of[node] = anchor
    return anchor


def graph_of(flat: Flat) -> Graph:
    """The full description of a flattened graph, for the planner."""
    vertices = []
    for node, entry in zip(flat.nodes, flat.key):
        kind, external = entry[:2]
        data = None if kind is LEAF else node.data
        args = entry[len(entry) - len(node.args) :]
        anchor = entry[3] if kind is VIEW or kind is UPDATE else -1
        vertices.append(Vertex(kind, data, args, node.shape, node.dtype, external, anchor))
    scalars = tuple([scalar.dtype for scalar in flat.scalars])
    return Graph(tuple(vertices), flat.key[-1], scalars, tuple(flat.anchors))
