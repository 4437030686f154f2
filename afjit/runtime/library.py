"""The steps that NumPy runs whole: library calls, and operations that no sweep has a loop for."""

from collections.abc import Sequence

import numpy as np

from afjit.base.counters import totals
from afjit.base.observers import observed
from afjit.host import native
from afjit.interpreter.reference import meaning
from afjit.ir.graph import CALL, FILL, IOTA, REDUCE, VIEW, Vertex
from afjit.ir.layout import Layout, contiguous, window
from afjit.ir.node import Node
from afjit.runtime import buffer as buffers
from afjit.runtime.buffer import Buffer


def computed(node: Node) -> tuple[Buffer, int]:
    """The value of a node whose operands are in memory, and NumPy's bits for the errors in it."""
    errors = [0]

    def note(_: str, bits: int) -> None:
        errors[0] |= bits

    with np.errstate(all="call", call=note):
        if node.kind is CALL:
            return call(node, [operand.data for operand in node.args]), errors[0]
        picks = node.kind is REDUCE and node.data.pick
        operands = [_operand(arg, picks and place > 0) for place, arg in enumerate(node.args)]
        result = meaning(Vertex(node.kind, node.data, (), node.shape, node.dtype), operands)
    return _buffer_with(result, operands), errors[0]


def call(node: Node, bases: Sequence[Buffer]) -> Buffer:
    """The value of a library call, given the buffer under each operand."""
    name, function, layouts = node.data
    operands = [window(base.on_host(), *seen) for base, seen in zip(bases, layouts)]
    totals.library_calls[name] += 1
    with observed("library", name):
        result = np.asarray(function(*operands))
    if result.shape != node.shape or result.dtype != node.dtype:
        raise ValueError(
            f"{name} returned {result.dtype}{list(result.shape)} where "
            f"{node.dtype}{list(node.shape)} was expected: its result depends on the data."
        )
    return _buffer_with(result, operands)


def _buffer_with(result: np.ndarray, operands: Sequence[object]) -> Buffer:
    shared = any(isinstance(x, np.ndarray) and native.overlap(result, x) for x in operands)
    return buffers.adopt(result) if result.flags.carray and not shared else buffers.copy_of(result)


def _operand(arg: Node | np.generic, is_positions: bool) -> np.ndarray | np.generic | Layout:
    if not isinstance(arg, Node):
        return arg
    if arg.kind is FILL:
        return np.broadcast_to(arg.args[0], arg.shape)
    base, layout = (arg.args[0], arg.data) if arg.kind is VIEW else (arg, contiguous(arg.shape))
    if is_positions and base.kind is IOTA:
        return layout
    return native.window(base.data.on_host(), arg.dtype, layout)
