"""The lazy scalar."""

import numbers
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from afjit.arrays import tracing, values
from afjit.arrays.array import Array
from afjit.arrays.calls import deferred
from afjit.ir.dtypes import NUMBERS
from afjit.ir.sites import must_check


def _keeping_scalars(name: str) -> Callable[..., Any]:
    def method(self: Array, *args: Any, **kwargs: Any) -> Any:
        result = getattr(Array, name)(self, *args, **kwargs)
        return result if result.ndim else result[()]

    return method


def _as_a_scalar(name: str) -> Callable[["Scalar", object], object]:
    """An operator in which NumPy's scalars warn, or round, as its arrays do not."""

    def method(self: "Scalar", other: object) -> object:
        is_scalar = isinstance(other, Scalar | np.generic) or type(other) in NUMBERS
        if not is_scalar or not values.inside_jit.get() or tracing.here():
            return getattr(Scalar, name)(self, other)
        given = other._value() if isinstance(other, Scalar) else other
        plain = getattr(operator, name.replace("__r", "__"))
        return (
            plain(given, self._value()) if name.startswith("__r") else plain(self._value(), given)
        )

    return method


def _scalar_power(base: Any, exponent: Any) -> Any:
    return base[()] ** exponent[()]


class Scalar(Array, lazy=True):  # type: ignore[call-arg]
    """What NumPy would return as a scalar, while it may still be pending. It never changes."""

    __slots__ = ()

    _numpy: type = np.bool_

    __iter__ = None  # type: ignore[assignment]

    def __new__(cls, value: Any = 0) -> Any:
        """`type(x)(value)`, as generic numeric code writes it."""
        return cls._numpy(value)

    def _value(self) -> Any:
        return values.read(self)[()]

    def __hash__(self) -> int:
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
            return Array.__pow__(self, other) if modulus is None else NotImplemented
        # NumPy's scalars call C's `pow` for exponents that its arrays have short cuts for. The two
        # differ in the last bit, and at -0.0 and -inf.
        if must_check() or not values.storage_of(self).is_pending() and not tracing.here():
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

    @property
    def flat(self) -> Any:
        return self._value().flat

    def fill(self, value: Any) -> None:
        self._value().fill(value)

    def copy(self, order: Any = "C") -> Array:
        return self

    astype, reshape, squeeze = map(_keeping_scalars, ("astype", "reshape", "squeeze"))
    transpose, view = map(_keeping_scalars, ("transpose", "view"))


@numbers.Integral.register
class IntegralScalar(Scalar, lazy=True):  # type: ignore[call-arg]
    __slots__ = ()
    _numpy = np.int64
    __add__, __sub__, __mul__ = map(_as_a_scalar, ("__add__", "__sub__", "__mul__"))
    __radd__, __rsub__, __rmul__ = map(_as_a_scalar, ("__radd__", "__rsub__", "__rmul__"))


@numbers.Real.register
class RealScalar(Scalar, lazy=True):  # type: ignore[call-arg]
    __slots__ = ()
    _numpy = np.float64


@numbers.Complex.register
class ComplexScalar(Scalar, lazy=True):  # type: ignore[call-arg]
    __slots__ = ()
    _numpy = np.complex128
    __mul__, __rmul__ = map(_as_a_scalar, ("__mul__", "__rmul__"))


values.use_classes(
    Array,
    {"b": Scalar, "i": IntegralScalar, "u": IntegralScalar, "f": RealScalar, "c": ComplexScalar},
)
