"""What the array API standard asks for beyond NumPy's functions: its namespace, and devices."""

import sys
from typing import Any

import numpy as np

from afjit.runtime.queue import current
from afjit.runtime.settings import settings

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")


def namespace(api_version: str | None) -> Any:
    if api_version is not None and api_version not in VERSIONS:
        raise ValueError(f'Version "{api_version}" of the Array API Standard is not supported.')
    return sys.modules["afjit"]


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


class NamespaceInfo:
    """The standard's inspection namespace."""

    def capabilities(self) -> dict[str, Any]:
        return dict(np.__array_namespace_info__().capabilities())

    def default_device(self) -> str:
        return device_name()

    def devices(self) -> list[str]:
        return [device_name()]

    def default_dtypes(self, *, device: Any = None) -> dict[str, Any]:
        check_device(device)
        return dict(np.__array_namespace_info__().default_dtypes())

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, Any]:
        check_device(device)
        return dict(np.__array_namespace_info__().dtypes(kind=kind))
