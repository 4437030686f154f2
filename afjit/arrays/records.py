"""Large record arrays under `afjit run`. Their fields are afjit arrays, so work on those fuses.

Everything else is done by an ndarray on the same memory.
"""

from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from afjit.arrays import crossing, values
from afjit.host import native
from afjit.ir.dtypes import KERNEL_DTYPES, DType, Shape
from afjit.ir.layout import Layout, contiguous

#: Whether they are made. Other libraries would misread one, so it takes `afjit run` to unwrap them.
policy = SimpleNamespace(wanted=False)
#: Through these the program can change or keep the ndarray itself.
_FOR_GOOD = ("flags", "setflags", "ctypes", "__array_interface__")


def unit_of(dtype: DType) -> DType | None:
    """The type of a record's widest field, if all are numbers that lie aligned, with no gaps."""
    if not dtype.names or dtype.isalignedstruct or len(dtype.fields or ()) > len(dtype.names):
        return None
    start = 0
    for field, offset, *_ in (dtype.fields or {}).values():
        size = field.base.itemsize
        if field.base not in KERNEL_DTYPES or offset != start or offset % size or 0 in field.shape:
            return None
        start += field.itemsize
    unit = max([dtype[name].base for name in dtype.names], key=lambda base: base.itemsize)
    return unit if start == dtype.itemsize and not start % unit.itemsize else None


def unwrapped(item: Any) -> Any:
    """An argument with ndarrays for record arrays, also among its items."""
    if type(item) is dict:
        return {key: unwrapped(value) for key, value in item.items()}
    if type(item) is tuple or (type(item) is list and Records in map(type, item)):
        return type(item)(map(unwrapped, item))
    return item.__array__() if type(item) is Records else item


def _forwarded(name: str) -> Any:
    return lambda self, *args: getattr(self.__array__(), name)(*unwrapped(args))


class Records(NDArrayOperatorsMixin):
    """An array of records, with the interface of `numpy.ndarray`."""

    __slots__ = ("_cells", "_fields", "_lent", "_shape", "_dtype", "__weakref__")

    def __init__(self, cells: Any, shape: Shape, dtype: DType) -> None:
        """`cells` is a new afjit array with the records' bytes."""
        self._cells, self._shape, self._dtype = cells, shape, dtype
        self._fields: dict[int, Any] = {}
        #: The ndarray, while the program goes through it record by record. With no cells, for good.
        self._lent: Any = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """A library would otherwise take it for a list. C code that wants an ndarray raises."""
        return np.ndarray

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        host = self._lent
        if host is None:
            host = np.ndarray(self._shape, self._dtype, crossing.lend(self._cells))
        return host if dtype is None and not copy else np.array(host, dtype, copy=copy)

    def _for_good(self) -> Any:
        """The ndarray, for a program that may change or keep it. From now on it is the array."""
        self._lent, self._cells = self.__array__(), None
        return self._lent

    def _field(self, name: str) -> Any:
        if self._cells is None or name not in (self._dtype.names or ()):
            return self.__array__()[name]
        self._lent = None
        field, offset = self._dtype.fields[name][:2]  # type: ignore[index]
        if offset not in self._fields:
            size = field.base.itemsize
            steps = [step * self._dtype.itemsize // size for step in contiguous(self._shape)[1]]
            strides = (*steps, *contiguous(field.shape).strides)
            layout = Layout((*self._shape, *field.shape), strides, offset // size)
            self._fields[offset] = values.view_of(self._cells, layout, field.base)
        return self._fields[offset][...]

    def __getitem__(self, key: Any) -> Any:
        if type(key) is str:
            return self._field(key)
        self._lent = self.__array__()
        return self._lent[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(key) is str:
            self._field(key)[...] = unwrapped(value)
        else:
            self._lent = self.__array__()
            self._lent[key] = value

    def __getattr__(self, name: str) -> Any:
        if name in _FOR_GOOD:
            self._for_good()
        elif name.startswith("__"):
            raise AttributeError(name)
        if self._cells is not None and name in ("shape", "dtype", "ndim", "size"):
            shape = self._shape
            known = {"shape": shape, "dtype": self._dtype, "ndim": len(shape), "size": prod(shape)}
            return known[name]
        return getattr(self.__array__(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in Records.__slots__:
            return object.__setattr__(self, name, value)
        setattr(self._for_good(), name, value)

    def resize(self, *shape: Any, refcheck: bool = True) -> None:
        resized = self.copy()
        resized.resize(*shape, refcheck=False)
        self._lent, self._cells = resized, None

    def __len__(self) -> int:
        return len(self._lent) if self._cells is None else self._shape[0]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return getattr(function, "_implementation", function)(*unwrapped(args), **unwrapped(kwargs))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return getattr(ufunc, method)(*unwrapped(inputs), **unwrapped(kwargs))

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.copy(),)

    def __buffer__(self, flags: int) -> memoryview:
        return memoryview(self.__array__())

    __hash__ = None  # type: ignore[assignment]
    __bool__, __contains__ = _forwarded("__bool__"), _forwarded("__contains__")
    __copy__, __delitem__ = _forwarded("__copy__"), _forwarded("__delitem__")
    __eq__, __ne__ = _forwarded("__eq__"), _forwarded("__ne__")
    __iter__, __repr__, __str__ = map(_forwarded, ("__iter__", "__repr__", "__str__"))


native.use_buffer_method(Records)
