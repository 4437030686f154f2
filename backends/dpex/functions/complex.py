"""Complex functions, with the branch cuts, zeros, infinities and NaN of the default backend."""

from math import (
    asinh,
    atan2,
    copysign,
    cos,
    cosh,
    exp,
    expm1,
    fabs,
    hypot,
    inf,
    isfinite,
    isinf,
    isnan,
    log,
    log1p,
    nan,
    sin,
    sinh,
    sqrt,
)
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from afjit.backends.dpex.functions.notation import (
        EPSILON,
        EXP_LIMIT,
        EXP_OF_LIMIT,
        LN2,
        MAX,
        PI,
        TINY,
        fma,
        fmax,
        fmin,
        int64,
        rint,
    )


def complex_isnan(z: complex) -> bool:
    return isnan(z.real) or isnan(z.imag)


def complex_nonzero(z: complex) -> bool:
    return z.real != 0.0 or z.imag != 0.0


def complex_less(a: complex, b: complex) -> bool:
    ordered = a.imag == a.imag and b.imag == b.imag
    return a.imag < b.imag if a.real == b.real else a.real < b.real and ordered


def complex_at_most(a: complex, b: complex) -> bool:
    return complex_less(a, b) or (a.real == b.real and a.imag == b.imag)


def complex_before(a: complex, b: complex) -> bool:
    return a.imag < b.imag if a.real == b.real else a.real < b.real


def complex_clip(z: complex, low: complex, high: complex) -> complex:
    raised = z if complex_isnan(z) or complex_before(low, z) else low
    return raised if complex_isnan(raised) or complex_before(raised, high) else high


def complex_times(z: complex, factor: float) -> complex:
    return complex(z.real * factor, z.imag * factor)


def complex_swap(z: complex) -> complex:
    return complex(z.imag, z.real)


def complex_multiply(a: complex, b: complex) -> complex:
    return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def complex_fused_multiply(a: complex, b: complex) -> complex:
    real = fma(a.real, b.real, -(a.imag * b.imag))
    return complex(real, fma(a.real, b.imag, a.imag * b.real))


def complex_divide(a: complex, b: complex) -> complex:
    flat = fabs(b.real) >= fabs(b.imag)
    sorted_ = b if flat else complex_swap(b)
    ratio = sorted_.imag / sorted_.real
    scale = 1.0 / (sorted_.real + sorted_.imag * ratio)
    x = a.real + a.imag * ratio if flat else a.real * ratio + a.imag
    y = a.imag - a.real * ratio if flat else a.imag * ratio - a.real
    return complex(x * scale, y * scale) if complex_nonzero(b) else complex_times(a, inf)


def complex_reciprocal(z: complex) -> complex:
    flat = fabs(z.real) >= fabs(z.imag)
    sorted_ = z if flat else complex_swap(z)
    ratio = sorted_.imag / sorted_.real
    size = sorted_.real + sorted_.imag * ratio
    return complex((1.0 if flat else ratio) / size, -(ratio if flat else 1.0) / size)


def complex_scale(z: complex) -> float:
    large = fmax(fabs(z.real), fabs(z.imag))
    return 0.25 if large > MAX / 4.0 else 1152921504606846976.0 if large < TINY * 4.0 else 1.0


def complex_sqrt(z: complex) -> complex:
    scale = complex_scale(z)
    x, y = z.real * scale, z.imag * scale
    unscale = 2.0 if scale < 1.0 else 1.0 / 1073741824.0 if scale > 1.0 else 1.0
    large = inf if isinf(y) else sqrt(0.5 * (fabs(x) + hypot(x, y))) * unscale
    small = inf if isinf(y) else 0.0 if large == 0.0 else fabs(z.imag) / (2.0 * large)
    left = z.real < 0.0
    return complex(small if left else large, copysign(large if left else small, z.imag))


def complex_times_exp(u: float, v: float, weight: float, x: float) -> complex:
    once, twice = x > EXP_LIMIT, x > 2.0 * EXP_LIMIT
    first, second = weight * (EXP_OF_LIMIT if once else 1.0), EXP_OF_LIMIT if twice else 1.0
    rest = exp(x - (2.0 * EXP_LIMIT if twice else EXP_LIMIT if once else 0.0))
    real = u if u == 0.0 else u * first * second * rest
    return complex(real, v if v == 0.0 else v * first * second * rest)


def complex_exp(z: complex) -> complex:
    w = complex_times_exp(cos(z.imag), sin(z.imag), 1.0, z.real)
    no_angle = isinf(z.real) and not isfinite(z.imag)
    x = fmax(z.real, 0.0) if no_angle else w.real
    return complex(x, copysign(0.0, z.imag) if no_angle and z.real < 0.0 else w.imag)


def complex_expm1(z: complex) -> complex:
    w, sine = complex_exp(z), sin(0.5 * z.imag)
    near = expm1(z.real) * cos(z.imag) - 2.0 * sine * sine
    return complex(near if fabs(z.real) < 1.0 else w.real - 1.0, w.imag)


def complex_log_modulus(z: complex) -> float:
    scale = complex_scale(z)
    size = hypot(z.real * scale, z.imag * scale)
    if size > 0.7 and size < 1.4:
        large, small = fmax(fabs(z.real), fabs(z.imag)), fmin(fabs(z.real), fabs(z.imag))
        return 0.5 * log1p(fma(small, small, (large - 1.0) * (large + 1.0)))
    return log(size) + (2.0 * LN2 if scale < 1.0 else -60.0 * LN2 if scale > 1.0 else 0.0)


def complex_log(z: complex) -> complex:
    return complex(complex_log_modulus(z), atan2(z.imag, z.real))


def complex_log1p(z: complex) -> complex:
    w = complex_log(complex(1.0 + z.real, z.imag))
    near = 0.5 * log1p(z.real * (2.0 + z.real) + z.imag * z.imag)
    return complex(near if fabs(z.real) < 0.5 and fabs(z.imag) < 0.5 else w.real, w.imag)


def complex_whole_power(z: complex, exponent: int) -> complex:
    square, one = complex_multiply(z, z), complex(1.0, 0.0)
    if exponent >= 1 and exponent <= 3:
        return z if exponent == 1 else square if exponent == 2 else complex_multiply(z, square)
    result = complex_multiply(one, z) if exponent & 1 == 1 else one
    bits = (-exponent if exponent < 0 else exponent) >> 1
    while bits != 0:
        result = complex_multiply(result, square) if bits & 1 == 1 else result
        square, bits = complex_multiply(square, square), bits >> 1
    return complex_divide(one, result) if exponent < 0 else result


def complex_power(a: complex, b: complex) -> complex:
    if not complex_nonzero(b):
        return complex(1.0, 0.0)
    if not complex_nonzero(a):
        return complex(0.0, 0.0) if b.real > 0.0 else complex(nan, nan)
    if b.imag == 0.0 and fabs(b.real) < 100.0 and b.real == rint(b.real):
        return complex_whole_power(a, int64(b.real))
    return complex_exp(complex_multiply(b, complex_log(a)))


def complex_times_sinh_cosh(u: float, v: float, x: float) -> complex:
    if fabs(x) > EXP_LIMIT:
        return complex_times_exp(-u if x < 0.0 else u, v, 0.5, fabs(x))
    return complex(u if isnan(x) and u == 0.0 else u * sinh(x), v if v == 0.0 else v * cosh(x))


def complex_sinh(z: complex) -> complex:
    w = complex_times_sinh_cosh(cos(z.imag), sin(z.imag), z.real)
    no_angle = inf if isinf(z.real) else z.real if z.real == 0.0 else w.real
    return complex(w.real if isfinite(z.imag) else no_angle, w.imag)


def complex_cosh(z: complex) -> complex:
    w = complex_times_sinh_cosh(sin(z.imag), cos(z.imag), z.real)
    no_angle = complex(inf if isinf(z.real) else w.imag, 0.0 if z.real == 0.0 else w.real)
    return complex_swap(w) if isfinite(z.imag) else no_angle


def complex_tanh(z: complex) -> complex:
    sine, cosine = sin(z.imag), cos(z.imag)
    if fabs(z.real) > 20.0:
        decay = exp(-fabs(z.real))
        y = 4.0 * sine * cosine * decay * decay
        y = copysign(0.0, z.imag) if isinf(z.real) and not isfinite(z.imag) else y
        return complex(copysign(1.0, z.real) if isfinite(z.imag) or isinf(z.real) else nan, y)
    s = sinh(z.real)
    size = s * s + cosine * cosine
    x = z.real if z.real == 0.0 else s * sqrt(1.0 + s * s) / size
    return complex(x, z.imag if z.imag == 0.0 else sine * cosine / size)


def complex_is_huge(z: complex) -> bool:
    return fmax(fabs(z.real), fabs(z.imag)) > 1.0 / EPSILON


def complex_asin(z: complex) -> complex:
    x, y = z.real, z.imag
    if complex_is_huge(z):
        return complex(atan2(x, fabs(y)), copysign(complex_log_modulus(z) + LN2, y))
    m, p = complex_sqrt(complex(1.0 - x, -y)), complex_sqrt(complex(1.0 + x, y))
    real = x if x == 0.0 else atan2(x, m.real * p.real - m.imag * p.imag)
    return complex(real, copysign(asinh(m.real * p.imag - m.imag * p.real), y))


def complex_acos(z: complex) -> complex:
    x, y = z.real, z.imag
    if complex_is_huge(z):
        return complex(atan2(fabs(y), x), copysign(complex_log_modulus(z) + LN2, -y))
    m, p = complex_sqrt(complex(1.0 - x, -y)), complex_sqrt(complex(1.0 + x, y))
    real = 0.5 * PI if x == 0.0 else 2.0 * atan2(m.real, p.real)
    return complex(real, copysign(asinh(p.real * m.imag - p.imag * m.real), -y))


def complex_acosh(z: complex) -> complex:
    w = complex_acos(z)
    return complex(fabs(w.imag), copysign(w.real, z.imag))


def complex_atanh(z: complex) -> complex:
    x, y = fabs(z.real), fabs(z.imag)
    if complex_is_huge(z):
        size = hypot(0.5 * x, 0.5 * y)
        real = 0.0 if isinf(size) else 0.25 * (x / size) / size
        angle = nan if isnan(real) or isnan(y) else PI
    else:
        gap = 1.0 - x
        real = 0.25 * log1p(4.0 * x / (gap * gap + y * y))
        real = 0.5 * (LN2 - log(y)) if gap == 0.0 and y < EPSILON else real
        angle = atan2(2.0 * y, gap * (1.0 + x) - y * y)
    return complex(copysign(x if x == 0.0 else real, z.real), copysign(0.5 * angle, z.imag))
