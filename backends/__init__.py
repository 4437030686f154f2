"""The devices that run kernels, each behind `afjit.runtime.backend.Backend`.

Importing this package loads no driver. Each backend's package offers `open_device(device)` and
`list_devices()`, which raise DeviceError with what to install.
"""

import sys
import warnings
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from afjit.runtime.backend import Backend, DeviceError

_NAMES = ("sycl", "dpex", "opencl")


def open_backend(name: str | None, device: Any) -> Backend | None:
    """The backend called `name` on `device`, or None to run on NumPy.

    `device` is None, a filter string or a `dpctl.SyclQueue`. What was asked for by name and is
    missing raises DeviceError; only a wholly automatic choice falls back to NumPy.
    """
    if name == "numpy":
        return None
    reasons: list[str] = []
    for tried in _automatic(device) if name is None else (name,):
        try:
            backend = import_module(f"{__name__}.{tried}").open_device(device)
        except DeviceError as error:
            if name is not None:
                raise
            reasons.append(str(error))
            continue
        # Whoever has dpctl meant to run on Intel's CPU driver, which compiles several times faster.
        slower = name is None and tried == "opencl" and not backend.device.gpu
        if slower and device is None and sys.modules.get("dpctl"):
            message = f"afjit runs on {backend.device.name} through {tried}, because {reasons[0]}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return backend
    if device is not None:
        raise DeviceError("\n".join(reasons))
    warnings.warn(
        "afjit found no usable device, so it runs on NumPy and fuses nothing.\n"
        + "\n".join(reasons)
        + "\nSet AFJIT_BACKEND=numpy to run this way without the warning.",
        RuntimeWarning,
        stacklevel=2,
    )
    return None


def _automatic(device: Any) -> list[str]:
    """The backends to try. Installing dpex holds dpctl at a release that sycl cannot use."""
    takes_queues = ["sycl", "dpex"] if find_spec("numba_dpex") else ["sycl"]
    return [*takes_queues, "opencl"] if device is None or isinstance(device, str) else takes_queues


def list_devices() -> list[str]:
    """One line for each device of each backend, or for why a backend has none."""
    lines = []
    for name in _NAMES:
        try:
            found = import_module(f"{__name__}.{name}").list_devices()
        except DeviceError as error:
            found = [str(error).replace("\n", " ")]
        lines += [f"{name}: {line}" for line in found or ["no device"]]
    return lines
