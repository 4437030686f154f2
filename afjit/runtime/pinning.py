"""Finding the pending work that keeps more memory alive than its results would take."""

from operator import attrgetter

from afjit.ir.flatten import reachable
from afjit.ir.graph import FILL, LEAF, UPDATE
from afjit.ir.node import Node
from afjit.runtime.buffer import review_step


def worth_evaluating(pending: list[Node]) -> list[Node]:
    """Those of the user's pending values whose evaluation would free memory."""
    uses = reachable(pending)
    dead = [node for node in uses if node.kind is LEAF and node.holds == uses[node]]
    sizes = [0 if node.data.borrowed else node.data.nbytes for node in dead]
    if sum(sizes) <= review_step():
        return []
    # Sets of dead leaves are bit masks.
    masks = {node: 1 << place for place, node in enumerate(dead)}
    for node in sorted(uses, key=attrgetter("serial")):
        for arg in node.args:
            if type(arg) is Node:
                masks[node] = masks.get(node, 0) | masks.get(arg, 0)

    def frees_memory(mask: int, results: list[Node]) -> bool:
        pinned = sum(size for place, size in enumerate(sizes) if mask >> place & 1)
        return pinned > sum(map(_worth, results))

    chosen, everything = [], 0
    for node in dict.fromkeys(pending):
        if frees_memory(masks.get(node, 0), [node]):
            chosen.append(node)
            everything |= masks[node]
    return chosen if frees_memory(everything, chosen) else []


def _worth(result: Node) -> float:
    """The bytes that must come free. Writes to a constant will take their memory in any case."""
    base = result
    while base.kind is UPDATE:
        base = base.args[0]
    return result.size * result.dtype.itemsize * (0.5 if base.kind is FILL else 1.5)
