"""From a printed kernel to SPIR-V. Import `numba_dpex` through `stack` before this module."""

import math
from functools import cache
from typing import Any

import numba_dpex
from numba.core import types
from numba.core.compiler_lock import global_compiler_lock

from afjit.backends.dpex import intrinsics
from afjit.backends.dpex.numba_types import POINTER, Complex
from afjit.backends.opencl_c.library import Code
from afjit.ir.dtypes import FLOAT16, KERNEL_DTYPES

# Under Python's model, a division by zero ends the work-item before it stores anything.
_OPTIONS = {"error_model": "numpy"}
# Nothing that assumes finite values: a maximum starts from minus infinity.
_FAST_MATH = {"contract", "arcp", "afn", "nsz"}

#: The library's functions join these, so that each is compiled once in a process.
_globals: dict[str, Any] = {
    "__name__": "afjit",
    "device_func": numba_dpex.device_func(**_OPTIONS),
    "inf": math.inf,
    "nan": math.nan,
    "boolean": types.boolean,
    **{t.name: getattr(types, t.name) for t in KERNEL_DTYPES - {FLOAT16} if t.kind in "iuf"},
    "complex64": Complex(types.float32),
    "complex128": Complex(types.float64),
    **intrinsics.NAMES,
}


def to_spirv(kernel: Code, pointers: int, fast_math: bool) -> bytes:
    """Compile a kernel whose first arguments are so many pointers, and whose others are int64."""
    with global_compiler_lock:
        for definition in kernel.needs:
            _define(definition)
        scope: dict[str, Any] = {"kernel": lambda function: function}
        exec(compile(kernel.text, "<afjit kernel>", "exec"), _globals, scope)
        _, function = scope.popitem()
        integers = function.__code__.co_argcount - pointers
        options = {**_OPTIONS, "fastmath": _FAST_MATH} if fast_math else _OPTIONS
        # The dispatcher's own `compile` demands a dpnp array to take a queue from, and keeps
        # every kernel for the life of the process.
        result = numba_dpex.kernel(function, **options)._compiler.compile(
            (POINTER,) * pointers + (types.int64,) * integers, types.void
        )
    return result.kernel_device_ir_module.kernel_bitcode


@cache
def _define(definition: str) -> None:
    exec(compile(definition, "<afjit library>", "exec"), _globals)
