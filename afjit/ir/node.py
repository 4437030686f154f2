"""The expression DAG, and its flattened form."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from math import prod
from typing import Any, Final, NamedTuple

from afjit.ir.dtypes import DType, Shape
from afjit.ir.layout import Layout
from afjit.ir.ops import Op

# The kinds of node, with what each holds as `data` and takes as `args`. Layouts and gathers
# count the elements of their base in C order.
LEAF: Final = "leaf"  # a buffer; no args
FILL: Final = "fill"  # whether the contents matter; (scalar,)
IOTA: Final = "iota"  # None; no args. Each element is its own int64 position.
MAP: Final = "map"  # a Signature; operands, which broadcast and are cast to its inputs
VIEW: Final = "view"  # a Layout, in elements of the view's own dtype; (base,)
UPDATE: Final = "update"  # disjoint Layouts of one shape; (base, a value of that shape for each)
CONCAT: Final = "concatenate"  # the axis; parts, none empty, of the node's dtype
GATHER: Final = "gather"  # None; (base, int64 positions that are known to be in range)
REDUCE: Final = "reduce"  # a Reduction; (x,), (x, positions) or (x, bounds)
SCAN: Final = "scan"  # a Reduction over one axis; (x,)
CALL: Final = "call"  # a Call; the bases of its operands

HEAVY: Final = 8

_next_serial = count().__next__


class Reduction(NamedTuple):
    op: Op
    axes: tuple[int, ...]
    #: The result is the second operand's element where the first has its extreme.
    pick: bool = False
    #: A 1-D operand is cut at the int64 positions in the second, giving one result a piece.
    segmented: bool = False
    #: Set by the planner: the result gains a first axis, of this many partial results.
    chunks: int = 0
    #: Set by the planner: the operand holds such partial results.
    final: bool = False


class Call(NamedTuple):
    """A NumPy function that runs on the host when its result is needed."""

    name: str
    #: Takes one ndarray for each operand, and returns an array of the node's shape and dtype.
    function: Callable[..., Any]
    operands: tuple[tuple[DType, Layout], ...]


class Node:
    """An immutable array value. Evaluating it turns it into a leaf, which frees its operands."""

    __slots__ = ("kind", "data", "args", "shape", "dtype", "depth", "serial", "passed_over")

    def __init__(
        self, kind: str, data: Any, args: tuple[Any, ...], shape: Shape, dtype: DType, depth: int
    ) -> None:
        self.kind = kind
        self.data = data
        #: Nodes, and NumPy scalars.
        self.args = args
        self.shape = shape
        self.dtype = dtype
        #: The longest chain of pending work that ended here when this node was made. A link that
        #: often ends a kernel counts as `HEAVY` operations, so loops of those are cut sooner.
        self.depth = depth
        #: Creation order, which is a topological order and the user's own.
        self.serial = _next_serial()
        #: Set when a kernel has computed this value without storing it.
        self.passed_over: Any = None

    def settle(self, buffer: Any) -> None:
        self.data = buffer
        self.kind = LEAF
        self.args = ()
        self.depth = 0
        self.passed_over = None


def node(kind: str, data: Any, args: tuple[Any, ...], shape: Shape, dtype: DType) -> Node:
    depth = 0
    for arg in args:
        if type(arg) is Node and arg.depth > depth:
            depth = arg.depth
    return Node(kind, data, args, shape, dtype, depth + (1 if kind in (MAP, UPDATE) else HEAVY))


class Vertex(NamedTuple):
    """A node in a flattened graph. An arg is a vertex's index, or `~k` for scalar `k`."""

    kind: str
    data: Any
    args: tuple[int, ...]
    shape: Shape
    dtype: DType
    #: Something outside the graph refers to it, so its value may be asked for later.
    external: bool = False
    #: For a view or update of a buffer: the anchor that its offsets move with, else -1.
    anchor: int = -1

    @property
    def size(self) -> int:
        return prod(self.shape)


class Graph(NamedTuple):
    """Vertices in topological order, with no buffer and no scalar value in them."""

    vertices: tuple[Vertex, ...]
    roots: tuple[int, ...]
    scalars: tuple[DType, ...]
    #: The offset that each anchor has in `vertices`.
    anchors: tuple[int, ...]
