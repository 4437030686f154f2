"""Kernels in OpenCL C through pyopencl, for the devices that Intel's runtime does not reach."""

import os
from collections.abc import Mapping
from typing import Any

from afjit.backends.choice import Candidate, choose, selectors, without
from afjit.backends.intel_cpu import target_variables
from afjit.backends.process_state import environment_kept, signals_kept, thread_limits
from afjit.ir.backend import Backend, DeviceError

_ADVICE = "Install the GPU's OpenCL driver, or PoCL for a CPU (pocl-opencl-icd on Debian)"


def open_device(device: Any, refused: Mapping[str, str]) -> Backend:
    """A backend on `device`: None for the best one, a filter string, or part of a name."""
    if not (device is None or isinstance(device, str)):
        raise DeviceError(
            "the opencl backend cannot use a dpctl queue.\n"
            "Choose the sycl backend, or name the device with a filter string such as 'gpu'."
        )
    found = without(candidates(), refused)
    chosen = choose(found, device, "OpenCL", _ADVICE)
    from afjit.backends.opencl.backend import OpenCLBackend

    variables = target_variables(chosen.handle.driver_version) | thread_limits()
    with signals_kept(), environment_kept(**variables):
        return OpenCLBackend(chosen.handle, selectors(found)[found.index(chosen)])


def candidates() -> list[Candidate]:
    # pyopencl reads the first on import; its cache fails on a read-only disk, and ours is enough.
    # It sets the second on import, for its loader to read at the first query.
    added = {"PYOPENCL_NO_CACHE", "PYOPENCL_HOME"} - os.environ.keys()
    os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
    try:
        with signals_kept(), environment_kept(**thread_limits()):
            from afjit.backends.opencl.devices import listed

            return listed()
    except ImportError as error:
        raise DeviceError(
            f"the opencl backend needs pyopencl, which cannot be imported ({error}).\n"
            "Run: pip install 'afjit[opencl]'"
        ) from error
    finally:
        for name in added:
            os.environ.pop(name, None)
