"""Making arrays. Large constants and ranges are lazy, and take no memory."""

import math
from operator import index as to_integer
from typing import Any

import numpy as np

from afjit.arrays import records, table, values
from afjit.arrays.array import Array, Ours
from afjit.arrays.devices import check_device
from afjit.arrays.fallback import Unsupported
from afjit.arrays.maps import choose
from afjit.arrays.table import implements, recent
from afjit.base.counters import totals
from afjit.base.settings import settings
from afjit.ir import builders
from afjit.ir.builders import cast_node
from afjit.ir.dtypes import FLOAT64, INT64, KERNEL_DTYPES, NUMBERS, DType, Shape
from afjit.ir.layout import Layout, contiguous
from afjit.routines.views import axis_order, converted, is_fortran, shape_of

__all__ = [
    "arange",
    "array",
    "asanyarray",
    "asarray",
    "ascontiguousarray",
    "asfortranarray",
    "astype",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "linspace",
    "ones",
    "ones_like",
    "require",
    "zeros",
    "zeros_like",
]

_REALS = frozenset(kind for kind in NUMBERS if np.dtype(kind).kind in "iuf")


def _made(array: Any) -> Any:
    """What NumPy has just made: ours if kernels can hold it, else plain NumPy."""
    totals.host_runs += 1
    return values.take(array, fresh=True) if array.dtype in KERNEL_DTYPES else array


@implements(np.array, size="data", takes_all=True)
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int = 0,
    like: Any = None,
) -> Any:
    """As `numpy.array`. An ndarray is copied, so work on it fuses."""
    if ndmax:
        object = np.array(object, dtype, copy=copy, order=order, subok=subok, ndmax=ndmax)
    elif hasattr(type(object), "__sycl_usm_array_interface__") and not isinstance(object, Ours):
        object = table.method("from SYCL")(object, borrow=copy is False)
    if isinstance(object, Ours):
        if not values.is_mutable(object):
            object = object[...]
        wanted = object.dtype if dtype is None else np.dtype(dtype)
        result = object.astype(wanted, order or "K", copy=bool(copy))
        if copy is False and result is not object:
            raise ValueError("Unable to avoid copy while creating an array as requested.")
    elif isinstance(object, list | tuple) and _are_large_arrays(object):
        result = _array(
            np.stack(object), dtype, copy=None, order="F" if order in ("F", "f") else "C"
        )
    else:
        if type(object) is records.Records and not copy:
            object = object._for_good()
        result = _from_numpy(object, dtype, copy, order, subok)
    return result[(None,) * (ndmin - result.ndim)] if ndmin > result.ndim else result


_array = array.implementation


def _are_large_arrays(items: Any) -> bool:
    if not items or type(items[0]) is not Array or values.is_small(items[0].size):
        return False
    return all(type(item) is Array and item.shape == items[0].shape for item in items)


def _may_be_its_own(item: Any, converted: Any) -> bool:
    """Whether what NumPy made of an object of another library may be that object's memory."""
    if isinstance(item, np.ndarray | np.generic):
        return False
    return converted.base is not None or hasattr(item, "__array__")


def _from_numpy(item: Any, dtype: Any, copy: bool | None, order: Any, subok: bool) -> Any:
    result = (np.asanyarray if subok else np.asarray)(item, dtype, order)
    fresh = isinstance(item, list | tuple | range) or type(item) in NUMBERS
    shared = not fresh and isinstance(item, np.ndarray) and np.may_share_memory(result, item)
    if copy is False and (fresh or (isinstance(item, np.ndarray) and item.size and not shared)):
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    if not values.holdable(result):
        return result.copy("K") if copy and not fresh else result
    if copy is False or (copy is None and (shared or _may_be_its_own(item, result))):
        return values.over(np.asarray(result))
    return values.take(
        result, fresh or (isinstance(item, np.ndarray) and not shared and item.size > 0)
    )


@implements(np.asarray, size="data", takes_all=True)
def asarray(
    a: Any,
    dtype: Any = None,
    order: Any = None,
    *,
    device: Any = None,
    copy: bool | None = None,
    like: Any = None,
) -> Any:
    """As `numpy.asarray`: an alias of an ndarray."""
    if values.is_array(a) and dtype is None and order is None and not copy and device is None:
        return a
    if device is not None:
        check_device(device)
    return _array(a, dtype, copy=copy, order=order)


@implements(np.asanyarray, size="data", takes_all=True)
def asanyarray(
    a: Any,
    dtype: Any = None,
    order: Any = None,
    *,
    device: Any = None,
    copy: bool | None = None,
    like: Any = None,
) -> Any:
    """As `asarray`, but a subclass of `numpy.ndarray` keeps its class."""
    check_device(device)
    return _array(a, dtype, copy=copy, order=order, subok=True)


@implements(np.ascontiguousarray, size="data", takes_all=True)
def ascontiguousarray(a: Any, dtype: Any = None, *, like: Any = None) -> Any:
    """As `numpy.ascontiguousarray`."""
    return _array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray, size="data", takes_all=True)
def asfortranarray(a: Any, dtype: Any = None, *, like: Any = None) -> Any:
    """As `numpy.asfortranarray`."""
    return _array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.require, size="data", takes_all=True)
def require(a: Any, dtype: Any = None, requirements: Any = None, *, like: Any = None) -> Any:
    """As `numpy.require`."""
    if type(a) is records.Records:
        # The program made it, so it counts as the owner of its memory.
        a, requirements = asarray(a), [each for each in requirements or () if each[0] not in "Oo"]
    if not isinstance(a, Ours):
        return asanyarray(np.require(a, dtype, requirements))
    np.require(np.empty(0), None, requirements)
    # Each requirement has several spellings, all of which start with its letter.
    letters = {requirement[0].upper() for requirement in requirements or ()} - {"E"}
    order = "F" if "F" in letters else "C" if "C" in letters else "A"
    result = _array(a, dtype, copy=None, order=order)
    return result if all(result.flags[letter] for letter in letters) else result.copy(order)


@implements(recent("astype"), size="unknown", takes_all=True)
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Any:
    """As `numpy.astype`."""
    check_device(device)
    if not isinstance(x, Ours | np.ndarray | np.generic):
        raise TypeError(f"Input should be a NumPy array or scalar. It is a {type(x)} instead.")
    return (asanyarray(x) if isinstance(x, np.ndarray) else x).astype(dtype, copy=copy)


def _is_lazy(shape: Shape, dtype: DType) -> bool:
    """Whether to make an array lazily. NumPy makes, or refuses, all others."""
    size = math.prod(shape)
    valid = min(shape, default=0) >= 0 and size * dtype.itemsize < 2**63 and len(shape) <= 64
    return valid and not values.is_small(size) and dtype in KERNEL_DTYPES


def _constant(make: Any, shape: Any, dtype: Any, order: Any, device: Any, *value: Any) -> Any:
    """`make` is NumPy's `empty`, `zeros`, `ones` or `full`. `order` is a letter, or the axes."""
    if device is not None:
        check_device(device)
    shape = shape_of(shape)
    sample = make((), *value, dtype=dtype)
    if type(order) is not tuple:
        make((), *value, dtype=dtype, order=order)
        order = tuple(range(len(shape)))[:: -1 if order in ("F", "f") else 1]
    ordered = tuple([shape[axis] for axis in order])
    if records.policy.wanted and make in (np.zeros, np.empty):
        unit = (
            None if sample.ndim or list(order) != sorted(order) else records.unit_of(sample.dtype)
        )
        if unit is not None and _is_lazy(shape, unit):
            count = math.prod(shape) * sample.itemsize // unit.itemsize
            return records.Records(zeros(count, unit), shape, sample.dtype)
    if sample.ndim or not _is_lazy(shape, sample.dtype):
        if list(order) == sorted(order):
            return _made(make(shape, *value, dtype=dtype))
        if list(order) == sorted(order, reverse=True):
            return _made(make(shape, *value, dtype=dtype, order="F"))
        return _made(make(ordered, *value, dtype=dtype).transpose(np.argsort(order)))
    scalar = sample.dtype.type(0) if make is np.empty else sample[()]
    return values.ordered(
        builders.fill(scalar, ordered, make is not np.empty or settings.verify), order
    )


@implements(np.empty, size="shape", takes_all=True)
def empty(
    shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None, like: Any = None
) -> Any:
    return _constant(np.empty, shape, dtype, order, device)


@implements(np.zeros, size="shape", takes_all=True)
def zeros(
    shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None, like: Any = None
) -> Any:
    return _constant(np.zeros, shape, dtype, order, device)


@implements(np.ones, size="shape", takes_all=True)
def ones(
    shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None, like: Any = None
) -> Any:
    return _constant(np.ones, shape, dtype, order, device)


@implements(np.full, size="shape", takes_all=True)
def full(
    shape: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "C",
    *,
    device: Any = None,
    like: Any = None,
) -> Any:
    if not isinstance(fill_value, Ours) and not np.ndim(fill_value):
        return _constant(np.full, shape, dtype, order, device, fill_value)
    fill_value = asarray(fill_value)
    result = _constant(np.empty, shape, fill_value.dtype if dtype is None else dtype, order, device)
    result[...] = fill_value
    return result


def _like(a: Any, dtype: Any, order: Any, shape: Any) -> tuple[Shape, Any, tuple[int, ...]]:
    """The shape, dtype and axis order of an array like `a`."""
    if not isinstance(a, Ours):
        a = (
            np.asanyarray(a)
            if isinstance(a, np.ndarray | list | tuple) or type(a) in NUMBERS
            else None
        )
        if not values.holdable(a):
            raise Unsupported
    shape = a.shape if shape is None else shape_of(shape)
    axes = axis_order(a, order)
    if len(axes) != len(shape):
        fortran = order in ("F", "f") or (order in ("A", "a") and is_fortran(a))
        axes = tuple(range(len(shape)))[:: -1 if fortran else 1]
    return shape, a.dtype if dtype is None else dtype, axes


@implements(np.empty_like, size="like")
def empty_like(
    prototype: Any,
    /,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    return empty(*_like(prototype, dtype, order, shape), device=device)


@implements(np.zeros_like, size="like")
def zeros_like(
    a: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    return zeros(*_like(a, dtype, order, shape), device=device)


@implements(np.ones_like, size="like")
def ones_like(
    a: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    return ones(*_like(a, dtype, order, shape), device=device)


@implements(np.full_like, size="like")
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    shape, dtype, axes = _like(a, dtype, order, shape)
    return full(shape, fill_value, dtype, axes, device=device)


def count_up(count: int, dtype: DType = INT64) -> Array:
    """`arange(count)`, lazily whatever its size."""
    if not count:
        return values.owner(builders.fill(dtype.type(0), (0,)))
    return values.owner(cast_node(builders.positions(contiguous((count,))), dtype))


def _plain(item: Any) -> Any:
    return values.read(item)[()] if isinstance(item, Ours) and not item.ndim else item


@implements(np.arange, size="range", takes_all=True)
def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = None,
    dtype: Any = None,
    *,
    device: Any = None,
    like: Any = None,
) -> Any:
    if device is not None:
        check_device(device)
    start, stop, step = map(_plain, (start, stop, step))
    given = start, stop, step
    if stop is None:
        start, stop = 0, start
    start, step = 0 if start is None else start, 1 if step is None else step
    count = 0
    if _REALS.issuperset(map(type, (start, stop, step))) and step:
        with np.errstate(all="ignore"):
            length = (stop - start) / step
        count = math.ceil(length) if 2 < length < 2**62 else 0
    if not values.is_small(count, 3):
        inferred = np.result_type(np.intp, *[np.asarray(number) for number in (start, stop, step)])
        kind = inferred if dtype is None else np.dtype(dtype)
        if kind in KERNEL_DTYPES and kind.kind in "iuf" and kind != np.float16:
            # NumPy converts the first two elements, and steps by their difference.
            head = np.empty(2, kind)
            head[0], head[1] = start, start + step
            with np.errstate(all="ignore"):
                difference = np.diff(head)
                result = count_up(count, kind)
                if head[0] != 0 or difference[0] != 1:
                    result = result * difference[0] + head[0]
                exact = np.arange(2, dtype=kind) * difference + head[:1]
            for place in range(2):
                if exact[place].tobytes() != head[place].tobytes():
                    result = choose(count_up(count) == place, head[place], result)
            return result
    if given[1] is None and given[2] is None:
        return _made(np.arange(given[0], dtype=dtype))
    return _made(np.arange(start, stop, given[2], dtype=dtype))


@implements(np.linspace, size="samples")
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    if device is not None:
        check_device(device)
    start, stop, num = _plain(start), _plain(stop), to_integer(num)
    lazy = _REALS.issuperset(map(type, (start, stop))) and not values.is_small(num, 2)
    if lazy and axis in (0, -1) and (dtype is None or np.dtype(dtype) in KERNEL_DTYPES):
        ends = np.linspace(start, stop, 2)
        first, last = ends.dtype.type(start), ends.dtype.type(stop)
        step = (last - first) / (num - 1 if endpoint else num)
        if step != 0:
            result = count_up(num, ends.dtype) * step + first
            if endpoint:
                result = choose(count_up(num) == num - 1, last, result)
            if dtype is not None:
                result = (np.floor(result) if np.dtype(dtype).kind in "iu" else result).astype(
                    dtype
                )
            return (result, step) if retstep else result
    start, stop = (values.read(end) if isinstance(end, Ours) else end for end in (start, stop))
    samples, step = np.linspace(start, stop, num, endpoint, retstep=True, dtype=dtype, axis=axis)
    return (_made(samples), step) if retstep else _made(samples)


def diagonal_numbers(rows: int, columns: int) -> Array:
    """For each element of a matrix, `rows` plus the diagonal that it is on."""
    if not rows * columns:
        return values.owner(builders.fill(INT64.type(0), (rows, columns)))
    return values.owner(builders.positions(Layout((rows, columns), (-1, 1), rows)))


@implements(np.eye, size="square", takes_all=True)
def eye(
    N: Any,
    M: Any = None,
    k: Any = 0,
    dtype: Any = float,
    order: Any = "C",
    *,
    device: Any = None,
    like: Any = None,
) -> Any:
    if device is not None:
        check_device(device)
    shape = shape_of((N, N if M is None else M))
    kind = FLOAT64 if dtype is None else np.dtype(dtype)
    if not _is_lazy(shape, kind) or 0 in shape:
        return _made(np.eye(N, M, to_integer(k), kind, order))
    return converted(diagonal_numbers(*shape) == shape[0] + to_integer(k), kind, order)
