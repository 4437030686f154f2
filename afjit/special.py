"""Special functions that fuse, under SciPy's names and with its rules for types."""

from typing import Any

import numpy as np

from afjit.arrays import maps
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.maps import choose
from afjit.ir.dtypes import FLOAT32, FLOAT64, NUMBERS, WEAK
from afjit.ir.ops import OPS, signature
from afjit.routines import reductions, ufunc_names as u, ufuncs
from afjit.routines.creation import asarray
from afjit.routines.ufuncs import where

__all__ = [
    "erf",
    "erfc",
    "expit",
    "gammaln",
    "log_nz",
    "log_softmax",
    "logit",
    "logsumexp",
    "softmax",
    "sprop",
    "xlogy",
]


def _numbers(name: str, item: Any) -> Any:
    try:
        return as_array(item)
    except Unsupported:
        if not isinstance(item, np.ndarray) and not isinstance(item := asarray(item), np.ndarray):
            return item
    raise TypeError(
        f"afjit.special.{name} takes plain arrays of numbers, not {type(item).__name__} of "
        f"{item.dtype}. Convert it, or use scipy.special."
    )


def _deliver(result: Any, out: Any) -> Any:
    return result if out is None else ufuncs.call(np.positive, (result,), {"out": out})


def _maps_itself(x: Any, out: Any) -> bool:
    """Whether `x` is a lazy type, such as a sparse array, that maps a function its own way."""
    return out is None and hasattr(type(x), "_elementwise")


def _apply(name: str, out: Any, *items: Any) -> Any:
    if len(items) == 1 and _maps_itself(items[0], out):
        return items[0]._elementwise(globals()[name])
    operands = [_numbers(name, item) for item in items]
    if any(x.dtype.kind == "c" for x in operands):
        raise TypeError(f"afjit.special.{name} takes real numbers only.")
    dtype = FLOAT32 if all(x.dtype == FLOAT32 for x in operands) else FLOAT64
    # A number is an argument of the kernel, and needs no memory.
    operands = [dtype.type(i) if type(i) in NUMBERS else x for i, x in zip(items, operands)]
    # SciPy's functions give no floating-point warnings.
    with np.errstate(all="ignore"):
        result = maps.compute(signature(OPS[name], (dtype,) * len(items), dtype), operands)
    return _deliver(result, out)


def erf(x: Any, /, out: Any = None) -> Any:
    """The error function."""
    return _apply("erf", out, x)


def erfc(x: Any, /, out: Any = None) -> Any:
    """`1 - erf(x)`, accurate for large `x` too."""
    return _apply("erfc", out, x)


def gammaln(x: Any, /, out: Any = None) -> Any:
    """The logarithm of the gamma function's absolute value."""
    return _apply("gammaln", out, x)


def expit(x: Any, /, out: Any = None) -> Any:
    """The logistic function, `1 / (1 + exp(-x))`."""
    return _apply("expit", out, x)


def logit(x: Any, /, out: Any = None) -> Any:
    """`log(x / (1 - x))`, the inverse of `expit`."""
    return _apply("logit", out, x)


def xlogy(x: Any, y: Any, /, out: Any = None) -> Any:
    """`x * log(y)`, but 0 where `x` is 0 and `y` is not NaN."""
    return _apply("xlogy", out, x, y)


def log_nz(x: Any, /, out: Any = None) -> Any:
    """`log(x)`, but 0 where `x` is 0, so that sparse data stays sparse."""
    return _apply("log_nz", out, x)


def sprop(x: Any, /, out: Any = None) -> Any:
    """The sample proportion, `x * (1 - x)`: the derivative of `expit`, given its value."""
    if _maps_itself(x, out):
        return x._elementwise(sprop)
    x = _numbers("sprop", x)
    return _deliver(x * (1 - x), out)


def softmax(x: Any, axis: Any = None) -> Any:
    """`exp(x) / sum(exp(x), axis)`, without overflow."""
    x = _numbers("softmax", x)
    weights = u.exp(x - reductions.max(x, axis, keepdims=True))
    return weights / reductions.sum(weights, axis, keepdims=True)


def log_softmax(x: Any, axis: Any = None) -> Any:
    """`log(softmax(x, axis))`, accurate where that underflows."""
    x = _numbers("log_softmax", x)
    top = reductions.max(x, axis, keepdims=True)
    shifted = x - choose(u.isfinite(top), top, top.dtype.type(0))
    with np.errstate(divide="ignore"):
        return shifted - u.log(reductions.sum(u.exp(shifted), axis, keepdims=True))


def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    """`log(sum(b * exp(a), axis))`, without overflow.

    With `return_sign`, the logarithm of the sum's magnitude, and the sum's sign.
    """
    arrays = [_numbers("logsumexp", item) for item in ((a,) if b is None else (a, b))]
    weak = [item if type(item) in WEAK else x.dtype for item, x in zip((a, b), arrays)]
    dtype = np.result_type(*weak, 1.0)
    a, *weights = [x.astype(dtype, copy=False) for x in arrays]
    if weights:
        a = where(weights[0] == 0, -np.inf, a)
    if not a.ndim:
        a = a[None]
    with np.errstate(all="ignore"):
        result, sign = _log_of_sum(a, axis, weights[0] if weights else None)
        if not return_sign and dtype.kind == "c":
            result = result + u.log(sign)
        elif not return_sign and weights:
            result = choose(sign < 0, dtype.type(np.nan), result)
    if not keepdims:
        result, sign = (np.squeeze(x, axis)[()] for x in (result, sign))
    return (result, sign) if return_sign else result


def _log_of_sum(a: Any, axis: Any, weights: Any) -> tuple[Any, Any]:
    """The logarithm of the magnitude of `sum(weights * exp(a))`, and its sign, with axes kept."""
    zero, one = a.dtype.type(0), a.dtype.type(1)
    top = reductions.max(a.real, axis, keepdims=True, initial=-np.inf)
    # The largest terms are kept apart, so that the digits of much smaller ones are not lost.
    at_top, terms = a == top, u.exp(a - top)
    largest = choose(at_top, one if weights is None else weights, zero)
    others = choose(at_top, zero, terms if weights is None else terms * weights)
    head, tail = (reductions.sum(x, axis, keepdims=True) for x in (largest, others))
    total, ratio = head + tail, tail / head
    magnitude = u.log(abs(total))
    if a.dtype.kind != "c":
        magnitude = choose(abs(ratio) < 0.5, u.log1p(ratio) + u.log(abs(head)), magnitude)
    return magnitude + top, choose(top == -np.inf, zero, u.sign(total))
