"""Python's operators on arrays, and the lazy scalar."""

import numbers
import operator as python_operators
from collections.abc import Callable
from typing import Any

import numpy as np

from afjit.array import indexing, tracing, ufuncs, values
from afjit.array.calls import deferred
from afjit.array.core import Array
from afjit.array.errors import must_check
from afjit.array.fast_paths import binary, small, unary
from afjit.array.methods import BINARY, COMPARISONS, UNARY
from afjit.array.values import new
from afjit.array.writes import assign
from afjit.runtime.counters import totals
from afjit.runtime.settings import settings

ndarray = np.ndarray
NUMBERS = ufuncs.NUMBERS
Operator = Callable[..., Any]


def _defers(other: Any) -> bool:
    """Whether `other` wants its own reflected operator called, as NumPy would judge it."""
    if isinstance(other, Array | np.ndarray | np.generic):
        return False
    handler = getattr(type(other), "__array_ufunc__", NotImplemented)
    if handler is NotImplemented:
        return getattr(other, "__array_priority__", 0) > 0
    return handler is None


def _general(name: str, ufunc: Any, array: Array, other: Any, reflected: bool) -> Any:
    if isinstance(other, Array):
        pass
    elif _defers(other):
        return NotImplemented
    elif not isinstance(other, list | tuple) and not values.holdable(other):
        # Masked arrays, matrices, strings and the like: NumPy's operator knows their ways.
        if not hasattr(type(other), "__array_ufunc__") or isinstance(other, np.ndarray):
            host = values.snapshot(array)
            function = getattr(python_operators, f"__{name}__", divmod)
            result = function(other, host) if reflected else function(host, other)
            return values.take(result, fresh=True) if values.holdable(result) else result
    return binary(ufunc, other, array) if reflected else binary(ufunc, array, other)


def _forward(name: str, ufunc: Any) -> Operator:
    def operator(self: Array, other: Any) -> Any:
        kind, host = type(other), self._host
        if kind is Array or kind is float:
            # The whole of the small path, for the operands that small programs mostly have.
            if host is not None and 1 < host.size < settings.host_below:
                operand = other if kind is float else other._host
                if kind is float or (operand is not None and operand.shape == host.shape):
                    totals.host_runs += 1
                    result = new(Array)
                    result._host = ufunc(host, operand)
                    return result
        elif kind not in NUMBERS:
            return _general(name, ufunc, self, other, False)
        return binary(ufunc, self, other)

    def two_results(self: Array, other: Any) -> Any:
        return _general(name, ufunc, self, other, False)

    return operator if ufunc.nout == 1 else two_results


def _reflected(name: str, ufunc: Any) -> Operator:
    def operator(self: Array, other: Any) -> Any:
        kind, host = type(other), self._host
        if kind is float and host is not None and 1 < host.size < settings.host_below:
            if ufunc.nout == 1:
                totals.host_runs += 1
                result = new(Array)
                result._host = ufunc(other, host)
                return result
        if kind in NUMBERS:
            return binary(ufunc, other, self)
        return _general(name, ufunc, self, other, True)

    return operator


def _in_place(ufunc: Any) -> Operator:
    def operator(self: Array, other: Any) -> Any:
        kind, operand = type(other), other
        if kind is Array:
            operand = other._host
            if operand is None:
                operand = small(other)
        elif kind not in NUMBERS:
            operand = None
        if operand is not None:
            host = self._host if self._host is not None else small(self)
            if host is not None and host.size < settings.host_below:
                totals.host_runs += 1
                if self._host is None or values.borrowed:
                    host = values.writable(self)
                ufunc(host, operand, host)
                return self
        if self._host is None and not self._locked and (kind is Array or kind in NUMBERS):
            if self.size >= max(settings.host_below, 2) and not must_check():
                result = binary(ufunc, self, other)
                if (result.shape, result.dtype) == (self.shape, self.dtype):
                    assign(self, result)
                    return self
        return ufuncs.call(ufunc, (self, other), {"out": self})

    return operator


def _unary(ufunc: Any) -> Operator:
    return lambda self: unary(ufunc, self)


def _power(self: Array, other: Any, modulus: Any = None) -> Any:
    if modulus is not None:
        return NotImplemented
    if type(other) is int and other == 2 and values.is_mutable(self):
        # As `ndarray.__pow__`, which differs from `power` for booleans.
        return unary(np.square, self)
    if type(other) in NUMBERS and self.dtype.kind in "fc" and values.is_mutable(self):
        if type(other) is float and other == 0.5:
            return unary(np.sqrt, self)
        if type(other) is int and other == -1:
            return unary(np.reciprocal, self)
    return _general_power(self, other)


_general_power = _forward("pow", np.power)


def _scalar_power(base: Any, exponent: Any) -> Any:
    return base[()] ** exponent[()]


class Scalar(Array):
    """What NumPy would return as a scalar, while it may still be pending. It never changes."""

    __slots__ = ()

    __iter__ = None  # type: ignore[assignment]

    def __new__(cls, value: Any = 0) -> Any:
        """`type(x)(value)`, as generic numeric code writes it."""
        kinds = [kind for kind, known in values.SCALAR_CLASSES.items() if known is cls]
        return {"b": np.bool_, "i": np.int64, "f": np.float64, "c": np.complex128}[kinds[0]](value)

    def _value(self) -> Any:
        return values.read(self)[()]

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._value())

    def __repr__(self) -> str:
        return repr(self._value())

    def __str__(self) -> str:
        return str(self._value())

    def __format__(self, specification: str) -> str:
        return format(self._value(), specification)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._value(), digits)

    def __trunc__(self) -> int:
        return int(self._value())

    def __reduce__(self) -> Any:
        return self._value().__reduce__()

    def __copy__(self) -> Array:
        return self

    def __deepcopy__(self, memo: Any) -> Array:
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError(f"'numpy.{self.dtype}' object does not support item assignment")

    def __pow__(self, other: Any, modulus: Any = None) -> Any:
        if modulus is not None or self.dtype.kind not in "fc" or type(other) not in NUMBERS:
            return _power(self, other, modulus)
        # NumPy's scalars call C's `pow` for exponents that its arrays have short cuts for. The two
        # differ in the last bit, and at -0.0 and -inf.
        if must_check() or not values.is_pending(self) and not tracing.here():
            return self._value() ** other
        dtype = np.result_type(self.dtype, other)
        exponent = values.hosted(np.array(other, dtype))
        return deferred("power", _scalar_power, [self, exponent], (), dtype)

    def __mul__(self, other: Any) -> Any:
        sequence = isinstance(other, list | tuple | str | bytes)
        return self._value() * other if sequence else Array.__mul__(self, other)

    def __rmul__(self, other: Any) -> Any:
        sequence = isinstance(other, list | tuple | str | bytes)
        return other * self._value() if sequence else Array.__rmul__(self, other)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.dtype.type, name):
            raise AttributeError(f"'numpy.{self.dtype}' object has no attribute {name!r}")
        return getattr(self._value(), name)

    @property  # type: ignore[misc]
    def flat(self) -> Any:
        return self._value().flat

    def fill(self, value: Any) -> None:
        self._value().fill(value)

    @property
    def T(self) -> Array:
        return self

    def copy(self, order: Any = "C") -> Array:
        return self


def _keeping_scalars(name: str) -> Operator:
    def method(self: Array, *args: Any, **kwargs: Any) -> Any:
        result = getattr(Array, name)(self, *args, **kwargs)
        return result if result.ndim else result[()]

    return method


def install(cls: Any) -> None:
    """Give the array class the operators that `Methods` declares."""
    for name, ufunc in BINARY.items():
        setattr(cls, f"__{name}__", _forward(name, ufunc))
        setattr(cls, f"__r{name}__", _reflected(name, ufunc))
        if ufunc.nout == 1:
            setattr(cls, f"__i{name}__", _in_place(ufunc))
            setattr(Scalar, f"__i{name}__", lambda self, other: NotImplemented)
    for name, ufunc in COMPARISONS.items():
        setattr(cls, f"__{name}__", _forward(name, ufunc))
    for name, ufunc in UNARY.items():
        setattr(cls, f"__{name}__", _unary(ufunc))
    cls.__pow__ = _power
    cls.__getitem__ = indexing.get_item
    cls.__setitem__ = indexing.set_item
    indexing.install()

    for name in ("astype", "reshape", "squeeze", "transpose", "view"):
        setattr(Scalar, name, _keeping_scalars(name))
    values.SCALAR_CLASSES["b"] = Scalar
    for kinds, abstract in (("iu", numbers.Integral), ("f", numbers.Real), ("c", numbers.Complex)):
        scalar = type(
            f"{abstract.__name__}Scalar", (Scalar,), {"__slots__": (), "__module__": __name__}
        )
        abstract.register(scalar)
        globals()[scalar.__name__] = scalar  # Dask pickles an array's class.
        values.SCALAR_CLASSES.update(dict.fromkeys(kinds, scalar))
