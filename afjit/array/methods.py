"""The methods and operators of `numpy.ndarray`. Most hand over to the function of the same name."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from afjit.array.registry import IMPLEMENTED, UNSIZED, written_by
from afjit.ir.dtypes import KERNEL_DTYPES
from afjit.runtime.counters import totals
from afjit.runtime.settings import settings

BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "divmod": np.divmod,
    "pow": np.power,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}

Method = Callable[..., Any]

ndarray = np.ndarray
new = object.__new__
#: Arguments that cannot be, or hold, an array of ours.
_SIMPLE = frozenset([int, bool, float, str, type(None), type])


def _beside(array: Any, value: Any) -> Any:
    """What a small method of `array._host` returned, as afjit returns it."""
    if type(value) is not ndarray or value.dtype not in KERNEL_DTYPES:
        return value
    result = new(type(array))
    result._host = value
    return result


def _are_simple(items: Any) -> bool:
    for item in items:
        if type(item) not in _SIMPLE and not (type(item) is tuple and _are_simple(item)):
            return False
    return True


def _as_function(name: str) -> Method:
    """The method that is NumPy's function of that name, with the array as its first argument."""
    function = getattr(np, name)

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        known = IMPLEMENTED.get(function)
        if known is None:
            return _on_host(self, name, args, kwargs, written_by(function, (self, *args), kwargs))
        return known.function(self, *args, **kwargs)

    method.__name__, method.__doc__ = name, f"As `numpy.ndarray.{name}`."
    return method


def _quick(name: str) -> Method:
    """As `_as_function`, with a short path for small arrays. The result must not be larger."""
    general, plain = _as_function(name), getattr(ndarray, name)

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        # Looking at a pending selection's slots would gather it.
        host = None if type(self) in UNSIZED else self._host
        if host is None or host.size >= settings.host_below:
            return general(self, *args, **kwargs)
        if (args and not _are_simple(args)) or (kwargs and not _are_simple(kwargs.values())):
            return general(self, *args, **kwargs)
        totals.host_runs += 1
        value = plain(host, *args, **kwargs)
        return self if value is host else _beside(self, value)

    method.__name__, method.__doc__ = name, general.__doc__
    return method


def _on_host(
    array: Any, name: str, args: Any, kwargs: Any, writes: Any = (), library: bool = False
) -> Any:
    from afjit.array import fallback

    def method(host: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(host, name)(*args, **kwargs)

    return fallback.run(method, (array, *args), kwargs, writes, library, name)


def _host_method(name: str, writes: bool = False, library: bool = False) -> Method:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return _on_host(self, name, args, kwargs, [self] if writes else (), library)

    method.__name__, method.__doc__ = name, f"As `numpy.ndarray.{name}`."
    return method


def _reading(name: str) -> Method:
    """A method that takes the elements out of afjit, as `tolist` does."""

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        from afjit.array import values

        return getattr(values.read(self), name)(*args, **kwargs)

    method.__name__, method.__doc__ = name, f"As `numpy.ndarray.{name}`."
    return method


def _product(a: Any, b: Any, other: Any) -> Any:
    """`a @ b`, where `other` is the one that may not be ours."""
    if not isinstance(other, Methods | ndarray | np.generic):
        handler = getattr(type(other), "__array_ufunc__", NotImplemented)
        if handler is None:
            return NotImplemented
        if handler is NotImplemented and getattr(other, "__array_priority__", 0) > 0:
            return NotImplemented
    return _function(np.matmul)(a, b)


def _function(function: Any) -> Method:
    return IMPLEMENTED[function].function


class Methods:
    __slots__ = ()

    if TYPE_CHECKING:
        # `operators.install` makes these, as closures that are quicker than one shared method.
        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = _function(None)
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _function(None)
        __iadd__ = __isub__ = __imul__ = __itruediv__ = __ifloordiv__ = __imod__ = _function(None)
        __pow__ = __lshift__ = __rshift__ = __and__ = __or__ = __xor__ = _function(None)
        __rpow__ = __rlshift__ = __rrshift__ = __rand__ = __ror__ = __rxor__ = _function(None)
        __ipow__ = __ilshift__ = __irshift__ = __iand__ = __ior__ = __ixor__ = _function(None)
        __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _function(None)
        __neg__ = __pos__ = __abs__ = __invert__ = __divmod__ = __rdivmod__ = _function(None)
        __getitem__ = __setitem__ = _function(None)

    all = _quick("all")
    any = _quick("any")
    argmax = _quick("argmax")
    argmin = _quick("argmin")
    max = _quick("max")
    mean = _quick("mean")
    min = _quick("min")
    prod = _quick("prod")
    std = _quick("std")
    sum = _quick("sum")
    var = _quick("var")

    argsort = _quick("argsort")
    cumprod = _quick("cumprod")
    cumsum = _quick("cumsum")
    diagonal = _quick("diagonal")
    ravel = _quick("ravel")
    round = _quick("round")
    squeeze = _quick("squeeze")
    swapaxes = _quick("swapaxes")
    trace = _quick("trace")

    argpartition = _as_function("argpartition")
    nonzero = _as_function("nonzero")
    repeat = _as_function("repeat")
    searchsorted = _as_function("searchsorted")
    take = _as_function("take")

    partition = _host_method("partition", writes=True, library=True)
    put = _host_method("put", writes=True)
    setfield = _host_method("setfield", writes=True)
    sort = _host_method("sort", writes=True, library=True)
    getfield = _host_method("getfield")

    tobytes = _reading("tobytes")
    tofile = _reading("tofile")
    dump = _reading("dump")
    dumps = _reading("dumps")

    def __matmul__(self: Any, other: Any) -> Any:
        if type(other) is not type(self):
            return _product(self, other, other)
        x, y = self._host, other._host
        if x is not None and y is not None and x.size * y.size < settings.host_below:
            totals.host_runs += 1
            return _beside(self, x @ y)
        return IMPLEMENTED[np.matmul].function(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return _product(other, self, other)

    def __imatmul__(self: Any, other: Any) -> Any:
        result = self.__matmul__(other)
        if result is NotImplemented:
            return result
        fits = np.ndim(other) > 1 and result.shape == self.shape
        if not fits or not np.can_cast(result.dtype, self.dtype, "same_kind"):
            return _on_host(self, "__imatmul__", (other,), {}, [self], library=True)
        self[...] = result
        return self

    def __delitem__(self, key: Any) -> None:
        raise ValueError("cannot delete array elements")

    def dot(self, other: Any, /, out: Any = None) -> Any:
        return IMPLEMENTED[np.dot].function(self, other, out)

    def byteswap(self, inplace: bool = False) -> Any:
        return _on_host(self, "byteswap", (inplace,), {}, [self] if inplace else ())

    def choose(self: Any, *choices: Any, out: Any = None, mode: Any = "raise") -> Any:
        return np.choose(self, choices[0] if len(choices) == 1 else choices, out, mode)

    def compress(self: Any, condition: Any, axis: Any = None, out: Any = None) -> Any:
        return np.compress(condition, self, axis, out)

    def clip(self, min: Any = None, max: Any = None, out: Any = None, **kwargs: Any) -> Any:
        return _function(np.clip)(self, min, max, out, **kwargs)

    def conjugate(self: Any, out: Any = None, /) -> Any:
        if out is not None:
            return _function(np.conjugate)(self, out)
        return _function(np.conjugate)(self) if self.dtype.kind == "c" else self

    conj = conjugate

    def copy(self: Any, order: Any = "C") -> Any:
        host = self._host
        if host is not None and host.size < settings.host_below:
            return _beside(self, host.copy(order))
        return _function(np.copy)(self, order)

    def flatten(self: Any, order: Any = "C") -> Any:
        host = self._host
        if host is not None and host.size < settings.host_below:
            return _beside(self, host.flatten(order))
        return self.ravel(order).copy()

    def fill(self: Any, value: Any) -> None:
        if np.ndim(value):
            raise ValueError("setting an array element with a sequence.")
        self[...] = value

    def astype(
        self: Any,
        dtype: Any,
        order: Any = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool | None = True,
        *,
        saturate: bool = False,
    ) -> Any:
        """As `numpy.ndarray.astype`. `saturate` clamps to the range of `dtype`; NaN gives 0."""
        host = self._host
        if host is not None and host.size < settings.host_below and copy and not saturate:
            totals.host_runs += 1
            return _beside(self, host.astype(dtype, order, casting))
        from afjit.array import views

        return views.astype(self, dtype, order, casting, copy, saturate)

    def view(self: Any, dtype: Any = None, type: Any = None) -> Any:
        from afjit.array import sharing, views

        if isinstance(dtype, builtin_type) and issubclass(dtype, np.ndarray | Methods):
            dtype, type = None, dtype
        if type is not None and not issubclass(type, Methods):
            return sharing.share(self).view(self.dtype if dtype is None else dtype, type)
        return views.reinterpret(self, self.dtype if dtype is None else np.dtype(dtype))

    def reshape(self: Any, *shape: Any, **kwargs: Any) -> Any:
        host = self._host
        if host is not None and host.size < settings.host_below:
            return _beside(self, host.reshape(*shape, **kwargs))
        if not shape:
            raise TypeError("reshape() takes exactly 1 argument (0 given)")
        return _function(np.reshape)(self, shape[0] if len(shape) == 1 else shape, **kwargs)

    def transpose(self: Any, *axes: Any) -> Any:
        if self._host is not None:
            return _beside(self, self._host.transpose(*axes))
        return _function(np.transpose)(self, axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self: Any) -> Any:
        if self._host is not None:
            return _beside(self, self._host.T)
        from afjit.array import values, views

        return views.permuted(self, range(self.ndim)[::-1]) if values.is_mutable(self) else self

    @property
    def mT(self: Any) -> Any:
        from afjit.array import views

        rank = self.ndim
        if rank < 2:
            raise ValueError("matrix transpose with ndim < 2 is undefined")
        return views.permuted(self, [*range(rank - 2), rank - 1, rank - 2])

    @property
    def real(self) -> Any:
        return _function(np.real)(self)

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Any:
        return _function(np.imag)(self)

    @imag.setter
    def imag(self: Any, value: Any) -> None:
        if self.dtype.kind != "c":
            raise TypeError("array does not have imaginary part to set")
        self.imag[...] = value

    @property
    def flags(self: Any) -> Any:
        from afjit.array.flags import Flags

        return self._host.flags if self._host is not None else Flags(self)

    def setflags(self, write: Any = None, align: Any = None, uic: Any = None) -> None:
        if uic:
            raise ValueError("cannot set WRITEBACKIFCOPY flag to True")
        if write is not None:
            self.flags.writeable = bool(write)

    @property
    def flat(self: Any) -> Any:
        from afjit.array.flat import Flat

        return Flat(self)

    @flat.setter
    def flat(self, value: Any) -> None:
        self.flat[:] = value

    @property
    def base(self: Any) -> Any:
        from afjit.array import ownership

        return ownership.base_of(self)

    def resize(self: Any, *shape: Any, refcheck: bool = True) -> None:
        from afjit.array import ownership

        ownership.resize(self, shape, refcheck)

    @property
    def data(self: Any) -> memoryview:
        """The array's memory. From here on, lazy work that reads the array copies it first."""
        from afjit.array import sharing

        return sharing.share(self).data

    @property
    def ctypes(self: Any) -> Any:
        """The array's memory. From here on, lazy work that reads the array copies it first."""
        from afjit.array import sharing

        return sharing.share(self).ctypes

    @property
    def __array_struct__(self: Any) -> Any:
        # NumPy tries this before `__array_interface__`, and keeps the capsule and so the snapshot.
        return self.__array__().__array_struct__

    @property
    def __array_interface__(self: Any) -> dict[str, Any]:
        """Read-only. The address is good until the array is next written to."""
        from afjit.array import values

        values.realise([self])
        host = self._host if self._host is not None else self.__array__()
        interface = host.__array_interface__
        # With no strides, Pillow would ask for a buffer, which a Python class cannot offer.
        interface |= {"data": (interface["data"][0], True), "strides": host.strides, "__ref": host}
        return interface

    def __bytes__(self: Any) -> bytes:
        # Otherwise `bytes` would iterate, and make one byte of each integer.
        return bytes(self.__array__())

    @property
    def _typ(self: Any) -> str:
        """pandas knows a mask by its class or by this. It would index by False and True."""
        if self.dtype.kind != "b" or self.ndim != 1:
            raise AttributeError("_typ")
        return "npy_extension"

    @property
    def to_numpy(self: Any) -> Method:
        """What pandas calls on an array that has `_typ`."""
        if not hasattr(self, "_typ"):
            raise AttributeError("'Array' object has no attribute 'to_numpy'")
        return lambda: np.array(self)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        from afjit.array import standard

        return standard.namespace(api_version)

    @property
    def device(self) -> str:
        from afjit.array import standard

        return standard.device_name()

    def to_device(self, device: Any, /, *, stream: Any = None) -> Any:
        from afjit.array import standard

        if stream is not None:
            raise ValueError("The stream argument in to_device() is not supported")
        standard.check_device(device)
        return self

    def __dlpack__(
        self: Any,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: Any = None,
        copy: bool | None = None,
    ) -> Any:
        from afjit.array import interchange

        return interchange.to_dlpack(
            self, copy, stream=stream, max_version=max_version, dl_device=dl_device
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        from afjit.array import interchange

        return interchange.DLPACK_HOST

    @property
    def __sycl_usm_array_interface__(self: Any) -> dict[str, Any]:
        from afjit.array import interchange

        return interchange.to_sycl(self)

    @property
    def __usm_ndarray__(self: Any) -> Any:
        from afjit.array import interchange

        return interchange.to_tensor(self)

    @property
    def sycl_queue(self) -> Any:
        """The `dpctl.SyclQueue` that kernels run on. dpnp asks an array for it."""
        from afjit.array import interchange

        return interchange.sycl_queue()


builtin_type = type
