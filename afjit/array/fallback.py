"""Running NumPy's own functions on afjit arrays: small work, tuned libraries, and the rest."""

from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from afjit.array import sharing, tracing, values
from afjit.array.core import Array
from afjit.array.registry import (
    IMPLEMENTED,
    READ_IF_WRITABLE,
    UNSIZED,
    How,
    Implementation,
    is_library,
    written_by,
)
from afjit.ir.dtypes import KERNEL_DTYPES
from afjit.ir.layout import Layout
from afjit.runtime import observers
from afjit.runtime.counters import count_fallback, totals
from afjit.runtime.settings import settings

P = ParamSpec("P")
R = TypeVar("R")

_CONTAINERS = (list, tuple)
_NUMBERS = frozenset([int, float, bool, complex, str, type(None)])
_SELF_CONTAINED = (np.ndarray, np.generic, type, *_CONTAINERS)
#: How NumPy words its refusal to write to a snapshot.
_REFUSALS = ("read-only", "not acceptable", "writeable", "writable")

#: Types that have lazy work of their own, and take NumPy's dispatch with afjit arrays as they are.
LAZY_TYPES: set[type] = set()


class Unsupported(Exception):
    """Raised by an implementation, before it has any effect, to leave a call to NumPy."""


def name_of(function: Any) -> str:
    """`sort`, `linalg.svd` or `add.at`."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{owner.__name__}.{function.__name__}"
    package = (getattr(function, "__module__", None) or "").partition(".")[2].partition(".")[0]
    name: str = function.__name__
    return f"{package}.{name}" if package in ("linalg", "fft", "random") else name


def arrays_in(items: Any, found: list[Any]) -> list[Any]:
    """Add the afjit arrays and ndarrays in nested lists and tuples to `found`."""
    for item in items:
        kind = type(item)
        if kind is Array:
            found.append(item)
        elif kind in _NUMBERS:
            continue
        elif kind in _CONTAINERS:
            # A long list of numbers is data, and holds no array that matters here.
            if len(item) < 64 or type(item[0]) not in _NUMBERS:
                arrays_in(item, found)
        elif isinstance(item, (Array, np.ndarray)):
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
    if tracing.active:
        return tracing.record(function, args, kwargs, writes, name or name_of(function))
    if LAZY_TYPES and not LAZY_TYPES.isdisjoint(map(type, args)):
        return function(*args, **kwargs)
    hosts = _small_hosts(args, kwargs)
    if hosts is not None and not (library and observers.watching):
        return _run_small(function, args, kwargs, hosts, library, name)
    found = arrays_in(args, [])
    if kwargs:
        arrays_in(kwargs.values(), found)
    limit = settings.host_below
    small, lazy = limit > 0, []
    for array in found:
        if isinstance(array, Array) and array._host is None:
            lazy.append(array)
        small = small and array.size < limit
    if library:
        totals.library_calls[name or name_of(function)] += 1
    elif small:
        totals.host_runs += 1
    else:
        count_fallback(name or name_of(function))
    if lazy:
        values.realise(lazy)
    if observers.watching and (library or not small):
        with observers.observed("library" if library else "fallback", name or name_of(function)):
            return _call_writing(function, args, kwargs, found, writes)
    result = _call_writing(function, args, kwargs, found, writes)
    if small and not library and not lazy:
        _recount_if_large(result, function, name)
    return result


def _recount_if_large(result: Any, function: Any, name: str | None) -> None:
    """Small arguments can make a large result, as those of `kaiser` do."""
    if type(result) is Array and result._host is None:
        totals.host_runs -= 1
        count_fallback(name or name_of(function))


def _is_plain(item: Any) -> bool:
    """A number, or a few of them such as axes."""
    kind = type(item)
    return kind in _NUMBERS or (
        kind is tuple and len(item) < 8 and _NUMBERS.issuperset(map(type, item))
    )


def _small_hosts(args: Any, kwargs: dict[str, Any]) -> list[Any] | None:
    """The arguments for NumPy, if all are numbers or small arrays that it may use as it likes."""
    limit = settings.host_below
    if not limit or values.borrowed or (kwargs and not all(map(_is_plain, kwargs.values()))):
        return None
    hosts = []
    for arg in args:
        if type(arg) is Array:
            arg = arg._host
            if arg is None or arg.size >= limit:
                return None
        elif not _is_plain(arg):
            return None
        hosts.append(arg)
    return hosts


def _run_small(
    function: Any, args: Any, kwargs: Any, hosts: list[Any], library: bool, name: str | None
) -> Any:
    """`run`, at a fraction of its cost, which would be most of the time of a small call."""
    if library:
        totals.library_calls[name or name_of(function)] += 1
    else:
        totals.host_runs += 1
    result = function(*hosts, **kwargs)
    if type(result) in _NUMBERS or isinstance(result, np.generic):
        return result
    arrays = [arg for arg in args if type(arg) is Array]
    result = _bring_back(result, arrays, {id(array): array._host for array in arrays}, (), {})
    if not library:
        _recount_if_large(result, function, name)
    return result


def _call_writing(function: Any, args: Any, kwargs: Any, found: list[Any], writes: Any) -> Any:
    if not found:
        return _bring_back(function(*args, **kwargs), found, {}, args, kwargs)
    written = []
    if writes or "out" in kwargs:
        written = [a for a in arrays_in((*writes, kwargs.get("out")), []) if isinstance(a, Array)]
    try:
        return _call(function, args, kwargs, found, written)
    except ValueError as error:
        # NumPy checks this before it writes, so an output that we did not know of is retried.
        arrays = [array for array in found if isinstance(array, Array)]
        guarded = {id(a) for a in arrays if a._host is None} - {id(a) for a in written}
        if not guarded or not any(words in str(error) for words in _REFUSALS):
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
            elif id(storage) in shared or getattr(function, "__name__", "") in READ_IF_WRITABLE:
                hosts[id(array)] = values.read(array)
            else:
                # The function may keep what it is given.
                hosts[id(array)] = values.snapshot(array)
    if hosts:
        args = [_replace(arg, hosts) for arg in args]
        if kwargs:
            kwargs = {key: _replace(value, hosts) for key, value in kwargs.items()}
    return _bring_back(function(*args, **kwargs), found, hosts, args, kwargs)


def _bring_back(
    result: Any, inputs: list[Any], hosts: dict[int, Any], args: Any, kwargs: Any
) -> Any:
    if type(result) is not np.ndarray:
        kind = type(result)
        named = hasattr(kind, "_fields")
        if not (named or kind in _CONTAINERS) or (
            len(result) >= 64 and type(result[0]) in _NUMBERS
        ):
            return result
        items = [_bring_back(item, inputs, hosts, args, kwargs) for item in result]
        return kind(*items) if named else kind(items)
    for array in inputs:
        if result is hosts.get(id(array), array):
            if isinstance(array, Array) or not values.holdable(array):
                return array
            given = any(array is out for out in arrays_in([kwargs.get("out")], []))
            return array if given else values.take(array, fresh=False)
    if result.dtype not in KERNEL_DTYPES:
        return result
    root = result
    if result.base is not None:
        pairs = [(array, hosts.get(id(array), array)) for array in inputs]
        # A lazy copy shares memory with its source, so the address alone may name the wrong one.
        pairs.sort(key=lambda pair: not _descends_from(result, pair[1]))
        for array, host in pairs:
            if isinstance(host, np.ndarray) and np.may_share_memory(result, host):
                return _view_like(result, array, host)
        while isinstance(root.base, np.ndarray):
            root = root.base
        if root.base is not None and not inputs:
            # Such as `frombuffer`, which promises a view of the caller's memory.
            return sharing.over(result)
    fresh = root.base is None and not any(map(_may_keep_arrays, (*args, *kwargs.values())))
    return values.take(result, fresh)


def _descends_from(view: Any, host: Any) -> bool:
    while view is not None and view is not host:
        view = getattr(view, "base", None)
    return view is not None


def _may_keep_arrays(item: Any) -> bool:
    """Whether NumPy could get from this argument an ndarray that someone else goes on using."""
    if type(item) in _NUMBERS or isinstance(item, _SELF_CONTAINED):
        return False
    return callable(item) or hasattr(item, "__array__")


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
        if type(array) in UNSIZED or array.size >= limit:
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
            if not grows and not tracing.active and (hosts := _small_hosts(args, kwargs)):
                return _run_small(original, args, kwargs, hosts, False, None)
            found = arrays_in(args, [])
            if kwargs:
                arrays_in(kwargs.values(), found)
            for array in found:
                if not isinstance(array, Array) and not values.holdable(array):
                    return run(original, args, kwargs, written_by(original, args, kwargs))
            # A view that NumPy takes of a snapshot does not show whether it should be writable.
            if grows or how == "view" or not is_small(found):
                try:
                    return function(*args, **kwargs)
                except Unsupported:
                    pass
            return run(original, args, kwargs, written_by(original, args, kwargs))

        public.__doc__ = function.__doc__ or f"As `numpy.{name_of(original)}`."
        public.__module__ = "afjit"
        IMPLEMENTED[original] = Implementation(public, how)
        return public

    return decorate


def honouring_like(function: Callable[P, R]) -> Callable[P, R]:
    """For a function that makes an array: with another library's as `like`, that library does."""
    original = getattr(np, function.__name__)

    @wraps(function)
    def public(*args: Any, **kwargs: Any) -> Any:
        like = kwargs.get("like")
        return (function if like is None or isinstance(like, Array) else original)(*args, **kwargs)

    return public


def dispatch(function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`__array_function__`: a NumPy function was called on an afjit array."""
    if not all(issubclass(kind, Array | np.ndarray) for kind in types):
        return NotImplemented
    # NumPy found an array, perhaps one that `run` does not look for, as in a deque. Calling the
    # public function again would then come back here for ever.
    inner = getattr(function, "_implementation", function)
    known = IMPLEMENTED.get(function)
    if known is not None and (inner is function or _shows_an_array(args, kwargs)):
        return known.function(*args, **kwargs)
    name = name_of(function)
    return run(inner, args, kwargs, written_by(function, args, kwargs), is_library(name), name)


def _shows_an_array(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if args and isinstance(args[0], Array):
        return True
    return any(isinstance(array, Array) for array in arrays_in((*args, *kwargs.values()), []))


def counted(original: Callable[..., Any], name: str) -> Callable[..., Any]:
    """afjit's form of a NumPy function that it does not implement."""
    library = is_library(name)

    @wraps(original)
    def public(*args: Any, **kwargs: Any) -> Any:
        return run(original, args, kwargs, written_by(original, args, kwargs), library, name)

    return public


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
