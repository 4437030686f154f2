"""The element types that kernels can hold."""

from typing import Any

import numpy as np

DType = np.dtype[Any]
#: In a compiled signature. Cython reads `int` as Python's own, whatever the `.pxd` file says.
Integer = int
Shape = tuple[int, ...]

BOOL = np.dtype("bool")
INT64 = np.dtype("int64")
FLOAT16 = np.dtype("float16")
FLOAT32 = np.dtype("float32")
FLOAT64 = np.dtype("float64")
COMPLEX128 = np.dtype("complex128")

KERNEL_DTYPES: frozenset[DType] = frozenset(
    np.dtype(code)
    for code in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16")
)
#: Python numbers, which take their type from the array that they meet.
WEAK: frozenset[type] = frozenset([int, float, complex])
NUMBERS: frozenset[type] = (
    WEAK | {bool} | {np.dtype(c).type for c in np.typecodes["All"] if np.dtype(c) in KERNEL_DTYPES}
)


def component(dtype: DType) -> DType:
    """The type of a complex type's real part; any other type is its own."""
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def extreme(dtype: DType, largest: bool) -> np.generic:
    """The value that no other value of `dtype` passes."""
    if dtype.kind == "b":
        return dtype.type(largest)
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).max if largest else np.iinfo(dtype).min)
    infinity = np.inf if largest else -np.inf
    return dtype.type(complex(infinity, infinity) if dtype.kind == "c" else infinity)


def in_native_order(dtype: DType) -> DType:
    """The very same object if it can be: some of NumPy's fast loops are only for its own dtypes."""
    return dtype if dtype.isnative else dtype.newbyteorder("=")
