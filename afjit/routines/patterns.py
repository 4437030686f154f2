"""Grids, triangles and diagonals, which kernels compute from each element's position."""

from collections.abc import Callable
from math import prod
from operator import index as to_integer
from typing import Any

import numpy as np

from afjit.arrays import apply, arguments, crossing, fallback, maps, values
from afjit.arrays.array import Array
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.maps import choose
from afjit.arrays.table import implements
from afjit.arrays.writes import assign, to_scalar
from afjit.ir import builders
from afjit.ir.dtypes import KERNEL_DTYPES, NUMBERS, WEAK, DType, Shape
from afjit.ir.layout import Layout
from afjit.routines import creation
from afjit.routines.concatenation import join, joined
from afjit.routines.picking import compress, copyto, extract, putmask, take, take_along_axis
from afjit.routines.shapes import broadcast_arrays, diagonal
from afjit.routines.views import converted, ravel, restride, shape_of

__all__ = [
    "compress",
    "copyto",
    "diag",
    "extract",
    "fill_diagonal",
    "fromfunction",
    "identity",
    "indices",
    "logspace",
    "meshgrid",
    "mgrid",
    "ogrid",
    "putmask",
    "take",
    "take_along_axis",
    "tri",
    "tril",
    "triu",
]


def _along(vector: Array, axis: int, ndim: int) -> Array:
    return vector[(*(None,) * axis, slice(None), *(None,) * (ndim - axis - 1))]


def _lazy_dtype(shape: Shape, dtype: Any) -> DType:
    """The dtype of a new array that is worth making lazily."""
    dtype = np.dtype(dtype)
    if min(shape, default=0) < 0:
        raise ValueError("negative dimensions are not allowed")
    if dtype not in KERNEL_DTYPES or values.is_small(prod(shape)):
        raise Unsupported
    return dtype


@implements(np.meshgrid, size="pairs")
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    grids: Any = [_along(as_array(x).reshape(-1), axis, len(xi)) for x, axis in zip(xi, axes)]
    if not sparse:
        grids = broadcast_arrays(*grids)
    return tuple([converted(grid, grid.dtype, "C") if copy else grid for grid in grids])


def _dense(vectors: list[Array]) -> Array:
    """The grids of vectors that each lie along their own axis, as one array."""
    grids = [grid[None] for grid in broadcast_arrays(*vectors)]
    return join(grids, 0, vectors[0].dtype, (len(grids), *grids[0].shape[1:]))


def _counters(shape: Shape, dtype: DType) -> list[Array]:
    return [_along(creation.count_up(n, dtype), axis, len(shape)) for axis, n in enumerate(shape)]


@implements(np.indices, size="shape")
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    shape = shape_of(tuple(dimensions))
    dtype = _lazy_dtype((len(shape), *shape), dtype)
    if not shape or dtype.kind == "b":
        raise Unsupported
    return tuple(_counters(shape, dtype)) if sparse else _dense(_counters(shape, dtype))


@implements(np.fromfunction, size="unknown", takes_all=True)
def fromfunction(
    function: Callable[..., Any], shape: Any, *, dtype: Any = float, like: Any = None, **kwargs: Any
) -> Any:
    extents = shape_of(tuple(shape))
    try:
        vectors = _counters(extents, _lazy_dtype(extents, dtype))
    except Unsupported:
        return function(*indices(extents, dtype), **kwargs)
    grids = [values.owner(builders.stretch(values.node_of(vector), extents)) for vector in vectors]
    return function(*grids, **kwargs)


class _Grid:
    """`mgrid` or `ogrid`."""

    def __init__(self, original: Any) -> None:
        self.sparse: bool = original.sparse
        self._original = original
        self.__doc__ = f"As `numpy.{'o' if self.sparse else 'm'}grid`."

    def __getitem__(self, key: Any) -> Any:
        if not self.sparse and type(key) is tuple and key and all(map(_is_plain_range, key)):
            vectors = np.ogrid[key]
            if not values.is_small(prod([vector.size for vector in vectors])):
                return _dense([values.take(vector, fresh=True) for vector in vectors])
        made = self._original[key]
        if isinstance(made, list | tuple):
            return type(made)(map(_adopted, made))
        return _adopted(made)


def _is_plain_range(item: Any) -> bool:
    """With other bounds, NumPy's open and dense grids can differ in dtype."""
    kinds = WEAK | {type(None)}
    return type(item) is slice and kinds.issuperset(map(type, (item.start, item.stop, item.step)))


def _adopted(made: Any) -> Any:
    return values.take(made, fresh=True) if values.holdable(made) else made


mgrid = _Grid(np.mgrid)
ogrid = _Grid(np.ogrid)


@implements(np.identity, size="square", takes_all=True)
def identity(n: Any, dtype: Any = None, *, like: Any = None) -> Any:
    return creation.eye(n, dtype=dtype)


def _lower(rows: int, columns: int, k: Any) -> Array:
    return creation.diagonal_numbers(rows, columns) <= rows + k


@implements(np.tri, size="square")
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float, *, like: Any = None) -> Any:
    rows, columns = (max(extent, 0) for extent in shape_of((N, N if M is None else M)))
    return converted(_lower(rows, columns, k), _lazy_dtype((rows, columns), dtype), "C")


def _triangle(m: Any, k: Any, lower: bool) -> Any:
    m = as_array(m)
    if not m.ndim:
        raise Unsupported
    rows, columns = m.shape[-min(m.ndim, 2)], m.shape[-1]
    if maps.runs_on_host([m], max(m.size, rows * columns)):
        raise Unsupported
    below, zero = _lower(rows, columns, k), m.dtype.type(0)
    return choose(below, m, zero) if lower else choose(below, zero, m)


@implements(np.tril, size="joined")
def tril(m: Any, k: Any = 0) -> Any:
    return _triangle(m, k, lower=True)


@implements(np.triu, size="joined")
def triu(m: Any, k: Any = 0) -> Any:
    return _triangle(m, k - 1, lower=False)


@implements(np.diag, size="square")
def diag(v: Any, k: Any = 0) -> Any:
    v = as_array(v)
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    k = to_integer(k)
    n, zero = v.size + abs(k), v.dtype.type(0)
    _lazy_dtype((n, n), v.dtype)
    entries = values.owner(joined([values.node_of(v), builders.fill(zero, (abs(k),))], 0))
    on_it = creation.diagonal_numbers(n, n) == n + k
    return choose(on_it, entries[:, None] if k > 0 else entries, zero)


def _main_diagonal(layout: Layout) -> Layout:
    return Layout((min(layout.shape),), (sum(layout.strides),), layout.offset)


@implements(np.fill_diagonal, takes_all=True)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    given = values.small(val)
    if values.is_array(a) and given is not None and values.is_private(a) and arguments.may_reach():
        return np.fill_diagonal(crossing.lend(a), given, wrap)
    try:
        _fill_diagonal(a, val, wrap)
    except Unsupported:
        fallback.run(np.fill_diagonal, (a, val, wrap), {}, writes=[a])


def _fill_diagonal(a: Any, value: Any, wrap: bool) -> None:
    if type(a) is not Array or fallback.is_small([a]):
        raise Unsupported
    if a.ndim < 2:
        raise ValueError("array must be at least 2-d")
    if a.ndim > 2 and len(set(a.shape)) > 1:
        raise ValueError("All dimensions of input must be of equal length")
    if wrap and a.shape[0] > a.shape[1] + 1:
        raise Unsupported
    storage = values.storage_of(a)
    if type(value) not in NUMBERS:
        value = ravel(as_array(value))
        if value.size != 1 and value.size < min(a.shape):
            raise Unsupported
        value = value[: min(a.shape)]
    elif a.ndim == 2 and storage is not None and storage.is_pending() and a.size == storage.size():
        # A select fuses with what makes the array and with what reads it. A write would not.
        on_it = creation.diagonal_numbers(*a.shape) == a.shape[0]
        return assign(a, choose(on_it, to_scalar(value, a.dtype), a))
    assign(restride(a, _main_diagonal), value)


@implements(np.logspace, size="samples")
def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if not WEAK.issuperset(map(type, (start, stop, base))) or values.is_small(num):
        raise Unsupported
    result = apply.ufunc(np.power)(base, creation.linspace(start, stop, num, endpoint, axis=axis))
    return result if dtype is None else result.astype(dtype, copy=False)
