"""A traced graph, as operator nodes and the edges between them."""

import inspect
import json
from collections.abc import Callable
from typing import Any

from afjit._explain import name_of
from afjit._jit import trees
from afjit._jit.crossing import call_across
from afjit._jit.trace import Argument, Output, Traced, describe, is_array
from afjit.arrays import tracing
from afjit.ir.flatten import flatten
from afjit.ir.graph import LEAF, VIEW
from afjit.ir.layout import Layout, compose, contiguous


class GraphDescription:
    """`nodes` and `edges` are lists of dicts. Calling it runs the graph, on like arguments only.

    A node has an `op` and the ids of its `inputs` and `outputs` edges. An edge has a `kind`
    (input, constant, intermediate or output), a `shape`, a `dtype`, and the node that is its
    `source`. A view is no node: it is an edge with the edge that it is a `view_of`.
    """

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        leaves: list[Any] = []
        self._structure = trees.flatten((args, kwargs), leaves)
        #: The float arguments whose values the function turned out to need.
        self._fixed: frozenset[int] = frozenset()
        while True:
            try:
                self._traced = traced = Traced(function, self._structure, leaves, self._fixed)
                break
            except tracing.NeedsValue as needed:
                self._fixed |= needed.arguments
        self._function, self._floats = function, [x for x in leaves if type(x) is float]
        self._names = _names(function, self._structure, len(args), kwargs)
        self._expected = list(map(describe, leaves))
        self.nodes: list[dict[str, Any]] = []
        self.edges: list[dict[str, Any]] = []

        names = [name for name, leaf in zip(self._names, leaves) if is_array(leaf)]
        names += [f"float {number}" for number in range(len(traced.formulas))]
        inputs = [
            self._edge("input", x.shape, x.dtype, name=n) for n, x in zip(names, traced.inputs)
        ]
        by_node = dict(zip(traced.inputs, inputs))
        flattened = flatten(traced.ends)
        flat = flattened.bindings()
        edges = {n: by_node[node] for n, node in enumerate(flat.nodes) if node in by_node}
        for number, vertex in enumerate(flattened.described().vertices):
            if vertex.kind is VIEW:
                edges[number] = self._view(
                    "intermediate", edges[vertex.args[0]], vertex.data, vertex.dtype
                )
            elif vertex.kind is not LEAF:
                operands = [
                    edges[arg] if arg >= 0 else self._constant((), flat.scalars[~arg])
                    for arg in vertex.args
                ]
                edges[number] = self._edge(
                    "intermediate", vertex.shape, vertex.dtype, source=len(self.nodes)
                )
                self.nodes.append(
                    {
                        "id": len(self.nodes),
                        "op": name_of(vertex),
                        "inputs": operands,
                        "outputs": [edges[number]],
                    }
                )
            elif number not in edges:
                edges[number] = self._edge("constant", vertex.shape, vertex.dtype)

        by_node |= {node: edges[number] for number, node in enumerate(flat.nodes)}
        ends = [
            by_node[end] if end in by_node else self._edge("constant", end.shape, end.dtype)
            for end in traced.ends
        ]
        for result in traced.results:
            if type(result) is Output:
                self._output(ends[result.number], result.layout, result.dtype)
            elif type(result) is Argument:
                self._output(inputs[result.number])
        for number, end in zip(traced.written, ends[len(ends) - len(traced.written) :]):
            self._output(end)["written_to"] = inputs[number]

    def _edge(self, kind: str, shape: Any, dtype: Any, **more: Any) -> int:
        edge = {"id": len(self.edges), "kind": kind, "shape": list(shape), "dtype": str(dtype)}
        self.edges.append(edge | {"source": None} | more)
        return len(self.edges) - 1

    def _constant(self, shape: Any, scalar: Any) -> int:
        return self._edge("constant", shape, scalar.dtype, value=str(scalar))

    def _view(self, kind: str, base: int, layout: Layout, dtype: Any) -> int:
        under = self.edges[base]
        if "view_of" in under and under["dtype"] == str(dtype):
            inner = Layout(tuple(under["shape"]), tuple(under["strides"]), under["offset"])
            if (through := compose(layout, inner)) is not None:
                base, layout = under["view_of"], through
        placed = {"view_of": base, "strides": list(layout.strides), "offset": layout.offset}
        return self._edge(kind, layout.shape, dtype, source=under["source"], **placed)

    def _output(self, base: int, layout: Layout | None = None, dtype: Any = None) -> dict[str, Any]:
        edge = self.edges[base]
        whole = contiguous(tuple(edge["shape"])), edge["dtype"]
        seen = whole if layout is None else (layout, str(dtype))
        if seen != whole or edge["kind"] != "intermediate":
            edge = self.edges[self._view("output", base, *seen)]
        edge["kind"] = "output"
        return edge

    def to_json(self) -> str:
        return json.dumps({"nodes": self.nodes, "edges": self.edges}, indent=1)

    def __str__(self) -> str:
        def edge(number: int) -> str:
            found = self.edges[number]
            label = found.get("name") or found.get("value") or f"%{number}"
            of = f" (view of {edge(found['view_of'])})" if "view_of" in found else ""
            return f"{label}: {found['dtype']}{found['shape']}{of}"

        lines = [f"input {edge(e['id'])}" for e in self.edges if e["kind"] == "input"]
        for node in self.nodes:
            lines.append(
                f"{edge(*node['outputs'])} = {node['op']}({', '.join(map(edge, node['inputs']))})"
            )
        return "\n".join(
            lines + [f"output {edge(e['id'])}" for e in self.edges if e["kind"] == "output"]
        )

    __repr__ = __str__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        leaves: list[Any] = []
        if trees.flatten((args, kwargs), leaves) != self._structure:
            raise TypeError(
                f"This graph takes {', '.join(self._names)}, passed as when it was made."
            )
        for name, leaf, expected in zip(self._names, leaves, self._expected):
            given = describe(leaf)
            if given != expected:
                shapes_differ = is_array(leaf) and _is_array(expected) and given[0] == expected[0]
                raise (ValueError if shapes_differ else TypeError)(
                    f"Argument {name!r} is {_words(given)}, "
                    f"but this graph expects {_words(expected)}."
                )
        floats = [leaf for leaf in leaves if type(leaf) is float]
        traced = self._traced
        if any(repr(floats[place]) != repr(self._floats[place]) for place in self._fixed):
            traced = GraphDescription(self._function, args, kwargs)._traced
        return call_across(lambda *given: traced.run(list(given)), leaves, {})


def _names(function: Any, structure: Any, positional: int, keywords: Any) -> list[str]:
    """How the user would write each leaf of the arguments."""
    parameters = inspect.signature(function).parameters.values()
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    labels = [named[n] if n < len(named) else f"args[{n - len(named)}]" for n in range(positional)]
    parts = (*structure[1][0][1], *structure[1][1][1])
    return [p for part, label in zip(parts, (*labels, *keywords)) for p in trees.paths(part, label)]


def _is_array(description: Any) -> bool:
    return description is not float and len(description) == 3


def _words(description: Any) -> str:
    if _is_array(description):
        return f"{description[0]} of shape {description[1]}"
    return "a float" if description is float else repr(description[1])
