"""`numpy.matlib`, with a `repmat` that fuses."""

import typing as _typing

import numpy.matlib as _model

from afjit.arrays.fallback import Unsupported as _Unsupported, as_array as _as_array
from afjit.arrays.table import implements as _implements
from afjit.routines.joining import tile as _tile

if not _typing.TYPE_CHECKING:
    __all__ = list(_model.__all__)


@_implements(_model.repmat, size="unknown")
def repmat(a: object, m: int, n: int) -> object:
    array = _as_array(a)
    # For one copy, `tile` keeps the array's memory order, and `repmat` does not.
    if array.ndim > 2 or type(m) is not int or type(n) is not int or min(m, n) < 1 or m * n == 1:
        raise _Unsupported
    # NumPy's result is a view too, and so is never reused as a temporary.
    return _tile(array, (m, n))[...]


repmat.__module__ = __name__


def __getattr__(name: str) -> object:
    return getattr(_model, name)


def __dir__() -> list[str]:
    return dir(_model)
