"""As `numpy.testing`. Its comparisons know only ndarrays, so they are given those."""

import functools as _functools
import typing as _typing
from collections.abc import Callable as _Callable

import numpy as _numpy
import numpy.testing as _model

from afjit.arrays.records import Records as _Records
from afjit.arrays.values import Value as _Value, is_mutable as _is_mutable

#: The other functions look at no array: they call the user's code, which gets what it was given.
_COMPARISONS = """assert_allclose assert_almost_equal assert_approx_equal assert_array_almost_equal
    assert_array_almost_equal_nulp assert_array_compare assert_array_equal assert_array_less
    assert_array_max_ulp assert_equal build_err_msg print_assert_equal""".split()


def _plain(item: object) -> object:
    """`item` with ndarrays for afjit arrays, in lists, tuples and dicts too."""
    if isinstance(item, _Value):
        return _numpy.asarray(item) if _is_mutable(item) else _numpy.asarray(item)[()]
    if isinstance(item, _Records):
        return _numpy.asarray(item)
    if not isinstance(item, list | tuple | dict):
        return item
    given = list(item.values() if isinstance(item, dict) else item)
    parts = [_plain(part) for part in given]
    if all(new is old for new, old in zip(parts, given)):
        return item
    if isinstance(item, dict):
        return dict(zip(item, parts))
    return parts if isinstance(item, list) else tuple(parts)


def _on_ndarrays(original: _Callable[..., object]) -> _Callable[..., object]:
    @_functools.wraps(original)
    def compare(*args: object, **kwargs: object) -> object:
        __tracebackhide__ = True
        return original(*map(_plain, args), **{key: _plain(x) for key, x in kwargs.items()})

    compare.__module__ = __name__
    return compare


if _typing.TYPE_CHECKING:
    from numpy.testing import *  # noqa: F403
else:
    __all__ = list(_model.__all__)
    globals().update({name: _on_ndarrays(getattr(_model, name)) for name in _COMPARISONS})

    def __getattr__(name: str) -> object:
        return getattr(_model, name)

    def __dir__() -> list[str]:
        return dir(_model)
