from typing import Any

from afjit.ir.dtypes import DType, Shape
from afjit.ir.graph import Reduction
from afjit.ir.sites import Site

class Held:
    holds: int

class Node:
    """An immutable array value. Evaluating it turns it into a leaf, which frees its operands.

    Storages and other nodes hold it. It holds its operands, or as a leaf its buffer.
    """

    holds: int
    kind: str
    data: Any
    #: Nodes, and NumPy scalars.
    args: tuple[Any, ...]
    shape: Shape
    dtype: DType
    size: int
    #: The longest chain of pending work that ended here when this node was made.
    depth: int
    #: Creation order, which is a topological order and the user's own.
    serial: int
    #: Where it was written, if its floating-point errors matter. Only compiled code sees this.
    site: Site | None
    def settle_as(self, buffer: Held) -> None:
        """Become a leaf."""

def node(kind: str, data: object, args: tuple[object, ...], shape: Shape, dtype: DType) -> Node: ...
def interned(reduction: Reduction) -> Reduction: ...
