"""One Python expression for each op and kind of operand.

The operands are `a`, `b` and `c`, and the rest of the notation is in `library`. A row is chosen
by the first operand's dtype: by its code (`i4`), else by its kind (`b`, `i`, `u`, `f`, `c`).

numba computes with integers in 64 bits, so an integer result is converted to its type afterwards.
It also assumes that signed integers do not overflow, so arithmetic is done in `W`.
"""

Rows = dict[str, str]

_REAL = "b i u f"


def _ordering(operator: str, of_booleans: str, of_complex: str) -> Rows:
    return {"b": of_booleans, "i u f": f"a {operator} b", "c": of_complex}


def _extremum(operator: str, kept_if_nan: str) -> Rows:
    """`a` if it wins by `operator`, or if the operand `kept_if_nan` is NaN."""
    order, either = ("a, b", "a & b") if operator == "<" else ("b, a", "a | b")
    return {
        "b": either,
        "i u": f"a if a {operator} b else b",
        "f": f"a if a {operator} b or isnan({kept_if_nan}) else b",
        "c": f"a if complex_at_most({order}) or complex_isnan({kept_if_nan}) else b",
    }


def _logical(operator: str) -> Rows:
    return {
        "b": f"a {operator} b",
        "i u": f"(a != 0) {operator} (b != 0)",
        "f": f"(a != 0.0) {operator} (b != 0.0)",
        "c": f"complex_nonzero(a) {operator} complex_nonzero(b)",
    }


def _analytic(function: str) -> Rows:
    return {"f": f"{function}(a)", "c": f"complex_{function}(a)"}


def _rotated(function: str) -> Rows:
    # Swapping the parts of the argument and of the result turns an odd function f into -i f(iz).
    other = function.removesuffix("h") if function.endswith("h") else f"{function}h"
    return {"f": f"{function}(a)", "c": f"complex_swap(complex_{other}(complex_swap(a)))"}


def _rounding(function: str) -> Rows:
    return {"b i u": "a", "f": f"{function}(a)"}


TEMPLATES: dict[str, Rows] = {
    # Arithmetic
    "add": {
        "b": "a | b",
        "i u": "W(a) + W(b)",
        "f": "a + b",
        "c": "complex(a.real + b.real, a.imag + b.imag)",
    },
    "subtract": {
        "i u": "W(a) - W(b)",
        "f": "a - b",
        "c": "complex(a.real - b.real, a.imag - b.imag)",
    },
    "multiply": {
        "b": "a & b",
        "i u": "W(a) * W(b)",
        "f": "a * b",
        "c": "complex_fused_multiply(a, b)",
    },
    "divide": {"f": "a / b", "c": "complex_divide(a, b)"},
    "negative": {"i u": "W(0) - W(a)", "f": "-a", "c": "complex(-a.real, -a.imag)"},
    "positive": {"i u f c": "a"},
    "square": {"i u": "W(a) * W(a)", "f": "a * a", "c": "complex_fused_multiply(a, a)"},
    "reciprocal": {
        # NumPy divides in floating point, so that of zero is what infinity converts to.
        "i1 i2": "a if a == 1 or a == -1 else 0",
        "i": "MIN if a == 0 else a if a == 1 or a == -1 else 0",
        "u": "a == 1",
        "f": "1.0 / a",
        "c": "complex_reciprocal(a)",
    },
    "floor_divide": {
        "i": "signed_floor_divide(a, b)",
        "u": "unsigned_divide(a, b)",
        "f": "real_floor_divide(a, b)",
    },
    "remainder": {
        "i": "signed_remainder(a, b)",
        "u": "unsigned_remainder(a, b)",
        "f": "real_remainder(a, b)",
    },
    "fmod": {"i": "signed_fmod(a, b)", "u": "unsigned_remainder(a, b)", "f": "fmod(a, b)"},
    "power": {"i u": "integer_power(a, b)", "f": "real_power(a, b)", "c": "complex_power(a, b)"},
    "float_power": {"f": "real_power(a, b)", "c": "complex_power(a, b)"},
    "whole_power": {"f": "real_power(a, b)"},
    "inexact_power": {"f": "pow(a, b)"},
    "gcd": {"i u": "integer_gcd(a, b)"},
    "lcm": {"i u": "integer_lcm(a, b)"},
    # Signs and parts
    "absolute": {
        "b u": "a",
        "i": "integer_magnitude(a)",
        "f": "fabs(a)",
        "c": "hypot(a.real, a.imag)",
    },
    "fabs": {"f": "fabs(a)"},
    "sign": {
        "i": "1 if a > 0 else -1 if a < 0 else 0",
        "u": "a != 0",
        "f": "1.0 if a > 0.0 else -1.0 if a < 0.0 else 0.0 if a == 0.0 else a",
    },
    "signbit": {"f": "copysign(1.0, a) < 0.0"},
    "copysign": {"f": "copysign(a, b)"},
    "heaviside": {"f": "1.0 if a > 0.0 else 0.0 if a < 0.0 else b if a == 0.0 else a"},
    "conjugate": {_REAL: "a", "c": "complex(a.real, -a.imag)"},
    "real": {_REAL: "a", "c": "a.real"},
    "imag": {_REAL: "T(0)", "c": "a.imag"},
    "complex": {"f": "complex(a, b)"},
    # Rounding and the floating-point format
    "rint": _rounding("rint") | {"c": "complex(rint(a.real), rint(a.imag))"},
    "floor": _rounding("floor"),
    "ceil": _rounding("ceil"),
    "trunc": _rounding("trunc"),
    "modf_fraction": {"f": "copysign(0.0 if isinf(a) else a - trunc(a), a)"},
    "frexp_mantissa": {"f": "real_mantissa(a)"},
    "frexp_exponent": {"f": "real_exponent(a)"},
    "ldexp": {"f": "ldexp(a, int32(max(min(b, 4096), -4096)))"},
    "nextafter": {"f": "real_nextafter(a, b)"},
    "spacing": {"f": "real_spacing(a)"},
    "isnan": {"b i u": "False", "f": "isnan(a)", "c": "complex_isnan(a)"},
    "isinf": {"b i u": "False", "f": "isinf(a)", "c": "isinf(a.real) or isinf(a.imag)"},
    "isfinite": {"b i u": "True", "f": "isfinite(a)", "c": "isfinite(a.real) and isfinite(a.imag)"},
    # Comparison and choice
    "equal": {_REAL: "a == b", "c": "a.real == b.real and a.imag == b.imag"},
    "not_equal": {_REAL: "a != b", "c": "a.real != b.real or a.imag != b.imag"},
    "less": _ordering("<", "b and not a", "complex_less(a, b)"),
    "less_equal": _ordering("<=", "b or not a", "complex_at_most(a, b)"),
    "greater": _ordering(">", "a and not b", "complex_less(b, a)"),
    "greater_equal": _ordering(">=", "a or not b", "complex_at_most(b, a)"),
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
    "where": {"b": "b if a else c"},
    # Logic and bits
    "logical_and": _logical("&"),
    "logical_or": _logical("|"),
    "logical_xor": _logical("^"),
    "logical_not": {"b": "not a", "i u": "a == 0", "f": "a == 0.0", "c": "not complex_nonzero(a)"},
    "bitwise_and": {"b i u": "a & b"},
    "bitwise_or": {"b i u": "a | b"},
    "bitwise_xor": {"b i u": "a ^ b"},
    "invert": {"b": "not a", "i u": "~a"},
    "bitwise_count": {"i u": "popcount(integer_magnitude(a))"},
    # In NumPy a wide or negative count shifts every bit out.
    "left_shift": {"i u": "W(a) << W(b) if U(b) < U(BITS) else W(0)"},
    "right_shift": {"i": "a >> min(U(b), U(BITS - 1))", "u": "a >> b if b < BITS else 0"},
    # Powers and logarithms
    "sqrt": _analytic("sqrt"),
    "cbrt": {"f": "cbrt(a)"},
    "hypot": {"f": "hypot(a, b)"},
    "exp": _analytic("exp"),
    "exp2": {"f": "exp2(a)", "c": "complex_exp(complex_times(a, LN2))"},
    "expm1": _analytic("expm1"),
    "log": _analytic("log"),
    "log2": {"f": "log2(a)", "c": "complex_times(complex_log(a), LOG2E)"},
    "log10": {"f": "log10(a)", "c": "complex_times(complex_log(a), LOG10E)"},
    "log1p": _analytic("log1p"),
    "logaddexp": {"f": "real_logaddexp(a, b)"},
    "logaddexp2": {"f": "real_logaddexp2(a, b)"},
    # Trigonometry
    "sin": _rotated("sin"),
    "cos": {"f": "cos(a)", "c": "complex_cosh(complex(-a.imag, a.real))"},
    "tan": _rotated("tan"),
    "arcsin": _analytic("asin"),
    "arccos": _analytic("acos"),
    "arctan": _rotated("atan"),
    "arctan2": {"f": "atan2(a, b)"},
    "sinh": _analytic("sinh"),
    "cosh": _analytic("cosh"),
    "tanh": _analytic("tanh"),
    "arcsinh": _rotated("asinh"),
    "arccosh": _analytic("acosh"),
    "arctanh": _analytic("atanh"),
    "deg2rad": {"f": "a * (PI / 180.0)"},
    "radians": {"f": "a * (PI / 180.0)"},
    "rad2deg": {"f": "a * (180.0 / PI)"},
    "degrees": {"f": "a * (180.0 / PI)"},
    # Special functions
    "erf": {"f": "erf(a)"},
    "erfc": {"f": "erfc(a)"},
    "gammaln": {"f": "a if isinf(a) else lgamma(a)"},
    "expit": {"f": "1.0 / (1.0 + exp(-a))"},
    "logit": {"f": "real_logit(a)"},
    "xlogy": {"f": "0.0 if a == 0.0 and not isnan(b) else a * log(b)"},
    "log_nz": {"f": "log(1.0 if a == 0.0 else a)"},
}
