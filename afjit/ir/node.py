"""The expression DAG, and its flattened form."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from operator import attrgetter
from typing import Any, Final, NamedTuple

from afjit.ir.dtypes import DType, Integer, Shape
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

_serial = 0
_age = attrgetter("serial")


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


class Held:
    """What knows how many others keep it for later use. A local variable is no holder.

    A hold is taken before it is needed and dropped last, so that an exception in between can
    only leave the count too high, which costs a copy and never a result.
    """

    __slots__ = ("holds",)

    holds: int


class Node(Held):
    """An immutable array value. Evaluating it turns it into a leaf, which frees its operands.

    Storages and other nodes hold it. It holds its operands, or as a leaf its buffer.
    """

    __slots__ = (
        *("kind", "data", "args", "shape", "dtype", "depth", "serial", "passed_over", "size"),
        *("stamp", "uses", "number", "flags", "idle", "__weakref__"),
    )

    kind: str
    data: Any
    #: Nodes, and NumPy scalars.
    args: tuple[Any, ...]
    shape: Shape
    dtype: DType
    #: The longest chain of pending work that ended here when this node was made. A link that
    #: often ends a kernel counts as `HEAVY` operations, so loops of those are cut sooner.
    depth: int
    #: Creation order, which is a topological order and the user's own.
    serial: int
    #: Set when a kernel has computed this value without storing it.
    passed_over: Any
    #: How many elements it has, up to what a C integer holds.
    size: int
    #: Room for one walk at a time, under the runtime's lock: which walk, and its notes.
    stamp: int
    uses: int
    number: int
    flags: int
    #: During an interpretation: how many of its holders are not expected to need its value.
    idle: int

    def visit(self, stamp: Integer) -> bool:
        """Clear the notes and give True, if this walk has not been here before."""
        if self.stamp == stamp:
            return False
        self.stamp, self.uses, self.number, self.flags = stamp, 0, -1, 0
        return True

    def settle(self, buffer: Held) -> None:
        if self.kind is not LEAF:
            buffer.holds += 1
            args = self.args
            self.data = buffer
            self.kind = LEAF
            self.args = ()
            self.depth = 0
            self.passed_over = None
            _release(args)

    def redirect(self, base: Node, layout: Any) -> None:
        """Have a view take the same elements from an older node."""
        base.holds += 1
        args = self.args
        self.args, self.data = (base,), layout
        _release(args)

    def __del__(self) -> None:
        if self.kind is LEAF:
            buffer: Held = self.data
            buffer.holds -= 1
        else:
            _release(self.args)


def new_stamp() -> int:
    global _serial
    _serial += 1
    return _serial


def in_order(found: list[Any]) -> list[Any]:
    """Sort nodes by age. A walk from the roots finds them nearly in reverse."""
    if len(found) > 64:
        found.sort(key=_age)
        return found
    found.reverse()
    newer: Node
    older: Node
    for end in range(1, len(found)):
        older, place = found[end], end
        while place:
            newer = found[place - 1]
            if newer.serial < older.serial:
                break
            found[place], place = newer, place - 1
        found[place] = older
    return found


def _release(args: tuple[Any, ...]) -> None:
    for arg in args:
        if isinstance(arg, Node):
            operand: Node = arg
            operand.holds -= 1


def node(kind: str, data: Any, args: tuple[Any, ...], shape: Shape, dtype: DType) -> Node:
    global _serial
    depth = 0
    for arg in args:
        if isinstance(arg, Node):
            operand: Node = arg
            operand.holds += 1
            if operand.depth > depth:
                depth = operand.depth
    if kind is LEAF:
        buffer: Held = data
        buffer.holds += 1
    elif kind is MAP or kind is UPDATE or (kind is VIEW and not operand.args):
        depth += 1
    elif kind is not FILL and kind is not IOTA:
        depth += HEAVY
    result: Node = Node.__new__(Node)
    result.kind, result.data, result.args = kind, data, args
    result.shape, result.dtype, result.depth = shape, dtype, depth
    result.holds, result.passed_over, result.stamp, result.idle = 0, None, 0, 0
    size = 1.0
    for extent in shape:
        size *= extent
    result.size = int(size) if size < 2.0**53 else min(prod(shape), 2**63 - 1)
    _serial += 1
    result.serial = _serial
    return result


class Vertex(NamedTuple):
    """A node in a flattened graph. An arg is a vertex's index, or `~k` for scalar `k`."""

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
