"""A compilation unit: kernels, and only the functions that they call."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache

from afjit.backends.opencl_c.dialect import Dialect
from afjit.backends.opencl_c.kernel import print_kernel
from afjit.backends.opencl_c.library import Code
from afjit.backends.opencl_c.operations import RESUME_LINES
from afjit.ir.program import Program

_NAMELESS = "@kernel@"


@lru_cache(maxsize=64)
def _printed(program: Program, dialect: Dialect) -> tuple[str, Code]:
    text, needs = print_kernel(program, _NAMELESS, dialect)
    # The text names a user's op by a digest of its source, so it covers that too.
    content = f"{program.sub_group} {program.itemsizes} {text}"
    name = f"afjit_{hashlib.sha256(content.encode()).hexdigest()[:16]}"
    return name, Code(text.replace(_NAMELESS, name), needs)


def kernel_name(program: Program, dialect: Dialect) -> str:
    """A name that follows from the program's content, and so is the same in every process."""
    return _printed(program, dialect)[0]


def render(programs: Sequence[Program], dialect: Dialect, fast_math: bool = False) -> str:
    """The source of these kernels, each under its `kernel_name`."""
    kernels = dict([_printed(program, dialect) for program in programs]).values()
    needs = dict.fromkeys(need for kernel in kernels for need in kernel.needs)
    code = "\n\n".join([*needs, *(kernel.text for kernel in kernels)])

    # NumPy rounds a product before it adds to it.
    pragmas = [f"#pragma OPENCL FP_CONTRACT {'ON' if fast_math else 'OFF'}"]
    if dialect.float64 and "double" in code:
        pragmas.append("#pragma OPENCL EXTENSION cl_khr_fp64 : enable")
    if dialect.float16 and "half" in code:
        pragmas.append("#pragma OPENCL EXTENSION cl_khr_fp16 : enable")

    lines = [*pragmas, "", *code.split("\n")]
    return "".join(
        f'#line {number + 1} "afjit"\n' if line == RESUME_LINES else f"{line}\n"
        for number, line in enumerate(lines, start=1)
    )
