"""The parts of NumPy's namespace that the general fallback does not fit."""

import sys
from abc import ABCMeta
from typing import Any

import numpy as np

from afjit.arrays import arguments, crossing, fallback, tracing, values
from afjit.arrays.apply import Ufunc
from afjit.arrays.array import Ours
from afjit.arrays.table import implements
from afjit.ir.dtypes import DType
from afjit.routines.flat import Flat

__all__ = [
    "asmatrix",
    "bmat",
    "c_",
    "flatiter",
    "load",
    "ndenumerate",
    "nditer",
    "nested_iters",
    "r_",
    "ufunc",
    "vectorize",
]


class ufunc(metaclass=ABCMeta):  # noqa: B024
    """For `isinstance`: one of afjit's ufuncs or one of NumPy's."""

    __module__ = "afjit"


class flatiter(metaclass=ABCMeta):  # noqa: B024
    """For `isinstance`: the `flat` of an afjit array or of an ndarray."""

    __module__ = "afjit"

    def copy(self, /) -> object:
        return self.copy()

    def __array__(self, dtype: DType | None = None, /, *, copy: bool | None = None) -> np.ndarray:
        return np.array(self, dtype, copy=copy)


ufunc.register(Ufunc)
ufunc.register(np.ufunc)
flatiter.register(Flat)
flatiter.register(np.flatiter)


class vectorize(np.vectorize):
    """As `numpy.vectorize`: a Python loop, and so a fallback."""

    __module__ = "afjit"  # type: ignore[assignment]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # The function gets an excluded array as it is, and may write to it.
        writes = (*args, *kwargs.values()) if self.excluded else ()
        return fallback.run(super().__call__, args, kwargs, writes, name="vectorize")


class Joiner:
    """`r_` or `c_`."""

    def __init__(self, name: str) -> None:
        self._name, self._original = name, getattr(np, name)
        self.__doc__ = self._original.__doc__

    def __getitem__(self, key: Any) -> Any:
        hosts = None if tracing.active else arguments.for_numpy((key,), False)
        if hosts is None:
            return fallback.run(self._original.__getitem__, (key,), {}, name=self._name)
        return fallback.brought_back(self._original[hosts[0]], (), (), True, True)


r_ = Joiner("r_")
c_ = Joiner("c_")


def _lent(op: Any) -> Any:
    """An iterator's operands as ndarrays. It reads and writes them long after it is made."""
    if isinstance(op, list | tuple):
        return [_lent(item) for item in op]
    return crossing.lend(op) if isinstance(op, Ours) else op


class ndenumerate(np.ndenumerate):
    """As `numpy.ndenumerate`."""

    __module__ = "afjit"

    def __init__(self, arr: Any) -> None:
        super().__init__(crossing.lend(arr) if isinstance(arr, Ours) else arr)


@implements(np.nditer, "host", "unknown", takes_all=True)
def nditer(op: Any, flags: Any = None, op_flags: Any = None, *args: Any, **kwargs: Any) -> Any:
    return np.nditer(_lent(op), flags, op_flags, *args, **kwargs)


@implements(np.nested_iters, "host", "unknown", takes_all=True)
def nested_iters(
    op: Any, axes: Any, flags: Any = None, op_flags: Any = None, *args: Any, **kwargs: Any
) -> Any:
    return np.nested_iters(_lent(op), axes, flags, op_flags, *args, **kwargs)


@implements(np.asmatrix, "host", "unknown", takes_all=True)
def asmatrix(data: Any, dtype: Any = None) -> Any:
    return np.asmatrix(crossing.lend(data) if isinstance(data, Ours) else data, dtype)


def bmat(obj: Any, ldict: Any = None, gdict: Any = None) -> Any:
    """As `numpy.bmat`."""
    if isinstance(obj, str) and gdict is None:
        # The string names variables of the caller.
        ldict, gdict = sys._getframe(1).f_locals, sys._getframe(1).f_globals
    return fallback.run(np.bmat, (obj, ldict, gdict), {})


class Archive(np.lib.npyio.NpzFile):
    """An `.npz` file whose arrays are afjit's."""

    def __getitem__(self, key: str) -> Any:
        item = super().__getitem__(key)
        return values.take(item, True) if values.holdable(item) else item


@implements(np.load, "library", "unknown", takes_all=True)
def load(*args: Any, **kwargs: Any) -> Any:
    result = fallback.run(np.load, args, kwargs, library=True)
    if type(result) is np.lib.npyio.NpzFile:
        result.__class__ = Archive
    return result
