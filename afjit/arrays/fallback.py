"""Running NumPy's own functions on afjit arrays, and bringing their results back."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from afjit.arrays import arguments, crossing, tracing, values
from afjit.arrays.records import Records, unwrapped
from afjit.arrays.values import Value
from afjit.base import observers
from afjit.base.counters import count_fallback, totals
from afjit.host import native
from afjit.ir.layout import Layout
from afjit.ir.sites import must_check

#: These move data in and out of the process, which no kernel could do.
_TRANSFERS = frozenset(
    """save savetxt savez savez_compressed load loadtxt genfromtxt fromfile fromregex fromstring
    frombuffer fromiter array2string array_repr array_str""".split()
)
#: These only read their arguments, but copy one first if it is marked as read-only.
_READ_IF_WRITABLE = frozenset(["bincount", "convolve", "correlate", "interp"])
_SELF_CONTAINED = (np.ndarray, np.generic, type, list, tuple)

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
    name = function.__name__
    return f"{package}.{name}" if package in ("linalg", "fft", "random") else name


def is_library(name: str) -> bool:
    """Whether calling NumPy's function of this name is the intended way, and so no fallback."""
    return name.startswith(("linalg.", "fft.", "random.")) or name in _TRANSFERS


def is_refusal(error: Exception) -> bool:
    """Whether NumPy would not write to a read-only array. It checks that before it writes."""
    return any([w in str(error) for w in ("read-only", "not acceptable", "writeable", "writable")])


def is_small(arrays: list[Any]) -> bool:
    """Whether these are all small and none is the pending result of large work."""
    for array in arrays:
        if values.selection_of(array) is not None or not values.is_small(array.size):
            return False
        if isinstance(array, Value) and values.stays_lazy(array):
            return False
    return values.is_small(0)


def as_array(item: Any) -> Any:
    """An argument as an afjit array. Raises `Unsupported` for what must stay NumPy's or its own."""
    if isinstance(item, Value):
        return item
    if isinstance(item, np.ndarray):
        array, fresh = item, False
    elif isinstance(item, (list, tuple, range, np.generic)) or native.is_number(item):
        hosts = arguments.for_numpy((item,), False) if type(item) is list else None
        array, fresh = np.array(item if hosts is None else hosts[0]), True
    else:
        raise Unsupported
    if not values.holdable(array):
        raise Unsupported
    return values.take(array, fresh)


def as_viewed(item: Any) -> Any:
    """As `as_array`, for an argument that the result is a view of."""
    return values.over(np.asarray(item)) if values.holdable(item) else as_array(item)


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
    name = name or name_of(function)
    if tracing.active and tracing.here():
        return tracing.record(function, args, kwargs, writes, name)
    if LAZY_TYPES and not LAZY_TYPES.isdisjoint(map(type, args)):
        return function(*args, **kwargs)
    for item in args:
        if type(item) is Records:
            # Before their fields are read, so that the two are seen to share memory.
            args = unwrapped(args)
            break
    found = arguments.arrays_in(args, [])
    if kwargs:
        arguments.arrays_in(kwargs.values(), found)
    small, are_at_hand = values.is_small(0), True
    for array in found:
        is_ours = isinstance(array, Value)
        small = small and values.is_small(values.size_of(array) if is_ours else array.size)
        are_at_hand = are_at_hand and not (is_ours and values.at_hand(array) is None)
    count(name, library, small)
    if not are_at_hand:
        values.realise([array for array in found if isinstance(array, Value)])
    if observers.watching and (library or not small):
        with observers.observed("library" if library else "fallback", name):
            return _call_writing(function, args, kwargs, found, writes)
    return _call_writing(function, args, kwargs, found, writes)


def count(name: str, library: bool, small: bool) -> None:
    if library:
        totals.library_calls[name] += 1
    elif small:
        totals.host_runs += 1
    elif must_check():
        # The program asked for NumPy's checks, so `strict` has nothing to refuse.
        totals.fallbacks[name] += 1
    else:
        count_fallback(name)


def _has_callback(items: Iterable[object]) -> bool:
    """Whether one is, or lists, a function that NumPy may call with a view of an argument."""
    for item in items:
        if type(item) is list or type(item) is tuple:
            if not arguments.is_data(item) and _has_callback(item):
                return True
        elif callable(item) and not isinstance(item, (type, np.ufunc)):
            return True
    return False


def _call_writing(function: Any, args: Any, kwargs: Any, found: list[Any], writes: Any) -> Any:
    if _has_callback(args) or (kwargs and _has_callback(kwargs.values())):
        # It may write to what it is shown, and a second try would repeat its other effects.
        return _call(function, args, kwargs, found, found)
    written = arguments.arrays_in((*writes, kwargs.get("out")), []) if writes or kwargs else []
    try:
        return _call(function, args, kwargs, found, written)
    except ValueError as error:
        # An output that we did not know of is tried again.
        if len(written) == len(found) or not is_refusal(error):
            raise
    return _call(function, args, kwargs, found, found)


def _call(function: Any, args: Any, kwargs: Any, found: list[Any], written: list[Any]) -> Any:
    lent = [array for array in written if values.is_array(array)]
    hosts = {id(array): crossing.lend(array) for array in lent}
    shared = [values.storage_of(array) for array in lent]
    for array in found:
        if isinstance(array, Value) and id(array) not in hosts:
            storage = values.storage_of(array)
            if not values.is_mutable(array):
                hosts[id(array)] = values.read(array)[()]
            elif storage is None:
                hosts[id(array)] = values.writable(array) if lent else values.read(array)
            elif storage.loans or storage in shared:
                hosts[id(array)] = crossing.lend(array)
            elif getattr(function, "__name__", "") in _READ_IF_WRITABLE:
                hosts[id(array)] = values.read(array)
            else:
                # The function may keep what it is given.
                hosts[id(array)] = crossing.snapshot(array)
    if hosts:
        args = tuple([_replace(arg, hosts) for arg in args])
        kwargs = kwargs and {key: _replace(value, hosts) for key, value in kwargs.items()}
    result = function(*args, **kwargs)
    for target in written:
        if result is target:
            return result
    if not native.is_ndarray(result) and not isinstance(result, (list, tuple)):
        return result
    fresh = not any([_may_keep_arrays(item) for item in (*args, *kwargs.values())])
    shown = tuple([hosts.get(id(array), array) for array in found])
    return brought_back(result, tuple(found), shown, True, fresh)


def _replace(item: Any, hosts: dict[int, Any]) -> Any:
    if (type(item) is list or type(item) is tuple) and not arguments.is_data(item):
        return type(item)([_replace(part, hosts) for part in item])
    return hosts.get(id(item), item)


def _may_keep_arrays(item: Any) -> bool:
    """Whether NumPy could get from this argument an ndarray that someone else goes on using."""
    if item is None or native.is_number(item) or isinstance(item, _SELF_CONTAINED):
        return False
    return callable(item) or hasattr(item, "__array__")


def brought_back(
    result: Any, given: tuple[Any, ...], hosts: tuple[Any, ...], guarded: bool, fresh: bool
) -> Any:
    """What NumPy returned when it was shown `hosts` for the arguments `given`, as afjit returns it.

    An ndarray that is no view of those is `fresh` if nobody else can have kept it.
    """
    if not native.is_ndarray(result):
        if not isinstance(result, (list, tuple)) or arguments.is_data(result):
            return result
        for place in range(len(hosts)):
            if hosts[place] is result:
                return given[place]
        kind = type(result)
        if kind is not list and kind is not tuple and not hasattr(kind, "_fields"):
            return result
        items = [brought_back(item, given, hosts, guarded, fresh) for item in result]
        return kind(items) if kind is list or kind is tuple else kind(*items)
    place = 0
    for host in hosts:
        if host is result:
            return given[place]
        place += 1
    if not native.holdable(result):
        return result
    if native.is_fresh(result):
        return values.take(result, fresh)
    # A lazy copy shares memory with its source, so the address alone may name the wrong one.
    source, place = -1, 0
    for host in hosts:
        if isinstance(host, np.ndarray) and (native.overlap(result, host) or result.base is host):
            source = place if source < 0 or _descends_from(result, host) else source
        place += 1
    if source >= 0:
        return _view_like(result, given[source], hosts[source], guarded)
    root = result
    while isinstance(root.base, np.ndarray):
        root = root.base
    if root.base is not None and not any([isinstance(host, np.ndarray) for host in hosts]):
        # Such as `frombuffer`, which promises a view of the caller's memory.
        return values.over(result)
    if result.size > root.size and fresh and root.base is None:
        # A broadcast or a sliding window, which a copy would write out in full.
        return values.over(result)
    return values.take(result, fresh and root.base is None)


def _descends_from(view: Any, host: Any) -> bool:
    while view is not None and view is not host:
        view = getattr(view, "base", None)
    return view is not None


def _view_like(result: Any, array: Any, host: Any, guarded: bool) -> Any:
    """`result` is a view of `host`, which shows `array`. Make the same view of `array`."""
    if not isinstance(array, Value):
        return values.over(result)
    if values.storage_of(array) is None:
        own = values.host_of(array)
        if own is not host:
            result = native.based_on(result, own, native.is_writable(own))
        return crossing.cut(array, result)
    if host is values.at_hand(array) and native.is_writable(result) and result.dtype is host.dtype:
        if result.flags.aligned and result.itemsize == result.dtype.alignment:
            return values.viewing(array, result)
    size, layout = result.itemsize, values.layout_of(array)
    start = native.address(result) - native.address(host) + layout.offset * host.itemsize
    if any([nbytes % size for nbytes in (start, *result.strides)]):
        return values.take(result, False)
    layout = Layout(result.shape, tuple([step // size for step in result.strides]), start // size)
    return values.view_of(array, layout, result.dtype, not (guarded or native.is_writable(result)))
