"""Compiled kernels: from memory, else from disk, else from the compiler."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from afjit.base.counters import totals
from afjit.base.observers import observed
from afjit.ir.backend import Backend, Label
from afjit.ir.program import Program
from afjit.kernels import disk_cache

#: A kernel can hold a few megabytes of the driver's memory.
CAPACITY = 512


class KernelCache:
    """The most recently used kernels of one backend. The caller holds `threads.building`."""

    def __init__(self, backend: Backend, capacity: int = CAPACITY) -> None:
        self.backend = backend
        self._capacity = capacity
        self._kernels: OrderedDict[str, Any] = OrderedDict()
        #: A program's key on disk, and its label.
        self.name_of = lru_cache(capacity)(self._name_of)

    def __len__(self) -> int:
        return len(self._kernels)

    def _name_of(self, program: Program, fast_math: bool) -> tuple[str, Label]:
        backend = self.backend
        key = disk_cache.key(backend.source(program), fast_math, backend.fingerprint)
        return key, backend.label(program)

    def find(self, names: Sequence[tuple[str, Label]]) -> dict[str, Any]:
        """By key, those of these kernels that need no compiler."""
        found = {key: self._kernels[key] for key, _ in names if key in self._kernels}
        missing = {key: label for key, label in names if key not in found}
        for key, binary in (disk_cache.read(missing) if missing else {}).items():
            with observed("load", ""):
                kernel = self.backend.load(binary, missing[key])
            if kernel is not None:
                found[key] = kernel
                totals.disk_hits += 1
        self._keep(found)
        return found

    def get(self, programs: Sequence[Program], fast_math: bool) -> list[Any]:
        """A kernel for each program, with at most one call of the compiler."""
        names = [self.name_of(program, fast_math) for program in programs]
        found = self.find(names)
        unbuilt = {key: program for (key, _), program in zip(names, programs) if key not in found}
        if unbuilt:
            with observed("compile", ""):
                built, binary = self.backend.build(list(unbuilt.values()), fast_math)
            found.update(zip(unbuilt, built))
            self._keep(found)
            totals.compiles += len(unbuilt)
            if binary is not None:
                disk_cache.write(list(unbuilt), binary)
        return [found[key] for key, _ in names]

    def _keep(self, kernels: dict[str, Any]) -> None:
        for key, kernel in kernels.items():
            self._kernels[key] = kernel
            self._kernels.move_to_end(key)
        while len(self._kernels) > self._capacity:
            self._kernels.popitem(last=False)
