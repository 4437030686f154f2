"""A compilation unit: kernels, and only the functions that they call."""

import hashlib
from collections.abc import Sequence

from afjit.backends.opencl_c.dialect import Dialect
from afjit.backends.opencl_c.kernel import print_kernel
from afjit.backends.opencl_c.operations import RESUME_LINES
from afjit.ir.program import Program

_PLAIN = Dialect(by_address=False, float64=False, float16=False, sub_group=0, cpu=False)


def kernel_name(program: Program) -> str:
    """A name that follows from the program's content, and so is the same in every process."""
    # The text names a user's op by a digest of its source, so it covers that too.
    content = f"{program.lanes} {program.itemsizes} {print_kernel(program, '', _PLAIN).text}"
    return f"afjit_{hashlib.sha256(content.encode()).hexdigest()[:16]}"


def render(programs: Sequence[Program], dialect: Dialect, fast_math: bool = False) -> str:
    """The source of these kernels, each under its `kernel_name`."""
    named = {kernel_name(program): program for program in programs}
    kernels = [print_kernel(program, name, dialect) for name, program in named.items()]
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
