"""Kernels as Python source, compiled to SPIR-V by numba-dpex and launched through dpctl.

`printer` and what it imports are pure. numba itself is imported at the first compile, so a run
that finds its kernels on disk never loads it.
"""

from collections.abc import Mapping
from typing import Any

from afjit.backends.choice import Candidate
from afjit.backends.dpex.stack import import_dpctl
from afjit.ir.backend import Backend


def open_device(device: Any, refused: Mapping[str, str]) -> Backend:
    """A backend on `device`: None for the best one, a filter string, or a `dpctl.SyclQueue`."""
    import_dpctl()
    from afjit.backends.dpex.backend import DpexBackend
    from afjit.backends.sycl.devices import open_queue

    return DpexBackend(*open_queue(device, refused, spirv=True))


def candidates() -> list[Candidate]:
    import_dpctl()
    from afjit.backends.sycl.devices import listed

    return listed(spirv=True)
