"""Where a sparse array's entries are. This is found on the host, once, and shared by results."""

from __future__ import annotations

from functools import cached_property
from typing import Any
from weakref import ref

import numpy as np

from afjit.ir.node import Node
from afjit.runtime.buffer import adopt, leaf

#: One work-item or sub-group reduces at most this much of a row.
PIECE = 4096


def index_dtype(largest: int) -> type:
    return np.int32 if largest < 2**31 else np.int64


def constant(array: Any) -> Node:
    """A node over an array that is never written again."""
    node = leaf(adopt(array), array.shape, array.dtype)
    # The structure keeps it, so no kernel may write over it.
    node.holds += 1
    return node


class Structure:
    """CSR indices that are in range, and ascend strictly in each row. Immutable.

    Stored pickles call this class by its name, with these arguments.
    """

    def __init__(self, shape: tuple[int, int], indptr: Any, indices: Any) -> None:
        self.shape = shape
        self.indptr = np.array(indptr, np.int64)
        self.indices: Any = np.array(indices, index_dtype(shape[1]))
        self.count = len(indices)
        self._last_union: tuple[ref[Structure], tuple[Structure, Node, Node]] | None = None

    @cached_property
    def row_indices(self) -> Any:
        return expand(self.indptr)

    @cached_property
    def rows(self) -> Node:
        return constant(self.row_indices)

    @cached_property
    def columns(self) -> Node:
        return constant(self.indices)

    @cached_property
    def full_rows(self) -> Node:
        """Whether each row has no implicit zero."""
        return constant(np.diff(self.indptr) == self.shape[1])

    @cached_property
    def stages(self) -> list[Node]:
        """The bounds of the segmented reductions that, one after another, reduce each row.

        A long row would keep one thread busy while the others wait, so it is reduced in pieces.
        """
        lengths = np.diff(self.indptr)
        if lengths.max(initial=0) <= PIECE:
            return [constant(self.indptr)]
        first_piece = _offsets(-(-lengths // PIECE))
        row = expand(first_piece)
        starts = self.indptr[row] + PIECE * (np.arange(len(row)) - first_piece[row])
        return [constant(np.append(starts, self.count)), constant(first_piece)]

    @cached_property
    def transposed(self) -> tuple[Structure, Node]:
        """The transpose, and for each of its entries the place that it has here."""
        shape = self.shape[::-1]
        order = _stable_order(self.indices, shape[0])
        indptr = _offsets(np.bincount(self.indices, minlength=shape[0]))
        return Structure(shape, indptr, self.row_indices[order]), places(order, self.count)

    def matches(self, other: Structure) -> bool:
        return self is other or (
            np.array_equal(self.indptr, other.indptr)
            and np.array_equal(self.indices, other.indices)
        )

    def union(self, other: Structure) -> tuple[Structure, Node, Node]:
        """The entries of either, and the place of each in this and in `other`, or -1."""
        known = self._last_union
        if known is not None and known[0]() is other:
            return known[1]
        rows = np.concatenate([self.row_indices, other.row_indices])
        columns = np.concatenate([self.indices, other.indices])
        merged, order, starts = from_coordinates(self.shape, rows, columns)
        # The order is stable, so where both have an entry, this one's comes first.
        first, last = order[starts], order[np.append(starts, len(order))[1:] - 1]
        here = places(np.where(first < self.count, first, -1), self.count)
        there = places(np.maximum(last - self.count, -1), other.count)
        self._last_union = ref(other), (merged, here, there)
        return merged, here, there

    def subset(self, kept: Any) -> Structure:
        """The entries at these ascending places."""
        return Structure(self.shape, np.searchsorted(kept, self.indptr), self.indices[kept])

    def broadcast(self, shape: tuple[int, int]) -> tuple[Structure, Node]:
        """With a lone row or column repeated, and for each entry the place that it has here."""
        indptr, indices, source = self.indptr, self.indices, np.arange(self.count)
        if shape[1] != self.shape[1]:
            indptr, indices = indptr * shape[1], np.tile(np.arange(shape[1]), self.count)
            source = source.repeat(shape[1])
        if shape[0] != self.shape[0]:
            indptr = np.arange(shape[0] + 1) * len(indices)
            indices, source = np.tile(indices, shape[0]), np.tile(source, shape[0])
        return Structure(shape, indptr, indices), places(source, self.count)


def places(positions: Any, count: int) -> Node:
    """Positions among `count` entries, as a node that kernels read few bytes of."""
    return constant(positions.astype(index_dtype(count)))


def expand(indptr: Any) -> Any:
    """The row of each entry."""
    count = len(indptr) - 1
    return np.arange(count, dtype=index_dtype(count)).repeat(np.diff(indptr))


def _offsets(lengths: Any) -> Any:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _stable_order(keys: Any, limit: int) -> Any:
    """`argsort` of keys below `limit`."""
    bits = len(keys).bit_length()
    if limit.bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    # NumPy sorts plain integers with vector instructions, several times faster than `argsort`.
    packed = keys.astype(np.int64) << bits | np.arange(len(keys))
    packed.sort()
    return packed & ((1 << bits) - 1)


def from_coordinates(shape: tuple[int, int], rows: Any, columns: Any) -> tuple[Structure, Any, Any]:
    """The structure, the order that sorts the coordinates, and where each entry starts in that."""
    if shape[0] * shape[1] < 2**63:
        order = _stable_order(rows.astype(np.int64) * shape[1] + columns, shape[0] * shape[1])
    else:
        order = np.lexsort((columns, rows))
    rows, columns = rows[order], columns[order]
    fresh = np.ones(len(order), bool)
    fresh[1:] = (rows[1:] != rows[:-1]) | (columns[1:] != columns[:-1])
    starts = np.flatnonzero(fresh)
    indptr = _offsets(np.bincount(rows[starts], minlength=shape[0]))
    return Structure(shape, indptr, columns[starts]), order, starts
