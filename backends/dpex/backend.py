"""The sycl backend's queue and memory, with kernels that numba-dpex compiles."""

import re
from collections.abc import Sequence
from ctypes import c_uint64
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from afjit.backends.dpex import spirv
from afjit.backends.dpex.printer import print_kernel, render
from afjit.backends.dpex.stack import RELEASES, import_numba_dpex
from afjit.backends.from_source import Unit
from afjit.backends.process_state import signals_kept
from afjit.backends.sycl.backend import SyclBackend
from afjit.ir.backend import CompileError, Label
from afjit.ir.program import Program

_FLOAT64 = re.compile(r"\b(float64|complex128)\b")
#: These decide what a kernel's source compiles to, so the disk cache's key covers them too.
_COMPILER_FILES = ("compiler.py", "intrinsics.py", "numba_types.py", "spirv.py")


class DpexBackend(SyclBackend):
    """Its binary is one SPIR-V module for each kernel, end to end."""

    name = "dpex"
    # Each test is a branch to numba, which recurses once for every branch.
    can_watch = False

    @property
    def fingerprint(self) -> str:
        return f"{super().fingerprint}\n{RELEASES} {_compiler_digest()}"

    def features(self) -> list[str]:
        # Its binary is the only form that it runs, and it has no float16.
        return [name for name in super().features() if name in ("float64", "sub-groups")]

    def supports(self, program: Program) -> bool:
        try:
            source = self.source(program)
        except NotImplementedError:
            return False
        return self.dialect.float64 or not _FLOAT64.search(source)

    def source(self, program: Program) -> str:
        return render(program)

    def build(self, programs: Sequence[Program], fast_math: bool) -> tuple[list[Any], bytes | None]:
        binary = b"".join(self._to_spirv(program, fast_math) for program in programs)
        kernels = [self.load(binary, self.label(program)) for program in programs]
        if any(kernel is None for kernel in kernels):
            raise self._refusal("It did not take the SPIR-V that numba-dpex made.")
        return kernels, binary

    def _name(self, program: Program) -> str:
        return print_kernel(program)[0]

    def load(self, binary: bytes, label: Label) -> Any | None:
        module = spirv.find(binary, label.name)
        if module is None:
            return None
        with signals_kept():
            compiled = self._from_spirv(module, self._build_options(fast_math=False))
            if compiled is None:
                return None
            kernel = self._kernel(Unit(compiled, native=False), label)
        if kernel and self._native:
            # In this release of SYCL a kernel has a reference of its own to its program.
            self._native.disown_program(kernel.compiled, leaked=2, held=2)
        return kernel

    def _build_options(self, fast_math: bool) -> str:
        options = super()._build_options(fast_math).replace("-cl-std=CL3.0", "")
        level_zero = self.queue.sycl_device.backend.name == "level_zero"
        return options.replace("-cl-", "-ze-") if level_zero else options

    def _to_spirv(self, program: Program, fast_math: bool) -> bytes:
        to_spirv = _compiler()
        try:
            name, source = print_kernel(program)
            module = to_spirv(source, 0 if self._shared else program.buffers, fast_math)
        # numba's errors share no base class, and LLVM's come as RuntimeError.
        except Exception as error:
            raise CompileError(f"numba-dpex refused a kernel:\n{error}") from error
        return spirv.finish(module, name, fast_math, program.sub_group)

    def _arguments(self, kernel: Any, handles: list[Any], parameters: bytes) -> list[Any]:
        # This dpctl cannot pass a block of bytes.
        words = map(c_uint64, memoryview(parameters).cast("Q"))
        return [*(map(c_uint64, handles) if self._shared else handles), *words]


@cache
def _compiler_digest() -> str:
    folder = files("afjit.backends.dpex")
    return sha256(b"".join(folder.joinpath(n).read_bytes() for n in _COMPILER_FILES)).hexdigest()


def _compiler() -> Any:
    import_numba_dpex()
    from afjit.backends.dpex.compiler import to_spirv

    return to_spirv
