"""Declaring a function that makes its own choice between kernels and NumPy."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from afjit.array.fallback import name_of
from afjit.array.registry import IMPLEMENTED, How, Implementation

F = TypeVar("F", bound=Callable[..., Any])


def registered(original: Any, how: How = "fused") -> Callable[[F], F]:
    """As `fallback.implements`, but with no wrapper: the function gets every call."""

    def decorate(function: F) -> F:
        function.__doc__ = function.__doc__ or f"As `numpy.{name_of(original)}`."
        function.__module__ = "afjit"
        IMPLEMENTED[original] = Implementation(function, how)
        return function

    return decorate


def recent(name: str, module: Any = np) -> Any:
    """A function that older NumPy releases lack. There, a stand-in that says so when called."""

    def missing(*args: Any, **kwargs: Any) -> Any:
        raise AttributeError(f"NumPy {np.__version__} has no {name}. Upgrade NumPy to use it.")

    missing.__name__, missing.__module__ = name, module.__name__
    return getattr(module, name, missing)
