"""Running NumPy's own functions on afjit arrays: small work, tuned libraries, and the rest."""

from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from afjit.array import values
from afjit.array.core import Array
from afjit.array.registry import IMPLEMENTED, How, Implementation
from afjit.ir.layout import Layout
from afjit.runtime.counters import count_fallback, totals
from afjit.runtime.settings import settings

P = ParamSpec("P")
R = TypeVar("R")

_CONTAINERS = (list, tuple)
_NUMBERS = frozenset([int, float, bool, complex, str, type(None)])


class Unsupported(Exception):
    """Raised by an implementation, before it has any effect, to leave a call to NumPy."""


def name_of(function: Any) -> str:
    """`sort`, `linalg.svd` or `add.at`."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{owner.__name__}.{function.__name__}"
    package = (getattr(function, "__module__", None) or "").split(".")[1:2]
    return ".".join([*(p for p in package if p in ("linalg", "fft", "random")), function.__name__])


def arrays_in(items: Any, found: list[Any]) -> list[Any]:
    """Add the afjit arrays and ndarrays in nested lists and tuples to `found`."""
    for item in items:
        kind = type(item)
        if kind in _NUMBERS:
            continue
        if kind in _CONTAINERS:
            # A long list of numbers is data, and holds no array that matters here.
            if len(item) < 64 or type(item[0]) not in _NUMBERS:
                arrays_in(item, found)
        elif isinstance(item, Array | np.ndarray):
            found.append(item)
    return found


def _replace(item: Any, hosts: dict[int, Any]) -> Any:
    kind = type(item)
    if kind in _CONTAINERS and (len(item) < 64 or type(item[0]) not in _NUMBERS):
        return kind([_replace(part, hosts) for part in item])
    return hosts.get(id(item), item)


def run(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    writes: Collection[Any] = (),
    library: bool = False,
    name: str | None = None,
) -> Any:
    """Call a NumPy function on the arrays' own memory, count it, and bring its results back.

    It may write to the arrays in `writes` and in `out=`. Views that it returns stay views.
    """
    found = arrays_in((args, tuple(kwargs.values())), [])
    arrays = [array for array in found if isinstance(array, Array)]
    if library:
        totals.library_calls[name or name_of(function)] += 1
    elif settings.host_below and all(array.size < settings.host_below for array in found):
        totals.host_runs += 1
    else:
        count_fallback(name or name_of(function))
    if len(arrays) > 1 or kwargs or writes:
        values.realise([array for array in arrays if array._host is None])
    written = [a for a in arrays_in((*writes, kwargs.get("out")), []) if isinstance(a, Array)]
    try:
        return _call(function, args, kwargs, found, written)
    except ValueError as error:
        # NumPy checks this before it writes, so an output that we did not know of is retried.
        refused = any(word in str(error) for word in ("read-only", "not acceptable", "writeable"))
        if not refused or all(array._host is not None for array in arrays):
            raise
    return _call(function, args, kwargs, found, arrays)


def _call(function: Any, args: Any, kwargs: Any, found: list[Any], written: list[Array]) -> Any:
    hosts = {id(array): values.writable(array) for array in written if values.is_mutable(array)}
    shared = {id(values.storage_of(array)) for array in written}
    for array in found:
        if isinstance(array, Array) and id(array) not in hosts:
            storage = values.storage_of(array)
            if not values.is_mutable(array):
                hosts[id(array)] = values.read(array)[()]
            elif storage is None:
                hosts[id(array)] = values.writable(array) if written else array._host
            elif id(storage) in shared:
                hosts[id(array)] = values.read(array)
            else:
                # The function may keep what it is given.
                hosts[id(array)] = values.snapshot(array)
    if hosts:
        args = [_replace(arg, hosts) for arg in args]
        kwargs = {key: _replace(value, hosts) for key, value in kwargs.items()}
    return _bring_back(function(*args, **kwargs), found, hosts, kwargs.get("out"))


def _bring_back(result: Any, inputs: list[Any], hosts: dict[int, Any], out: Any) -> Any:
    if isinstance(result, _CONTAINERS):
        if len(result) >= 64 and type(result[0]) in _NUMBERS:
            return result
        items = [_bring_back(item, inputs, hosts, out) for item in result]
        kind = type(result)
        return kind(items) if kind in _CONTAINERS else kind(*items)
    if type(result) is not np.ndarray:
        return result
    for array in inputs:
        host = hosts.get(id(array), array)
        if result is host:
            given = isinstance(array, Array) or any(array is o for o in arrays_in([out], []))
            return array if given or not values.holdable(array) else values.take(array, False)
    if not values.holdable(result) or not result.dtype.isnative:
        return result
    if result.base is None:
        return values.take(result, fresh=True)
    for array in inputs:
        host = hosts.get(id(array), array)
        if isinstance(host, np.ndarray) and np.may_share_memory(result, host):
            return _view_like(result, array, host)
    root = result
    while isinstance(root.base, np.ndarray):
        root = root.base
    if root.base is not None and not inputs:
        # Such as `frombuffer`, which promises a view of the caller's memory.
        return values.hosted(result)
    return values.take(result, fresh=root.base is None)


def _view_like(result: Any, array: Any, host: Any) -> Any:
    """`result` is a view of `host`, which shows `array`. Make the same view of `array`."""
    if not isinstance(array, Array):
        return values.take(result, fresh=False) if values.holdable(array) else values.hosted(result)
    if array._host is not None:
        return values.hosted(result)
    itemsize = result.itemsize
    start = result.ctypes.data - host.ctypes.data + values.layout_of(array).offset * host.itemsize
    if any(nbytes % itemsize for nbytes in (start, *result.strides)):
        return values.take(result, fresh=False)
    strides = tuple([stride // itemsize for stride in result.strides])
    return values.view_of(array, Layout(result.shape, strides, start // itemsize), result.dtype)


def is_small(arrays: list[Any]) -> bool:
    """Whether these are all small and none is the pending result of large work."""
    limit = settings.host_below
    for array in arrays:
        if type(array) in values.UNSIZED or array.size >= limit:
            return False
        if isinstance(array, Array) and stays_lazy(array):
            return False
    return limit > 0


def stays_lazy(array: Array) -> bool:
    """Whether small work on this array should wait for it. A part of a large value does not."""
    if array._host is not None:
        return False
    storage = values.storage_of(array)
    return storage is not None and storage.size < settings.host_below and values.is_pending(storage)


def implements(
    original: Any, how: How = "fused", grows: bool = False
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Declare afjit's form of a NumPy function.

    NumPy's is called instead when the work is small, when an argument is an array that kernels
    cannot hold, and when the implementation raises `Unsupported`. With `grows`, small arguments
    can make a large result, so the implementation is called whatever their size.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def public(*args: Any, **kwargs: Any) -> Any:
            found = arrays_in((args, tuple(kwargs.values())) if kwargs else args, [])
            plain = all(isinstance(array, Array) or values.holdable(array) for array in found)
            if plain and (grows or not is_small(found)):
                try:
                    return function(*args, **kwargs)
                except Unsupported:
                    pass
            return run(original, args, kwargs)

        public.__doc__ = function.__doc__ or f"As `numpy.{name_of(original)}`."
        public.__module__ = "afjit"
        IMPLEMENTED[original] = Implementation(public, how)
        return public

    return decorate


def dispatch(function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`__array_function__`: a NumPy function was called on an afjit array."""
    if not all(issubclass(kind, Array | np.ndarray) for kind in types):
        return NotImplemented
    implementation = IMPLEMENTED.get(function)
    if implementation is not None:
        return implementation.function(*args, **kwargs)
    # Calling the public function again could find an array that `run` does not look for.
    return run(getattr(function, "_implementation", function), args, kwargs, name=name_of(function))


def as_array(item: Any) -> Array:
    """An argument as an afjit array. Raises `Unsupported` for what must stay NumPy's or its own."""
    if isinstance(item, Array):
        return item
    if isinstance(item, np.ndarray):
        array, fresh = item, False
    elif isinstance(item, list | tuple | range | np.generic) or type(item) in _NUMBERS:
        array, fresh = np.array(item), True
    else:
        raise Unsupported
    if not values.holdable(array):
        raise Unsupported
    return values.take(array, fresh)
