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
    stamp, found = nodes.new_stamp(), []
    node: Node
    operand: Node
    for node in roots:
        if node.visit(stamp):
            found.append(node)
    for node in found:
        for arg in node.args:
            if isinstance(arg, Node):
                operand = arg
                if operand.visit(stamp) and operand.kind is not LEAF:
                    found.append(operand)
                operand.uses += 1
    flat: Flat = Flat()
    key: list[Any] = []
    anchor_of: dict[Node, int] = {}
    for node in nodes.in_order(found):
        kind, args = node.kind, node.args
        external = node.holds > node.uses
        if kind is MAP and len(args) == 2:
            first = _number(args[0], node, flat, key)
            key.append((kind, external, node.data, first, _number(args[1], node, flat, key)))
        else:
            entry: list[Any] = [kind, external, node.data]
            if kind is not MAP:
                placed = kind is VIEW or kind is UPDATE
                anchor = _anchor(node, anchor_of, flat.anchors) if placed else -1
                if anchor >= 0 and kind is VIEW:
                    entry[2] = _relative(node.data, flat.anchors[anchor])
                elif anchor >= 0:
                    entry[2] = tuple([_relative(each, flat.anchors[anchor]) for each in node.data])
                entry += (anchor, node.shape, node.dtype)
            for arg in args:
                entry.append(_number(arg, node, flat, key))
            key.append(tuple(entry))
        node.number = len(flat.nodes)
        flat.nodes.append(node)
    numbers = []
    for node in roots:
        numbers.append(node.number)
    key.append(tuple(numbers))
    flat.key = tuple(key)
    return flat


def _relative(layout: Any, start: Any) -> tuple[Any, ...]:
    return layout[0], layout[1], layout[2] - start


def _number(arg: Any, reader: Node, flat: Flat, key: list[Any]) -> Any:
    """An operand's number. Leaves get theirs at first use, since their own age means nothing."""
    if not isinstance(arg, Node):
        flat.scalars.append(arg)
        return -len(flat.scalars)
    operand: Node = arg
    if operand.number < 0:
        buffer: Held = operand.data
        external = operand.holds > operand.uses or buffer.holds > 1
        key.append((LEAF, external, operand.shape, operand.dtype))
        operand.number = len(flat.nodes)
        flat.nodes.append(operand)
        if operand.passed_over is not None:
            flat.used_again.append(operand)
    elif operand.passed_over is not None and reader.passed_over is None:
        if operand.kind is not LEAF:
            flat.asked_again.append(operand)
    return operand.number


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
