"""A real power that is exact whenever the result can be, by the method of `opencl_c/power.cl`.

A complex number here is a pair of reals.
"""

from math import copysign, fabs, inf, ldexp, nan
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from afjit.backends.dpex.functions.notation import (
        EXP_ZERO,
        LN2,
        LN2_REST,
        LOG2E,
        SQRT_HALF,
        TWO_THIRDS,
        TWO_THIRDS_REST,
        T,
        atanh_series,
        exp_series,
        fma,
        int32,
        rint,
    )
    from afjit.backends.dpex.functions.real import real_exponent


def real_long_sum(large: float, small: float, rest: float) -> complex:
    total = large + small
    return complex(total, ((large - total) + small) + rest)


def real_long_log(a: float) -> complex:
    exponent = real_exponent(a)
    mantissa = ldexp(a, int32(-exponent))
    low = mantissa < SQRT_HALF
    f, k = (2.0 * mantissa if low else mantissa) - 1.0, T(exponent) - (1.0 if low else 0.0)
    inverse = 1.0 / (2.0 + f)
    s = f * inverse
    z = s * s
    cube = z * s
    second, whole = cube * TWO_THIRDS, k * LN2
    rest = fma(fma(s, s, -z), s, fma(z, s, -cube)) * TWO_THIRDS + fma(cube, TWO_THIRDS, -second)
    rest = fma(2.0 * fma(-s, f, fma(-2.0, s, f)) * inverse, fma(z, 1.0 + z, 1.0), rest)
    rest = fma(cube * z, atanh_series(z), fma(cube, TWO_THIRDS_REST, rest))
    near = real_long_sum(2.0 * s, second, rest)
    total = real_long_sum(whole, near.real, near.imag + fma(k, LN2_REST, fma(k, LN2, -whole)))
    return real_long_sum(total.real, total.imag, 0.0)


def real_long_exp(x: float, rest: float) -> float:
    k = rint(x * LOG2E)
    reduced = real_long_sum(fma(k, -LN2, x), fma(k, -LN2_REST, rest), 0.0)
    r = reduced.real
    total = real_long_sum(1.0, r, fma(r * r, exp_series(r), reduced.imag))
    return ldexp(total.real + total.imag, int32(k))


def real_power(a: float, b: float) -> float:
    size, whole = fabs(a), b == rint(b)
    plain = size > 0.0 and size < inf
    logarithm = real_long_log(size)
    x = b * (logarithm.real if plain else -inf if size == 0.0 else size)
    in_range = fabs(x) < -EXP_ZERO
    rest = fma(b, logarithm.imag, fma(b, logarithm.real, -x))
    result = real_long_exp(x if in_range else 0.0, rest)
    result = result if in_range else inf if x > 0.0 else 0.0 if x < 0.0 else x
    result = 1.0 if b == 0.0 or a == 1.0 or (a == -1.0 and whole) else result
    result = copysign(result, a) if whole and 0.5 * b != rint(0.5 * b) else result
    return nan if a < 0.0 and plain and b != rint(b) else result
