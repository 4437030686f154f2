"""A graph with explicit inputs and outputs, which can be run again on other inputs."""

from collections.abc import Sequence
from typing import Any

from afjit.ir.node import FILL, LEAF, Node, node
from afjit.planner.flatten import Flat, flatten, graph_of
from afjit.runtime.evaluation import Entry, eval_nodes, evaluate
from afjit.runtime.queue import lock


class Replay:
    def __init__(self, outputs: Sequence[Node], inputs: Sequence[Node]) -> None:
        """`inputs` are leaves. Any other leaf under `outputs` is a constant."""
        place = {leaf: number for number, leaf in enumerate(inputs)}
        roots = [root for root in dict.fromkeys(outputs) if root.kind not in (LEAF, FILL)]
        flat = flatten(roots)
        graph = graph_of(flat)
        vertices = tuple([v._replace(external=v.kind is LEAF) for v in graph.vertices])
        self.graph = graph._replace(vertices=vertices)
        self.scalars = flat.scalars
        self._entry = Entry(self.graph) if roots else None
        self._constants = [n if n.kind is LEAF and n not in place else None for n in flat.nodes]
        #: The vertex and the place of each input that is read.
        self.inputs = [(number, place[n]) for number, n in enumerate(flat.nodes) if n in place]
        #: For each output: its vertex, `~k` for input `k`, or a constant node.
        self.outputs: list[Any] = [
            ~place[n] if n in place else graph.roots[roots.index(n)] if n in roots else n
            for n in outputs
        ]

    def __call__(self, inputs: Sequence[Node]) -> list[Node]:
        """Launch the work, and return the outputs."""
        nodes: list[Any] = self._constants.copy()
        vertices = self.graph.vertices
        direct = True
        for number, place in self.inputs:
            nodes[number] = inputs[place]
            direct = direct and inputs[place].kind is LEAF
        # Inputs that are views or pending need the graph built on top of them, and its own plan.
        for number in self.graph.roots if direct else range(len(vertices)):
            kind, data, args, shape, dtype, *_ = vertices[number]
            if kind is not LEAF:
                operands = () if direct else [self.scalars[~a] if a < 0 else nodes[a] for a in args]
                nodes[number] = node(kind, data, tuple(operands), shape, dtype)
        results = [
            output if type(output) is Node else inputs[~output] if output < 0 else nodes[output]
            for output in self.outputs
        ]
        if not direct:
            roots = [nodes[number] for number in self.graph.roots]
            del nodes, operands
            eval_nodes(roots)
        elif self._entry is not None:
            with lock:
                evaluate(self._entry, Flat((), nodes, self.scalars, list(self.graph.anchors), []))
        return results
