"""The twin of `native.pyx`, in plain NumPy. It runs where afjit was installed with no compiler."""

from math import prod
from types import MethodType
from typing import Any

import numpy as np

from afjit.ir import layout as layouts
from afjit.ir.dtypes import KERNEL_DTYPES, NUMBERS, Shape

#: The functions that `direct` knows.
EMPTY, ZEROS, ONES, EMPTY_LIKE, COPY, RESHAPE, ARANGE, ARRAY, CONCATENATE, WHERE, ASTYPE = range(11)
SUM, MAX, MIN, ANY, ALL, ARGMAX = range(11, 17)

_SIMPLE_INDEX = frozenset([int, np.intp, slice, type(None)])


class Loops:
    """A ufunc of one result, called without NumPy's dispatch."""

    def __init__(self, ufunc: Any) -> None:
        self.ufunc = ufunc

    def call(self, a: Any, b: Any, out: Any) -> Any:
        """The operands are ndarrays or numbers, and `b` is None if there is one."""
        if out is None:
            return self.ufunc(a) if b is None else self.ufunc(a, b)
        return self.ufunc(a, out=out) if b is None else self.ufunc(a, b, out=out)


class Function:
    """A callable whose `call` is given None for no keywords."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.call(args, kwargs or None)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
        raise NotImplementedError


class Method(Function):
    """One that binds, as a Python function does."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)


def quicken(cls: type) -> None:
    """Let Python call this kind of `Function` without packing its arguments first."""


def finalise(cls: Any) -> None:
    """Have a class's `__dealloc__` called, which when compiled is cheaper than a `__del__`."""
    cls.__del__ = cls.__dealloc__


def publish(cls: type, meta: type, new: Any, export: Any) -> Any:
    """`cls` as `afjit.Array`, with a metaclass, a `__new__`, and the buffer of `export(self)`."""
    names = {"__slots__": (), "__module__": "afjit", "__new__": new, "__doc__": cls.__doc__}
    # Python asks for this from 3.12 on.
    names["__buffer__"] = lambda self, flags: memoryview(export(self))
    return meta("Array", (cls,), names)


def use_buffer_method(cls: type) -> None:
    """Have Python call a class's `__buffer__`, as it does by itself from 3.12 on."""


def is_compiled() -> bool:
    return False


def instance(base: type, cls: Any) -> Any:
    """A new object of a subclass of `base`, with no constructor called."""
    return object.__new__(cls)


def offer(array: Any) -> None:
    """Name an ndarray that is about to be dropped."""


def recycle() -> None:
    """If the one that was offered has no other use, keep the object for a new ndarray."""


def blank(shape: tuple[int, ...], dtype: Any) -> Any:
    """As `pooled`, for a shape and a kernel dtype."""
    return np.empty(shape, dtype)


def pooled(nbytes: int) -> Any:
    """An ndarray of bytes, if possible in pages that have been touched before."""
    return np.empty(nbytes, np.uint8)


def release(nbytes: int) -> None:
    """Give so many bytes of the pool back to the system."""


def replaced(items: Any, copy: Any, place: int, item: Any) -> Any:
    """A tuple with one item replaced. `copy` is what an earlier call made of `items`, or None."""
    items = items if copy is None else copy
    return (*items[:place], item, *items[place + 1 :])


def size(array: Any) -> int:
    return array.size


def count(shape: Shape) -> int:
    return prod(shape)


def clamped(number: int) -> int:
    """The nearest number that a C integer holds."""
    return max(-(2**62), min(number, 2**62))


def broadcast_size(a: Any, b: Any) -> int:
    """The size of a result of two operands, each an ndarray or not. They need not fit."""
    first, second = getattr(a, "shape", ()), getattr(b, "shape", ())
    if first == second or not second:
        return prod(first)
    pairs = zip((*first[::-1], *(1,) * len(second)), (*second[::-1], *(1,) * len(first)))
    return prod([n if m == 1 else m for m, n in pairs])


def address(array: Any) -> int:
    return array.__array_interface__["data"][0]


def is_ndarray(item: Any) -> bool:
    return type(item) is np.ndarray


def is_number(item: Any) -> bool:
    return type(item) in NUMBERS


def holdable(array: Any) -> bool:
    """Whether this is a plain ndarray of a type that kernels have."""
    return type(array) is np.ndarray and array.dtype in KERNEL_DTYPES


def is_fresh(array: Any) -> bool:
    return array.base is None


def is_writable(array: Any) -> bool:
    return bool(array.flags.num & 0x400)


def overlap(a: Any, b: Any) -> bool:
    return np.may_share_memory(a, b)


def shape(array: Any) -> Shape:
    return array.shape


def length(array: Any) -> int:
    return len(array)


class _Holder:
    __slots__ = ("base", "__array_interface__")

    base: Any
    __array_interface__: dict[str, Any]


def based_on(array: Any, base: Any, writable: bool) -> Any:
    """An ndarray over the same elements that keeps `base` alive, and so must `base` its memory."""
    holder = _Holder()
    holder.base, interface = base, array.__array_interface__
    data = interface["data"][0], not writable
    holder.__array_interface__ = interface | {"data": data, "strides": array.strides}
    return np.asarray(holder)


def window(memory: Any, dtype: Any, layout: Any) -> Any:
    """As in `afjit.ir.layout`, for a layout that is known to lie within the memory."""
    return layouts.window(memory, dtype, layout)


def number_as(dtype: Any, number: Any) -> Any:
    return dtype.type(number)


def transposed(array: Any) -> Any:
    return array.T


def _is_simple(key: Any) -> bool:
    return _SIMPLE_INDEX.issuperset(map(type, key if type(key) is tuple else (key,)))


def get(array: Any, key: Any) -> Any:
    """`array[key]` for the commonest keys. For the others, None."""
    return array[key] if _is_simple(key) else None


def put(array: Any, key: Any, value: Any, limit: int) -> bool:
    """Do `array[key] = value`, if the key is a common one and picks fewer than `limit` elements."""
    if not _is_simple(key) or array[key].size >= limit:
        return False
    array[key] = value
    return True


def rank(array: Any) -> int:
    return array.ndim


def element(array: Any, position: int) -> Any:
    """`array.flat[position]`, for a position that is known to be in range."""
    return array.flat[position]


def selected(array: Any, mask: Any) -> Any:
    """`array[mask]` in less time than NumPy takes, or None."""
    return None


def put_selected(array: Any, mask: Any, value: Any) -> bool:
    """Do `array[mask] = value` in less time than NumPy takes, or give False."""
    return False


def direct(which: int, args: tuple[Any, ...]) -> Any:
    """What one of NumPy's shortest functions gives for its plainest arguments, or None."""
    return None
