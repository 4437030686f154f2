"""NumPy forms of the ops that are not NumPy ufuncs. Kernels must agree with these."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

#: gammaln(2 + t) / (t (t + 1)) for |t| <= 1, highest power first: `mpmath.chebyfit` with 28 terms.
GAMMALN_NEAR_2 = (
    -7.639292345836201e-10, 1.5746606982777302e-09, 2.0986002157033107e-09,
    -4.312495770350818e-09, -7.842557720538356e-09, 1.6194359237484174e-08,
    -2.7296358592514825e-09, 5.910565853507869e-09, -4.9827532071170234e-08,
    1.042041826608264e-07, -1.878442644643758e-07, 3.958940459367468e-07,
    -8.54560908975883e-07, 1.8113906873056685e-06, -3.846858091533014e-06,
    8.221234475942905e-06, -1.7661767658452517e-05, 3.816907658276081e-05,
    -8.309511477709561e-05, 0.0001825526153982638, -0.0004057073983775151,
    0.0009153769240386907, -0.0021081308339216706, 0.004998641164627129,
    -0.012384192193371805, 0.03296500062115691, -0.10031730167435392,
    0.42278433509846713,
)  # fmt: skip
#: Stirling's series in 1 / x**2, highest power first: B(2n) / (2n (2n - 1)).
STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


def _at_least(dtype: type[np.floating]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compute in `dtype` or wider, and round to the operands' type once, at the end."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        def widened(*operands: Any) -> Any:
            own = np.result_type(*operands)
            wide = np.promote_types(own, dtype)
            result = function(*(np.asarray(operand, wide) for operand in operands))
            return result.astype(own, copy=False)

        return widened

    return decorate


erf = _at_least(np.float64)(np.vectorize(math.erf, otypes=[np.float64]))
erfc = _at_least(np.float64)(np.vectorize(math.erfc, otypes=[np.float64]))


def _gammaln_of_negative(x: float) -> float:
    try:
        return x if x == -math.inf else math.lgamma(x)
    except ValueError:  # a pole
        return math.inf


@_at_least(np.float64)
def gammaln(x: Any) -> Any:
    # math.lgamma loses its relative accuracy near the zeros at 1 and 2, so these are factored
    # out. Below 8, gamma(x + 1) = x gamma(x) brings the argument to them.
    reduced, product = x, np.ones_like(x)
    for _ in range(5):
        product = product * np.where(reduced > 3, reduced - 1, 1)
        reduced = reduced - (reduced > 3)
    past_1, past_2 = np.where(x < 1, x, reduced - 1), np.where(x < 1, x - 1, reduced - 2)
    near = past_1 * past_2 * np.polyval(GAMMALN_NEAR_2, past_2)
    near = near + np.where(x < 1, -np.log(x), np.log(product))
    tail = (math.log(2 * math.pi) - 1) / 2 + np.polyval(STIRLING, 1 / (x * x)) / x
    result = np.where(x < 8, near, (x - 0.5) * (np.log(x) - 1) + tail)
    result[x < 0] = [_gammaln_of_negative(value) for value in x[x < 0]]
    return result


@_at_least(np.float32)
def expit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


@_at_least(np.float32)
def logit(x: Any) -> Any:
    # Near one half the plain quotient loses the digits of the small result.
    s = 2 * (x - 0.5)
    return np.where((x < 0.3) | (x > 0.65), np.log(x / (1 - x)), np.log1p(s) - np.log1p(-s))


@_at_least(np.float32)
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
        largest = np.finfo(dtype).max
        return np.clip(x.astype(dtype), -largest, largest)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if x.dtype.kind != "f":
        own = np.iinfo(np.uint8 if x.dtype.kind == "b" else x.dtype)
        wide = x.astype(own.dtype)
        return np.clip(wide, max(low, own.min), min(high, own.max)).astype(dtype)
    wide = x.astype(np.float64)
    below, above = wide <= float(low), wide >= float(high)
    inside = np.where(below | above | np.isnan(wide), 0, wide).astype(dtype)
    return np.where(below, dtype.type(low), np.where(above, dtype.type(high), inside))
