"""A structure with a lazy value for each entry, and the ways to move those to another structure."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from afjit.arrays import calls, maps, values
from afjit.arrays.array import Array
from afjit.ir import builders
from afjit.ir.node import Node
from afjit.routines import ufuncs
from afjit.sparse._sampling import sample, take
from afjit.sparse._structure import Structure

#: Dense elements for each entry, from which NumPy picks the few instead of copying them all.
_PICK_ON_HOST = 16


class Entries(NamedTuple):
    """Stored pickles name this class, and hold it as the `_entries` of a `csr_array`."""

    structure: Structure
    data: Array
    #: SciPy drops the zeros that sums and comparisons make. Finding them would end the fusion, so
    #: they stay as zeros, and are false here, until the structure is asked for. None if all count.
    present: Array | None = None

    def with_data(self, data: Array) -> Entries:
        """New values for the entries that count."""
        if self.present is not None:
            data = maps.choose(self.present, data, data.dtype.type(0))
        return self._replace(data=data)

    def dropping_zeros(self) -> Entries:
        return self._replace(present=self.data != 0)

    def compacted(self) -> Entries:
        if self.present is None:
            return self
        values.realise([self.present, self.data])
        kept = np.flatnonzero(values.read(self.present))
        if len(kept) == self.structure.count:
            return Entries(self.structure, self.data)
        data = values.take(values.read(self.data)[kept], fresh=True)
        return Entries(self.structure.subset(kept), data)

    def _moved(self, structure: Structure, source: Node) -> Entries:
        present = None if self.present is None else take(self.present, source)
        return Entries(structure, take(self.data, source), present)

    def transposed(self) -> Entries:
        return self._moved(*self.structure.transposed)

    def broadcast(self, shape: tuple[int, int]) -> Entries:
        if shape == self.structure.shape:
            return self
        return self._moved(*self.structure.broadcast(shape))

    def aligned(self, other: Entries) -> tuple[Structure, Array, Array]:
        """A structure with the entries of both, and the values that each has on it."""
        if self.structure.matches(other.structure):
            return self.structure, self.data, other.data
        structure, here, there = self.structure.union(other.structure)
        return structure, _spread(self.data, here), _spread(other.data, there)

    def sampled(self, dense: Any) -> Array:
        """The elements that an array or ndarray, broadcast to this shape, has at the entries."""
        structure = self.structure
        if isinstance(dense, np.ndarray) and dense.size > _PICK_ON_HOST * structure.count:
            dense = np.broadcast_to(dense, structure.shape)
            return values.take(dense[structure.row_indices, structure.indices], fresh=True)
        if dense.shape[-2:-1] in ((), (1,)):
            # The row of each entry takes memory, and a row vector does not need it.
            return sample(dense.reshape(-1), structure.shape[1:], [structure.columns])
        return sample(dense, structure.shape, [structure.rows, structure.columns])

    def dense(self) -> Array:
        structure, dtype = self.structure, self.data.dtype
        if not structure.count:
            return values.owner(builders.fill(dtype.type(0), structure.shape))
        operands = [self.data, values.owner(structure.rows), values.owner(structure.columns)]
        return calls.deferred(
            "toarray", _scatter(structure.shape), operands, structure.shape, dtype
        )


def _spread(data: Array, source: Node) -> Array:
    """`data[source]`, but zero where that is -1."""
    zero = data.dtype.type(0)
    if not data.size:
        return values.owner(builders.fill(zero, source.shape))
    place = values.owner(source)
    safe = values.node_of(ufuncs.call(np.maximum, (place, 0), {}))
    return maps.choose(place >= 0, take(data, safe), zero)


@lru_cache(maxsize=256)
def _scatter(shape: tuple[int, int]) -> Any:
    def toarray(data: Any, rows: Any, columns: Any) -> Any:
        result = np.zeros(shape, data.dtype)
        result[rows, columns] = data
        return result

    return toarray
