from collections.abc import Mapping, Sequence

from afjit.ir.graph import Bindings, Graph
from afjit.ir.node import Node

class Flat:
    def bindings(self) -> Bindings: ...
    def described(self) -> Graph: ...

def flatten(roots: Sequence[Node]) -> Flat:
    """The caller keeps the roots alive, and evaluates nothing, for as long as it uses this."""

def reachable(roots: Sequence[Node]) -> dict[Node, int]:
    """Every node under `roots`, with the number of times that it is an operand."""

def substituted(roots: Sequence[Node], leaves: Mapping[Node, Node]) -> list[Node]:
    """The same work anew, on other values for some of its leaves."""
