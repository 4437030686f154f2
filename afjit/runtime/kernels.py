"""Compiled kernels by program: from memory, else from disk, else from the compiler."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

from afjit.ir.program import Program
from afjit.runtime import disk_cache
from afjit.runtime.backend import Backend
from afjit.runtime.counters import totals
from afjit.runtime.observers import observed

#: A kernel can hold a few megabytes of the driver's memory.
CAPACITY = 512


class KernelCache:
    """The most recently used kernels of one backend. The caller holds the runtime's lock."""

    def __init__(self, backend: Backend, capacity: int = CAPACITY) -> None:
        self._backend = backend
        self._capacity = capacity
        self._kernels: OrderedDict[tuple[Program, bool], Any] = OrderedDict()

    def __len__(self) -> int:
        return len(self._kernels)

    def get(self, programs: Sequence[Program], fast_math: bool) -> list[Any]:
        """A kernel for each program, with at most one call of the compiler."""
        found = {program: self._kernels.get((program, fast_math)) for program in programs}
        missing = [program for program, kernel in found.items() if kernel is None]
        if missing:
            found.update(self._obtain(missing, fast_math))
        for program, kernel in found.items():
            self._kernels[program, fast_math] = kernel
            self._kernels.move_to_end((program, fast_math))
        while len(self._kernels) > self._capacity:
            self._kernels.popitem(last=False)
        return [found[program] for program in programs]

    def _obtain(self, programs: list[Program], fast_math: bool) -> dict[Program, Any]:
        backend = self._backend
        keys = {
            program: disk_cache.key(backend.source(program), fast_math, backend.fingerprint)
            for program in programs
        }
        binaries = disk_cache.read(keys.values())
        kernels = {}
        for program, key in keys.items():
            if key in binaries and (kernel := backend.load(binaries[key], program)) is not None:
                kernels[program] = kernel
                totals.disk_hits += 1

        unbuilt = [program for program in programs if program not in kernels]
        if unbuilt:
            with observed("compile", ""):
                built, binary = backend.build(unbuilt, fast_math)
            kernels.update(zip(unbuilt, built))
            totals.compiles += len(unbuilt)
            if binary is not None:
                disk_cache.write([keys[program] for program in unbuilt], binary)
        return kernels
