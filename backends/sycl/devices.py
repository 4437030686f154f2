"""Finding the SYCL devices, Intel's pip-installed CPU driver included, and opening a queue."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import dpctl

from afjit.backends.choice import Candidate, choose, selectors, without
from afjit.backends.intel_cpu import target_variables
from afjit.backends.process_state import environment_kept, signals_kept, thread_limits
from afjit.backends.sycl import native
from afjit.ir.backend import DeviceError

_DRIVER = "libintelocl.so"


def open_queue(
    device: Any, refused: Mapping[str, str], spirv: bool = False
) -> tuple[dpctl.SyclQueue, str]:
    """An in-order queue, and the filter string of its device.

    `device` is a filter string, None, or the user's queue, whose context is then used. With
    `spirv`, the device is to run SPIR-V and need not compile OpenCL C.
    """
    found = without(listed(spirv), refused)
    if device is None or isinstance(device, str):
        chosen = choose(found, device, "SYCL", _advice(found))
        selector = selectors(found)[found.index(chosen)]
        # With no context named, dpctl uses the one that dpnp does, so they can share memory.
        place: tuple[Any, ...] = (chosen.handle,)
    else:
        if not isinstance(device, dpctl.SyclQueue):
            raise DeviceError(f"device={device!r} is not a filter string or a dpctl.SyclQueue.")
        if obstacle := _obstacle(device.sycl_device, spirv):
            raise DeviceError(
                f"the queue's device, {device.sycl_device.name}, is unusable: {obstacle}.\n"
                "Make the queue on an OpenCL device, as in dpctl.SyclQueue('opencl:gpu')."
            )
        # By name, since a part of a device is not listed.
        own = _candidate(device.sycl_device, spirv)
        kinds = [(c.api, c.name, c.platform) for c in found]
        selector = dict(zip(kinds, selectors(found))).get((own.api, own.name, own.platform), "")
        if device.is_in_order:
            return device, selector
        place = (device.sycl_context, device.sycl_device)
    try:
        variables = target_variables(place[-1].driver_version) | thread_limits()
        with signals_kept(), environment_kept(**variables):
            return dpctl.SyclQueue(*place, property="in_order"), selector
    except dpctl.SyclQueueCreationError as error:
        raise DeviceError(f"no queue could be made on {place[-1].name}: {error}") from error


def listed(spirv: bool = False) -> list[Candidate]:
    # The wheel's own ICD file names a path that does not exist. The loader reads this variable
    # once, at the first query, and still reads the system's ICD files too.
    drivers = [path for path in os.environ.get("OCL_ICD_FILENAMES", "").split(":") if path]
    wheel = _wheel_driver()
    if wheel and not any(Path(path).name.startswith(_DRIVER) for path in drivers):
        drivers.append(wheel)
    variables = {"OCL_ICD_FILENAMES": ":".join(drivers)} if drivers else {}
    with signals_kept(), environment_kept(**variables, **thread_limits()):
        with suppress(*native.MISSING):
            native.load_drivers()
        return [_candidate(device, spirv) for device in dpctl.get_devices()]


@cache
def _wheel_driver() -> str | None:
    # Reading the wheel's list of files is slower, and only `pip install --user` and the like
    # need it.
    usual = Path(sys.prefix, "lib", _DRIVER)
    if usual.exists():
        return str(usual)
    from importlib import metadata

    try:
        files = metadata.files("intel-opencl-rt") or []
    except metadata.PackageNotFoundError:
        return None
    return next((os.path.normpath(str(f.locate())) for f in files if f.name == _DRIVER), None)


def _candidate(device: dpctl.SyclDevice, spirv: bool) -> Candidate:
    return Candidate(
        handle=device,
        api=device.backend.name,
        kind=device.device_type.name,
        name=device.name.strip(),
        platform=device.sycl_platform.name,
        float64=device.has_aspect_fp64,
        compute_units=device.max_compute_units,
        obstacle=_obstacle(device, spirv),
        integrated=device.is_gpu and _is_integrated(device),
    )


def _is_integrated(device: dpctl.SyclDevice) -> bool:
    with suppress(*native.MISSING):
        return device.backend == dpctl.backend_type.opencl and native.shares_host_memory(device)
    return False


def _obstacle(device: dpctl.SyclDevice, spirv: bool) -> str | None:
    if spirv and device.backend.name not in ("opencl", "level_zero"):
        return "only OpenCL and Level Zero devices take SPIR-V"
    if not spirv and device.backend != dpctl.backend_type.opencl:
        return "only OpenCL devices compile OpenCL C"
    if not device.has_aspect_usm_device_allocations:
        return "it has no unified shared memory"
    if not (device.is_cpu or device.is_gpu):
        return "it is neither a CPU nor a GPU"
    return None


def _advice(found: list[Candidate]) -> str:
    wheel = _wheel_driver()
    if any(c.kind == "cpu" and c.platform.startswith("Intel") for c in found):
        return "For a GPU, install its OpenCL driver"
    if wheel is None:
        return "For a CPU, run 'pip install intel-opencl-rt'; for a GPU, install its OpenCL driver"
    return (
        "Intel's CPU driver is installed but not listed. The list is fixed at the first query, so "
        "if dpctl or dpnp was used before afjit, start Python with "
        f"OCL_ICD_FILENAMES={wheel} in its environment"
    )
