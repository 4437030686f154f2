"""`csr_array`: SciPy's interface over lazy entries."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from afjit.arrays import fallback, values
from afjit.arrays.array import Array, Ours
from afjit.arrays.fallback import Unsupported
from afjit.base.counters import totals
from afjit.base.threads import lock
from afjit.ir.dtypes import DType
from afjit.routines import ufuncs
from afjit.routines.views import axes_of
from afjit.sparse import _aggregates, _elementwise
from afjit.sparse._construction import entries_of, is_scipy_sparse
from afjit.sparse._entries import Entries
from afjit.sparse._structure import index_dtype


def _operand(item: Any) -> Any:
    if isinstance(item, csr_array):
        return item._entries
    return csr_array(item)._entries if is_scipy_sparse(item) else ufuncs.operand_of(item)


def _wrap(result: Any) -> Any:
    if not isinstance(result, Entries):
        return result
    array = object.__new__(csr_array)
    array._entries = result
    return array


def _call(ufunc: Any, *inputs: Any, **kwargs: Any) -> Any:
    try:
        operands = [_operand(item) for item in inputs]
    except Unsupported:
        return NotImplemented
    if kwargs:
        return _elementwise.densely(ufunc, operands, kwargs)
    if ufunc is np.matmul:
        return _matmul(*operands)
    return _wrap(_elementwise.apply_ufunc(ufunc, operands))


def _matmul(a: Any, b: Any) -> Any:
    left, right = (x.structure.shape if isinstance(x, Entries) else np.shape(x) for x in (a, b))
    if not (0 < len(left) <= 2 and 0 < len(right) <= 2) or left[-1] != right[0]:
        raise ValueError(f"matmul: dimension mismatch, with shapes {left} and {right}")
    if not isinstance(b, Entries):
        return _aggregates.product(a, fallback.as_array(b))
    if not isinstance(a, Entries):
        return _aggregates.product(b.transposed(), fallback.as_array(a).T).T
    totals.library_calls["sparse.matmul"] += 1
    return csr_array(_wrap(a).to_scipy() @ _wrap(b).to_scipy())


def _unary(ufunc: Any) -> Callable[[csr_array], csr_array]:
    return lambda self: _call(ufunc, self)


def _forward(ufunc: Any) -> Callable[[csr_array, Any], Any]:
    return lambda self, other: _call(ufunc, self, other)


def _reflected(ufunc: Any) -> Callable[[csr_array, Any], Any]:
    return lambda self, other: _call(ufunc, other, self)


def _method(ufunc: Any) -> Callable[[csr_array, Any], Any]:
    """Unlike an operator, a method has nobody to hand an unknown operand to."""

    def method(self: csr_array, other: Any) -> Any:
        result = _call(ufunc, self, other)
        if result is NotImplemented:
            raise TypeError(
                f"{ufunc.__name__} cannot take a csr_array and a {type(other).__name__}."
            )
        return result

    return method


def _axis(axis: Any) -> int | None:
    axes = axes_of(axis, 2)
    if not axes:
        raise ValueError("A sparse array must be reduced over at least one axis.")
    return axes[0] if len(axes) == 1 else None


def _into(result: Any, out: Any) -> Any:
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(f"out has shape {out.shape}, and the result has shape {result.shape}.")
    out[...] = result
    return out


class csr_array:
    """A lazy matrix in compressed sparse row form, with the semantics of SciPy's `csr_array`.

    `source` is any SciPy sparse array or matrix, `(data, indices, indptr)`,
    `(data, (rows, columns))`, a dense matrix, or a shape. It is copied, its indices are checked
    and sorted, and repeated entries are summed.
    """

    __slots__ = ("_entries",)
    __module__ = "afjit.sparse"
    __array_priority__ = 10.2
    __hash__ = None  # type: ignore[assignment]

    format = "csr"
    ndim = 2

    _entries: Entries

    def __init__(self, source: Any, shape: Any = None, dtype: Any = None) -> None:
        if not isinstance(source, csr_array):
            self._entries = Entries(*entries_of(source, shape, dtype))
        elif shape is None or tuple(shape) == source.shape:
            self._entries = source.astype(source.dtype if dtype is None else dtype)._entries
        else:
            raise ValueError(f"shape={shape} was given for an array of shape {source.shape}.")

    def __reduce__(self) -> tuple[Any, ...]:
        structure, data, _ = self._settled()
        return csr_array, ((data, structure.indices, structure.indptr), self.shape, self.dtype)

    @property
    def shape(self) -> tuple[int, int]:
        return self._entries.structure.shape

    @property
    def dtype(self) -> DType:
        return self._entries.data.dtype

    def _settled(self) -> Entries:
        # Two threads must not each get a `data` of their own, since a write to one would be lost.
        with lock:
            self._entries = self._entries.compacted()
            return self._entries

    @property
    def nnz(self) -> int:
        """The number of stored entries, explicit zeros included."""
        return self._settled().structure.count

    @property
    def data(self) -> Array:
        """The stored values, row by row. Writing to them changes this array."""
        return self._settled().data

    @data.setter
    def data(self, data: Any) -> None:
        entries = self._settled()
        if data is not entries.data:
            data = fallback.as_array(data).copy()
            if data.shape != entries.data.shape:
                raise ValueError(f"data must have shape {entries.data.shape}, not {data.shape}.")
            self._entries = entries._replace(data=data)

    @property
    def indices(self) -> Any:
        """The column of each stored value, as a read-only NumPy array."""
        return self._index_array(self._settled().structure.indices)

    @property
    def indptr(self) -> Any:
        """Where each row starts in `data`, as a read-only NumPy array."""
        return self._index_array(self._settled().structure.indptr)

    def _index_array(self, array: Any) -> Any:
        # A copy, since a view could be made writable, and kernels trust these indices.
        result = array.astype(index_dtype(max(self.nnz, *self.shape)))
        result.flags.writeable = False
        return result

    def to_scipy(self) -> Any:
        """A `scipy.sparse.csr_array` with its own memory."""
        import scipy.sparse

        parts = values.read(self.data), self.indices, self.indptr
        return scipy.sparse.csr_array(parts, shape=self.shape, copy=True)

    def toarray(self) -> Array:
        """The dense matrix, as a lazy afjit array."""
        return self._entries.dense()

    def _with_data(self, data: Array) -> csr_array:
        return _wrap(self._entries._replace(data=data))

    def _elementwise(self, function: Callable[[Array], Any]) -> Any:
        return _wrap(_elementwise.apply_function(function, self._entries))

    def astype(self, dtype: Any, casting: Any = "unsafe", copy: bool = True) -> csr_array:
        if not copy and self.dtype == dtype:
            return self
        data = self._entries.data.astype(dtype, casting=casting)
        if not isinstance(data, Ours):
            raise ValueError(f"A csr_array cannot hold {data.dtype}. Give it a NumPy number type.")
        return self._with_data(data)

    def copy(self) -> csr_array:
        return self._with_data(self._entries.data.copy())

    __copy__ = copy

    def eliminate_zeros(self) -> None:
        """Stop storing explicit zeros."""
        self._entries = self._entries.dropping_zeros().compacted()

    def transpose(self, axes: Any = None) -> csr_array:
        if axes is not None and tuple(axes) != (1, 0):
            raise ValueError("The only order of axes that a sparse transpose takes is (1, 0).")
        return _wrap(self._entries.transposed())

    @property
    def T(self) -> csr_array:
        return self.transpose()

    @property
    def real(self) -> csr_array:
        return self._with_data(self._entries.data.real.copy())

    @property
    def imag(self) -> csr_array:
        return self._with_data(self._entries.data.imag.copy())

    def round(self, decimals: int = 0) -> csr_array:
        return self._with_data(self._entries.data.round(decimals).copy())

    def __round__(self, ndigits: int = 0) -> csr_array:
        return self.round(ndigits)

    def power(self, n: Any, dtype: Any = None) -> csr_array:
        return _method(np.power)(self if dtype is None else self.astype(dtype), n)

    def dot(self, other: Any) -> Any:
        return self.multiply(other) if np.isscalar(other) else _method(np.matmul)(self, other)

    def sum(self, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return _into(_aggregates.total(self._entries, _axis(axis), dtype), out)

    def mean(self, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return _into(_aggregates.mean(self._entries, _axis(axis), dtype), out)

    def min(self, axis: Any = None, out: Any = None) -> Any:
        """The minimum, implicit zeros included. Along an axis it is a dense vector."""
        return _into(_aggregates.extreme(np.minimum, self._entries, _axis(axis)), out)

    def max(self, axis: Any = None, out: Any = None) -> Any:
        """The maximum, implicit zeros included. Along an axis it is a dense vector."""
        return _into(_aggregates.extreme(np.maximum, self._entries, _axis(axis)), out)

    def count_nonzero(self, axis: Any = None) -> Any:
        return self._with_data(self._entries.data != 0).sum(axis)

    def cumsum(self, axis: int | None = None, dtype: Any = None, out: Any = None) -> Array:
        """The running sum, which is dense."""
        return self.toarray().cumsum(axis, dtype, out)

    def cummin(self, axis: int) -> Any:
        """The running minimum, which is dense."""
        return np.minimum.accumulate(self.toarray(), axis)

    def cummax(self, axis: int) -> Any:
        """The running maximum, which is dense."""
        return np.maximum.accumulate(self.toarray(), axis)

    arcsin = _unary(np.arcsin)
    arcsinh = _unary(np.arcsinh)
    arctan = _unary(np.arctan)
    arctanh = _unary(np.arctanh)
    ceil = _unary(np.ceil)
    conj = conjugate = _unary(np.conjugate)
    deg2rad = _unary(np.deg2rad)
    expm1 = _unary(np.expm1)
    floor = _unary(np.floor)
    log1p = _unary(np.log1p)
    rad2deg = _unary(np.rad2deg)
    rint = _unary(np.rint)
    sign = _unary(np.sign)
    sin = _unary(np.sin)
    sinh = _unary(np.sinh)
    sqrt = _unary(np.sqrt)
    tan = _unary(np.tan)
    tanh = _unary(np.tanh)
    trunc = _unary(np.trunc)
    multiply = _method(np.multiply)
    maximum = _method(np.maximum)
    minimum = _method(np.minimum)

    __abs__ = _unary(np.absolute)
    __neg__ = _unary(np.negative)
    __add__, __radd__ = _forward(np.add), _reflected(np.add)
    __sub__, __rsub__ = _forward(np.subtract), _reflected(np.subtract)
    __mul__, __rmul__ = _forward(np.multiply), _reflected(np.multiply)
    __matmul__, __rmatmul__ = _forward(np.matmul), _reflected(np.matmul)
    __truediv__ = _forward(np.divide)
    __pow__ = _forward(np.power)
    __eq__, __ne__ = _forward(np.equal), _forward(np.not_equal)
    __lt__, __le__ = _forward(np.less), _forward(np.less_equal)
    __gt__, __ge__ = _forward(np.greater), _forward(np.greater_equal)

    def __imul__(self, other: Any) -> Any:
        if np.ndim(other):
            return NotImplemented
        self.data *= other
        return self

    def __itruediv__(self, other: Any) -> Any:
        return NotImplemented if np.ndim(other) else self.__imul__(1.0 / other)

    def __bool__(self) -> bool:
        if self.shape != (1, 1):
            raise ValueError("The truth value of an array with more than one element is ambiguous.")
        return bool(self.toarray())

    def __repr__(self) -> str:
        return f"<afjit csr_array of {self.dtype}, shape {self.shape}, {self.nnz} stored elements>"

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if any(isinstance(target, csr_array) for target in kwargs.get("out", ())):
            return NotImplemented
        if method == "__call__":
            return _call(ufunc, *inputs, **kwargs)
        if method == "accumulate":
            return getattr(ufunc, method)(self.toarray(), **kwargs)
        if method == "reduce" and ufunc in _REDUCTIONS:
            return _REDUCTIONS[ufunc](self, **{"axis": 0, **kwargs})
        return NotImplemented

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        known = _FUNCTIONS.get(function)
        return NotImplemented if known is None else known(*args, **kwargs)


_REDUCTIONS: dict[Any, Callable[..., Any]] = {
    np.add: csr_array.sum,
    np.minimum: csr_array.min,
    np.maximum: csr_array.max,
}
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.sum: csr_array.sum,
    np.mean: csr_array.mean,
    **dict.fromkeys([np.min, np.amin], csr_array.min),
    **dict.fromkeys([np.max, np.amax], csr_array.max),
    **dict.fromkeys([np.round, np.around], csr_array.round),
    np.count_nonzero: csr_array.count_nonzero,
    np.cumsum: csr_array.cumsum,
    np.transpose: csr_array.transpose,
    np.copy: csr_array.copy,
    np.real: lambda array: array.real,
    np.imag: lambda array: array.imag,
    np.shape: lambda array: array.shape,
    np.ndim: lambda array: array.ndim,
    np.dot: lambda a, b: a * b if np.isscalar(a) or np.isscalar(b) else a @ b,
}

fallback.LAZY_TYPES.add(csr_array)
