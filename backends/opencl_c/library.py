"""Generic OpenCL C, and its instances for one type.

Templates and the functions in this folder's `.cl` files are written once for a type `T`:

- `T2` is the complex number made of two `T`;
- `U` is the unsigned integer as wide as `T`, and `W` is the same but never narrower than `uint`,
  because C promotes narrower types to `int`, whose overflow is undefined;
- `T_BITS` is the width, and the other `T_` names are those of `backends/constants.py`;
- a floating literal with no suffix has type `T`;
- a function of the library is called by its plain name, which gains the type as a suffix.
"""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from afjit.backends.constants import constants, series
from afjit.backends.opencl_c.values import literal, unsigned, variable_type
from afjit.ir.dtypes import FLOAT32, DType

# A call that is left standing stops the vectoriser.
INLINE = "static inline __attribute__((always_inline))"

_FILES = ("integer.cl", "half.cl", "real.cl", "power.cl", "complex.cl", "cpu.cl")
_COMMENT = re.compile(r"^ *//.*\n", re.MULTILINE)
_FUNCTION = re.compile(r"^\w+ (\w+)\(.*?^}$", re.MULTILINE | re.DOTALL)
_TOKEN = re.compile(r"(?P<real>\d+\.\d+(?:e-?\d+)?\b|0x1p-?\d+)|[\d.]+f|\w+")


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
    folder = Path(__file__).parent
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
    if dtype.kind != "f" or dtype.itemsize == 2:
        return words
    for name, value in constants(dtype).items():
        words[f"T_{name}"] = f"({literal(dtype.type(value))})"
    for name, terms in series(dtype).items():
        words[f"T_{name}"] = ", ".join(literal(dtype.type(term)) for term in terms)
    for macro in ("INFINITY", "NAN"):
        words[f"T_{macro}"] = macro if dtype == FLOAT32 else f"(double){macro}"
    return words | {"T_FRACTION_BITS": str(np.finfo(dtype).nmant)}
