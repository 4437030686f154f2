"""How each dtype is held in a variable, in memory and in a literal.

A float16 is held as its bits, so that copies keep every bit and no extension is needed. A complex
number is a two-element vector in a variable, and two reals in memory: NumPy aligns it only as
far as its parts, while a vector must be aligned to its whole size.
"""

import numpy as np

from afjit.ir.dtypes import BOOL, DType, component

_VARIABLE_TYPES = {
    np.dtype(code): name
    for code, name in {
        "?": "bool",
        "i1": "char",
        "i2": "short",
        "i4": "int",
        "i8": "long",
        "u1": "uchar",
        "u2": "ushort",
        "u4": "uint",
        "u8": "ulong",
        "f2": "ushort",
        "f4": "float",
        "f8": "double",
        "c8": "float2",
        "c16": "double2",
    }.items()
}
_INTEGER_SUFFIXES = {"long": "L", "ulong": "UL", "uint": "U"}


def variable_type(dtype: DType) -> str:
    return _VARIABLE_TYPES[dtype]


def memory_type(dtype: DType) -> str:
    """The type of the words that an element takes in memory: two if it is complex, else one."""
    return "uchar" if dtype == BOOL else variable_type(component(dtype))


def unsigned(dtype: DType) -> DType:
    return np.dtype(f"u{dtype.itemsize}")


def field(dtype: DType, name: str) -> str:
    """Declare a member of the parameter block."""
    return f"{memory_type(dtype)} {name}{'[2]' if dtype.kind == 'c' else ''};"


def read_field(dtype: DType, member: str) -> str:
    return f"({variable_type(dtype)})({member}[0], {member}[1])" if dtype.kind == "c" else member


def access_type(dtype: DType) -> str:
    """Declare the type that `load` and `store` use.

    An output may take over the memory of an input of another type. C assumes that such accesses
    never meet, and would be free to move the load after the store.
    """
    name = memory_type(dtype)
    return f"typedef {name} __attribute__((may_alias)) any_{name};"


def load(dtype: DType, buffer: str, index: str) -> str:
    words = _words(dtype, buffer, index)
    if dtype.kind == "c":
        return f"({variable_type(dtype)})({', '.join(words)})"
    return f"{words[0]} != 0" if dtype == BOOL else words[0]


def store(dtype: DType, buffer: str, index: str, value: str) -> list[str]:
    parts = [f"{value}.x", f"{value}.y"] if dtype.kind == "c" else [value]
    return [f"{word} = {part};" for word, part in zip(_words(dtype, buffer, index), parts)]


def _words(dtype: DType, buffer: str, index: str) -> list[str]:
    pointer = f"((global any_{memory_type(dtype)}*){buffer})"
    if dtype.kind == "c":
        return [f"{pointer}[2 * ({index})]", f"{pointer}[2 * ({index}) + 1]"]
    return [f"{pointer}[{index}]"]


def literal(value: np.generic) -> str:
    """A constant expression with exactly the bits of `value`."""
    dtype = value.dtype
    name = variable_type(dtype)
    if isinstance(value, np.complexfloating):
        parts = np.frombuffer(value.tobytes(), component(dtype))
        return f"({name})({literal(parts[0])}, {literal(parts[1])})"
    if isinstance(value, np.floating):
        return _float_literal(value)
    if dtype == BOOL:
        return "true" if value else "false"
    number, suffix = value.item(), _INTEGER_SUFFIXES.get(name, "")
    # C reads a negative literal as minus a positive one, which the lowest value does not have.
    if number in (-(2**31), -(2**63)):
        return f"({number + 1}{suffix} - 1)"
    return f"{number}{suffix}"


def _float_literal(value: np.floating) -> str:
    bits = int(value.view(unsigned(value.dtype)))
    if value.itemsize == 2:
        return f"{bits:#06x}"
    single = value.itemsize == 4
    if not np.isfinite(value):
        return f"as_float({bits:#x}U)" if single else f"as_double({bits:#x}UL)"
    # The shortest digits that read back exactly, whatever NumPy's print options are.
    plain = value == 0 or 1e-4 <= abs(float(value)) < 1e16
    digits = np.format_float_positional if plain else np.format_float_scientific
    return digits(value, trim="0") + ("f" if single else "")
