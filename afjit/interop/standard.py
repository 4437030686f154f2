"""What the array API standard asks for beyond NumPy's functions: its namespace, and devices."""

import sys
from typing import Any

import numpy as np

from afjit.arrays.devices import check_device, device_name

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")


def namespace(api_version: str | None) -> Any:
    if api_version is not None and api_version not in VERSIONS:
        raise ValueError(f'Version "{api_version}" of the Array API Standard is not supported.')
    return sys.modules["afjit"]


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
