"""NumPy forms of the ops that are not NumPy ufuncs. Kernels must agree with these."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np


def _each(function: Callable[[float], float]) -> Callable[[Any], Any]:
    return lambda x: np.vectorize(function, otypes=[np.float64])(x).astype(x.dtype)


def _gammaln(x: float) -> float:
    try:
        return x if x == -math.inf else math.lgamma(x)
    except (ValueError, OverflowError):  # a pole, or past the largest double
        return math.inf


erf = _each(math.erf)
erfc = _each(math.erfc)
gammaln = _each(_gammaln)


def expit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def logit(x: Any) -> Any:
    # Near one half the plain quotient loses the digits of the small result.
    s = 2 * (x - 0.5)
    return np.where((x < 0.3) | (x > 0.65), np.log(x / (1 - x)), np.log1p(s) - np.log1p(-s))


def xlogy(x: Any, y: Any) -> Any:
    return np.where((x == 0) & ~np.isnan(y), 0, x * np.log(y))


def log_nz(x: Any) -> Any:
    return np.where(x == 0, 0, np.log(x))


def make_complex(real: Any, imag: Any) -> Any:
    real, imag = np.broadcast_arrays(real, imag)
    result = real.astype(f"c{2 * real.dtype.itemsize}")
    result.imag = imag
    return result


def saturate(x: Any, dtype: np.dtype[Any]) -> Any:
    """Convert a real `x`, clamping to the range of `dtype`. NaN becomes 0 in an integer type."""
    if dtype.kind == "f":
        largest = np.float64(np.finfo(dtype).max)
        return np.clip(x.astype(np.float64), -largest, largest).astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if x.dtype.kind != "f":
        own = np.iinfo(np.uint8 if x.dtype.kind == "b" else x.dtype)
        wide = x.astype(own.dtype)
        return np.clip(wide, max(low, own.min), min(high, own.max)).astype(dtype)
    wide = x.astype(np.float64)
    below, above = wide <= float(low), wide >= float(high)
    inside = np.where(below | above | np.isnan(wide), 0, wide).astype(dtype)
    return np.where(below, dtype.type(low), np.where(above, dtype.type(high), inside))
