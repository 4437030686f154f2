"""The parts of NumPy's namespace that the general fallback does not fit."""

import sys
from abc import ABCMeta
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from afjit.array import fallback, sharing, values
from afjit.array.core import Array
from afjit.array.flat import Flat
from afjit.array.registry import IMPLEMENTED, Implementation
from afjit.array.ufuncs import Ufunc

__all__ = [
    "asmatrix",
    "bmat",
    "c_",
    "flatiter",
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


ufunc.register(Ufunc)
ufunc.register(np.ufunc)
flatiter.register(Flat)
flatiter.register(np.flatiter)


class vectorize(np.vectorize):
    """As `numpy.vectorize`: a Python loop, and so a fallback."""

    __module__ = "afjit"  # type: ignore[assignment]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return fallback.run(super().__call__, args, kwargs, name="vectorize")


class Joiner:
    """`r_` or `c_`."""

    def __init__(self, name: str) -> None:
        self._name, self._original = name, getattr(np, name)
        self.__doc__ = self._original.__doc__

    def __getitem__(self, key: Any) -> Any:
        return fallback.run(self._original.__getitem__, (key,), {}, name=self._name)


r_ = Joiner("r_")
c_ = Joiner("c_")


def _on_the_host(original: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        function = wraps(original, ("__doc__",), ())(function)
        function.__module__ = "afjit"
        IMPLEMENTED[original] = Implementation(function, "host")
        return function

    return register


def _operands(op: Any, op_flags: Any) -> Any:
    """An iterator's operands as ndarrays. It may write to them long after it is made."""
    several = isinstance(op, list | tuple)
    items = list(op) if several else [op]
    if not op_flags or isinstance(op_flags[0], str):
        op_flags = [op_flags or ()] * len(items)
    for place, flags in zip(range(len(items)), op_flags):
        if isinstance(items[place], Array):
            written = any(flag in ("readwrite", "writeonly") for flag in flags)
            items[place] = (sharing.share if written else values.snapshot)(items[place])
    return items if several else items[0]


@_on_the_host(np.nditer)
def nditer(op: Any, flags: Any = None, op_flags: Any = None, *args: Any, **kwargs: Any) -> Any:
    return np.nditer(_operands(op, op_flags), flags, op_flags, *args, **kwargs)


@_on_the_host(np.nested_iters)
def nested_iters(
    op: Any, axes: Any, flags: Any = None, op_flags: Any = None, *args: Any, **kwargs: Any
) -> Any:
    return np.nested_iters(_operands(op, op_flags), axes, flags, op_flags, *args, **kwargs)


@_on_the_host(np.asmatrix)
def asmatrix(data: Any, dtype: Any = None) -> Any:
    return np.asmatrix(sharing.share(data) if isinstance(data, Array) else data, dtype)


def bmat(obj: Any, ldict: Any = None, gdict: Any = None) -> Any:
    """As `numpy.bmat`."""
    if isinstance(obj, str) and gdict is None:
        # The string names variables of the caller.
        ldict, gdict = sys._getframe(1).f_locals, sys._getframe(1).f_globals
    return fallback.run(np.bmat, (obj, ldict, gdict), {})
