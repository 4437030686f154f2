"""`Array`: its three states, its attributes, and its conversions."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from afjit.array.methods import Methods
from afjit.ir.dtypes import DType, Shape
from afjit.ir.layout import Layout
from afjit.ir.ops import BY_UFUNC
from afjit.runtime.storage import Storage


class Array(Methods, Storage):
    """A lazy array with the interface of `numpy.ndarray`."""

    # An array is in one of three states, and code tests for them in this order.
    # - On the host: `_host` is an ndarray that is small, borrowed or resting. No other slot
    #   need be set.
    # - An owner: `_node` is its value. It is the storage of its views, which saves an object
    #   for each operation.
    # - A view: `_base` is its owner, and `_layout` picks elements of `_dtype` out of it.
    __slots__ = ("_host", "_base", "_layout", "_dtype", "_locked", "_window")

    _host: Any
    _base: Any
    #: Or, until someone needs it, the parent's layout and the index that was applied to that.
    _layout: Any
    _dtype: DType
    #: Writes are refused.
    _locked: bool
    #: The serial number of an evaluated node, this array as an ndarray over it, and its bytes.
    _window: Any

    __module__ = "afjit"
    __array_priority__ = 1.0
    __hash__ = None  # type: ignore[assignment]

    def __new__(cls, shape: Any, dtype: Any = float, *args: Any, **kwargs: Any) -> Any:
        if cls is not Array:
            raise TypeError("afjit.Array cannot be subclassed. Subclass numpy.ndarray instead.")
        if args or kwargs:
            return fallback.run(np.ndarray, (shape, dtype, *args), kwargs)
        return creation.empty(shape, dtype)

    def __class_getitem__(cls, item: Any) -> Any:
        return cls

    @property
    def shape(self) -> Shape:
        if self._host is not None:
            return self._host.shape
        if self._base is None:
            return self._node.shape
        if type(self._layout) is Layout:
            return self._layout.shape
        return self._window[1].shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        views.reshape_in_place(self, shape)

    @property
    def dtype(self) -> DType:
        if self._host is not None:
            return self._host.dtype
        return self._node.dtype if self._base is None else self._dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape) if self._host is None else self._host.size

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def strides(self) -> Shape:
        if self._host is not None:
            return self._host.strides
        return tuple([stride * self.itemsize for stride in values.layout_of(self).strides])

    def __len__(self) -> int:
        shape = self.shape
        if not shape:
            raise TypeError("len() of unsized object")
        return shape[0]

    def __iter__(self) -> Iterator[Any]:
        if not self.shape:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, item: Any) -> bool:
        return bool(np.any(self == item))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if dtype is not None and dtype != self.dtype:
            if copy is False:
                raise ValueError("Unable to avoid copy while creating an array as requested.")
            return values.read(self).astype(dtype)
        return values.read(self).copy("K") if copy else values.snapshot(self)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "__call__" and not kwargs and len(inputs) == 2 == ufunc.nin:
            # This is how `numpy.float64(2) * array` arrives.
            if type(inputs[0]) in ufuncs.NUMBERS and type(self) is Array and ufunc in BY_UFUNC:
                return ufuncs.binary(ufunc, inputs[0], self)
        return ufuncs.dispatch(ufunc, method, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return fallback.dispatch(function, types, args, kwargs)

    def __bool__(self) -> bool:
        return bool(values.read(self))

    def __int__(self) -> int:
        return int(values.read(self))

    def __float__(self) -> float:
        return float(values.read(self))

    def __complex__(self) -> complex:
        return complex(values.read(self))

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return int(values.read(self))

    def __repr__(self) -> str:
        return repr(values.read(self))

    def __str__(self) -> str:
        return str(values.read(self))

    def __format__(self, specification: str) -> str:
        return format(values.read(self), specification)

    def item(self, *index: Any) -> Any:
        return values.read(self).item(*index)

    def tolist(self) -> Any:
        return values.read(self).tolist()

    def __copy__(self) -> Array:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Array:
        return self.copy("K")

    def __reduce__(self) -> tuple[Any, ...]:
        return creation.asarray, (values.read(self).copy("K"),)


from afjit.array import values  # noqa: E402, I001
from afjit.array import fallback, views, ufuncs, creation, operators  # noqa: E402

operators.install(Array)
