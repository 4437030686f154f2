"""The devices that the installed OpenCL drivers list."""

import re
from collections.abc import Callable
from typing import Any

import pyopencl as cl

from afjit.backends.choice import Candidate


def listed() -> list[Candidate]:
    return [
        Candidate(
            handle=device,
            api="opencl",
            kind=kind(device),
            name=device.name.strip(),
            platform=_platform_name(platform),
            float64="cl_khr_fp64" in device.extensions.split(),
            compute_units=device.max_compute_units,
            obstacle=_obstacle(device),
            integrated=kind(device) == "gpu" and bool(device.host_unified_memory),
        )
        for platform in _answer(cl.get_platforms)
        for device in _answer(platform.get_devices)
    ]


def kind(device: cl.Device) -> str:
    if device.type & cl.device_type.GPU:
        return "gpu"
    return "cpu" if device.type & cl.device_type.CPU else "accelerator"


def _answer(query: Callable[[], Any]) -> Any:
    """OpenCL reports an empty list as an error."""
    try:
        return query()
    except cl.Error:
        return []


def _platform_name(platform: cl.Platform) -> str:
    # People know Portable Computing Language as PoCL, which only its version string says.
    return "PoCL" if "pocl" in platform.version.lower() else platform.name


def _obstacle(device: cl.Device) -> str | None:
    if not (device.available and device.compiler_available):
        return "it is not available, or has no compiler"
    if re.match(r"OpenCL 1\.[01]\b", device.version):
        return "it is older than OpenCL 1.2"
    if not device.endian_little:
        return "it is big-endian"
    if device.profile != "FULL_PROFILE" and "cles_khr_int64" not in device.extensions.split():
        return "it has no 64-bit integers"
    return None
