"""Each micro-benchmark as a parallel Numba loop into a preallocated output, under the same name."""

import math
from typing import Any

import numpy as np
from numba import get_num_threads, njit, prange

from bench.kernels import LONG_FORMULA

_scalar = njit(error_model="numpy", inline="always")
_loop = njit(parallel=True, error_model="numpy")
# A sum vectorises only if it may be reordered, and a maximum only if NaN may be ignored.
_reduction = njit(parallel=True, error_model="numpy", fastmath=True)


@_loop
def multiply_add(out: Any, a: Any, b: Any, c: Any) -> None:
    for i in prange(out.size):
        out[i] = a[i] * b[i] + c[i]


@_loop
def polynomial(out: Any, a: Any) -> None:
    for i in prange(out.size):
        x = a[i]
        out[i] = ((((0.3 * x - 1.1) * x + 0.7) * x - 2.3) * x + 1.9) * x + 0.4


@_loop
def haversine(out: Any, a: Any, b: Any, c: Any, d: Any) -> None:
    for i in prange(out.size):
        north, east = math.sin((c[i] - a[i]) / 2), math.sin((d[i] - b[i]) / 2)
        h = north * north + math.cos(a[i]) * math.cos(c[i]) * east * east
        out[i] = 12742.0 * math.asin(math.sqrt(h))


@_loop
def gelu_float32(out: Any, a: Any) -> None:
    half, one = np.float32(0.5), np.float32(1)
    p, q = np.float32(0.7978845608), np.float32(0.044715)
    for i in prange(out.size):
        x = a[i]
        out[i] = half * x * (one + math.tanh(p * (x + q * x * x * x)))


@_scalar
def _cdf(x: float) -> float:
    k = 1 / (1 + 0.2316419 * abs(x))
    series = (((1.330274429 * k - 1.821255978) * k + 1.781477937) * k - 0.356563782) * k
    tail = 0.3989422804 * math.exp(-0.5 * x * x) * (series + 0.31938153) * k
    return 1 - tail if x > 0 else tail


@_loop
def black_scholes(out: Any, spot: Any, strike: Any, expiry: Any) -> None:
    for i in prange(out.size):
        spread = 0.3 * math.sqrt(expiry[i])
        d1 = (math.log(spot[i] / strike[i]) + 0.075 * expiry[i]) / spread
        out[i] = spot[i] * _cdf(d1) - strike[i] * math.exp(-0.03 * expiry[i]) * _cdf(d1 - spread)


# Written out, since a loop over the terms would keep the loop over elements from vectorising.
_long_formula = njit(eval(f"lambda a, b, c: {LONG_FORMULA}"), forceinline=True)


@_loop
def long_formula(out: Any, a: Any, b: Any, c: Any) -> None:
    for i in prange(out.size):
        out[i] = _long_formula(a[i], b[i], c[i])


@_loop
def broadcast(out: Any, a: Any, b: Any, c: Any) -> None:
    for i in prange(out.shape[0]):
        scale = c[i, 0]
        for j in range(out.shape[1]):
            out[i, j] = (a[i, j] - b[j]) * scale


@_loop
def transposed(out: Any, a: Any, b: Any) -> None:
    n, tile = out.shape[0], 64
    for band in prange((n + tile - 1) // tile):
        for left in range(0, n, tile):
            for i in range(band * tile, min(band * tile + tile, n)):
                for j in range(left, min(left + tile, n)):
                    out[i, j] = 2 * a[i, j] + b[j, i]


@_loop
def blend_uint8(out: Any, a: Any, b: Any) -> None:
    mixed, x, y = out.reshape(-1), a.reshape(-1), b.reshape(-1)
    for i in prange(mixed.size):
        mixed[i] = (77 * x[i] + 179 * y[i]) >> 8


@_loop
def stencil_2d(out: Any, u: Any) -> None:
    for i in prange(out.shape[0]):
        row, above, level, below = out[i], u[i], u[i + 1], u[i + 2]
        for j in range(row.size):
            row[j] = 0.2 * (above[j + 1] + below[j + 1] + level[j] + level[j + 2] + level[j + 1])


@_loop
def stencil_3d(out: Any, u: Any) -> None:
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            row, level = out[i, j], u[i + 1, j + 1]
            a, b, c, d = u[i, j + 1], u[i + 2, j + 1], u[i + 1, j], u[i + 1, j + 2]
            for k in range(row.size):
                sides = a[k + 1] + b[k + 1] + c[k + 1] + d[k + 1] + level[k] + level[k + 2]
                row[k] = 0.1 * sides + 0.4 * level[k + 1]


@_reduction
def squared_distance(out: Any, a: Any, b: Any) -> None:
    total = 0.0
    for i in prange(a.size):
        total += (a[i] - b[i]) ** 2
    out[()] = total


@_reduction
def softmax_float32(out: Any, a: Any) -> None:
    for i in prange(a.shape[0]):
        top, total = a[i, 0], np.float32(0)
        for j in range(a.shape[1]):
            top = max(top, a[i, j])
        for j in range(a.shape[1]):
            out[i, j] = math.exp(a[i, j] - top)
            total += out[i, j]
        for j in range(a.shape[1]):
            out[i, j] /= total


@_reduction
def nearest_centre(out: Any, points: Any, centres: Any) -> None:
    for i in prange(points.shape[0]):
        least, best = 1e300, 0
        for j in range(centres.shape[0]):
            distance = 0.0
            for k in range(points.shape[1]):
                distance += (points[i, k] - centres[j, k]) ** 2
            if distance < least:
                least, best = distance, j
        out[i] = best


@_reduction
def sum_flat(out: Any, a: Any) -> None:
    total = 0.0
    for i in prange(a.size):
        total += a[i]
    out[()] = total


@_reduction
def max_flat(out: Any, a: Any) -> None:
    top = a[0]
    for i in prange(a.size):
        top = max(top, a[i])
    out[()] = top


@_scalar
def _band(number: Any, width: int) -> tuple[Any, Any]:
    """The columns of one thread."""
    threads = get_num_threads()
    return np.int64(number) * width // threads, (np.int64(number) + 1) * width // threads


def _down_columns(combine: Any) -> Any:
    def loop(out: Any, a: Any) -> None:
        for thread in prange(get_num_threads()):
            left, right = _band(thread, out.size)
            result = out[left:right]
            result[:] = a[0, left:right]
            for i in range(1, a.shape[0]):
                row = a[i, left:right]
                for j in range(row.size):
                    result[j] = combine(result[j], row[j])

    return _reduction(loop)


def _along_rows(combine: Any) -> Any:
    def loop(out: Any, a: Any) -> None:
        for i in prange(a.shape[0]):
            result, rest = a[i, 0], a[i, 1:]
            for j in range(rest.size):
                result = combine(result, rest[j])
            out[i] = result

    return _reduction(loop)


_add, _larger = _scalar(lambda x, y: x + y), _scalar(lambda x, y: max(x, y))
sum_axis0, max_axis0 = _down_columns(_add), _down_columns(_larger)
sum_axis1, max_axis1 = _along_rows(_add), _along_rows(_larger)


@njit
def cumsum_flat(out: Any, a: Any) -> None:
    # A parallel scan reads the input twice, and adds in another order than NumPy.
    total = 0.0
    for i in range(a.size):
        total += a[i]
        out[i] = total


@_loop
def cumsum_axis0(out: Any, a: Any) -> None:
    for thread in prange(get_num_threads()):
        left, right = _band(thread, a.shape[1])
        out[0, left:right] = a[0, left:right]
        for i in range(1, a.shape[0]):
            result, above, row = out[i, left:right], out[i - 1, left:right], a[i, left:right]
            for j in range(row.size):
                result[j] = above[j] + row[j]


@_loop
def cumsum_axis1(out: Any, a: Any) -> None:
    for i in prange(a.shape[0]):
        total = 0.0
        for j in range(a.shape[1]):
            total += a[i, j]
            out[i, j] = total
