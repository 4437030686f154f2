"""Evaluate a graph with no plan and no driver: in sweeps where it can, else by whole NumPy calls.

It works on the nodes themselves, and settles some after each sweep. So the graph is whole at
every point, and the nodes' own counts of holders say what is dead.
"""

from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np

from afjit.backends.reference import meaning
from afjit.ir.dtypes import Integer, Shape
from afjit.ir.layout import complement, contiguous, may_overlap, window
from afjit.ir.node import (
    CALL,
    CONCAT,
    FILL,
    GATHER,
    IOTA,
    LEAF,
    MAP,
    REDUCE,
    UPDATE,
    VIEW,
    Node,
    Vertex,
)
from afjit.ir.ops import OPS, signature
from afjit.runtime import blocks, buffer as buffers, execution, native
from afjit.runtime.blocks import Sweep
from afjit.runtime.buffer import Buffer
from afjit.runtime.queue import cores

#: A concatenation is read part by part only if its rows are this long.
_LONG_ROW = 32
_BITCAST = OPS["bitcast"]
_serial = attrgetter("serial")
#: The sweep that may have overwritten an input, and its results, until those are recorded.
_unfinished: list[Any] = []


def interpret(nodes: list[Any], roots: Any) -> None:
    """Settle `roots`. Empties `nodes`, which are all that those need, operands first."""
    targets = _targets(nodes, roots)
    nodes.clear()
    batch: Batch = Batch()
    node: Node
    while targets:
        node = targets.pop()
        if node.kind is LEAF:
            continue
        if node.kind is UPDATE:
            _update(batch, node)
        elif node.kind is REDUCE and _extents(node) is not None:
            _reduce(batch, node)
        elif node.kind is CONCAT:
            _concatenate(batch, node)
        elif _is_elementwise(node):
            batch.admit(node)
            batch.targets.add(node)
        else:
            batch.flush()
            node.settle(_whole(node))
    batch.flush()


def _size(node: Node) -> int:
    return native.count(node.shape)


def _is_elementwise(node: Node) -> bool:
    """Whether any block of it can be computed alone."""
    kind = node.kind
    if kind is MAP:
        for place in range(len(node.args)):
            operand = node.args[place]
            if isinstance(operand, Node) and not blocks.can_cast(
                operand.dtype, node.data.inputs[place]
            ):
                return False
        return blocks.can_apply(node.data)
    if kind is not CONCAT:
        return kind is VIEW or kind is FILL or kind is IOTA or kind is GATHER
    part: Node
    for part in node.args:
        if part.kind is not LEAF and part.kind is not VIEW and part.kind is not FILL:
            return False
    return native.count(node.shape[node.data :]) >= _LONG_ROW


def _is_reshape(view: Node) -> bool:
    base: Node = view.args[0]
    return _size(view) == _size(base) and view.dtype == base.dtype and view.data.is_linear()


def _extents(node: Node) -> Any:
    """A reduction as one along the middle of three axes, or None if a sweep cannot do it."""
    operand: Node = node.args[0]
    if len(node.args) > 1 or not blocks.can_fold(node.data[0], node.dtype):
        return None
    return _around(operand.shape, node.data[1])


@lru_cache(maxsize=1024)
def _around(shape: Shape, axes: Shape) -> Any:
    first, last = axes[0], axes[-1] + 1
    if any([shape[axis] > 1 and axis not in axes for axis in range(first, last)]):
        return None
    return native.count(shape[:first]), native.count(shape[first:last]), native.count(shape[last:])


def _in_memory(node: Node, place: Integer, blockwise: bool) -> Any:
    """The node that must be evaluated before `node` can read one of its operands, or None."""
    operand: Node = node.args[place]
    kind, base = node.kind, operand.args[0] if operand.kind is VIEW else operand
    if kind is VIEW:
        counts = operand.kind is IOTA and node.dtype == operand.dtype
        return None if counts or _is_reshape(node) else operand
    if kind is GATHER or kind is UPDATE:
        return None if place or (kind is UPDATE and operand.kind is FILL) else operand
    if kind is MAP and blockwise:
        return None if _size(operand) == _size(node) or base.kind is IOTA else base
    if (kind is REDUCE and _extents(node) is not None) or (kind is CONCAT and not blockwise):
        return None
    if base.kind is IOTA:
        return None if kind is REDUCE and place and node.data.pick else operand
    return None if operand.kind is FILL else base


def _targets(nodes: list[Any], roots: Any) -> list[Any]:
    """The nodes that must be in memory, the last first. Others are stored only if they live on."""
    needed = set(roots)
    targets = []
    #: By node: the last target that may read it. By the base of an update: that update.
    read_until: dict[Any, Any] = {}
    overwritten: dict[Any, Any] = {}
    node: Node
    update: Node
    for node in reversed(nodes):
        if node.kind is LEAF:
            continue
        blockwise = _is_elementwise(node)
        last, uses = read_until.get(node, (0, 0))
        if node.kind is VIEW and node.args[0] in overwritten:
            # Either this view is copied before the write, or all that the write leaves alone.
            update = overwritten[node.args[0]]
            late = last > update.serial or node.holds > uses
            if late and _size(node) < _size(update) - _size(update.args[1]):
                needed.add(node)
        if not blockwise or node in needed:
            targets.append(node)
            last = node.serial
        if node.kind is UPDATE:
            overwritten[node.args[0]] = node
        for place in range(len(node.args)):
            operand = node.args[place]
            if isinstance(operand, Node) and operand.kind is not LEAF:
                needed.add(_in_memory(node, place, blockwise))
                until, uses = read_until.get(operand, (0, 0))
                read_until[operand] = until if until > last else last, uses + 1
    return targets


class Batch:
    """Elementwise work of one size, which is gathered to run as one sweep."""

    def __init__(self) -> None:
        self.size = -1
        self.members: set[Node] = set()
        self.targets: set[Node] = set()
        #: From `survey` on: the members in order, those to store, and for every node how many of
        #: its holders the sweep removes.
        self.order: list[Node] = []
        self.stored: set[Node] = set()
        self.uses: dict[Node, int] = {}
        #: From `emit` on: the sweep, its values by node, and the buffers that it fills.
        self.sweep: Any = None
        self.values: dict[Node, Any] = {}
        self.results: list[tuple[Node, Buffer]] = []

    def admit(self, root: Node) -> None:
        """Take in what computes a value. The work so far runs first if the two cannot share."""
        if _size(root) != self.size or not self._take(root):
            self.flush()
            self.size = _size(root)
            self._take(root)

    def _take(self, root: Node) -> bool:
        found = [] if root.kind is LEAF or root in self.members else [root]
        seen = set(found)
        node: Node
        for node in found:
            for place in range(len(node.args)):
                arg = node.args[place]
                if isinstance(arg, Node) and arg.kind is not LEAF:
                    needed = _in_memory(node, place, True)
                    if needed is not None and needed.kind is not LEAF:
                        return False
                    if arg not in seen and arg not in self.members:
                        seen.add(arg)
                        found.append(arg)
        self.members |= seen
        return True

    def survey(self, consumed: tuple[Any, ...]) -> None:
        """Find what lives on after the sweep, which also settles a reader of `consumed`."""
        self.order, self.stored, self.uses = sorted(self.members, key=_serial), set(), {}
        self._count(consumed)
        node: Node
        for node in reversed(self.order):
            survives = node.holds > self.uses.get(node, 0)
            if node in self.targets or (survives and (node.kind is MAP or node.kind is GATHER)):
                self.stored.add(node)
            elif survives:
                continue  # It costs no more to read again than a copy would.
            self._count(node.args)

    def _count(self, args: tuple[Any, ...]) -> None:
        for arg in args:
            if isinstance(arg, Node):
                self.uses[arg] = self.uses.get(arg, 0) + 1

    def is_dead(self, leaf: Node) -> bool:
        """Whether nothing can see a leaf's memory after the sweep."""
        buffer: Buffer = leaf.data
        return leaf.holds == self.uses.get(leaf, 0) and buffer.holds == 1

    def emit(self, reuse: bool) -> None:
        """Make the sweep. With `reuse`, a result may take the memory of a dead input."""
        self.sweep = Sweep(self.size)
        last_readers: dict[Any, Any] = self._last_readers() if reuse and self.stored else {}
        spare: list[Node] = []
        node: Node
        for node in self.order:
            if node.kind is MAP:
                self.values[node] = self._apply(node)
                spare += last_readers.get(node, ())
            elif node.kind is GATHER:
                positions = self.value(node.args[1], None)
                self.values[node] = self.sweep.gather(_memory(node.args[0]), node.dtype, positions)
            elif node.kind is CONCAT:
                parts = [_part(part) for part in node.args]
                self.values[node] = self.sweep.joined(parts, node.dtype, node.shape, node.data)
            if node in self.stored:
                buffer: Buffer = _spare_or_new(spare, node)
                self.sweep.store(self.value(node, None), buffer.for_writing(), None, False)
                self.results.append((node, buffer))

    def _last_readers(self) -> dict[Any, Any]:
        """By member: the dead leaves that are last read there, and only ever element by element."""
        last: dict[Any, Any] = {}
        node: Node
        for node in self.order:
            plain = node.kind is MAP and node.data.op is not _BITCAST
            for arg in node.args:
                if isinstance(arg, Node) and arg.kind is LEAF:
                    last[arg] = node if plain and last.get(arg, node) is not None else None
        readers: dict[Any, Any] = {}
        for leaf, reader in last.items():
            if reader is not None and self.is_dead(leaf) and _size(leaf) == self.size:
                readers.setdefault(reader, []).append(leaf)
        return readers

    def _apply(self, node: Node) -> Any:
        operands: list[Any] = []
        for arg in node.args:
            if not isinstance(arg, Node):
                operands.append(self.sweep.constant(arg))
                continue
            operand: Node = arg
            value = self.value(operand, None if _size(operand) == self.size else node.shape)
            dtype = node.data.inputs[len(operands)]
            if operand.dtype is not dtype and operand.dtype != dtype:
                cast = signature(OPS["cast"], (operand.dtype,), dtype)
                value = self.sweep.apply(cast, [value])
            operands.append(value)
        return self.sweep.apply(node.data, operands)

    def value(self, node: Node, shape: Any) -> Any:
        """A member or a leaf in the sweep, broadcast to `shape` unless that is None."""
        if shape is None and node in self.values:
            return self.values[node]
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
            self.values[node] = found
        return found

    def run(self) -> None:
        _unfinished.append((self.sweep, self.results))
        self.size, self.sweep, self.results = -1, None, []
        self.members, self.targets, self.stored = set(), set(), set()
        self.order, self.uses, self.values = [], {}, {}
        try:
            recover()
        except MemoryError:
            _unfinished.clear()
            raise
        except BaseException:
            recover()
            raise

    def flush(self) -> None:
        if self.targets:
            self.survey(())
            self.emit(True)
            self.run()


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


def _spare_or_new(spare: list[Any], node: Node) -> Buffer:
    leaf: Node
    for leaf in spare:
        if leaf.dtype == node.dtype:
            spare.remove(leaf)
            return leaf.data
    return _new(node)


def _new(node: Node) -> Buffer:
    return buffers.on_host(native.count(node.shape) * node.dtype.itemsize)


def _reduce(batch: Batch, node: Node) -> None:
    batch.admit(node.args[0])
    batch.survey(node.args)
    batch.emit(False)
    buffer: Buffer = _new(node)
    value = batch.value(node.args[0], None)
    batch.sweep.fold(value, node.data[0], node.dtype, _extents(node), buffer.host)
    batch.results.append((node, buffer))
    batch.run()


def _concatenate(batch: Batch, node: Node) -> None:
    batch.flush()
    buffer: Buffer = _new(node)
    whole, start = contiguous(node.shape), 0
    for part in node.args:
        batch.admit(part)
        batch.survey((part,))
        batch.emit(False)
        region = part.shape, whole.strides, start * whole.strides[node.data]
        batch.sweep.store(batch.value(part, None), buffer.host, type(whole)(*region), False)
        batch.run()
        start += part.shape[node.data]
    node.settle(buffer)


def _update(batch: Batch, node: Node) -> None:
    base: Node = node.args[0]
    value: Node = node.args[1]
    if base.kind is not LEAF and base.kind is not FILL or base in batch.targets:
        batch.flush()
    batch.admit(value)
    batch.survey(node.args)
    in_place = base.kind is LEAF and batch.is_dead(base)
    if in_place and not _is_harmless(batch, node):
        if 2 * _size(value) * value.dtype.itemsize < _size(node) * node.dtype.itemsize:
            batch.targets.add(value)
            batch.flush()
            return _update(batch, node)
        in_place = False
    buffer: Buffer = base.data if in_place else _remainder(node)
    batch.emit(False)
    batch.sweep.store(batch.value(value, None), buffer.for_writing(), node.data[0], in_place)
    batch.results.append((node, buffer))
    batch.run()


def _is_harmless(batch: Batch, update: Node) -> bool:
    """Whether each block reads of an update's base only what it writes itself, or nobody does."""
    base, region = update.args[0], update.data[0]
    node: Node
    for node in batch.order:
        for arg in node.args:
            if arg is base:
                if node.kind is not VIEW or node.dtype != update.args[1].dtype:
                    return False
                if node.data != region and may_overlap(node.data, region):
                    return False
    return update.args[1] is not base


def _remainder(update: Node) -> Buffer:
    """New memory with the elements that an update leaves alone."""
    base: Node = update.args[0]
    size, dtype = _size(update), update.dtype
    if base.kind is FILL and not base.data:
        return _new(update)
    if base.kind is FILL and 2 * _size(update.args[1]) < size and not any(base.args[0].tobytes()):
        # Pages that nobody touches then take no memory.
        return buffers.adopt(np.zeros(size, dtype))
    buffer: Buffer = _new(update)
    source: Any = _part(base)
    pieces = _around_region(update.data[0], size) if update.args[1].dtype == dtype else None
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
        elif arg.kind is IOTA or (arg.kind is VIEW and arg.args[0].kind is IOTA):
            operands.append(arg.data if arg.kind is VIEW else contiguous(arg.shape))
        else:
            source: Any = _part(arg)
            operands.append(window(source[0], arg.dtype, source[1]))
    with np.errstate(all="ignore"):
        result = meaning(Vertex(node.kind, node.data, (), node.shape, node.dtype), operands)
    hosts = [operand for operand in operands if native.is_ndarray(operand)]
    own = result.flags.carray and not any([native.overlap(result, host) for host in hosts])
    return buffers.adopt(result) if own else buffers.copy_of(result)
