from collections.abc import Sequence

import numpy as np

from afjit.ir.dtypes import DType, Shape
from afjit.ir.layout import Layout
from afjit.ir.node import Node
from afjit.ir.ops import Signature

def broadcast(a: Shape, b: Shape) -> Shape: ...
def broadcast_shapes(*shapes: Shape) -> Shape: ...
def fill(value: np.generic, shape: Shape, matters: bool = True) -> Node: ...
def positions(layout: Layout) -> Node:
    """The positions, none negative, that `layout` visits."""

def select(base: Node, layout: Layout, dtype: DType) -> Node:
    """The elements of `base` at `layout`, as a node."""

def map_node(typed: Signature, args: Sequence[Node | np.generic], shape: Shape) -> Node:
    """An op on nodes and NumPy scalars. Constants fold, or become arguments of the step."""

def stretch(value: Node, shape: Shape) -> Node:
    """Broadcast a node to a shape that is known to fit."""

def cast_node(value: Node, dtype: DType, op: str = "cast") -> Node: ...

# For compiled modules only.
def written(old: Node, region: Layout, value: Node) -> Node: ...
def layout_of(node: Node) -> Layout: ...
def size_of(layout: Layout) -> int: ...
def is_in_c_order(layout: Layout) -> bool: ...
