"""NumPy's random generators, subclassed so that what they draw is an afjit array."""

import sys
from copy import deepcopy
from functools import update_wrapper
from inspect import isroutine
from typing import Any

import numpy as np

from afjit.arrays import fallback, tracing, values
from afjit.arrays.arguments import written_by
from afjit.arrays.records import Records, unwrapped
from afjit.arrays.values import Value
from afjit.base.counters import totals
from afjit.base.observers import observed, watching
from afjit.host import native
from afjit.host.native import Method
from afjit.routines import distributions

#: These draw no array.
_STATE = frozenset(["bytes", "get_state", "seed", "set_state", "spawn"])
#: Where `size` is among the arguments of the methods in `distributions`, or -1 if all are.
_PLACE_OF_SIZE = {"rand": -1, "randn": -1, "choice": 1, "exponential": 1}
_PLACE_OF_SIZE |= dict.fromkeys(["random", "random_sample", "standard_normal"], 0)
_PLACE_OF_SIZE |= dict.fromkeys(["integers", "normal", "randint", "uniform"], 2)
#: From this many numbers, drawing in bulk pays for reading and writing a generator's state.
_BULK = 20_000

#: By file name: whether its code is given plain ndarrays.
_plain_callers: dict[str, bool] = {}


def _expects_numpy() -> bool:
    """Whether the caller was written for NumPy alone.

    SciPy and scikit-learn draw from the user's generator and pass the result to compiled code,
    which takes only ndarrays.
    """
    frame = sys._getframe(0)
    filename = frame.f_code.co_filename
    known = _plain_callers.get(filename)
    if known is None:
        names = frame.f_globals
        installed = "site-packages" in filename or "dist-packages" in filename
        uses_afjit = any([value is sys.modules["afjit"] for value in list(names.values())])
        ours = names.get("__name__", "").startswith("afjit.")
        known = _plain_callers[filename] = ours or (installed and not uses_afjit)
    return known


def _holds_arrays(items: Any) -> bool:
    for item in items:
        if type(item) is int or type(item) is float:
            continue
        if isinstance(item, (Value, list, Records)) or native.is_ndarray(item):
            return True
    return False


def _count(size: Any) -> Any:
    if type(size) is tuple or type(size) is list:
        count = 1
        for extent in size:
            count *= _count(extent)
        return count
    return size if type(size) is int else int(size) if isinstance(size, np.integer) else 0


class Draw(Method):
    """A method of NumPy's generators that draws."""

    def __init__(self, original: Any, name: str) -> None:
        self.original, self.name, self.is_method = original, f"random.{name}", True
        self.place = _PLACE_OF_SIZE.get(name, -2)
        update_wrapper(self, original, updated=())

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
        if native.swap_drawing(True):
            # NumPy's methods call each other, and read the results in C.
            return self.original(*args, **(kwargs or {}))
        try:
            drawn = self._in_bulk(args, kwargs) if self.place >= -1 else None
            if drawn is None:
                if watching or tracing.active or _holds_arrays(args[self.is_method :]):
                    return self._with_arrays(args, kwargs or {})
                if kwargs is not None and _holds_arrays(kwargs.values()):
                    return self._with_arrays(args, kwargs)
                drawn = self.original(*args) if kwargs is None else self.original(*args, **kwargs)
        finally:
            native.swap_drawing(False)
        if not native.holdable(drawn) or (self.is_method and _expects_numpy()):
            return drawn
        totals.library_calls[self.name] += 1
        return values.take(drawn, True)

    def _in_bulk(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
        first, size = 1 if self.is_method else 0, None if kwargs is None else kwargs.get("size")
        if len(args) > first + max(self.place, 0):
            size = args[first:] if self.place < 0 else args[first + self.place]
        if size is None or _count(size) < _BULK or tracing.active:
            return None
        generator = args[0] if first else self.original.__self__
        with observed("library", self.name):
            name = self.name.removeprefix("random.")
            return distributions.drawn(generator, name, args[first:], kwargs or {})

    def _with_arrays(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        function, args, kwargs = self.original, unwrapped(args), unwrapped(kwargs)
        if self.is_method:
            if _expects_numpy() and not any([isinstance(arg, Value) for arg in args]):
                return function(*args, **kwargs)
            function, args = function.__get__(args[0]), args[1:]
        writes = written_by(function, args, kwargs)
        if self.name == "random.shuffle" and not isinstance(writes[0], Value):
            # The fallback would shuffle its own copy of a list.
            return function(*args, **kwargs)
        return fallback.run(function, args, kwargs, writes, True, self.name)


class GlobalDraw(Draw):
    """A function of `numpy.random` that draws."""

    def __init__(self, original: Any, name: str) -> None:
        Draw.__init__(self, original, name)
        self.is_method, self.__module__, self.__qualname__ = False, "afjit.random", name

    def __get__(self, instance: Any, owner: Any) -> Any:  # type: ignore[override]
        return self

    def __reduce__(self) -> Any:
        return self.__qualname__


native.quicken(Draw)
native.quicken(GlobalDraw)


def global_function(name: str) -> Any:
    """afjit's form of `numpy.random.<name>`."""
    original = getattr(np.random, name)
    return original if name in _STATE or not isroutine(original) else GlobalDraw(original, name)


def _drawing(cls: Any) -> Any:
    """Override each method of NumPy's class that draws."""
    for name, original in vars(cls.__base__).items():
        if not name.startswith("_") and name not in _STATE and callable(original):
            setattr(cls, name, Draw(original, name))
    cls.__module__ = "afjit.random"
    return cls


def _plain(seed: Any) -> Any:
    # A copy, because a seed sequence keeps what it is given.
    return values.read(seed).copy()[()] if isinstance(seed, Value) else seed


@_drawing
class Generator(np.random.Generator):
    """As `numpy.random.Generator`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return np.random.Generator, (self.bit_generator,)

    def __deepcopy__(self, memo: dict[int, object]) -> "Generator":
        return Generator(deepcopy(self.bit_generator, memo))


@_drawing
class RandomState(np.random.RandomState):
    """As `numpy.random.RandomState`."""

    def __init__(self, seed: Any = None) -> None:
        super().__init__(_plain(seed))

    def __reduce__(self) -> tuple[Any, ...]:
        return np.random.RandomState, (self._bit_generator,), self.get_state(legacy=False)

    def __deepcopy__(self, memo: dict[int, object]) -> "RandomState":
        twin = RandomState(deepcopy(self._bit_generator, memo))
        twin.set_state(self.get_state(legacy=False))
        return twin


def default_rng(seed: Any = None) -> Generator:
    """As `numpy.random.default_rng`."""
    if isinstance(seed, Generator):
        return seed
    return Generator(np.random.default_rng(_plain(seed)).bit_generator)


default_rng.__module__ = "afjit.random"
