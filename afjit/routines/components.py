"""The parts of complex values as elementwise ops, which fuse where a view of memory may not."""

from typing import Any

import numpy as np

from afjit.arrays import maps
from afjit.ir.dtypes import component
from afjit.ir.ops import OPS, signature


def real_and_imaginary(z: Any) -> tuple[Any, Any]:
    types = (z.dtype,), component(z.dtype)
    real, imaginary = signature(OPS["real"], *types), signature(OPS["imag"], *types)
    return maps.compute(real, [z]), maps.compute(imaginary, [z])


def complex_of(real: Any, imaginary: Any) -> Any:
    whole = np.dtype(f"c{2 * real.dtype.itemsize}")
    return maps.compute(signature(OPS["complex"], (real.dtype,) * 2, whole), [real, imaginary])
