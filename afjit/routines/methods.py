"""The methods and attributes of `numpy.ndarray` that are no function of the same name."""

from typing import Any

import numpy as np

from afjit.arrays import apply, crossing, fallback, values
from afjit.arrays.array import Array
from afjit.arrays.table import implements
from afjit.ir.dtypes import KERNEL_DTYPES
from afjit.routines import creation, ufuncs, views
from afjit.routines.flags import Flags
from afjit.routines.flat import Flat


def _method(name: str, how: str = "fused", size: str = "largest") -> Any:
    return implements(name, how, size, takes_all=True)


def _in_place(name: str, library: bool) -> None:
    def method(array: Array, *args: Any, **kwargs: Any) -> Any:
        function = getattr(np.ndarray, name)
        return fallback.run(function, (array, *args), kwargs, [array], library, name)

    _method(name)(method)


def _reading(name: str) -> None:
    """A method that takes the elements out of afjit, as `tolist` does."""
    _method(name)(lambda array, *args, **kwargs: getattr(values.read(array), name)(*args, **kwargs))


for _name in ("partition", "put", "setfield", "sort"):
    _in_place(_name, library=_name in ("partition", "sort"))
for _name in ("tobytes", "tofile", "dump", "dumps"):
    _reading(_name)


def _on_host(array: Array, name: str, args: Any, writes: bool, library: bool = False) -> Any:
    def method(host: Any, *args: Any) -> Any:
        return getattr(host, name)(*args)

    return fallback.run(method, (array, *args), {}, [array] if writes else (), library, name)


@_method("__new__")
def _new(shape: Any, dtype: Any = float, *args: Any, **kwargs: Any) -> Any:
    if args or kwargs:
        return fallback.run(np.ndarray, (shape, dtype, *args), kwargs)
    return creation.empty(shape, dtype)


@_method("__imatmul__")
def _multiply_in_place(array: Array, other: Any) -> Any:
    result = array.__matmul__(other)
    if result is NotImplemented:
        return result
    fits = np.ndim(other) > 1 and result.shape == array.shape
    if not fits or not np.can_cast(result.dtype, array.dtype, "same_kind"):
        return _on_host(array, "__imatmul__", (other,), True, library=True)
    array[...] = result
    return array


@_method("byteswap")
def _byteswap(array: Array, inplace: bool = False) -> Any:
    return _on_host(array, "byteswap", (inplace,), inplace)


@_method("getfield", "view")
def _getfield(array: Array, dtype: Any, offset: Any = 0) -> Any:
    return _on_host(array, "getfield", (dtype, offset), False)


@_method("choose")
def _choose(array: Array, *choices: Any, out: Any = None, mode: Any = "raise") -> Any:
    return np.choose(array, choices[0] if len(choices) == 1 else choices, out, mode)


@_method("compress")
def _compress(array: Array, condition: Any, axis: Any = None, out: Any = None) -> Any:
    return np.compress(condition, array, axis, out)


@_method("clip", size="broadcast")
def _clip(array: Array, min: Any = None, max: Any = None, out: Any = None, **kwargs: Any) -> Any:
    return ufuncs.clip(array, min, max, out, **kwargs)


def _conjugate(array: Array, out: Any = None, /) -> Any:
    real = out is None and array.dtype.kind != "c"
    return array if real else apply.ufunc(np.conjugate)(array, out=out)


_method("conj")(_conjugate)
_method("conjugate")(_conjugate)


@_method("copy")
def _copy(array: Array, order: Any = "C") -> Any:
    return views.converted(array, array.dtype, order or "C")


@_method("flatten")
def _flatten(array: Array, order: Any = "C") -> Any:
    return array.ravel(order).copy()


@_method("fill")
def _fill(array: Array, value: Any) -> None:
    if np.ndim(value):
        raise ValueError("setting an array element with a sequence.")
    array[...] = value


@_method("view", "view", "unknown")
def _view(array: Array, dtype: Any = None, type: Any = None) -> Any:
    if isinstance(dtype, _CLASS) and (issubclass(dtype, np.ndarray) or dtype is Array):
        dtype, type = None, dtype
    if type is not None and type is not Array:
        return crossing.lend(array).view(array.dtype if dtype is None else dtype, type)
    return views.reinterpret(array, array.dtype if dtype is None else np.dtype(dtype))


_CLASS = type


@_method("reshape", "view")
def _reshape(array: Array, *shape: Any, **kwargs: Any) -> Any:
    if not shape:
        raise TypeError("reshape() takes exactly 1 argument (0 given)")
    return views.reshape.implementation(array, shape[0] if len(shape) == 1 else shape, **kwargs)


@_method("transpose", "view")
def _transpose(array: Array, *axes: Any) -> Any:
    return views.transpose.implementation(array, axes[0] if len(axes) == 1 else axes or None)


@_method("get mT")
def _matrix_transpose(array: Array) -> Any:
    rank = array.ndim
    if rank < 2:
        raise ValueError("matrix transpose with ndim < 2 is undefined")
    return views.permuted(array, [*range(rank - 2), rank - 1, rank - 2])


_method("get real")(views.real.implementation)
_method("get imag")(views.imag.implementation)
_method("get flat")(Flat)


@_method("set real")
def _set_real(array: Any, value: Any) -> None:
    array.real[...] = value


@_method("set imag")
def _set_imag(array: Any, value: Any) -> None:
    if array.dtype.kind != "c":
        raise TypeError("array does not have imaginary part to set")
    array.imag[...] = value


@_method("set flat")
def _set_flat(array: Any, value: Any) -> None:
    array.flat[:] = value


@_method("get flags")
def _flags(array: Array) -> Any:
    host = values.host_of(array)
    return Flags(array) if host is None else host.flags


@_method("setflags", size="unknown")
def _setflags(array: Any, write: Any = None, align: Any = None, uic: Any = None) -> None:
    if uic:
        raise ValueError("cannot set WRITEBACKIFCOPY flag to True")
    if write is not None:
        array.flags.writeable = bool(write)


@_method("set shape")
def _set_shape(array: Array, shape: Any) -> None:
    if not values.is_mutable(array):
        raise AttributeError("attribute 'shape' of a scalar is not writable")
    view = array.reshape(shape)
    if values.owner_of(view) is not values.owner_of(array):
        raise AttributeError(
            "Incompatible shape for in-place modification. "
            "Use `.reshape()` to make a copy with the desired shape."
        )
    values.become(array, view)


@_method("set dtype")
def _set_dtype(array: Array, dtype: Any) -> None:
    if not values.is_mutable(array):
        raise AttributeError("attribute 'dtype' of a scalar is not writable")
    if np.dtype(dtype) not in KERNEL_DTYPES:
        raise TypeError(
            f"An afjit array cannot hold {np.dtype(dtype)}. Use `array.view(dtype)`, which gives "
            "a NumPy array over the same memory."
        )
    values.become(array, array.view(dtype))


@_method("resize", size="unknown")
def _resize(array: Any, *shape: Any, refcheck: bool = True) -> None:
    if not values.is_mutable(array) or shape in ((), (None,)):
        return
    if not array.flags.forc:
        raise ValueError("resize only works on single-segment arrays")
    resized = values.read(array).copy("A")
    resized.resize(*shape, refcheck=False)
    if resized.size == array.size:
        # The memory stays, and so do the views of it.
        values.become(array, array.reshape(resized.shape, order="F" if array.flags.fnc else "C"))
    elif array.base is not None:
        raise ValueError("cannot resize this array: it does not own its data")
    elif refcheck and values.has_views(array):
        raise ValueError(
            "cannot resize an array that another array is a view of. "
            "Use the resize function, or refcheck=False."
        )
    else:
        values.become(array, values.take(resized, fresh=True))
