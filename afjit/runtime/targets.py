"""Which nodes of a graph the interpreter must put in memory, and which fuse into their readers."""

from functools import lru_cache
from typing import Any

from afjit.host import native
from afjit.interpreter import blocks
from afjit.ir import node as nodes
from afjit.ir.dtypes import Integer, Shape
from afjit.ir.layout import compose
from afjit.ir.node import (
    CONCAT,
    FILL,
    GATHER,
    IOTA,
    LEAF,
    MAP,
    REDUCE,
    SCAN,
    UPDATE,
    VIEW,
    Node,
)

#: A concatenation is read part by part only if its rows are this long.
_LONG_ROW = 32
#: Extremes are found in a sweep along rows up to the first length, or down so many columns.
_SHORT_ROW, _MANY_COLUMNS = 16, 32
#: Bytes of stored values that may wait for one sweep to read them.
_MUCH_MEMORY = 32 << 20
_TARGET = 1


def of(pending: list[Any], roots: Any) -> list[Any]:
    """The nodes that must be in memory, the last first, each with whether it is elementwise.

    Others are stored only if they live on.
    In this walk a node's `number` is the age of the last target that may read it.
    """
    _prepare(pending)
    stamp, targets, largest = nodes.new_stamp(), [], 0
    overwritten: dict[Any, Any] = {}
    node: Node
    other: Node
    written: Node
    for node in roots:
        node.visit(stamp)
        node.flags = _TARGET
    for node in reversed(pending):
        if node.kind is LEAF or node.stamp != stamp:
            continue
        blockwise = _is_elementwise(node)
        if node.kind is VIEW and overwritten and node.args[0] in overwritten:
            # Either this view is copied before the write, or all that the write leaves alone.
            other = overwritten[node.args[0]]
            late, written = node.number > other.serial or node.holds > node.uses, other.args[1]
            if late and node.size < other.size - written.size * len(other.data):
                node.flags = _TARGET
        if node.flags or not blockwise:
            targets.append((node, blockwise))
            largest = max(largest, node.size)
            node.number = node.serial
        if node.kind is UPDATE:
            overwritten[node.args[0]] = node
        for place in range(len(node.args)):
            if is_pending(node.args[place]):
                other = node.args[place]
                other.visit(stamp)
                other.uses, other.number = other.uses + 1, max(other.number, node.number)
                other = in_memory(node, place, blockwise)
                if other is not None:
                    other.visit(stamp)
                    other.flags = _TARGET
    return targets if largest < _MUCH_MEMORY // 16 else _with_releases(pending, targets)


def _prepare(pending: list[Any]) -> None:
    """Count the idle holders, and let views of a nameless view read what that reads."""
    node: Node
    inner: Node
    for node in pending:
        node.idle = 0 if node.passed_over is None else node.holds - node.uses
        if node.kind is VIEW:
            inner = node.args[0]
            if inner.kind is VIEW and inner.holds == inner.uses and inner.dtype == node.dtype:
                layout = compose(node.data, inner.data)
                if layout is not None:
                    node.redirect(inner.args[0], layout)
                    inner.uses -= 1


def _is_elementwise(node: Node) -> bool:
    """Whether any block of it can be computed alone."""
    kind = node.kind
    part: Node
    if kind is MAP:
        for place in range(len(node.args)):
            if isinstance(node.args[place], Node):
                part = node.args[place]
                if not blocks.can_cast(part.dtype, node.data.inputs[place]):
                    return False
        return blocks.can_apply(node.data)
    if kind is not CONCAT:
        return kind is VIEW or kind is FILL or kind is IOTA or kind is GATHER
    for part in node.args:
        if part.kind is not LEAF and part.kind is not VIEW and part.kind is not FILL:
            if part.kind is not CONCAT or not _is_elementwise(part):
                return False
    return native.count(node.shape[node.data :]) >= _LONG_ROW


def _is_reshape(view: Node) -> bool:
    base: Node = view.args[0]
    return view.size == base.size and view.dtype == base.dtype and view.data.is_linear()


def extents(node: Node) -> Any:
    """A reduction or a scan as one along the middle of three axes. None if no sweep can do it."""
    if node.kind is not REDUCE and node.kind is not SCAN:
        return None
    operand: Node = node.args[0]
    op, axes, letter = node.data[0], node.data[1], operand.dtype.char
    found = _around(operand.shape, axes)
    if node.kind is SCAN:
        known = letter in {"add": "fdlL", "multiply": "fd"}.get(op.name, "")
    elif len(node.args) == 1:
        known = blocks.can_fold(op, node.dtype)
    else:
        known = node.data.pick and letter in "fd" and len(axes) == 1 and is_count(node.args[1])
        _, length, inner = found or (0, 0, 0)
        known = known and (inner >= _MANY_COLUMNS or (inner == 1 and length <= _SHORT_ROW))
    return found if known else None


@lru_cache(maxsize=1024)
def _around(shape: Shape, axes: Shape) -> Any:
    first, last = axes[0], axes[-1] + 1
    if any([shape[axis] > 1 and axis not in axes for axis in range(first, last)]):
        return None
    return native.count(shape[:first]), native.count(shape[first:last]), native.count(shape[last:])


def in_memory(node: Node, place: Integer, blockwise: bool) -> Any:
    """The node that must be evaluated before `node` can read one of its operands, or None."""
    operand: Node = node.args[place]
    base: Node = operand.args[0] if operand.kind is VIEW else operand
    kind = node.kind
    if kind is VIEW:
        counts = operand.kind is IOTA and node.dtype == operand.dtype
        return None if counts or _is_reshape(node) else operand
    if kind is GATHER or kind is UPDATE:
        return None if place or (kind is UPDATE and operand.kind is FILL) else operand
    if kind is MAP and blockwise:
        return None if operand.size == node.size or base.kind is IOTA else base
    if extents(node) is not None or (kind is CONCAT and not blockwise):
        return None
    if kind is CONCAT and operand.kind is CONCAT:
        return None
    if base.kind is IOTA:
        return None if kind is REDUCE and place and node.data.pick else operand
    return None if operand.kind is FILL else base


def _with_releases(pending: list[Any], targets: list[Any]) -> list[Any]:
    """Add the elementwise values whose storing lets much larger ones go, long before the end."""
    kept = dict(targets)
    pinned: dict[Any, float] = {}
    node: Node
    operand: Node
    for node in pending:
        if node.kind is LEAF or not node.holds:
            continue
        own, under = node.size * node.dtype.itemsize, 0.0
        for operand in [arg for arg in node.args if is_pending(arg)]:
            under += pinned[operand] / operand.holds
        if node not in kept and node.kind is MAP and under > max(4 * own, _MUCH_MEMORY):
            kept[node] = True
        pinned[node] = own if node in kept else under
    return [(node, kept[node]) for node in reversed(pending) if node in kept]


def is_pending(arg: Any) -> bool:
    if not isinstance(arg, Node):
        return False
    operand: Node = arg
    return operand.kind is not LEAF


def is_count(node: Node) -> bool:
    return node.kind is IOTA or (node.kind is VIEW and node.args[0].kind is IOTA)
