"""What each kind of vertex means, in NumPy. `AFJIT_VERIFY` compares kernels with this."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from afjit.ir.graph import (
    CALL,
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
    Graph,
    Vertex,
)
from afjit.ir.layout import Layout, window
from afjit.ir.ops import OPS


def evaluate(
    graph: Graph,
    leaf: Callable[[int], Any],
    scalars: Sequence[Any],
    anchors: Sequence[int],
    wanted: Collection[int],
) -> dict[int, Any]:
    """The values of the `wanted` vertices. They may share memory with leaves and each other."""
    readers = Counter(arg for vertex in graph.vertices for arg in vertex.args)
    once = {number for number, count in readers.items() if count == 1}
    values: dict[int, Any] = {}
    with np.errstate(all="ignore"):
        for number, vertex in enumerate(graph.vertices):
            operands = [scalars[~arg] if arg < 0 else values[arg] for arg in vertex.args]
            shift = 0
            if vertex.anchor >= 0:
                shift = anchors[vertex.anchor] - graph.anchors[vertex.anchor]
            if vertex.kind is LEAF:
                values[number] = leaf(number)
            elif vertex.kind is UPDATE:
                base = vertex.args[0]
                spare = graph.vertices[base].kind is UPDATE and base in once and base not in wanted
                values[number] = operands[0] if spare else np.array(operands[0], order="C")
                for region, value in zip(vertex.data, operands[1:]):
                    _view(values[number], value.dtype, region, shift)[...] = value
            elif vertex.kind is VIEW:
                values[number] = _view(operands[0], vertex.dtype, vertex.data, shift)
            else:
                values[number] = meaning(vertex, operands)
            for arg in vertex.args:
                readers[arg] -= 1
                if arg >= 0 and not readers[arg] and arg not in wanted:
                    del values[arg]
    return values


def meaning(vertex: Vertex, operands: Sequence[Any]) -> Any:
    """The value of anything but a leaf, a view or an update."""
    return np.asarray(_MEANINGS[vertex.kind](vertex, *operands))


def _view(base: Any, dtype: np.dtype[Any], layout: Layout, shift: int = 0) -> Any:
    return window(np.ravel(base), dtype, layout._replace(offset=layout.offset + shift))


def _map(vertex: Vertex, *operands: Any) -> Any:
    typed = [
        x if x.dtype == dtype else OPS["cast"].host(np.asarray(x), dtype)  # type: ignore[misc]
        for x, dtype in zip(operands, vertex.data.inputs)
    ]
    return vertex.data.on_host(*typed)


def _reduce(vertex: Vertex, x: Any, second: Any = None) -> Any:
    op, axes = vertex.data.op, vertex.data.axes
    if vertex.data.segmented:
        result = np.full(vertex.size, op.identity(x.dtype))
        filled = second[:-1] < second[1:]
        if filled.any():
            result[filled] = op.host.reduceat(x[: second[-1]], second[:-1][filled], dtype=x.dtype)
    elif type(second) is Layout:
        # The positions are those along one axis, or those of all the elements in some order.
        pick = np.argmax if op.name == "maximum" else np.argmin
        order = sorted(range(x.ndim), key=lambda axis: -second.strides[axis])
        result = np.asarray(pick(x, axes[0]) if len(axes) == 1 else pick(x.transpose(order)))
    elif vertex.data.pick:
        best = op.host.reduce(x, axes, keepdims=True)
        at_best = np.where(np.isnan(best), np.isnan(x), x == best)
        result = np.where(at_best, second, np.iinfo(np.int64).max).min(axes)
    else:
        result = op.host.reduce(x, axes, dtype=x.dtype)
    return np.reshape(result, vertex.shape)


def _call(vertex: Vertex, *bases: Any) -> Any:
    operands = [_view(base, *operand) for base, operand in zip(bases, vertex.data.operands)]
    return vertex.data.function(*operands)


_MEANINGS: dict[str, Callable[..., Any]] = {
    FILL: lambda vertex, value: np.broadcast_to(value, vertex.shape),
    IOTA: lambda vertex: np.arange(vertex.size, dtype=np.int64).reshape(vertex.shape),
    MAP: _map,
    CONCAT: lambda vertex, *parts: np.concatenate(parts, vertex.data),
    GATHER: lambda vertex, base, positions: np.take(base, positions),
    REDUCE: _reduce,
    SCAN: lambda vertex, x: vertex.data.op.host.accumulate(x, *vertex.data.axes, dtype=x.dtype),
    CALL: _call,
}
