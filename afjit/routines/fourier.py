"""NumPy's Fourier transforms: its own loops, with the lines of an array shared among the cores."""

from functools import lru_cache
from inspect import signature
from typing import Any

import numpy as np

from afjit.arrays import crossing, values
from afjit.arrays.array import Array
from afjit.arrays.fallback import Unsupported
from afjit.arrays.table import implements
from afjit.base.counters import totals
from afjit.base.observers import observed
from afjit.base.threads import cores_of_late, lock
from afjit.interpreter import blocks
from afjit.ir.dtypes import DType
from afjit.routines.concatenation import resized
from afjit.routines.lines import can_share

_LOOPS = getattr(np.fft, "_pocketfft_umath", None)
_NORMS = (None, "backward", "ortho", "forward")


@lru_cache(maxsize=256)
def _recipe(kind: str, dtype: DType, n: int, norm: Any) -> tuple[Any, ...]:
    """NumPy's ufunc for a transform, its types, its scale, and the result's length and type."""
    real = np.finfo(np.result_type(dtype, 1.0)).dtype
    scale: Any = 1
    if norm == "ortho" or (norm == "forward") != kind.startswith("i"):
        scale = np.reciprocal(np.sqrt(n, dtype=real) if norm == "ortho" else n, dtype=real)
    ufunc = getattr(_LOOPS, f"rfft_n_{'odd' if n % 2 else 'even'}" if kind == "rfft" else kind)
    result = real if kind == "irfft" else np.result_type(dtype, 1j)
    types = ufunc.resolve_dtypes((dtype, getattr(scale, "dtype", int), result))
    return ufunc, types, np.array(scale, types[1]), n // 2 + 1 if kind == "rfft" else n, result


def _along(x: Array, ours: bool, kind: str, axis: int, n: Any, norm: Any) -> Array:
    """One transform. If `x` is `ours`, nobody else sees it, and it may be overwritten."""
    if n is None:
        n = 2 * (x.shape[axis] - 1) if kind == "irfft" else x.shape[axis]
    ufunc, (given, _, made), scale, length, dtype = _recipe(kind, x.dtype, n, norm)
    if x.dtype != given:
        x, ours = x.astype(given, "C"), True
    shape = resized(x.shape, axis, length)
    if ours and shape == x.shape and given == made:
        source = target = values.writable(x)
    else:
        source, (x, target) = crossing.snapshot(x), values.blank(shape, made)
    if not blocks.each_line(ufunc, source, scale, target, axis, cores_of_late()):
        raise Unsupported
    return x if made == dtype else x.astype(dtype)


def _transformed(name: str, a: Array, kind: str, axes: list[int], n: Any, norm: Any) -> Array:
    """The transforms along one axis that make up one along several, in NumPy's order."""
    passes = [(kind.replace("r", ""), axis, None) for axis in axes[:-1]] + [(kind, axes[-1], n)]
    x = a if values.strided(a).is_linear() else a.copy("C")
    with observed("library", name), lock:
        for each, axis, length in passes if kind == "irfft" else passes[::-1]:
            x = _along(x, x is not a, each, axis % a.ndim, length, norm)
    totals.library_calls[name] += 1
    return x


def _register(kind: str, suffix: str) -> None:
    original = getattr(np.fft, kind + suffix)
    name, parameters = f"fft.{kind}{suffix}", signature(original)
    defaults = {key: each.default for key, each in parameters.parameters.items()}

    def transform(*args: Any, **kwargs: Any) -> Any:
        if not (_LOOPS and args and can_share(args[0], ())):
            raise Unsupported
        a, given = args[0], defaults
        if kwargs or len(args) > 1:
            given = defaults | parameters.bind(*args, **kwargs).arguments
        axes, n = given["axes"] if suffix else [given["axis"]], given.get("n")
        axes = range(a.ndim) if suffix and axes is None else axes
        plain = given.get("s") is None is given["out"] and given["norm"] in _NORMS
        plain &= n is None or (type(n) is int and n > 0)
        plain &= a.dtype != np.float16 and (kind != "rfft" or a.dtype.kind != "c")
        if not plain or type(axes) is int or not len(axes) or not can_share(a, axes):
            raise Unsupported
        if len({axis % a.ndim for axis in axes}) < len(axes):
            raise Unsupported
        return _transformed(name, a, kind, list(axes), n, given["norm"])

    implements(original, "library", takes_all=True)(transform)


for _kind in ("fft", "ifft", "rfft", "irfft"):
    for _suffix in ("", "2", "n"):
        _register(_kind, _suffix)
