"""Generic OpenCL C, and its instances for one type.

Templates and the functions in this folder's `.cl` files are written once for a type `T`:

- `T2` is the complex number made of two `T`;
- `U` is the unsigned integer as wide as `T`, and `W` is the same but never narrower than `uint`,
  because C promotes narrower types to `int`, whose overflow is undefined;
- `T_BITS` is the width, and the other `T_` names are the constants of `_float_words`;
- a floating literal with no suffix has type `T`;
- a function of the library is called by its plain name, which gains the type as a suffix.
"""

import math
import re
from decimal import Context, Decimal
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from afjit.backends.opencl_c.values import literal, unsigned, variable_type
from afjit.ir.dtypes import FLOAT32, DType
from afjit.ir.host_math import GAMMALN_NEAR_2, STIRLING

# A call that is left standing stops the vectoriser.
INLINE = "static inline __attribute__((always_inline))"

_FILES = ("integer.cl", "half.cl", "real.cl", "complex.cl", "cpu.cl")
_COMMENT = re.compile(r"^ *//.*\n", re.MULTILINE)
_FUNCTION = re.compile(r"^\w+ (\w+)\(.*?^}$", re.MULTILINE | re.DOTALL)
_TOKEN = re.compile(r"(?P<real>\d+\.\d+(?:e-?\d+)?\b|0x1p-?\d+)|[\d.]+f|\w+")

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


class Code(NamedTuple):
    """Source text, and the definitions that must come before it, callees first."""

    text: str
    needs: tuple[str, ...] = ()

    def around(self, *inner: "Code") -> "Code":
        """This text with `{0}`, `{1}`, ... replaced by `inner`."""
        needs = [need for code in (*inner, self) for need in code.needs]
        return Code(self.text.format(*(code.text for code in inner)), tuple(dict.fromkeys(needs)))


@cache
def instantiate(generic: str, dtype: DType) -> Code:
    """`generic` with `T` standing for `dtype`, which is not complex."""
    return _substitute(generic, dtype, own_name=None)


@cache
def _definition(name: str, dtype: DType) -> tuple[str, ...]:
    text, needs = _substitute(_functions()[name], dtype, own_name=name)
    return (*needs, f"{INLINE}\n{text}")


def _substitute(generic: str, dtype: DType, own_name: str | None) -> Code:
    words = _words(dtype)
    needs: list[str] = []

    def replace(match: re.Match[str]) -> str:
        token = match[0]
        if match["real"]:
            return token + "f" if dtype == FLOAT32 else token
        if token not in _functions():
            return words.get(token, token)
        if token != own_name:
            needs.extend(_definition(token, dtype))
        return f"{token}_{variable_type(dtype)}"

    return Code(_TOKEN.sub(replace, generic), tuple(dict.fromkeys(needs)))


@cache
def _functions() -> dict[str, str]:
    folder = files("afjit.backends.opencl_c")
    text = _COMMENT.sub("", "\n".join(folder.joinpath(name).read_text() for name in _FILES))
    return {match[1]: match[0] for match in _FUNCTION.finditer(text)}


@cache
def _words(dtype: DType) -> dict[str, str]:
    name, bits = variable_type(dtype), variable_type(unsigned(dtype))
    words = {
        "T": name,
        "T2": f"{name}2",
        "U": bits,
        "W": "ulong" if dtype.itemsize == 8 else "uint",
        "as_T": f"as_{name}",
        "as_U": f"as_{bits}",
        "T_BITS": str(8 * dtype.itemsize),
    }
    return words | _float_words(dtype) if dtype.kind == "f" and dtype.itemsize > 2 else words


def _float_words(dtype: DType) -> dict[str, str]:
    limits = np.finfo(dtype)
    exp_limit = math.floor(math.log(limits.max))
    constants = {
        "T_MAX": limits.max,
        "T_MIN": limits.tiny,
        "T_EPSILON": limits.eps,
        # The largest integer whose exponential is finite, and that exponential.
        "T_EXP_LIMIT": exp_limit,
        "T_EXP_OF_LIMIT": math.exp(exp_limit),
        "T_PI": math.pi,
        "T_LN2": math.log(2),
        "T_LOG2E": math.log2(math.e),
        "T_LOG10E": math.log10(math.e),
        "T_SQRT_HALF": math.sqrt(0.5),
        # What rounding took off ln 2.
        "T_LN2_REST": float(Decimal(2).ln(Context(40)) - Decimal(float(dtype.type(math.log(2))))),
        # An argument whose exponential rounds to zero.
        "T_EXP_ZERO": math.floor(math.log(limits.smallest_subnormal)) - 1,
        # Adding a whole number to this leaves its biased exponent in the last bits.
        "T_BIASED": 2**limits.nmant + limits.maxexp - 1,
    }
    words = {name: f"({literal(dtype.type(value))})" for name, value in constants.items()}
    for macro in ("INFINITY", "NAN"):
        words[f"T_{macro}"] = macro if dtype == FLOAT32 else f"(double){macro}"
    words["T_FRACTION_BITS"] = str(limits.nmant)
    series = {
        "T_GAMMALN_NEAR_2": GAMMALN_NEAR_2,
        "T_STIRLING": STIRLING,
        "T_EXP_SERIES": _EXP_SERIES[dtype.itemsize],
        "T_LOG_SERIES": _LOG_SERIES[dtype.itemsize],
    }
    for name, terms in series.items():
        words[name] = ", ".join(literal(dtype.type(term)) for term in terms)
    return words
