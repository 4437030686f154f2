"""The kinds of node, and a graph as Python data: what the planner's kernel half reads."""

from collections.abc import Callable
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
UPDATE: Final = "update"  # a Layout; (base, a value of its shape)
CONCAT: Final = "concatenate"  # the axis; parts, none empty, of the node's dtype
GATHER: Final = "gather"  # None; (base, int64 positions that are known to be in range)
REDUCE: Final = "reduce"  # a Reduction; (x,), (x, positions) or (x, bounds)
SCAN: Final = "scan"  # a Reduction over one axis; (x,)
CALL: Final = "call"  # a Call; the bases of its operands


class Reduction(NamedTuple):
    op: Op
    axes: tuple[int, ...]
    #: The result is the second operand's element where the first has its extreme.
    pick: bool = False
    #: A 1-D operand is cut at the int64 positions in the second, giving one result a piece.
    segmented: bool = False
    #: An extreme that is a zero of either sign, so that it takes NumPy's own loop to say which.
    in_numpy: bool = False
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


class Vertex(NamedTuple):
    """A node in a flattened graph. An arg is a vertex's index, or `~k` for scalar `k`.

    An update has a tuple of disjoint regions of one shape here, and a value for each.
    """

    kind: str
    data: Any
    args: tuple[int, ...]
    shape: Shape
    dtype: DType
    #: Something outside the graph holds it or its buffer, so its value may be asked for later.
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
    #: Integer scalars that kernels hold as literals: the number and the value of each.
    literals: tuple[tuple[int, int], ...] = ()
    #: Its kernels look for floating-point errors.
    watches: bool = False


class Bindings(NamedTuple):
    """What a graph stands for in one evaluation: a node for each vertex, scalars and anchors."""

    nodes: list[Any]
    scalars: list[Any]
    anchors: list[int]
