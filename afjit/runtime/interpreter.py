"""Evaluate a graph with no plan and no driver: in sweeps where it can, else by whole NumPy calls.

It works on the nodes themselves, and settles some after each sweep. So the graph is whole at
every point, and the nodes' own counts of holders say what is dead.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from afjit.base.threads import cores
from afjit.host import native
from afjit.interpreter.blocks import Sweep
from afjit.interpreter.reference import meaning
from afjit.ir import node as nodes
from afjit.ir.dtypes import Integer
from afjit.ir.layout import complement, contiguous, may_overlap
from afjit.ir.node import (
    CALL,
    CONCAT,
    FILL,
    GATHER,
    IOTA,
    LEAF,
    MAP,
    REDUCE,
    SCAN,
    UPDATE,
    VIEW,
    Node,
    Vertex,
)
from afjit.ir.ops import OPS, signature
from afjit.runtime import buffer as buffers, execution, targets
from afjit.runtime.buffer import Buffer

_BITCAST = OPS["bitcast"]
_CAST: Any = OPS["cast"]
_TARGET = 1
#: The sweep that may have overwritten an input, and its results, until those are recorded.
_unfinished: list[Any] = []


def interpret(pending: list[Any], roots: Any) -> None:
    """Settle `roots`. Empties `pending`, which are all that those need, operands first.

    They come as `flatten` left them. One that is marked as passed over is not stored for its name.
    """
    waiting = targets.of(pending, roots)
    pending.clear()
    batch: Batch = Batch()
    node: Node
    while waiting:
        node, blockwise = waiting.pop()
        if node.kind is LEAF:
            continue
        if node.kind is UPDATE:
            _update(batch, node)
        elif targets.extents(node) is not None:
            _reduce(batch, node)
        elif blockwise:
            batch.admit((node,))
            batch.store(node)
        elif node.kind is CONCAT:
            _concatenate(batch, node)
        else:
            batch.flush()
            node.settle(_whole(node))
    batch.flush()


class Batch:
    """Elementwise work of one size, which is gathered to run as one sweep.

    In its walk a node's `uses` are those of its holders that the sweep removes, and its `number`
    is the place of its value among `values`.
    """

    def __init__(self) -> None:
        self.begin(-1)

    def begin(self, size: Integer) -> None:
        self.size, self.stamp, self.has_targets = size, nodes.new_stamp(), False
        self.members: list[Node] = []
        #: From `emit` on: the sweep, its values, and the buffers that it fills.
        self.sweep: Any = None
        self.values: list[Any] = []
        self.results: list[tuple[Node, Buffer]] = []

    def admit(self, roots: tuple[Any, ...]) -> None:
        """Take in what computes values of one size. The work so far runs first if it must."""
        first: Node = roots[0]
        if first.size != self.size or not self._take(roots):
            self.flush()
            self.begin(first.size)
            self._take(roots)

    def store(self, member: Node) -> None:
        member.flags |= _TARGET
        self.has_targets = True

    def _take(self, roots: tuple[Any, ...]) -> bool:
        node: Node
        other: Node
        found = []
        for node in roots:
            if node.visit(self.stamp) and node.kind is not LEAF:
                found.append(node)
        for node in found:
            for place in range(len(node.args)):
                if targets.is_pending(node.args[place]):
                    other = targets.in_memory(node, place, True)
                    if other is not None and other.kind is not LEAF:
                        return False
                    other = node.args[place]
                    if other.visit(self.stamp):
                        found.append(other)
        self.members += found
        return True

    def survey(self, consumed: tuple[Any, ...]) -> None:
        """Find what lives on after the sweep, which also settles a reader of `consumed`."""
        node: Node
        nodes.in_order(self.members)
        self._count(consumed)
        for node in reversed(self.members):
            needed = node.holds > node.uses + node.idle
            # For the other kinds, it costs no more to read them again than a copy would.
            if needed and (node.kind is MAP or node.kind is GATHER):
                node.flags |= _TARGET
            if node.flags & _TARGET or node.holds == node.uses:
                self._count(node.args)
            elif not needed:
                _leave_idle(node.args)

    def recount(self) -> None:
        """Undo the counts of `survey`."""
        for node in self.members:
            for each in (node, *node.args):
                if isinstance(each, Node):
                    each.uses = 0

    def _count(self, args: tuple[Any, ...]) -> None:
        operand: Node
        for arg in args:
            if isinstance(arg, Node):
                operand = arg
                operand.visit(self.stamp)
                operand.uses += 1

    def is_dead(self, leaf: Node) -> bool:
        """Whether nothing can see a leaf's memory after the sweep."""
        buffer: Buffer = leaf.data
        return leaf.stamp == self.stamp and leaf.holds == leaf.uses and buffer.holds == 1

    def emit(self, reuse: bool) -> None:
        """Make the sweep. With `reuse`, a result may take the memory of a dead input."""
        self.sweep = Sweep(self.size)
        spare: list[Node] = []
        node: Node
        for node in self.members:
            if node.kind is MAP:
                self._note(node, self._apply(node))
            elif node.kind is GATHER:
                positions = self.value(node.args[1], None)
                self._note(node, self.sweep.gather(_memory(node.args[0]), node.dtype, positions))
            elif node.kind is CONCAT and node.size == self.size:
                self._note(node, self.sweep.joined(_parts(node), node.dtype))
            if reuse:
                self._find_spare(node, spare)
            if node.flags & _TARGET:
                buffer: Buffer = _spare_or_new(spare, node)
                # The value may have been computed before the last read of a spare buffer.
                value, reused = self.value(node, None), buffer.holds > 0
                self.sweep.store(value, buffer.for_writing(), None, reused)
                self.results.append((node, buffer))

    def _note(self, node: Node, value: Any) -> None:
        node.visit(self.stamp)
        node.number = len(self.values)
        self.values.append(value)

    def _find_spare(self, node: Node, spare: list[Any]) -> None:
        """Add the dead leaves that are last read here, and only ever element by element."""
        leaf: Node
        for arg in node.args if node.kind is MAP and node.data.op is not _BITCAST else ():
            if isinstance(arg, Node):
                leaf = arg
                if leaf.kind is LEAF and leaf.size == self.size and self.is_dead(leaf):
                    # A leaf is no target, so its flags can count its reads.
                    leaf.flags += 1
                    if leaf.flags == leaf.uses:
                        spare.append(leaf)

    def _apply(self, node: Node) -> Any:
        operands: list[Any] = []
        for arg in node.args:
            if not isinstance(arg, Node):
                operands.append(self.sweep.constant(arg))
                continue
            operand: Node = arg
            dtype, whole = node.data.inputs[len(operands)], operand.size == self.size
            if operand.dtype is dtype or operand.dtype == dtype:
                value = self.value(operand, None if whole else node.shape)
            elif 16 * operand.size < self.size and not targets.is_count(operand):
                with np.errstate(all="ignore"):
                    few = _CAST.host(_on_host(operand), dtype).reshape(-1)
                value = self.sweep.load(few, dtype, contiguous(operand.shape), node.shape)
            else:
                value = self.value(operand, None if whole else node.shape)
                value = self.sweep.apply(signature(_CAST, (operand.dtype,), dtype), [value])
            operands.append(value)
        return self.sweep.apply(node.data, operands)

    def value(self, node: Node, shape: Any) -> Any:
        """A member or a leaf in the sweep, broadcast to `shape` unless that is None."""
        if shape is None and node.stamp == self.stamp and node.number >= 0:
            return self.values[node.number]
        base: Node = node.args[0] if node.kind is VIEW else node
        if node.kind is FILL:
            found = self.sweep.constant(node.args[0])
        elif base.kind is not LEAF and base.kind is not IOTA:
            found = self.value(base, None)
        else:
            layout = node.data if base is not node else shape and contiguous(node.shape)
            memory = None if base.kind is IOTA else _memory(base)
            found = self.sweep.load(memory, node.dtype, layout, shape or node.shape)
        if shape is None:
            self._note(node, found)
        return found

    def run(self) -> None:
        _unfinished.append((self.sweep, self.results))
        self.begin(-1)
        try:
            recover()
        except MemoryError:
            _unfinished.clear()
            raise
        except BaseException:
            recover()
            raise

    def flush(self) -> None:
        if self.has_targets:
            self.survey(())
            self.emit(True)
            self.run()


def _leave_idle(args: tuple[Any, ...]) -> None:
    operand: Node
    for arg in args:
        if isinstance(arg, Node):
            operand = arg
            operand.idle += 1


def recover() -> None:
    """Complete the sweep that has begun, if there is one."""
    node: Node
    sweep: Sweep
    for sweep, results in _unfinished:
        sweep.run(cores())
        for node, buffer in results:
            node.settle(buffer)
    _unfinished.clear()


def _memory(leaf: Node) -> Any:
    buffer: Buffer = leaf.data
    return buffer.on_host()


def _part(node: Node) -> tuple[Any, Any]:
    """The memory and the layout of a leaf, a view of one, or a constant."""
    if node.kind is FILL:
        return np.array(node.args[0], ndmin=1), contiguous(()).broadcast(node.shape)
    if node.kind is VIEW:
        return _memory(node.args[0]), node.data
    return _memory(node), contiguous(node.shape)


def _parts(node: Node) -> tuple[Any, ...]:
    """A concatenation as `Sweep.joined` takes it."""
    parts = [_parts(part) if part.kind is CONCAT else _part(part) for part in node.args]
    return parts, node.shape, node.data


def _on_host(node: Node) -> Any:
    memory, layout = _part(node)
    return native.window(memory, node.dtype, layout)


def _spare_or_new(spare: list[Any], node: Node) -> Buffer:
    leaf: Node
    for leaf in spare:
        if leaf.dtype == node.dtype:
            spare.remove(leaf)
            return leaf.data
    return _new(node)


def _new(node: Node) -> Buffer:
    return buffers.on_host(node.size * node.dtype.itemsize)


def _reduce(batch: Batch, node: Node) -> None:
    batch.admit(node.args[:1])
    batch.survey(node.args)
    batch.emit(False)
    buffer: Buffer = _new(node)
    value = batch.value(node.args[0], None)
    if node.kind is REDUCE and len(node.args) == 1:
        batch.sweep.fold(value, node.data[0], node.dtype, targets.extents(node), buffer.host)
    else:
        end = batch.sweep.scan if node.kind is SCAN else batch.sweep.pick
        end(value, node.data[0], node.args[0].dtype, targets.extents(node), buffer.host)
    batch.results.append((node, buffer))
    batch.run()


def _concatenate(batch: Batch, node: Node) -> None:
    batch.flush()
    buffer: Buffer = _new(node)
    whole, start = contiguous(node.shape), 0
    # Parts that lie interleaved are written in one pass.
    alike = len({part.shape for part in node.args}) == 1
    for parts in [node.args] if alike else [(part,) for part in node.args]:
        batch.admit(parts)
        batch.survey(parts)
        batch.emit(False)
        for part in parts:
            region = type(whole)(part.shape, whole.strides, start * whole.strides[node.data])
            batch.sweep.store(batch.value(part, None), buffer.host, region, False)
            start += part.shape[node.data]
        batch.run()
    node.settle(buffer)


def _update(batch: Batch, node: Node) -> None:
    base: Node = node.args[0]
    values: tuple[Any, ...] = node.args[1:]
    value: Node = values[0]
    if base.kind is not LEAF and (base.kind is not FILL or base.stamp == batch.stamp):
        batch.flush()
    batch.admit(values)
    batch.survey(node.args)
    in_place = base.kind is LEAF and batch.is_dead(base)
    if in_place and not _is_harmless(batch, node):
        if 2 * len(values) * value.size * value.dtype.itemsize < node.size * node.dtype.itemsize:
            batch.recount()
            for value in values:
                batch.store(value)
            batch.flush()
            return _update(batch, node)
        in_place = False
    buffer: Buffer = base.data if in_place else _remainder(node)
    batch.emit(False)
    found = [batch.value(value, None) for value in values]
    for each, region in zip(found, node.data):
        batch.sweep.store(each, buffer.for_writing(), region, in_place)
    batch.results.append((node, buffer))
    batch.run()


def _is_harmless(batch: Batch, update: Node) -> bool:
    """Whether each block reads of an update's base only what it writes itself, or nobody does."""
    base, regions = update.args[0], update.data
    node: Node
    # Such a value may be the very memory that the write to another region changes.
    aliases = False
    for node in update.args[1:]:
        if node is base:
            return False
        aliases |= node.kind is VIEW or (node.kind is MAP and node.data.op is _BITCAST)
    for node in batch.members:
        for arg in node.args:
            if arg is base:
                if node.kind is not VIEW or node.dtype != update.args[1].dtype:
                    return False
                if node.data in regions and not (aliases and len(regions) > 1):
                    continue
                if any([may_overlap(node.data, region) for region in regions]):
                    return False
    return True


def _remainder(update: Node) -> Buffer:
    """New memory with the elements that an update leaves alone."""
    base: Node = update.args[0]
    written: Node = update.args[1]
    size, dtype = update.size, update.dtype
    count = len(update.data) * written.size
    if (base.kind is FILL and not base.data) or (count == size and written.dtype == dtype):
        return _new(update)
    if base.kind is FILL and 2 * count < size and not any(base.args[0].tobytes()):
        # Pages that nobody touches then take no memory.
        return buffers.adopt(np.zeros(size, dtype))
    buffer: Buffer = _new(update)
    source: Any = _part(base)
    known = written.dtype == dtype and len(update.data) == 1
    pieces = _around_region(update.data[0], size) if known else None
    for piece in pieces or [contiguous((size,))]:
        sweep: Sweep = Sweep(piece.size)
        at = contiguous(()) if base.kind is FILL else piece
        sweep.store(sweep.load(source[0], dtype, at, piece.shape), buffer.host, piece, False)
        sweep.run(cores())
    return buffer


@lru_cache(maxsize=1024)
def _around_region(region: Any, size: int) -> Any:
    return complement(region, size) if 4 * region.size > size else None


def _whole(node: Node) -> Buffer:
    """The value of a node whose operands are in memory, from NumPy's own function."""
    if node.kind is CALL:
        return execution.call(node, [operand.data for operand in node.args])
    operands: list[Any] = []
    for arg in node.args:
        if not isinstance(arg, Node):
            operands.append(arg)
        elif targets.is_count(arg):
            operands.append(arg.data if arg.kind is VIEW else contiguous(arg.shape))
        else:
            operands.append(_on_host(arg))
    with np.errstate(all="ignore"):
        result = meaning(Vertex(node.kind, node.data, (), node.shape, node.dtype), operands)
    hosts = [operand for operand in operands if native.is_ndarray(operand)]
    own = result.flags.carray and not any([native.overlap(result, host) for host in hosts])
    return buffers.adopt(result) if own else buffers.copy_of(result)
