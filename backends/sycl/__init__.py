"""Kernels in OpenCL C, built and launched through dpctl. No other package imports dpctl."""

from typing import Any

from afjit.backends.choice import describe
from afjit.runtime.backend import Backend, DeviceError


def open_device(device: Any) -> Backend:
    """A backend on `device`: None for the best one, a filter string, or a `dpctl.SyclQueue`."""
    _require_dpctl()
    from afjit.backends.sycl.backend import SyclBackend
    from afjit.backends.sycl.devices import open_queue

    return SyclBackend(open_queue(device))


def list_devices() -> list[str]:
    _require_dpctl()
    from afjit.backends.sycl.devices import candidates

    return describe(candidates())


def _require_dpctl() -> None:
    try:
        import dpctl  # noqa: F401
    except ImportError as error:
        raise DeviceError(
            f"the sycl backend needs dpctl, which cannot be imported ({error}).\n"
            "On x86-64 Linux, run: pip install dpctl intel-opencl-rt"
        ) from error
