"""The devices that run kernels, each behind `afjit.ir.backend.Backend`.

Importing this package loads no driver. Each backend's package offers `candidates()` and
`open_device(device, refused)`, which raise DeviceError with what to install.
"""

import os
import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from afjit.backends.choice import Candidate, describe, is_first_choice, without
from afjit.ir.backend import Backend, DeviceError

_NAMES = ("sycl", "dpex", "opencl")
#: SYCL does not list these cards. Each maker's kernel driver has a device file.
_CARDS = {"/dev/nvidiactl": "NVIDIA", "/dev/kfd": "AMD"}

#: By backend and filter string: why a device's driver was refused.
_refused: dict[str, dict[str, str]] = {name: {} for name in _NAMES}


def open_backend(
    name: str | None, device: Any, vet: Callable[[Backend], object] = lambda _: None
) -> Backend | None:
    """The backend called `name` on `device`, or None to run on NumPy.

    `device` is None, a filter string or a `dpctl.SyclQueue`. What was asked for by name and is
    missing raises DeviceError; only a wholly automatic choice falls back to NumPy. If `vet`
    raises DeviceError for a device, the next best is tried.
    """
    passed_over = []
    while name != "numpy" and (backend := _open_best(name, device)):
        try:
            vet(backend)
        except DeviceError as error:
            if not (device is None or isinstance(device, str)):
                raise DeviceError(f"{backend.device.name} is unusable: {error}") from None
            _refused[backend.name][backend.selector] = str(error)
            passed_over.append(f"{backend.device.name} is passed over, because {error}")
        else:
            backend.notices += passed_over
            return backend
    return None


def _open_best(name: str | None, device: Any) -> Backend | None:
    reasons: list[str] = []
    for tried in _automatic(device) if name is None else (name,):
        try:
            backend = import_module(f"{__name__}.{tried}").open_device(device, _refused[tried])
        except DeviceError as error:
            if name is not None:
                raise
            reasons.append(str(error))
            continue
        # Whoever has dpctl meant to run on Intel's CPU driver, which compiles several times faster.
        slower = reasons and tried == "opencl" and not backend.device.gpu
        if slower and device is None and sys.modules.get("dpctl"):
            backend.notices.append(f"it is not run through sycl, because {reasons[0]}")
        return backend
    if device is not None:
        raise DeviceError("\n".join(reasons))
    warnings.warn(
        "afjit found no usable device, so it compiles nothing, and runs all in its interpreter.\n"
        + "\n".join(reasons)
        + "\nSet AFJIT_BACKEND=numpy to run this way without the warning.",
        RuntimeWarning,
        stacklevel=3,
    )
    return None


def _automatic(device: Any) -> list[str]:
    """The backends to try. Installing dpex holds dpctl at a release that sycl cannot use."""
    takes_queues = ["sycl", "dpex"] if find_spec("numba_dpex") else ["sycl"]
    if not (device is None or isinstance(device, str)):
        return takes_queues
    if device is None and _cards() and any(map(is_first_choice, _candidates("opencl")[0])):
        return ["opencl", *takes_queues]
    return [*takes_queues, "opencl"]


def _cards() -> list[str]:
    return [maker for path, maker in _CARDS.items() if os.path.exists(path)]


def _candidates(name: str) -> tuple[list[Candidate], str]:
    """A backend's devices, and what to say if it has none."""
    try:
        found = import_module(f"{__name__}.{name}").candidates()
    except DeviceError as error:
        return [], str(error).replace("\n", " ")
    return without(found, _refused[name]), "no device"


def list_devices() -> list[str]:
    """One line for each device of each backend, or for why a backend has none."""
    lines, has_gpu = [], False
    for name in _NAMES:
        found, lack = _candidates(name)
        lines += [f"{name}: {line}" for line in describe(found) or [lack]]
        has_gpu |= name == "opencl" and any(candidate.kind == "gpu" for candidate in found)
    for maker in () if has_gpu else _cards():
        lines.append(
            f"This machine has an {maker} GPU that afjit cannot reach. "
            f"Install {maker}'s OpenCL driver, and run: pip install 'afjit[opencl]'"
        )
    return lines
