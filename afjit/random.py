"""As `numpy.random`: the same streams and the same global state, giving afjit arrays."""

import typing as _typing

import numpy.random as _model

from afjit.routines import generators as _generators
from afjit.routines.generators import (
    Generator as Generator,
    RandomState as RandomState,
    default_rng as default_rng,
)

if _typing.TYPE_CHECKING:
    from numpy.random import *  # type: ignore[assignment]  # noqa: F403
else:
    __all__ = list(_model.__all__)
    for _name in __all__:
        if _name not in globals():
            globals()[_name] = _generators.global_function(_name)


def __getattr__(name: str) -> _typing.Any:
    return getattr(_model, name)
