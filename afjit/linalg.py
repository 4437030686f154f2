"""As `numpy.linalg`: LAPACK works on the arrays' own memory, and its results are not copied."""

import typing as _typing

import numpy.linalg as _model

from afjit.interop.namespace import complete as _complete

if _typing.TYPE_CHECKING:
    from numpy.linalg import *  # noqa: F403
else:
    __all__ = list(_model.__all__)
    _complete(globals(), _model, __all__)

    def __getattr__(name: str) -> _typing.Any:
        if name.startswith("__"):
            raise AttributeError(f"module 'afjit.linalg' has no attribute {name!r}")
        return getattr(_model, name)
