"""What NumPy, pandas and the array API standard ask of an array."""

from typing import Any

import numpy as np

from afjit.arrays import arguments, crossing, devices, values
from afjit.arrays.array import Array, Ours, leave_other_types_to
from afjit.arrays.table import implements, routine
from afjit.interop import operators, standard

leave_other_types_to(operators.operate)


@implements("__array_function__")
def _dispatch(array: Array, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    for kind in types:
        if kind is not Array and not issubclass(kind, (Ours, np.ndarray)):
            return NotImplemented
    entry = routine(function)
    if entry.numpy is function or (args and args[0] is array):
        return entry(*args, **kwargs)
    # NumPy may have found an array where the routine does not look, as in a deque. Calling the
    # public function again would then come back here for ever.
    if any(isinstance(x, Ours) for x in arguments.arrays_in((args, tuple(kwargs.values())), [])):
        return entry(*args, **kwargs)
    return entry.in_numpy(args, kwargs, entry.numpy)


@implements("get __array_interface__")
def _interface(array: Array) -> dict[str, Any]:
    host = crossing.share(array)
    # With no strides, Pillow would ask for a buffer.
    return host.__array_interface__ | {"strides": host.strides, "__ref": host}


@implements("__array_wrap__")
def _wrap(array: Array, result: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
    return result[()] if return_scalar else result


implements("get data")(lambda array: crossing.lend(array).data)
implements("get ctypes")(lambda array: crossing.share(array).ctypes)
# Otherwise `bytes` would iterate, and make one byte of each integer.
implements("__bytes__")(lambda array: bytes(crossing.snapshot(array)))


@implements("get _typ")
def _pandas_kind(array: Array) -> str:
    """pandas knows an array by its class or by this. It would index by a mask's False and True, and
    keep an array with no axes as an object."""
    if not values.is_mutable(array) or array.ndim > (array.dtype.kind == "b"):
        raise AttributeError("_typ")
    return "npy_extension"


@implements("get to_numpy")
def _to_numpy(array: Array) -> Any:
    """How libraries ask a container for its ndarray. Without it, some read element by element."""
    if not values.is_mutable(array):
        raise AttributeError("A scalar has no attribute 'to_numpy'")
    return lambda dtype=None, copy=False: (np.array if copy else np.asarray)(array, dtype)


@implements("__array_namespace__")
def _namespace(array: Array, /, *, api_version: str | None = None) -> Any:
    return standard.namespace(api_version)


implements("get device")(lambda array: devices.device_name())


@implements("to_device", size="unknown", takes_all=True)
def _to_device(array: Array, device: Any, /, *, stream: Any = None) -> Array:
    if stream is not None:
        raise ValueError("The stream argument in to_device() is not supported")
    devices.check_device(device)
    return array
