"""The function that `afjit.jit` returns."""

import sys
from collections.abc import Callable
from functools import update_wrapper
from types import MethodType
from typing import Any

from afjit._jit.crossing import call_across
from afjit._jit.description import GraphDescription
from afjit.arrays import tracing


def jit(function: Callable[..., Any]) -> "Jitted":
    """Fuse a function that is called with ndarrays. It runs on each call, on lazy arrays.

    Those are the arguments' own memory. If every array argument is an ndarray, so is every result.
    """
    if not callable(function):
        raise TypeError(f"afjit.jit takes a function, not {type(function).__name__}.")
    return Jitted(function)


jit.__module__ = "afjit"


class Jitted:
    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function, updated=())

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if tracing.here():
            return self.__wrapped__(*args, **kwargs)
        return call_across(self.__wrapped__, args, kwargs)

    def graph(self, *args: Any, **kwargs: Any) -> GraphDescription:
        """Trace the function once, with its array and float arguments as parameters."""
        return GraphDescription(self.__wrapped__, args, kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        function = self.__wrapped__
        module = sys.modules.get(getattr(function, "__module__", ""))
        # Under a decorator, the function's own name leads to this object, where pickle would look.
        if getattr(module, getattr(function, "__qualname__", ""), None) is self:
            function.__qualname__ += ".__wrapped__"
        return jit, (function,)
