"""How each dtype is named, written as a literal, and taken from the parameter block."""

import numpy as np

from afjit.backends.opencl_c.values import unsigned
from afjit.ir.dtypes import BOOL, FLOAT16, DType, component


def type_name(dtype: DType) -> str:
    if dtype == FLOAT16:
        raise NotImplementedError("numba-dpex has no float16")
    return "boolean" if dtype == BOOL else dtype.name


def literal(value: np.generic) -> str:
    """An expression with exactly the type and the bits of `value`."""
    dtype = value.dtype
    if dtype.kind == "c":
        real, imag = np.frombuffer(value.tobytes(), component(dtype))
        return f"complex({literal(real)}, {literal(imag)})"
    if dtype.kind == "f" and np.isnan(value):
        return from_bits(hex(value.view(unsigned(dtype))), dtype)
    return f"{type_name(dtype)}({value.item()!r})"


def from_bits(integer: str, dtype: DType) -> str:
    """The real number or boolean that the low bits of an integer expression hold."""
    if dtype == BOOL:
        return f"uint8({integer}) != 0"
    if dtype.kind == "f":
        return f"bitcast({unsigned(dtype)}({integer}), {type_name(dtype)})"
    return f"{dtype}({integer})"


def from_words(offset: int, dtype: DType) -> str:
    """The value that starts `offset` bytes into the int64 variables `w0`, `w1`, ..."""
    if dtype.kind == "c":
        part = component(dtype)
        return f"complex({from_words(offset, part)}, {from_words(offset + part.itemsize, part)})"
    word, byte = divmod(offset, 8)
    return from_bits(f"w{word} >> {8 * byte}" if byte else f"w{word}", dtype)
