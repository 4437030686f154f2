"""NumPy's random generators, subclassed so that what they draw is an afjit array."""

import sys
from collections.abc import Callable
from functools import wraps
from inspect import isroutine
from types import FrameType
from typing import Any

import numpy as np

from afjit.arrays import fallback, tracing, values
from afjit.arrays.arguments import written_by
from afjit.arrays.values import Value
from afjit.runtime import observers
from afjit.runtime.counters import totals
from afjit.runtime.settings import settings

_NUMBERS = frozenset([int, float])
#: These draw no array.
_STATE = frozenset(["bytes", "get_state", "seed", "set_state", "spawn"])

#: By file name: whether its code is given plain ndarrays.
_plain_callers: dict[str, bool] = {}


def _expects_numpy(frame: FrameType) -> bool:
    """Whether the caller was written for NumPy alone.

    SciPy and scikit-learn draw from the user's generator and pass the result to compiled code,
    which takes only ndarrays. NumPy's own methods do the same, and their nearest frame is ours.
    """
    filename = frame.f_code.co_filename
    if filename not in _plain_callers:
        names = frame.f_globals
        installed = "site-packages" in filename or "dist-packages" in filename
        uses_afjit = any(value is sys.modules["afjit"] for value in list(names.values()))
        ours = names.get("__name__", "").startswith("afjit.")
        _plain_callers[filename] = ours or (installed and not uses_afjit)
    return _plain_callers[filename]


def _draw(function: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not kwargs and _NUMBERS.issuperset(map(type, args)):
        if not (tracing.active or observers.watching):
            # Programs draw single numbers in long loops.
            totals.library_calls[name] += 1
            drawn = function(*args)
            return values.take(drawn, fresh=True) if type(drawn) is np.ndarray else drawn
    writes = written_by(function, args, kwargs)
    if name == "random.shuffle" and not isinstance(writes[0], Value):
        # The fallback would shuffle its own copy of a list.
        return function(*args, **kwargs)
    return fallback.run(function, args, kwargs, writes, True, name)


def _method(original: Any) -> Callable[..., Any]:
    name = f"random.{original.__name__}"

    @wraps(original)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if _expects_numpy(sys._getframe(1)) and not any(isinstance(arg, Value) for arg in args):
            return original(self, *args, **kwargs)
        return _draw(original.__get__(self), name, args, kwargs)

    return method


def global_function(name: str) -> Any:
    """afjit's form of `numpy.random.<name>`."""
    original = getattr(np.random, name)
    if name in _STATE or not isroutine(original):
        return original
    counted_as = f"random.{name}"

    @wraps(original)
    def function(*args: Any, **kwargs: Any) -> Any:
        return _draw(original, counted_as, args, kwargs)

    function.__module__, function.__qualname__ = "afjit.random", name
    return function


def _drawing(cls: Any) -> Any:
    """Override each method of NumPy's class that draws."""
    for name, original in vars(cls.__base__).items():
        if not name.startswith("_") and name not in _STATE and callable(original):
            setattr(cls, name, _method(original))
    cls.__module__ = "afjit.random"
    return cls


def _plain(seed: Any) -> Any:
    # A copy, because a seed sequence keeps what it is given.
    return values.read(seed).copy()[()] if isinstance(seed, Value) else seed


@_drawing
class Generator(np.random.Generator):
    """As `numpy.random.Generator`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return np.random.Generator if settings.drop_in else type(self), (self.bit_generator,)


@_drawing
class RandomState(np.random.RandomState):
    """As `numpy.random.RandomState`."""

    def __init__(self, seed: Any = None) -> None:
        super().__init__(_plain(seed))

    def __reduce__(self) -> tuple[Any, ...]:
        kind = np.random.RandomState if settings.drop_in else type(self)
        return kind, (self._bit_generator,), self.get_state(legacy=False)


def default_rng(seed: Any = None) -> Generator:
    """As `numpy.random.default_rng`."""
    if isinstance(seed, Generator):
        return seed
    return Generator(np.random.default_rng(_plain(seed)).bit_generator)


default_rng.__module__ = "afjit.random"
