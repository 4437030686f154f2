"""One OpenCL C expression for each op and kind of operand.

The operands are `a`, `b` and `c`, and the rest of the notation is in `library`. A row is chosen
by the first operand's dtype: by its code (`f2`), else by its kind (`b`, `i`, `u`, `f`, `c`).
A float16 op with no `f2` row runs the `f` row in float and rounds the result, as NumPy does.
The result is converted to its type by assignment.

Signed overflow is undefined in OpenCL C and NumPy wraps, so integer arithmetic is done in `W`.
"""

import numpy as np

Rows = dict[str, str]

_REAL = "b i u f"
_NARROW = "i1 i2 u1 u2"

# These two results at zero differ between releases of NumPy, so the installed one is asked.
_RECIPROCAL, _HALF_NEXTAFTER = "complex_reciprocal(a)", "half_nextafter(a, b)"
with np.errstate(all="ignore"):
    if np.isinf(np.reciprocal(np.complex64(0))):
        _RECIPROCAL = f"((a.x == 0) & (a.y == 0)) ? (T2)(T_INFINITY, T_NAN) : {_RECIPROCAL}"
    if np.signbit(np.nextafter(np.float16(0.0), np.float16(-0.0))):
        _HALF_NEXTAFTER = f"((a | b) & 0x7fff) == 0 ? b : {_HALF_NEXTAFTER}"


def _ordering(operator: str) -> Rows:
    # Complex numbers are ordered by real part, then imaginary part; a NaN in either is unordered.
    return {
        _REAL: f"a {operator} b",
        "c": f"a.x == b.x ? a.y {operator} b.y : (a.x {operator} b.x) & isordered(a.y, b.y)",
    }


def _extremum(operator: str, kept_if_nan: str) -> Rows:
    """`a` if it wins by `operator`, or if the operand `kept_if_nan` is NaN."""
    first, second = ("a", "b") if operator == "<" else ("b", "a")
    return {
        "b i u": f"a {operator} b ? a : b",
        "f": f"((a {operator} b) | isnan({kept_if_nan})) ? a : b",
        "c": f"(complex_at_most({first}, {second}) | complex_isnan({kept_if_nan})) ? a : b",
    }


def _logical(operator: str) -> Rows:
    return {
        "b": f"a {operator} b",
        "i u f": f"(a != 0) {operator} (b != 0)",
        "c": f"complex_nonzero(a) {operator} complex_nonzero(b)",
    }


def _analytic(function: str) -> Rows:
    return {"f": f"{function}(a)", "c": f"complex_{function}(a)"}


def _rounding(function: str) -> Rows:
    return {"b i u": "a", "f": f"{function}(a)"}


TEMPLATES: dict[str, Rows] = {
    # Arithmetic
    "add": {"b": "a | b", "i u": "(W)a + (W)b", "f c": "a + b"},
    "subtract": {"i u": "(W)a - (W)b", "f c": "a - b"},
    "multiply": {
        "b": "a & b",
        "i u": "(W)a * (W)b",
        "f": "a * b",
        "c": "complex_fused_multiply(a, b)",
    },
    "divide": {"f": "a / b", "c": "complex_divide(a, b)"},
    "negative": {"i u": "-(W)a", "f2": "a ^ 0x8000", "f c": "-a"},
    "positive": {"i u f2 f c": "a"},
    "square": {"i u": "(W)a * (W)a", "f": "a * a", "c": "complex_fused_multiply(a, a)"},
    "reciprocal": {
        # NumPy divides in floating point, so that of zero is what infinity converts to.
        "i1 i2": "((a == 1) | (a == -1)) ? a : 0",
        "i4": "a == 0 ? INT_MIN : ((a == 1) | (a == -1)) ? a : 0",
        "i8": "a == 0 ? LONG_MIN : ((a == 1) | (a == -1)) ? a : 0",
        "u": "a == 1",
        "f": "1.0 / a",
        "c": _RECIPROCAL,
    },
    "floor_divide": {
        _NARROW: "narrow_floor_divide(a, b)",
        "i": "signed_floor_divide(a, b)",
        "u": "unsigned_divide(a, b)",
        "f": "real_floor_divide(a, b)",
    },
    "remainder": {
        _NARROW: "narrow_remainder(a, b)",
        "i": "signed_remainder(a, b)",
        "u": "unsigned_remainder(a, b)",
        "f": "real_remainder(a, b)",
    },
    "fmod": {
        _NARROW: "narrow_fmod(a, b)",
        "i": "signed_fmod(a, b)",
        "u": "unsigned_remainder(a, b)",
        "f": "fmod(a, b)",
    },
    "power": {"i u": "integer_power(a, b)", "f": "real_power(a, b)", "c": "complex_power(a, b)"},
    "float_power": {"f": "real_power(a, b)", "c": "complex_power(a, b)"},
    "whole_power": {"f": "real_whole_power(a, b)"},
    "inexact_power": {"f": "pow(a, b)"},
    "gcd": {"i u": "integer_gcd(a, b)"},
    "lcm": {"i u": "integer_lcm(a, b)"},
    # Signs and parts
    "absolute": {
        "b u": "a",
        "i": "integer_magnitude(a)",
        "f2": "a & 0x7fff",
        "f": "fabs(a)",
        "c": "hypot(a.x, a.y)",
    },
    "fabs": {"f2": "a & 0x7fff", "f": "fabs(a)"},
    "sign": {
        "i": "(a > 0) - (a < 0)",
        "u": "a != 0",
        "f": "a > 0 ? 1.0 : a < 0 ? -1.0 : a == 0 ? 0.0 : a",
        "c": "complex_sign(a)",
    },
    "signbit": {"f2": "a >> 15", "f": "as_U(a) >> (T_BITS - 1)"},
    "copysign": {"f2": "(a & 0x7fff) | (b & 0x8000)", "f": "copysign(a, b)"},
    "heaviside": {"f": "a > 0 ? 1.0 : a < 0 ? 0.0 : a == 0 ? b : a"},
    "conjugate": {"b i u f2 f": "a", "c": "(T2)(a.x, -a.y)"},
    "real": {"b i u f2 f": "a", "c": "a.x"},
    "imag": {"b i u f2 f": "0", "c": "a.y"},
    "complex": {"f": "(T2)(a, b)"},
    # Rounding and the floating-point format
    "rint": _rounding("rint") | {"c": "(T2)(rint(a.x), rint(a.y))"},
    "floor": _rounding("floor"),
    "ceil": _rounding("ceil"),
    "trunc": _rounding("trunc"),
    "modf_fraction": {"f": "copysign(isinf(a) ? 0.0 : a - trunc(a), a)"},
    "frexp_mantissa": {"f": "real_mantissa(a)"},
    "frexp_exponent": {"f": "real_exponent(a)"},
    "ldexp": {"f": "ldexp(a, (int)(b < -4096 ? -4096 : b > 4096 ? 4096 : b))"},
    "nextafter": {"f2": _HALF_NEXTAFTER, "f": "real_nextafter(a, b)"},
    "spacing": {"f2": "half_spacing(a)", "f": "real_spacing(a)"},
    "isnan": {"b i u": "false", "f": "isnan(a)", "c": "complex_isnan(a)"},
    "isinf": {"b i u": "false", "f": "isinf(a)", "c": "isinf(a.x) | isinf(a.y)"},
    "isfinite": {"b i u": "true", "f": "isfinite(a)", "c": "isfinite(a.x) & isfinite(a.y)"},
    # Comparison and choice
    "equal": {_REAL: "a == b", "c": "(a.x == b.x) & (a.y == b.y)"},
    "not_equal": {_REAL: "a != b", "c": "(a.x != b.x) | (a.y != b.y)"},
    "less": _ordering("<"),
    "less_equal": _ordering("<="),
    "greater": _ordering(">"),
    "greater_equal": _ordering(">="),
    "minimum": _extremum("<", "a"),
    "maximum": _extremum(">", "a"),
    "fmin": _extremum("<", "b"),
    "fmax": _extremum(">", "b"),
    "clip": {
        "b": "(a | b) & c",
        "i u": "min(max(a, b), c)",
        "f": "real_clip(a, b, c)",
        "c": "complex_clip(a, b, c)",
    },
    "where": {"b": "a ? b : c"},
    # Logic and bits
    "logical_and": _logical("&"),
    "logical_or": _logical("|"),
    "logical_xor": _logical("^"),
    "logical_not": {_REAL: "a == 0", "c": "!complex_nonzero(a)"},
    "bitwise_and": {"b i u": "a & b"},
    "bitwise_or": {"b i u": "a | b"},
    "bitwise_xor": {"b i u": "a ^ b"},
    "invert": {"b": "!a", "i u": "~a"},
    "bitwise_count": {"i u": "popcount(integer_magnitude(a))"},
    # OpenCL C wraps the count. In NumPy a wide or negative one shifts every bit out.
    "left_shift": {"i u": "(U)b < T_BITS ? (W)a << b : 0"},
    "right_shift": {
        "i": "a >> ((U)b < T_BITS ? b : T_BITS - 1)",
        "u": "b < T_BITS ? a >> b : 0",
    },
    # Powers and logarithms
    "sqrt": _analytic("sqrt"),
    "cbrt": {"f": "cbrt(a)"},
    "hypot": {"f": "hypot(a, b)"},
    "exp": _analytic("exp"),
    "exp2": {"f": "exp2(a)", "c": "complex_exp(a * T_LN2)"},
    "expm1": _analytic("expm1"),
    "log": _analytic("log"),
    "log2": {"f": "log2(a)", "c": "complex_log(a) * T_LOG2E"},
    "log10": {"f": "log10(a)", "c": "complex_log(a) * T_LOG10E"},
    "log1p": _analytic("log1p"),
    "logaddexp": {"f": "real_logaddexp(a, b)"},
    "logaddexp2": {"f": "real_logaddexp2(a, b)"},
    # Trigonometry
    "sin": _analytic("sin"),
    "cos": _analytic("cos"),
    "tan": _analytic("tan"),
    "arcsin": _analytic("asin"),
    "arccos": _analytic("acos"),
    "arctan": _analytic("atan"),
    "arctan2": {"f": "atan2(a, b)"},
    "sinh": _analytic("sinh"),
    "cosh": _analytic("cosh"),
    "tanh": _analytic("tanh"),
    "arcsinh": _analytic("asinh"),
    "arccosh": _analytic("acosh"),
    "arctanh": _analytic("atanh"),
    "deg2rad": {"f": "a * (T_PI / 180.0)"},
    "radians": {"f": "a * (T_PI / 180.0)"},
    "rad2deg": {"f": "a * (180.0 / T_PI)"},
    "degrees": {"f": "a * (180.0 / T_PI)"},
    # Special functions
    "erf": {"f": "erf(a)"},
    "erfc": {"f": "erfc(a)"},
    "gammaln": {"f": "real_gammaln(a)"},
    "expit": {"f": "1.0 / (1.0 + exp(-a))"},
    "logit": {"f": "real_logit(a)"},
    "xlogy": {"f": "real_xlogy(a, b)"},
    "log_nz": {"f": "log(a == 0 ? 1.0 : a)"},
}

#: Rows that a CPU takes in place of those above.
CPU_TEMPLATES: dict[str, Rows] = {
    "exp": {"f": "cpu_exp(a)"},
    "expit": {"f": "1.0 / (1.0 + cpu_exp(-a))"},
    "log": {"f": "cpu_log(a)"},
    "log_nz": {"f": "cpu_log(a == 0 ? 1.0 : a)"},
    "tanh": {"f": "cpu_tanh(a)"},
    "sin": {"f": "cpu_sin(a)"},
    "cos": {"f": "cpu_cos(a)"},
    "floor_divide": {"i4 u4": "cpu_floor_divide(a, b)"},
    "remainder": {"i4 u4": "cpu_remainder(a, b)"},
}
