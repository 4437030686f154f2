"""The twin of `blocks.pyx`, in plain NumPy: one block, which is the whole array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from afjit.ir.dtypes import DType, Shape
from afjit.ir.layout import Layout, contiguous, window
from afjit.ir.ops import Op, Signature


def can_apply(signature: Signature) -> bool:
    return signature.op.host is not None


def is_quick(signature: Signature) -> bool:
    """Whether it has a loop of our own, which a kernel would hardly beat."""
    return False


def can_cast(source: DType, target: DType) -> bool:
    return True


def can_fold(op: Op, dtype: DType) -> bool:
    return True


def tune(block: int, work: int, vector: int = 64) -> tuple[int, int]:
    """Set the longest block, from 16, and the work that pays for a thread. Gives the old ones.

    Chains use vectors of at most `vector` bytes.
    """
    return block, work


def together(calls: list[Callable[[], Any]]) -> None:
    """Make the calls on as many threads. The caller holds the runtime's lock."""
    for call in calls:
        call()


def each_line(ufunc: Any, source: Any, factor: Any, target: Any, axis: int, workers: int) -> bool:
    """Apply a ufunc of "(n),()->(m)" along an axis, under the same lock. False if it failed."""
    with np.errstate(all="ignore"):
        ufunc(source, factor, axes=[(axis,), (), (axis,)], out=target)
    return True


def _joined(part: tuple[Any, ...], dtype: DType) -> Any:
    if len(part) == 2:
        return window(part[0], dtype, part[1])
    return np.concatenate([_joined(each, dtype) for each in part[0]], part[2])


class Sweep:
    """Elementwise work on `size` elements. The methods that give a value take such values.

    Memory is an ndarray of bytes. A layout of None means all of it, in order.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._writes: list[tuple[Any, Any]] = []

    def load(self, memory: Any, dtype: DType, layout: Layout | None, shape: Shape) -> Any:
        """Elements, broadcast to `shape`. With no memory, each is its own position."""
        layout = contiguous((self._size,)) if layout is None else layout.broadcast(shape)
        if memory is not None:
            return window(memory, dtype, layout).reshape(-1)
        steps = map(np.multiply, np.indices(layout.shape, sparse=True), layout.strides)
        return sum(steps, np.full(layout.shape, layout.offset)).reshape(-1)

    def constant(self, scalar: Any) -> Any:
        return np.broadcast_to(scalar, self._size)

    def joined(self, whole: tuple[Any, ...], dtype: DType) -> Any:
        """`whole` is parts, a shape and an axis. A part is the same, or memory and a layout."""
        return _joined(whole, dtype).reshape(-1)

    def gather(self, memory: Any, dtype: DType, positions: Any) -> Any:
        return np.frombuffer(memory, dtype, memory.size // dtype.itemsize)[positions]

    def apply(self, signature: Signature, operands: list[Any]) -> Any:
        with np.errstate(all="ignore"):
            return signature.on_host(*operands)

    def store(self, value: Any, memory: Any, layout: Layout | None, last: bool) -> None:
        """Write a value as soon as it is computed or, with `last`, after all that came before."""
        target = window(memory, value.dtype, layout or contiguous((self._size,)))
        own = value if value.flags.owndata else value.copy()
        self._writes.append((target, own.reshape(target.shape)))

    def fold(self, value: Any, op: Any, dtype: DType, extents: Shape, memory: Any) -> None:
        """Reduce a value, seen with these three extents, along the middle one."""
        with np.errstate(all="ignore"):
            result = op.host.reduce(value.reshape(extents), 1, dtype)
        self._writes.append((window(memory, dtype, contiguous(result.shape)), result))

    def scan(self, value: Any, op: Any, dtype: DType, extents: Shape, memory: Any) -> None:
        """As `fold`, but keep the running totals: of floats, or sums of 8-byte integers."""
        with np.errstate(all="ignore"):
            result = op.host.accumulate(value.reshape(extents), 1, dtype)
        self._writes.append((window(memory, dtype, contiguous(extents)), result))

    def pick(self, value: Any, op: Any, dtype: DType, extents: Shape, memory: Any) -> None:
        """As `fold`, but give the places of the least or the greatest floats."""
        result = (np.argmin if op.name == "minimum" else np.argmax)(value.reshape(extents), 1)
        self._writes.append((window(memory, result.dtype, contiguous(result.shape)), result))

    def run(self, workers: int) -> None:
        """Do all of it. Running again changes nothing."""
        for target, value in self._writes:
            target[...] = value
