"""The methods and operators of `numpy.ndarray`. Most hand over to the function of the same name."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from afjit.array.registry import IMPLEMENTED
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


def _as_function(name: str) -> Method:
    """The method that is NumPy's function of that name, with the array as its first argument."""
    function = getattr(np, name)

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        known = IMPLEMENTED.get(function)
        if known is None:
            return _on_host(self, name, args, kwargs)
        return known.function(self, *args, **kwargs)

    method.__name__, method.__doc__ = name, f"As `numpy.ndarray.{name}`."
    return method


def _reduction(name: str) -> Method:
    general, plain = _as_function(name), getattr(np.ndarray, name)

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        host = self._host
        if host is None or args or kwargs or host.size >= settings.host_below:
            return general(self, *args, **kwargs)
        totals.host_runs += 1
        return plain(host)

    method.__name__, method.__doc__ = name, general.__doc__
    return method


def _on_host(array: Any, name: str, args: Any, kwargs: Any, writes: bool = False) -> Any:
    from afjit.array import fallback

    def method(host: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(host, name)(*args, **kwargs)

    return fallback.run(method, (array, *args), kwargs, [array] if writes else (), name=name)


def _host_method(name: str, writes: bool = False) -> Method:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return _on_host(self, name, args, kwargs, writes)

    method.__name__, method.__doc__ = name, f"As `numpy.ndarray.{name}`."
    return method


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

    all = _reduction("all")
    any = _reduction("any")
    argmax = _reduction("argmax")
    argmin = _reduction("argmin")
    max = _reduction("max")
    mean = _reduction("mean")
    min = _reduction("min")
    prod = _reduction("prod")
    std = _reduction("std")
    sum = _reduction("sum")
    var = _reduction("var")

    cumprod = _as_function("cumprod")
    cumsum = _as_function("cumsum")
    nonzero = _as_function("nonzero")
    ravel = _as_function("ravel")

    def clip(self, min: Any = None, max: Any = None, out: Any = None, **kwargs: Any) -> Any:
        return _function(np.clip)(self, min, max, out, **kwargs)

    def conjugate(self: Any) -> Any:
        return _function(np.conjugate)(self) if self.dtype.kind == "c" else self

    conj = conjugate

    def copy(self, order: Any = "C") -> Any:
        return _function(np.copy)(self, order)

    def flatten(self: Any, order: Any = "C") -> Any:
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
        """As `numpy.ndarray.astype`. With `saturate`, clamp to the range of `dtype`; NaN gives 0."""
        from afjit.array import views

        return views.astype(self, dtype, order, casting, copy, saturate)

    def view(self: Any, dtype: Any = None, type: Any = None) -> Any:
        from afjit.array import values, views

        if isinstance(dtype, builtin_type) and issubclass(dtype, np.ndarray | Methods):
            dtype, type = None, dtype
        if type is not None and not issubclass(type, Methods):
            return values.expose(self).view(self.dtype if dtype is None else dtype, type)
        return views.reinterpret(self, self.dtype if dtype is None else np.dtype(dtype))

    def reshape(self, *shape: Any, **kwargs: Any) -> Any:
        return _function(np.reshape)(self, shape[0] if len(shape) == 1 else shape, **kwargs)

    def transpose(self, *axes: Any) -> Any:
        return _function(np.transpose)(self, axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self: Any) -> Any:
        from afjit.array import views

        return views.permuted(self, range(self.ndim)[::-1])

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


builtin_type = type
