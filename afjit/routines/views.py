"""Views, which cost no kernel, and the copies and conversions that go with them."""

from collections.abc import Callable, Sequence
from math import prod
from operator import index as to_integer
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from afjit.arrays import crossing, fallback, values
from afjit.arrays.array import Array
from afjit.arrays.fallback import as_array, as_viewed
from afjit.arrays.maps import runs_on_host
from afjit.arrays.table import implements
from afjit.arrays.writes import warn_if_imaginary_is_lost
from afjit.host import native
from afjit.ir import builders
from afjit.ir.builders import cast_node
from afjit.ir.dtypes import KERNEL_DTYPES, DType, Shape, component
from afjit.ir.layout import Layout, memory_order
from afjit.ir.ops import OPS
from afjit.ir.sites import must_check


def axis_of(axis: Any, ndim: int) -> int:
    axis = to_integer(axis)
    if not -ndim <= axis < ndim:
        raise np.exceptions.AxisError(axis, ndim)
    return axis % ndim


def axes_of(axes: Any, ndim: int) -> tuple[int, ...]:
    """An axis, several, or None for all."""
    if axes is None:
        return tuple(range(ndim))
    if type(axes) is int:
        return (axis_of(axes, ndim),)
    result = tuple([axis_of(axis, ndim) for axis in (axes if np.iterable(axes) else [axes])])
    if len(set(result)) < len(result):
        raise ValueError("repeated axis")
    return result


def shape_of(shape: Any) -> Shape:
    if type(shape) is int or not np.iterable(shape):
        return (to_integer(shape),)
    return tuple(map(to_integer, shape))


def restride(array: Array, change: Callable[[Layout], Layout], locked: bool = False) -> Array:
    """The view whose layout is `change` of the array's own. `change` works in any unit."""
    if values.storage_of(array) is not None:
        return values.view_of(array, change(values.layout_of(array)), array.dtype, locked)
    host = values.host_of(array)
    shape, strides, offset = change(Layout(host.shape, host.strides))
    if offset:
        host = as_strided(host, (2,), (offset,))[1:]
    writeable = host.flags.writeable and not locked
    return values.viewing(array, as_strided(host, shape, strides, writeable=writeable))


def permuted(array: Array, axes: Sequence[int]) -> Array:
    if values.storage_of(array) is None:
        return values.viewing(array, values.host_of(array).transpose(axes))
    return values.view_of(array, values.layout_of(array).transposed(axes), array.dtype)


@implements(np.transpose, "view")
def transpose(a: Any, axes: Any = None) -> Any:
    a = as_viewed(a)
    order = range(a.ndim)[::-1] if axes is None else axes_of(axes, a.ndim)
    if len(order) != a.ndim:
        raise ValueError("axes don't match array")
    return permuted(a, order)


def _full_shape(shape: Any, size: int) -> Shape:
    shape = shape_of(shape)
    unknown = [axis for axis, extent in enumerate(shape) if extent < 0]
    if len(unknown) > 1:
        raise ValueError("can only specify one unknown dimension")
    known = prod(extent for extent in shape if extent >= 0)
    if (not known or size % known) if unknown else known != size:
        raise ValueError(f"cannot reshape array of size {size} into shape {shape}")
    if len(shape) > 64:
        raise ValueError(f"maximum supported dimension for an ndarray is 64, found {len(shape)}")
    return tuple([size // known if extent < 0 else extent for extent in shape])


def is_fortran(array: Any) -> bool:
    """Whether order "A" means "F" for this array."""
    return array.flags.fnc


def axis_order(array: Any, order: Any) -> tuple[int, ...]:
    """The axes from slowest to fastest for a copy of `array` in order "C", "F", "A" or "K"."""
    letter = order.upper() if isinstance(order, str) else order
    if letter == "F" or (letter == "A" and is_fortran(array)):
        return tuple(range(array.ndim))[::-1]
    if letter in ("C", "A"):
        return tuple(range(array.ndim))
    if letter in ("K", None):
        return values.order_of(array)
    raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")


@implements(np.reshape, "view")
def reshape(a: Any, /, shape: Any, order: Any = "C", *, copy: bool | None = None) -> Any:
    a = as_viewed(a)
    shape = _full_shape(shape, a.size)
    if order not in ("C", None):
        if order in ("K", "k"):
            raise ValueError("order 'K' is not permitted for reshaping")
        if order in ("F", "f") or axis_order(a, order) != tuple(range(a.ndim)):
            return transpose(reshape(transpose(a), shape[::-1], copy=copy))
    if (host := values.host_of(a)) is not None and not copy:
        result = host.reshape(shape)
        if np.may_share_memory(result, host) or not a.size:
            return values.viewing(a, result)
    elif not copy and (layout := values.layout_of(a).reshaped(shape)) is not None:
        return values.view_of(a, layout, a.dtype)
    if copy is False:
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    return reshape(converted(a, a.dtype, "C"), shape)


@implements(np.ravel, "view")
def ravel(a: Any, order: Any = "C") -> Any:
    a = as_viewed(a)
    if order in ("K", "k"):
        # Unlike a copy, this leaves a broadcast axis where it is.
        a = permuted(a, memory_order(a.ndim, values.strided(a)))
    else:
        a = permuted(a, axis_order(a, order or "C"))
    return reshape(a if a.flags.c_contiguous else converted(a, a.dtype, "C"), -1)


@implements(np.broadcast_to, "view")
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Any:
    array = as_viewed(array)
    shape = np.broadcast_to(np.broadcast_to(False, array.shape), shape_of(shape)).shape
    return restride(array, lambda layout: layout.broadcast(shape), locked=True)


def _component(array: Array, imaginary: int) -> Array:
    if (host := values.host_of(array)) is not None:
        return values.viewing(array, host.imag if imaginary else host.real)
    shape, strides, offset = values.layout_of(array)
    layout = Layout(shape, tuple([2 * stride for stride in strides]), 2 * offset + imaginary)
    result = values.view_of(array, layout, component(array.dtype))
    return result if type(array) is Array else values.result_of(values.node_of(result))


@implements(np.real, "view")
def real(val: Any) -> Any:
    if native.is_number(val):
        return val.real
    val = as_viewed(val)
    return _component(val, 0) if val.dtype.kind == "c" else val


@implements(np.imag, "view")
def imag(val: Any) -> Any:
    if native.is_number(val):
        return val.imag
    val = as_viewed(val)
    if val.dtype.kind == "c":
        return _component(val, 1)
    order = axis_order(val, "A")
    wrap = values.ordered if values.is_mutable(val) else values.result_of
    zeros = wrap(builders.fill(val.dtype.type(0), tuple([val.shape[n] for n in order])), order)
    values.lock_writes(zeros, values.is_mutable(val))
    return zeros


def reinterpret(array: Array, dtype: DType) -> Any:
    """`array.view(dtype)`."""
    if dtype in KERNEL_DTYPES and values.storage_of(array) is not None:
        old, new = array.itemsize, dtype.itemsize
        shape, strides, offset = layout = values.layout_of(array)
        if old == new:
            return values.view_of(array, layout, dtype)
        apart = shape and strides[-1] != 1 and shape[-1] != 1 and array.size
        if not shape or apart or shape[-1] * old % new:
            raise ValueError(
                f"To view {array.dtype} as {dtype}, the last axis must be contiguous, and its "
                f"size in bytes a multiple of {new}."
            )
        if not any(count * old % new for count in (offset, *strides[:-1])):
            shape = (*shape[:-1], shape[-1] * old // new)
            strides = (*[stride * old // new for stride in strides[:-1]], 1)
            return values.view_of(array, Layout(shape, strides, offset * old // new), dtype)
    if dtype not in KERNEL_DTYPES:
        return crossing.lend(array).view(dtype)
    host = values.host_of(array)
    if host is None:
        return values.over(crossing.lend(array).view(dtype))
    return crossing.cut(array, host.view(dtype))


def converted(array: Array, dtype: DType, order: Any, op: str = "cast") -> Array:
    """A new array of `dtype`. A plain copy costs nothing until one of the two is written."""
    warn_if_imaginary_is_lost(array.dtype, dtype)
    axes = axis_order(array, order)
    if runs_on_host([array], array.size):
        host = values.read(array)
        if op != "cast":
            host = OPS[op].host(host, dtype)  # type: ignore[misc]
        lossy = host.dtype.kind == "c" and dtype.kind not in "cb"
        return values.hosted((host.real if lossy else host).astype(dtype, order or "K"))
    # Borrowed memory is copied now: a copy must not follow its lender.
    source = array if values.storage_of(array) is not None else values.host_of(array)
    own = None if axes == tuple(range(len(axes))) else axes
    return values.ordered(cast_node(values.node_of(source, own), dtype, op), own)


@implements(np.copy)
def copy(a: Any, order: Any = "K", subok: bool = False) -> Any:
    a = as_array(a)
    return converted(a, a.dtype, order)


@implements("astype", takes_all=True)
def astype(
    array: Array,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool | None = True,
    *,
    saturate: bool = False,
) -> Any:
    """As `numpy.ndarray.astype`. `saturate` clamps to the range of `dtype`; NaN gives 0."""
    dtype = np.dtype(dtype)
    if saturate and (
        array.dtype.kind == "c" or dtype.kind not in "iuf" or dtype not in KERNEL_DTYPES
    ):
        raise TypeError(f"saturate=True converts real numbers, not {array.dtype} to {dtype}.")
    checked = dtype != array.dtype and not saturate and must_check()
    if dtype not in KERNEL_DTYPES or casting == "same_value" or checked:
        return fallback.run(np.ndarray.astype, (array, dtype, order, casting), {})
    if casting != "unsafe":
        np.empty(0, array.dtype).astype(dtype, casting=casting)
    if not copy and dtype == array.dtype and (order in ("K", "A") or array.flags[order.upper()]):
        return array
    return converted(array, dtype, order, "saturate" if saturate else "cast")
