"""The micro-benchmarks: each formula once for the array libraries, and once for numexpr."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Inputs = Callable[[np.random.Generator, int], list[Any]]


class Kernel(NamedTuple):
    #: Makes inputs for about this many elements of work.
    inputs: Inputs
    #: Takes a namespace and the inputs.
    formula: Callable[..., Any]
    #: An expression over a, b, c and d; or a function of `evaluate`, the output and the inputs.
    numexpr: str | Callable[..., Any] | None
    #: Memory, and not arithmetic, should set its speed.
    memory_bound: bool = False
    #: A bare reduction has nothing to fuse, so it is summarised apart.
    fused: bool = True


def _vectors(count: int, low: float = 0.5, high: float = 1.5, dtype: type = np.float64) -> Inputs:
    return lambda rng, n: [rng.uniform(low, high, n).astype(dtype) for _ in range(count)]


def _grids(count: int, rank: int = 2) -> Inputs:
    return lambda rng, n: [rng.random((round(n ** (1 / rank)),) * rank) for _ in range(count)]


def _matrix_and_vectors(rng: np.random.Generator, n: int) -> list[Any]:
    side = round(n**0.5)
    return [rng.random((side, side)), rng.random(side), rng.random((side, 1))]


def _images(rng: np.random.Generator, n: int) -> list[Any]:
    side = round((n / 3) ** 0.5)
    return [rng.integers(0, 256, (side, side, 3), np.uint8) for _ in range(2)]


def _logits(rng: np.random.Generator, n: int) -> list[Any]:
    return [rng.standard_normal((max(round(n * 1.024e-3), 1), 1024), np.float32)]


def _points_and_centres(rng: np.random.Generator, n: int) -> list[Any]:
    return [rng.random((max(n // 128, 1), 8)), rng.random((16, 8))]


def polynomial(xp: Any, a: Any) -> Any:
    return ((((0.3 * a - 1.1) * a + 0.7) * a - 2.3) * a + 1.9) * a + 0.4


def haversine(xp: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    h = xp.sin((c - a) / 2) ** 2 + xp.cos(a) * xp.cos(c) * xp.sin((d - b) / 2) ** 2
    return 12742.0 * xp.arcsin(xp.sqrt(h))


def gelu(xp: Any, a: Any) -> Any:
    return 0.5 * a * (1 + xp.tanh(0.7978845608 * (a + 0.044715 * a * a * a)))


def _numexpr_gelu(evaluate: Any, out: Any, a: Any) -> Any:
    # A literal would make numexpr compute in double precision.
    constants = dict(zip("hpq", np.array([0.5, 0.7978845608, 0.044715], np.float32)))
    return evaluate("h * a * (1 + tanh(p * (a + q * a * a * a)))", {"a": a, **constants}, out=out)


def black_scholes(xp: Any, spot: Any, strike: Any, expiry: Any) -> Any:
    def cdf(x: Any) -> Any:
        # Abramowitz and Stegun 26.2.17, since not every peer has `erf`.
        k = 1 / (1 + 0.2316419 * xp.abs(x))
        series = (((1.330274429 * k - 1.821255978) * k + 1.781477937) * k - 0.356563782) * k
        tail = 0.3989422804 * xp.exp(-0.5 * x * x) * (series + 0.31938153) * k
        return xp.where(x > 0, 1 - tail, tail)

    spread = 0.3 * xp.sqrt(expiry)
    d1 = (xp.log(spot / strike) + 0.075 * expiry) / spread
    return spot * cdf(d1) - strike * xp.exp(-0.03 * expiry) * cdf(d1 - spread)


def _black_scholes_text() -> str:
    def cdf(x: str) -> str:
        k = f"(1 / (1 + 0.2316419 * abs({x})))"
        series = f"(((1.330274429*{k} - 1.821255978)*{k} + 1.781477937)*{k} - 0.356563782)*{k}"
        tail = f"(0.3989422804 * exp(-0.5 * {x} * {x}) * ({series} + 0.31938153) * {k})"
        return f"where({x} > 0, 1 - {tail}, {tail})"

    d1 = "((log(a / b) + 0.075 * c) / (0.3 * sqrt(c)))"
    return f"a * {cdf(d1)} - b * exp(-0.03 * c) * {cdf(f'({d1} - 0.3 * sqrt(c))')}"


_TERMS = tuple([(1.5 + k / 128, 0.25 + k / 128) for k in range(80)])
LONG_FORMULA = "a + " + " + ".join(f"(a * {p} - b) * (c + {q})" for p, q in _TERMS)


def long_formula(xp: Any, a: Any, b: Any, c: Any) -> Any:
    """400 operations."""
    total = a
    for p, q in _TERMS:
        total = total + (a * p - b) * (c + q)
    return total


def blend(xp: Any, a: Any, b: Any) -> Any:
    mixed = 77 * xp.asarray(a, dtype=xp.int32) + 179 * xp.asarray(b, dtype=xp.int32)
    return xp.asarray(mixed >> 8, dtype=xp.uint8)


def _neighbours_2d(u: Any) -> tuple[Any, ...]:
    return u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:], u[1:-1, 1:-1]


def stencil_2d(xp: Any, u: Any) -> Any:
    a, b, c, d, e = _neighbours_2d(u)
    return 0.2 * (a + b + c + d + e)


def _neighbours_3d(u: Any) -> tuple[Any, ...]:
    m = slice(1, -1)
    sides = u[:-2, m, m], u[2:, m, m], u[m, :-2, m], u[m, 2:, m], u[m, m, :-2], u[m, m, 2:]
    return *sides, u[m, m, m]


def stencil_3d(xp: Any, u: Any) -> Any:
    a, b, c, d, e, f, g = _neighbours_3d(u)
    return 0.1 * (a + b + c + d + e + f) + 0.4 * g


def _over(text: str, operands: Callable[..., tuple[Any, ...]]) -> Callable[..., Any]:
    return lambda evaluate, out, *x: evaluate(text, dict(zip("abcdefg", operands(*x))), out=out)


def softmax(xp: Any, a: Any) -> Any:
    e = xp.exp(a - xp.amax(a, axis=1, keepdims=True))
    return e / xp.sum(e, axis=1, keepdims=True)


def _numexpr_softmax(evaluate: Any, out: Any, a: Any) -> Any:
    evaluate("exp(a - m)", {"a": a, "m": a.max(1, keepdims=True)}, out=out)
    return evaluate("e / s", {"e": out, "s": out.sum(1, keepdims=True)}, out=out)


def nearest(xp: Any, points: Any, centres: Any) -> Any:
    return xp.argmin(xp.sum((points[:, None, :] - centres[None, :, :]) ** 2, axis=2), axis=1)


def _numexpr_squares(evaluate: Any, a: Any, b: Any) -> Any:
    # numexpr's own reductions run on one thread, and lose to this followed by NumPy's.
    return evaluate("(a - b) ** 2", {"a": a, "b": b})


def _plain(name: str, axis: int | None) -> Kernel:
    def formula(xp: Any, a: Any) -> Any:
        return getattr(xp, name)(a, axis=axis or 0)

    return Kernel(_vectors(1) if axis is None else _grids(1), formula, None, True, fused=False)


KERNELS = {
    "multiply_add": Kernel(_vectors(3), lambda xp, a, b, c: a * b + c, "a * b + c", True),
    "polynomial": Kernel(
        _vectors(1),
        polynomial,
        "((((0.3 * a - 1.1) * a + 0.7) * a - 2.3) * a + 1.9) * a + 0.4",
        True,
    ),
    "haversine": Kernel(
        _vectors(4, -1.2, 1.2),
        haversine,
        "12742.0 * arcsin(sqrt(sin((c - a) / 2)**2 + cos(a) * cos(c) * sin((d - b) / 2)**2))",
    ),
    "gelu_float32": Kernel(_vectors(1, -3, 3, np.float32), gelu, _numexpr_gelu),
    "black_scholes": Kernel(_vectors(3), black_scholes, _black_scholes_text()),
    "long_formula": Kernel(_vectors(3), long_formula, LONG_FORMULA),
    "broadcast": Kernel(_matrix_and_vectors, lambda xp, a, b, c: (a - b) * c, "(a - b) * c", True),
    "transposed": Kernel(
        _grids(2), lambda xp, a, b: 2 * a + b.T, _over("2 * a + b", lambda a, b: (a, b.T))
    ),
    "blend_uint8": Kernel(_images, blend, "(77 * a + 179 * b) >> 8", True),
    "stencil_2d": Kernel(
        _grids(1), stencil_2d, _over("0.2 * (a + b + c + d + e)", _neighbours_2d), True
    ),
    "stencil_3d": Kernel(
        _grids(1, 3),
        stencil_3d,
        _over("0.1 * (a + b + c + d + e + f) + 0.4 * g", _neighbours_3d),
        True,
    ),
    "squared_distance": Kernel(
        _vectors(2),
        lambda xp, a, b: xp.sum((a - b) ** 2),
        lambda evaluate, out, a, b: _numexpr_squares(evaluate, a, b).sum(),
        True,
    ),
    "softmax_float32": Kernel(_logits, softmax, _numexpr_softmax),
    "nearest_centre": Kernel(
        _points_and_centres,
        nearest,
        lambda evaluate, out, a, b: _numexpr_squares(evaluate, a[:, None], b).sum(2).argmin(1),
    ),
    **{
        f"{label}_{'flat' if axis is None else f'axis{axis}'}": _plain(name, axis)
        for label, name in (("sum", "sum"), ("max", "amax"), ("cumsum", "cumsum"))
        for axis in (None, 0, 1)
    },
}
