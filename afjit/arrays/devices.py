"""The `device` of an array, and the argument of that name."""

from typing import Any

from afjit.base.settings import settings
from afjit.runtime.queue import current


def device_name() -> str:
    """The device of every array: the settings choose it, and data follows the work there."""
    queue = current()
    return "gpu" if queue is not None and queue.device.gpu else "cpu"


def check_device(device: Any) -> None:
    """Accept "cpu" on any device, since programs written for NumPy name it."""
    if device is None or device is settings.device:
        return
    if not isinstance(device, str) or (device != "cpu" and device != device_name()):
        raise ValueError(
            f"Device not understood: {device!r}. Arrays are on {device_name()!r}; "
            "choose another device with afjit.options(device=...) or AFJIT_DEVICE."
        )
