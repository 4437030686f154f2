"""Kernels in OpenCL C, built and launched through dpctl. No other package imports dpctl."""

import re
from collections.abc import Mapping
from typing import Any

from afjit.backends.choice import Candidate
from afjit.ir.backend import Backend, DeviceError


def open_device(device: Any, refused: Mapping[str, str]) -> Backend:
    """A backend on `device`: None for the best one, a filter string, or a `dpctl.SyclQueue`."""
    _require_dpctl()
    from afjit.backends.sycl.backend import SyclBackend
    from afjit.backends.sycl.devices import open_queue

    return SyclBackend(*open_queue(device, refused))


def candidates() -> list[Candidate]:
    _require_dpctl()
    from afjit.backends.sycl.devices import listed

    return listed()


def _require_dpctl() -> None:
    try:
        import dpctl
    except ImportError as error:
        raise _unusable(f"which cannot be imported ({error})") from error
    # Earlier releases cannot pass a block of parameters, or leak each one.
    if [int(number) for number in re.findall(r"\d+", dpctl.__version__)[:3]] < [0, 22, 1]:
        raise _unusable(f"and this is {dpctl.__version__}")


def _unusable(reason: str) -> DeviceError:
    return DeviceError(
        f"the sycl backend needs dpctl 0.22.1 or later, {reason}.\n"
        "On x86-64 Linux, run: pip install --upgrade dpctl intel-opencl-rt"
    )
