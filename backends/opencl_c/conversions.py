"""The ops that change a value's type. Each gives an expression of the operand `{0}`."""

import numpy as np

from afjit.backends.opencl_c.dialect import Dialect
from afjit.backends.opencl_c.library import Code, instantiate
from afjit.backends.opencl_c.values import literal, memory_type, variable_type
from afjit.ir.dtypes import BOOL, FLOAT16, FLOAT32, DType, component

OPERAND = Code("{0}")
# x86-64 converts a float to `int` or `long`; a narrower type keeps the low bits of that.
_TRUNCATIONS = {"uint": "long", "long": "long", "ulong": "ulong"}


def from_half(bits: Code, dialect: Dialect) -> Code:
    """The float that a float16's bits stand for."""
    text = "(float)as_half({0})" if dialect.float16 else "half_bits_to({0})"
    return instantiate(text, FLOAT32).around(bits)


def to_half(value: Code, dtype: DType, dialect: Dialect) -> Code:
    """The bits of the float16 nearest to a float or a double."""
    if dtype != FLOAT32:
        value = instantiate("half_safe_float({0})", dtype).around(value)
    text = "as_ushort((half)({0}))" if dialect.float16 else "half_bits_of({0})"
    return instantiate(text, FLOAT32).around(value)


def cast(source: DType, target: DType, dialect: Dialect, value: Code = OPERAND) -> Code:
    """`astype`. Where C leaves the result undefined, it is what NumPy gives on x86-64."""
    if source == target:
        return value
    if source == FLOAT16:
        return cast(FLOAT32, target, dialect, from_half(value, dialect))
    if target == BOOL:
        test = "complex_nonzero({0})" if source.kind == "c" else "{0} != 0"
        return instantiate(test, component(source)).around(value)
    if source.kind == "c":
        if target.kind == "c":
            return Code(f"convert_{variable_type(target)}({{0}})").around(value)
        return cast(component(source), target, dialect, Code("{0}.x").around(value))
    if target.kind == "c":
        return instantiate("(T2)((T){0}, 0.0)", component(target)).around(value)
    if target == FLOAT16:
        # An integer that float cannot hold is far past float16's range: nothing is rounded twice.
        through = source if source.kind == "f" else FLOAT32
        return to_half(cast(source, through, dialect, value), through, dialect)
    if source.kind == "f" and target.kind != "f":
        route = _TRUNCATIONS.get(variable_type(target), "int")
        value = instantiate(f"{route}_of({{0}})", source).around(value)
    return Code(f"({variable_type(target)}){{0}}").around(value)


def bitcast(source: DType, target: DType, dialect: Dialect) -> Code:
    """`view`, between types of one size."""
    operand = f"({memory_type(source)}){{0}}" if source == BOOL else "{0}"
    return Code("{0} != 0" if target == BOOL else f"as_{variable_type(target)}({operand})")


def saturate(source: DType, target: DType, dialect: Dialect, value: Code = OPERAND) -> Code:
    """Convert between real types, clamping to the target's finite range."""
    if source == BOOL or target == BOOL:
        return cast(source, target, dialect, value)
    if source == FLOAT16:
        return saturate(FLOAT32, target, dialect, from_half(value, dialect))
    if target.kind == "f":
        through = max(source if source.kind == "f" else FLOAT32, target, key=lambda t: t.itemsize)
        largest = literal(through.type(np.finfo(target).max))
        clamp = instantiate("real_clamp({0}, {1})", through)
        clamped = clamp.around(cast(source, through, dialect, value), Code(largest))
        return cast(through, target, dialect, clamped)
    name = variable_type(target)
    if source.kind != "f":
        return Code(f"convert_{name}_sat({{0}})").around(value)
    # Drivers disagree about what the built-in saturating conversions do with NaN.
    limits = np.iinfo(target)
    low, high = (literal(target.type(limit)) for limit in (limits.min, limits.max))
    below, above = (literal(source.type(limit)) for limit in (limits.min, limits.max))
    text = f"{{0}} >= {above} ? {high} : {{0}} > {below} ? ({name}){{0}} : {{0}} < 0 ? {low} : 0"
    return Code(text).around(value)


CONVERSIONS = {"cast": cast, "bitcast": bitcast, "saturate": saturate}
