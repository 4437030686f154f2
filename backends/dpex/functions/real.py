"""float32 and float64 functions with NumPy's results."""

from math import copysign, exp, fabs, fmod, isfinite, isnan, ldexp, log, log1p, nan
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from afjit.backends.dpex.functions.notation import (
        LN2,
        LOG2E,
        SUBNORMAL,
        T,
        U,
        W,
        bitcast,
        exp2,
        floor,
        fmin,
        int32,
        int64,
        logb,
    )


def real_to_uint64(a: float) -> int:
    high = a >= 9223372036854775808.0
    rest = a - 9223372036854775808.0 if high else a
    low = int64(rest) if fabs(rest) < 9223372036854775808.0 else int64(-9223372036854775808)
    return W(low) ^ (W(high) << W(63))


def real_clip(a: float, low: float, high: float) -> float:
    raised = a if a > low or isnan(a) else low
    return raised if raised < high or isnan(raised) else high


def real_remainder(a: float, b: float) -> float:
    rest = fmod(a, b)
    return copysign(0.0, b) if rest == 0.0 else rest + b if (rest < 0.0) != (b < 0.0) else rest


def real_floor_divide(a: float, b: float) -> float:
    rest = fmod(a, b)
    near = (a - rest) / b - (1.0 if rest != 0.0 and (rest < 0.0) != (b < 0.0) else 0.0)
    below, plain = floor(near), a / b
    whole = below + 1.0 if near - below > 0.5 else below
    return plain if b == 0.0 else copysign(0.0, plain) if near == 0.0 else whole


def real_exponent(a: float) -> int:
    return int32(logb(a) + 1.0 if isfinite(a) and a != 0.0 else 0.0)


def real_mantissa(a: float) -> float:
    return ldexp(a, int32(-real_exponent(a)))


def real_nextafter(a: float, b: float) -> float:
    bits = bitcast(a, U)
    moved = bitcast(U(bits + U(1) if (a < b) == (a > 0.0) else bits - U(1)), T)
    moved = b if a == b else copysign(SUBNORMAL, b) if a == 0.0 else moved
    return a + b if isnan(a) or isnan(b) else moved


def real_spacing(a: float) -> float:
    step = SUBNORMAL if a == 0.0 else bitcast(U(bitcast(a, U) + U(1)), T) - a
    return step if isfinite(a) else nan


def real_logaddexp(a: float, b: float) -> float:
    return (a if a > b else b) + (LN2 if a == b else log1p(exp(-fabs(a - b))))


def real_logaddexp2(a: float, b: float) -> float:
    return (a if a > b else b) + (1.0 if a == b else LOG2E * log1p(exp2(-fabs(a - b))))


def real_logit(a: float) -> float:
    near = copysign(log1p(fabs(2.0 * a - 1.0) / fmin(a, 1.0 - a)), a - 0.5)
    return near if fabs(a - 0.5) < 0.25 else log(a / (1.0 - a))
