"""The elements of a lazy array at given coordinates, without computing the others.

The gather is pushed down the pending graph, so `log(U @ V.T)` at a million coordinates becomes a
million dot products and logarithms, however large the product.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from afjit.arrays import values
from afjit.arrays.array import Array
from afjit.base.threads import lock
from afjit.ir import builders
from afjit.ir.dtypes import FLOAT16, FLOAT32, INT64, DType, Shape, in_native_order
from afjit.ir.flatten import reachable
from afjit.ir.graph import CALL, FILL, GATHER, IOTA, LEAF, MAP, REDUCE, VIEW, Reduction
from afjit.ir.layout import Layout, compose, contiguous
from afjit.ir.node import Node, node
from afjit.ir.ops import OPS, Op, signature

#: A node, and the positions in it that are wanted. The layout's first axes are indexed by the
#: coordinates, and the others are whole: those of the reductions that it is under.
Request = tuple[Node, Layout]
#: The requests that answering one takes, and what makes its answer from theirs.
Recipe = tuple[Sequence[Request], Callable[..., Node]]

#: Shifted views multiply requests. Past this many, values are computed whole and then gathered.
_MAX_REQUESTS = 2048
#: Each array that is read in a new order misses the cache, so past these it pays to store first.
_MAX_REORDERED = 3


def sample(array: Any, shape: Shape, coordinates: Sequence[Node]) -> Array:
    """`broadcast_to(array, shape)[coordinates]`, for coordinates that are known to be in range."""
    dtype, (count,) = in_native_order(array.dtype), coordinates[0].shape
    if not count:
        return values.owner(builders.fill(dtype.type(0), (0,)))
    with lock:
        whole = values.node_of(array)
        answer = _Sampler(coordinates).answer(whole, contiguous(whole.shape).broadcast(shape))
    return values.owner(builders.stretch(answer, (count,)))


def take(entries: Array, places: Node) -> Array:
    """`entries[places]`, for places that are known to be in range."""
    source = values.node_of(entries)
    graph = reachable([source])
    read = sum(each.kind is LEAF and each.shape == source.shape for each in graph)
    if not places.shape[0] or (
        read <= _MAX_REORDERED and not any(each.kind is REDUCE for each in graph)
    ):
        return sample(entries, entries.shape, [places])
    del graph
    return values.owner(_gather(source, builders.cast_node(places, INT64)))


def _gather(source: Node, positions: Node) -> Node:
    return node(GATHER, None, (source, positions), positions.shape, source.dtype)


def _binary(name: str, dtype: DType, a: Any, b: Any) -> Node:
    shape = builders.broadcast_shapes(a.shape, b.shape)
    return builders.map_node(signature(OPS[name], (dtype, dtype), dtype), [a, b], shape)


def _reduce(op: Op, inner: Shape, operand: Node) -> Node:
    """Reduce the last axes, which have these extents once they are broadcast."""
    outer = operand.shape[: -len(inner)]
    if prod(inner) == 1:
        return builders.select(operand, contiguous(outer), operand.dtype)
    axes = tuple(range(len(outer), len(operand.shape)))
    operand = builders.stretch(operand, outer + inner)
    return node(REDUCE, Reduction(op, axes), (operand,), outer, operand.dtype)


def _extended(at: Layout, inner: Layout) -> Layout:
    return Layout(at.shape + inner.shape, at.strides + inner.strides, at.offset)


class _Sampler:
    """An answer has one axis for the coordinates, then the whole axes. Any may be broadcast."""

    def __init__(self, coordinates: Sequence[Node]) -> None:
        self.coordinates = [builders.cast_node(each, INT64) for each in coordinates]
        (self.count,) = coordinates[0].shape

    def answer(self, root: Node, at: Layout) -> Node:
        recipes: dict[Request, Recipe] = {}
        answers: dict[Request, Node] = {}
        stack = [(root, at)]
        while stack:
            request = stack[-1]
            if request not in recipes:
                recipe = self._recipe(*request) if len(recipes) < _MAX_REQUESTS else None
                recipes[request] = recipe or ((), partial(self._read, *request))
                stack += [each for each in recipes[request][0] if each not in answers]
                continue
            stack.pop()
            if request not in answers:
                needed, build = recipes[request]
                answers[request] = build(*[answers[each] for each in needed])
        return answers[root, at]

    def _whole_axes(self, at: Layout) -> Layout:
        """The part of `at` that the coordinates have no say in, with an answer's axes."""
        strides = at.strides[len(self.coordinates) :]
        shape = [n if s else 1 for n, s in zip(at.shape[len(self.coordinates) :], strides)]
        return Layout((1, *shape), (0, *strides), at.offset)

    def _read(self, source: Node, at: Layout) -> Node:
        whole = self._whole_axes(at)
        moving = [(c, s) for c, s, n in zip(self.coordinates, at.strides, at.shape) if s and n > 1]
        if source.kind is FILL or not moving:
            return builders.select(source, whole, source.dtype)
        column = contiguous((self.count, *[1] * (len(whole.shape) - 1)))
        terms: list[Any] = []
        for coordinate, stride in moving:
            term = builders.select(coordinate, column, INT64)
            terms.append(
                term if stride == 1 else _binary("multiply", INT64, term, np.int64(stride))
            )
        if whole.size > 1:
            terms.append(builders.positions(whole))
        elif whole.offset:
            terms.append(np.int64(whole.offset))
        position = terms[0]
        for term in terms[1:]:
            position = _binary("add", INT64, position, term)
        return position if source.kind is IOTA else _gather(source, position)

    def _recipe(self, value: Node, at: Layout) -> Recipe | None:
        """How to compute just these elements, or None if `value` should be computed and read."""
        kind, args = value.kind, value.args
        if kind is VIEW and value.dtype == args[0].dtype:
            inner = compose(at, value.data)
            return None if inner is None else ([(args[0], inner)], lambda answer: answer)
        if prod(value.shape) < self.count * self._whole_axes(at).size:
            return None
        if kind is MAP:
            return self._map(value, at)
        if kind is GATHER:
            return [(args[1], at)], partial(_gather, args[0])
        if kind is REDUCE and len(args) == 1:
            whole, axes = contiguous(args[0].shape), value.data.axes
            reduced = whole.transposed(axes)
            kept = compose(
                at, whole.transposed([a for a in range(len(whole.shape)) if a not in axes])
            )
            build = partial(_reduce, value.data.op, reduced.shape)
            return None if kept is None else ([(args[0], _extended(kept, reduced))], build)
        if kind is CALL and value.data.name == "matmul":
            return self._product(value, at)
        return None

    def _map(self, value: Node, at: Layout) -> Recipe | None:
        requests = []
        for arg in value.args:
            if type(arg) is Node:
                inner = compose(at, contiguous(arg.shape).broadcast(value.shape))
                if inner is None:
                    return None
                requests.append((arg, inner))

        def build(*answers: Node) -> Node:
            remaining = iter(answers)
            operands = [next(remaining) if type(arg) is Node else arg for arg in value.args]
            shape = builders.broadcast_shapes(*[answer.shape for answer in answers])
            return builders.map_node(value.data, operands, shape)

        return (requests, build) if requests else None

    def _product(self, value: Node, at: Layout) -> Recipe | None:
        (left_dtype, left), (right_dtype, right) = value.data.operands
        if len(left.shape) != 2 or len(right.shape) != 2:
            return None
        depth = left.shape[1]
        rows, columns = (compose(at, Layout(value.shape, s)) for s in ((depth, 0), (0, depth)))
        if rows is None or columns is None:
            return None
        along, wide = contiguous((depth,)), FLOAT32 if value.dtype == FLOAT16 else value.dtype

        def build() -> Node:
            # Each factor is stored with its summed axis last, so that a dot product reads two runs.
            a = builders.select(value.args[0], left, left_dtype)
            b = builders.select(value.args[1], right.transposed((1, 0)), right_dtype)
            a, b = self._read(a, _extended(rows, along)), self._read(b, _extended(columns, along))
            total = _reduce(OPS["add"], (depth,), _binary("multiply", wide, a, b))
            return builders.cast_node(total, value.dtype)

        return (), build
