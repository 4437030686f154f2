"""As `numpy.ctypeslib`, with pointer types that take afjit arrays."""

import typing as _typing
from functools import cache as _cache

import numpy.ctypeslib as _model

from afjit.arrays import crossing as _crossing, values as _values

__all__ = list(_model.__all__)


def _lent(array: _typing.Any) -> _typing.Any:
    return _crossing.lend(array) if isinstance(array, _values.Value) else array


@_cache
def _taking_ours(pointer: _typing.Any) -> type:
    convert = staticmethod(lambda array: pointer.from_param(_lent(array)))
    return type(pointer)(pointer.__name__, (pointer,), {"from_param": convert})


def ndpointer(*args: _typing.Any, **kwargs: _typing.Any) -> type:
    """As `numpy.ctypeslib.ndpointer`."""
    return _taking_ours(_model.ndpointer(*args, **kwargs))


def as_ctypes(obj: _typing.Any) -> _typing.Any:
    """As `numpy.ctypeslib.as_ctypes`."""
    return _model.as_ctypes(_lent(obj))


def __getattr__(name: str) -> _typing.Any:
    return getattr(_model, name)
