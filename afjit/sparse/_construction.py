"""Checking what a sparse array is made from. Kernels trust its indices from then on."""

import sys
from operator import index
from typing import Any

import numpy as np

from afjit.arrays import values
from afjit.arrays.array import Array, Ours
from afjit.ir.dtypes import in_native_order
from afjit.sparse._structure import Structure, expand, from_coordinates

Parts = tuple[Structure, Array]


def is_scipy_sparse(item: Any) -> bool:
    scipy = sys.modules.get("scipy.sparse")
    return scipy is not None and bool(scipy.issparse(item))


def entries_of(source: Any, shape: Any, dtype: Any) -> Parts:
    shape = None if shape is None else _shape(shape)
    if type(source) is tuple and len(source) == 3:
        data, indices, indptr = source
        return _from_compressed(_data(data, dtype), indices, indptr, shape)
    if type(source) is tuple and len(source) == 2 and not np.isscalar(source[0]):
        data, (rows, columns) = source
        return _from_coordinates(_data(data, dtype), rows, columns, shape)
    if type(source) is not tuple and not is_scipy_sparse(source):
        source = np.asarray(source)
    own = _shape(source if type(source) is tuple else source.shape)
    if shape not in (None, own):
        raise ValueError(f"shape={shape} was given for an array of shape {own}.")
    if type(source) is tuple:
        return _from_coordinates(_data([], dtype), [], [], own)
    if isinstance(source, np.ndarray):
        where = source.nonzero()
        return _from_coordinates(_data(source[where], dtype), where[0], where[1], own)
    if source.format == "csr":
        return _from_compressed(_data(source.data, dtype), source.indices, source.indptr, own)
    if source.format == "csc":
        # SciPy's own conversion would follow indices that nothing has checked.
        rows, indptr = _compressed(len(source.data), source.indices, source.indptr, own[1])
        return _from_coordinates(_data(source.data[: len(rows)], dtype), rows, expand(indptr), own)
    source = source.tocoo()
    # As in SciPy, this one form is summed in its own type, and only then converted.
    structure, data = _from_coordinates(_data(source.data, None), source.row, source.col, own)
    return structure, _data(data, dtype)


def _shape(shape: Any) -> tuple[int, int]:
    if len(shape) != 2 or min(shape) < 0:
        raise ValueError(f"A csr_array has two axes of length 0 or more, and not shape {shape}.")
    return index(shape[0]), index(shape[1])


def _data(data: Any, dtype: Any) -> Any:
    data = data if isinstance(data, Ours) else np.asarray(data)
    if dtype is not None:
        data = data.astype(dtype, copy=False)
    if not (isinstance(data, Ours) or values.holdable(data)):
        raise ValueError(f"A csr_array cannot hold {data.dtype}. Give it a NumPy number type.")
    if data.ndim != 1:
        raise ValueError(f"data must be 1-D, but has shape {data.shape}.")
    return data


def _integers(name: str, given: Any) -> Any:
    array = np.asarray(given)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ValueError(f"{name} must be 1-D integers, not {array.dtype} of shape {array.shape}.")
    return array if array.dtype.kind == "i" else array.astype(np.int64)


def _check_range(name: str, indices: Any, extent: int) -> None:
    if indices.size:
        low, high = int(indices.min()), int(indices.max())
        if low < 0 or high >= extent:
            wrong = low if low < 0 else high
            raise ValueError(f"{name} index {wrong} is out of range for {extent} {name}s.")


def _compressed(count: int, indices: Any, indptr: Any, lines: int | None) -> tuple[Any, Any]:
    """`indices` without any spare room at its end, and `indptr`."""
    indices, indptr = _integers("indices", indices), _integers("indptr", indptr)
    if len(indices) != count:
        raise ValueError(f"There are {len(indices)} indices for {count} values.")
    if lines is not None and len(indptr) != lines + 1:
        raise ValueError(f"indptr has {len(indptr)} elements, and this shape needs {lines + 1}.")
    if not len(indptr) or indptr[0] or indptr[-1] > count or (indptr[1:] < indptr[:-1]).any():
        raise ValueError(f"indptr must start at 0, never fall, and not pass the {count} values.")
    return indices[: indptr[-1]], indptr


def _extent(indices: Any) -> int:
    if not indices.size:
        raise ValueError("The shape of an array with no entries cannot be inferred. Give shape=.")
    return int(indices.max()) + 1


def _from_compressed(data: Any, indices: Any, indptr: Any, shape: Any) -> Parts:
    indices, indptr = _compressed(len(data), indices, indptr, shape and shape[0])
    data, shape = data[: len(indices)], shape or (len(indptr) - 1, _extent(indices))
    ascends = np.ones(len(indices) + 1, bool)
    ascends[1:-1] = indices[1:] > indices[:-1]
    ascends[indptr] = True
    if not ascends.all():
        return _from_coordinates(data, expand(indptr), indices, shape)
    _check_range("column", indices, shape[1])
    data = data.copy() if isinstance(data, Ours) else values.take(data, fresh=False)
    return Structure(shape, indptr, indices), data


def _from_coordinates(data: Any, rows: Any, columns: Any, shape: Any) -> Parts:
    rows, columns = _integers("The rows", rows), _integers("The columns", columns)
    if not len(rows) == len(columns) == len(data):
        raise ValueError(
            f"There are {len(rows)} rows and {len(columns)} columns for {len(data)} values."
        )
    shape = shape or (_extent(rows), _extent(columns))
    _check_range("row", rows, shape[0])
    _check_range("column", columns, shape[1])
    structure, order, starts = from_coordinates(shape, rows, columns)
    data = np.asarray(data)[order]
    if len(starts) < len(data):
        data = np.add.reduceat(data, starts, dtype=in_native_order(data.dtype))
    return structure, values.take(data, fresh=True)
