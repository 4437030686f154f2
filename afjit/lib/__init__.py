"""`numpy.lib`, with a `stride_tricks` whose views alias afjit arrays."""

import typing as _typing

import numpy.lib as _model

from afjit.lib import stride_tricks as stride_tricks

if not _typing.TYPE_CHECKING:
    __all__ = list(_model.__all__)


def __getattr__(name: str) -> _typing.Any:
    return getattr(_model, name)


def __dir__() -> list[str]:
    return sorted(_model.__all__)
