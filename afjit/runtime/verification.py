"""`AFJIT_VERIFY`: compare each result with NumPy's, and find the operation that differs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from afjit.interpreter.reference import evaluate
from afjit.ir.graph import CALL, LEAF, MAP, REDUCE, SCAN, UPDATE, Bindings, Graph, Vertex
from afjit.ir.node import Node, node
from afjit.runtime.buffer import copy_of, leaf, value_of

#: The user's line for recent nodes, by serial number.
lines: dict[int, str] = {}
_MAX_LINES = 100_000


class VerificationError(AssertionError):
    """A kernel's result is not NumPy's."""


def note_line(serial: int, line: str) -> None:
    lines.setdefault(serial, line)
    if len(lines) > _MAX_LINES:
        for old in list(lines)[: _MAX_LINES // 2]:
            del lines[old]


def _differs(actual: Any, expected: Any, scale: Any = 0) -> tuple[Any, ...] | None:
    """The first index at which two results are further apart than rounding explains."""
    with np.errstate(all="ignore"):
        close = actual == expected
        if expected.dtype.kind in "fc":
            limits = np.finfo(expected.dtype)
            allowed = 16 * limits.eps * (np.abs(expected) + scale) + limits.tiny
            close |= (np.abs(actual - expected) <= allowed) & np.isfinite(expected)
            close |= np.isnan(actual) & np.isnan(expected)
    return None if np.all(close) else tuple(np.argwhere(~close)[0].tolist())


def run_verified(
    graph: Graph, bindings: Bindings, run: Callable[[], None], run_alone: Callable[[Node], bool]
) -> None:
    """Call `run`, which evaluates the graph, and check it. `run_alone` computes one node."""
    inputs = {
        n: value_of(bindings.nodes[n]).copy()
        for n, v in enumerate(graph.vertices)
        if v.kind is LEAF
    }
    serials = [held.serial if held else -1 for held in bindings.nodes]
    roots = {number: bindings.nodes[number] for number in graph.roots}
    run()
    # A call may draw random numbers, so it cannot be made twice.
    if any(v.kind is CALL and not v.data.operands for v in graph.vertices):
        return
    if not any(v.kind is MAP and v.data.op.host is None for v in graph.vertices):
        expected = evaluate(
            graph, inputs.__getitem__, bindings.scalars, bindings.anchors, graph.roots
        )
        if all(_differs(value_of(root), expected[n]) is None for n, root in roots.items()):
            return

    # Rounding errors grow, so a result is wrong only if one operation is, or fusing changed it.
    values = inputs
    for number, vertex in enumerate(graph.vertices):
        if vertex.kind is LEAF:
            continue
        operands = [bindings.scalars[~arg] if arg < 0 else values[arg] for arg in vertex.args]
        if vertex.anchor >= 0:
            vertex = _moved(vertex, bindings.anchors[vertex.anchor] - graph.anchors[vertex.anchor])
        args = [
            x if a < 0 else leaf(copy_of(x), x.shape, x.dtype)
            for a, x in zip(vertex.args, operands)
        ]
        data = vertex.data[0] if vertex.kind is UPDATE else vertex.data
        alone = node(vertex.kind, data, tuple(args), vertex.shape, vertex.dtype)
        launched = run_alone(alone)
        values[number] = value_of(alone).copy() if launched else _on_host(vertex, operands)
        if vertex.kind is not MAP or vertex.data.op.host is not None:
            wanted = _on_host(vertex, operands)
            _require(values[number], wanted, _sum_scale(vertex, operands), vertex, serials[number])
    sums = [v for v in graph.vertices if v.kind in (REDUCE, SCAN) and v.dtype.kind in "fc"]
    for number, root in roots.items():
        # A sum may be taken in another order when it is fused.
        scale = 1e3 * np.abs(np.nan_to_num(values[number])).max() if sums else 0
        _require(value_of(root), values[number], scale, graph.vertices[number], serials[number])


def _moved(vertex: Vertex, shift: int) -> Vertex:
    if vertex.kind is UPDATE:
        data: Any = tuple(region._replace(offset=region.offset + shift) for region in vertex.data)
    else:
        data = vertex.data._replace(offset=vertex.data.offset + shift)
    return vertex._replace(data=data, anchor=-1)


def _on_host(vertex: Vertex, operands: Sequence[Any]) -> Any:
    leaves = [Vertex(LEAF, None, (), np.shape(x), x.dtype) for x in operands]
    last = len(leaves)
    graph = Graph((*leaves, vertex._replace(args=tuple(range(last)))), (last,), (), ())
    return evaluate(graph, operands.__getitem__, (), (), graph.roots)[last]


def _sum_scale(vertex: Vertex, operands: Sequence[Any]) -> Any:
    """What rounding is relative to in a float reduction, where NumPy's own error grows too."""
    if vertex.kind not in (REDUCE, SCAN) or vertex.dtype.kind not in "fc":
        return 0
    if vertex.data.op.name not in ("add", "multiply"):
        return 0
    sizes = _on_host(vertex, [np.abs(operands[0]), *operands[1:]])
    return sizes * np.sqrt(max([operands[0].shape[axis] for axis in vertex.data.axes]))


def _require(actual: Any, expected: Any, scale: Any, vertex: Vertex, serial: int) -> None:
    index = _differs(actual, expected, scale)
    if index is not None:
        # A node that is part of a larger operation has the line of the next one with a line.
        line = next((lines[s] for s in range(serial, serial + 64) if s in lines), "an unknown line")
        what = repr(vertex.data) if vertex.kind is MAP else vertex.kind
        raise VerificationError(
            f"afjit first differs from NumPy at {line}: {what} gives {actual[index]} at index "
            f"{index}, where NumPy gives {expected[index]}."
        )
