"""Evaluating and fitting polynomials."""

from typing import Any

import numpy as np

from afjit.arrays.array import Array
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.table import implements
from afjit.ir.dtypes import FLOAT64, INT64
from afjit.kernels.updates import MAX_REGIONS
from afjit.routines import creation, exactness

__all__ = ["polyfit", "polyval", "vander"]


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    coefficients, x = as_array(p), as_array(x)
    result = creation.zeros_like(x)
    for coefficient in coefficients:
        result = result * x + coefficient
    return result


@implements(np.vander)
def vander(x: Any, N: Any = None, increasing: Any = False) -> Any:
    x = as_array(x)
    N = x.size if N is None else N
    if x.ndim != 1 or type(N) is not int or not 0 < N <= MAX_REGIONS or x.dtype.kind == "c":
        raise Unsupported
    x = x.astype(np.promote_types(x.dtype, INT64))
    if x.dtype.kind == "f" and exactness.is_required() and _may_warn(x, N - 1):
        raise Unsupported
    matrix, power = creation.empty((x.size, N), x.dtype), creation.ones(x.size, x.dtype)
    for exponent in range(N):
        matrix[:, exponent if increasing else N - 1 - exponent] = power
        if exponent < N - 1:
            power = power * x
    return matrix


def _may_warn(x: Array, exponent: int) -> bool:
    """NumPy's warnings name the `accumulate` with which it takes the powers."""
    limit = float(np.finfo(x.dtype).max) ** (1 / (exponent + 1))
    return np.geterr()["under"] != "ignore" or not abs(x).max() < limit


@implements(np.polyfit, "library")
def polyfit(
    x: Any,
    y: Any,
    deg: Any,
    rcond: Any = None,
    full: Any = False,
    w: Any = None,
    cov: Any = False,
) -> Any:
    x, y = as_array(x), as_array(y)
    plain = rcond is w is None and not (full or cov) and type(deg) is int and 0 <= deg < MAX_REGIONS
    if not plain or x.dtype != FLOAT64 or y.dtype != FLOAT64 or not x.shape == y.shape == (x.size,):
        raise Unsupported
    # As in NumPy, this turns -0.0 into 0.0.
    x, y = x + 0.0, y + 0.0
    powers = vander(x, deg + 1)
    norms = np.sqrt((powers * powers).sum(0))
    fit, _, rank, _ = np.linalg.lstsq(powers / norms, y, x.size * np.finfo(FLOAT64).eps)
    if rank <= deg:
        # For NumPy's warning.
        raise Unsupported
    return fit / norms
