"""A short way to NumPy for arguments so small that deciding would cost more than the work."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from afjit.array import values
from afjit.array.core import Array
from afjit.array.registry import IMPLEMENTED
from afjit.runtime.counters import totals
from afjit.runtime.settings import settings

P = ParamSpec("P")
R = TypeVar("R")

_SIZELESS = frozenset([float, bool, str, type(None)])


def _hosts(items: Any, limit: int) -> list[Any] | None:
    """The items as NumPy takes them, if even a product of two of their sizes is below `limit`."""
    result = []
    for item in items:
        kind = type(item)
        if kind is Array:
            item = item._host
            if item is None or item.size**2 >= limit:
                return None
        elif kind is int:
            # It may be a count or a width.
            if item * item >= limit:
                return None
        elif kind is list or kind is tuple:
            if len(item) ** 2 >= limit or (parts := _hosts(item, limit)) is None:
                return None
            item = kind(parts)
        elif kind not in _SIZELESS:
            return None
        result.append(item)
    return result


def tiny_in_numpy(original: Any) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Put the short way in front of a registered function that has one result."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def public(*args: Any, **kwargs: Any) -> Any:
            if args and type(args[0]) is Array and args[0]._host is None:
                return function(*args, **kwargs)
            limit = settings.host_below
            hosts = _hosts(args, limit) if limit and "out" not in kwargs else None
            named = _hosts(kwargs.values(), limit) if hosts is not None and kwargs else []
            if hosts is None or named is None:
                return function(*args, **kwargs)
            totals.host_runs += 1
            result = original(*hosts, **dict(zip(kwargs, named))) if named else original(*hosts)
            if type(result) is not np.ndarray or not values.holdable(result):
                return result
            for given, host in zip(args, hosts):
                if result is host:
                    return given
            return values.hosted(result) if result.size < limit else values.take(result, True)

        IMPLEMENTED[original] = IMPLEMENTED[original]._replace(function=public)
        return public

    return decorate
