"""The numbers that the kernels' float32 and float64 functions are made of, in any language."""

import math
from collections.abc import Sequence
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np

from afjit.ir.dtypes import DType
from afjit.ir.host_math import GAMMALN_NEAR_2, STIRLING

# Chebyshev fits by item size, the highest power first: (expm1(r) - r) / r^2 for |r| up to
# ln(2) / 2, and (2 atanh(s) - 2s) / s^3, in powers of s^2, for |s| up to 0.172.
_EXP_SERIES = {
    4: (0.001392625083, 0.008363232884, 0.04166655421, 0.1666657667, 0.5),
    8: (
        *(2.5100472505694996e-08, 2.7620201591031547e-07, 2.7557268276905696e-06),
        *(2.4801521057868204e-05, 0.00019841269863171557, 0.0013888888917367081),
        *(0.008333333333330039, 0.041666666666623824, 0.16666666666666669, 0.5000000000000001),
    ),
}
_LOG_SERIES = {
    4: (0.2958098593, 0.3998875772, 0.666666851),
    8: (
        *(0.14617807153417325, 0.15331611722055008, 0.1818289243253687, 0.22222211089379496),
        *(0.28571428626253836, 0.3999999999989889, 0.666666666666667),
    ),
}
# The same in powers of r^2, for |r| up to pi / 4: (sin(r) - r) / r^3, (cos(r) - 1 + r^2 / 2) / r^4.
_SIN_SERIES = {
    4: (2.724209212e-06, -0.0001984002555, 0.00833333176, -0.1666666666),
    8: (
        *(-7.586696964319367e-13, 1.6058531616384064e-10, -2.505210623243116e-08),
        *(2.755731921933912e-06, -0.00019841269841265065, 0.008333333333333331),
        -0.16666666666666666,
    ),
}
_COS_SERIES = {
    4: (2.454147693e-05, -0.001388827273, 0.0416666645),
    8: (
        *(-1.138263220199036e-11, 2.0876146265300598e-09, -2.7557317271714906e-07),
        *(2.480158729876566e-05, -0.0013888888888887398, 0.041666666666666664),
    ),
}
_HALF_PI = Fraction("1.57079632679489661923132169163975144209858469968755291048747")


def constants(dtype: DType) -> dict[str, float]:
    limits = np.finfo(dtype)
    exp_limit = math.floor(math.log(limits.max))

    def rounded_off(exact: Fraction) -> float:
        return float(exact - Fraction(float(dtype.type(float(exact)))))

    half_pi_rest = dtype.type(rounded_off(_HALF_PI))
    taken = Fraction(float(dtype.type(float(_HALF_PI)))) + Fraction(float(half_pi_rest))
    return {
        "MAX": float(limits.max),
        "TINY": float(limits.tiny),
        "SUBNORMAL": float(limits.smallest_subnormal),
        "EPSILON": float(limits.eps),
        # The largest integer whose exponential is finite, and that exponential.
        "EXP_LIMIT": exp_limit,
        "EXP_OF_LIMIT": math.exp(exp_limit),
        # An argument whose exponential rounds to zero.
        "EXP_ZERO": math.floor(math.log(limits.smallest_subnormal)) - 1,
        "PI": math.pi,
        "HALF_PI_REST": float(half_pi_rest),
        "HALF_PI_LAST": float(_HALF_PI - taken),
        # Up to here, those three parts of pi / 2 give an angle's remainder in full.
        "ANGLE_LIMIT": 2**13 if dtype.itemsize == 4 else 2**28,
        "LN2": math.log(2),
        "LN2_REST": rounded_off(Fraction(Decimal(2).ln(Context(40)))),
        "LOG2E": math.log2(math.e),
        "LOG10E": math.log10(math.e),
        "SQRT_HALF": math.sqrt(0.5),
        "TWO_THIRDS": 2 / 3,
        "TWO_THIRDS_REST": rounded_off(Fraction(2, 3)),
        # Adding a whole number to this leaves its biased exponent in the last bits.
        "BIASED": 2**limits.nmant + limits.maxexp - 1,
    }


def series(dtype: DType) -> dict[str, Sequence[float]]:
    """Polynomials, the highest power first."""
    return {
        "GAMMALN_NEAR_2": GAMMALN_NEAR_2,
        "STIRLING": STIRLING,
        "EXP_SERIES": _EXP_SERIES[dtype.itemsize],
        "LOG_SERIES": _LOG_SERIES[dtype.itemsize],
        "SIN_SERIES": _SIN_SERIES[dtype.itemsize],
        "COS_SERIES": _COS_SERIES[dtype.itemsize],
        # Taylor's, of (2 atanh(s) - 2s - 2s^3/3) / s^5 in powers of s^2.
        "ATANH_SERIES": [2 / power for power in range(25 if dtype.itemsize == 8 else 11, 3, -2)],
    }
