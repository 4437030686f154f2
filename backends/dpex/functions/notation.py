"""The names that `library` replaces for each type, and the built-ins that `math` lacks.

Only type checkers import this module.
"""

from collections.abc import Callable
from typing import Any

#: Conversions: to the type itself, to the unsigned integer of its width, and to uint64.
T: Callable[[Any], Any]
U: Callable[[Any], int]
W: Callable[[Any], int]
int32: Callable[[Any], int]
int64: Callable[[Any], int]

BITS: int
MAX: float
TINY: float
SUBNORMAL: float
EPSILON: float
#: The largest integer whose exponential is finite, and that exponential.
EXP_LIMIT: float
EXP_OF_LIMIT: float
PI: float
LN2: float
LOG2E: float
SQRT_HALF: float
TWO_THIRDS: float
#: What rounding took off those constants.
LN2_REST: float
TWO_THIRDS_REST: float
#: An argument whose exponential rounds to zero.
EXP_ZERO: float
#: The polynomials of `backends.constants.series`.
exp_series: Callable[[float], float]
atanh_series: Callable[[float], float]

bitcast: Callable[[Any, Any], Any]
quotient: Callable[[int, int], int]
exp2: Callable[[float], float]
floor: Callable[[float], float]
logb: Callable[[float], float]
rint: Callable[[float], float]
fmax: Callable[[float, float], float]
fmin: Callable[[float, float], float]
fma: Callable[[float, float, float], float]
