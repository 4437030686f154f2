"""The ops that change a value's type. Each gives an expression of the operand `{0}`."""

import numpy as np

from afjit.backends.dpex.library import instantiate
from afjit.backends.dpex.values import from_bits, from_words, literal, type_name
from afjit.backends.opencl_c.library import Code
from afjit.backends.opencl_c.values import unsigned
from afjit.ir.dtypes import BOOL, FLOAT32, DType, component

_NONZERO = {"i": "a != 0", "u": "a != 0", "f": "a != 0.0", "c": "complex_nonzero(a)"}


def _truncation(bits: int) -> str:
    # Out of range, a conversion is undefined. x86-64 gives the lowest integer.
    limit = 2 ** (bits - 1)
    return f"int{bits}(a) if fabs(a) < {limit}.0 else int{bits}({-limit})"


# x86-64 converts a float to 32 or 64 bits; a narrower type keeps the low bits of that.
_TRUNCATIONS = {"uint32": _truncation(64), "int64": _truncation(64), "uint64": "real_to_uint64(a)"}


def cast(source: DType, target: DType) -> Code:
    """`astype`. Where the result is undefined, it is what NumPy gives on x86-64."""
    name, part = type_name(target), component(target)
    if source == target:
        return Code("{0}")
    if target == BOOL:
        return instantiate(_NONZERO[source.kind], component(source))
    if source.kind == "c" and target.kind == "c":
        return Code(f"complex({part}({{0}}.real), {part}({{0}}.imag))")
    if source.kind == "c":
        return cast(component(source), target).around(Code("{0}.real"))
    if target.kind == "c":
        return Code(f"complex({part}({{0}}), {part}(0.0))")
    if source.kind == "f" and target.kind != "f":
        truncated = instantiate(_TRUNCATIONS.get(name, _truncation(32)), source)
        return Code(f"{name}({{0}})").around(truncated)
    return Code(f"{name}({{0}})")


def bitcast(source: DType, target: DType) -> Code:
    """`view`, between types of one size."""
    if source == target:
        return Code("{0}")
    if source.kind == "c":
        bits = "(uint64(bitcast({0}.imag, uint32)) << 32 | uint64(bitcast({0}.real, uint32)))"
    else:
        bits = f"bitcast({{0}}, {unsigned(source)})" if source.kind == "f" else "{0}"
    if target.kind == "c":
        return Code(from_words(0, target).replace("w0", bits))
    return Code(from_bits(bits, target))


def saturate(source: DType, target: DType) -> Code:
    """Convert between real types, clamping to the target's finite range."""
    if source == BOOL or target == BOOL:
        return cast(source, target)
    name = type_name(target)
    if target.kind == "f":
        through = max(source if source.kind == "f" else FLOAT32, target, key=lambda t: t.itemsize)
        largest = float(np.finfo(target).max)
        clamp = instantiate(f"{name}(real_clip(a, {-largest}, {largest}))", through)
        return clamp.around(cast(source, through))
    limits = np.iinfo(target)
    if source.kind != "f":
        own = np.iinfo(source)
        low, high = max(limits.min, own.min), min(limits.max, own.max)
        return instantiate(f"{name}(min(max(a, {low}), {high}))", source)
    least, most = (literal(target.type(limit)) for limit in (limits.min, limits.max))
    inside = f"{name}(a) if a > {limits.min}.0 else {least} if a < 0.0 else {name}(0)"
    return instantiate(f"{most} if a >= {limits.max}.0 else {inside}", source)


CONVERSIONS = {"cast": cast, "bitcast": bitcast, "saturate": saturate}
