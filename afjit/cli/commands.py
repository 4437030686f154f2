"""`afjit info` and `afjit cache`."""

import argparse
import warnings
from importlib.util import find_spec

import numpy

from afjit.backends import list_devices
from afjit.base.settings import settings
from afjit.base.version import VERSION
from afjit.kernels import disk_cache
from afjit.runtime.queue import current


def device_in_use() -> str:
    queue = current()
    return "none (NumPy)" if queue is None else f"{queue.backend.name} on {queue.device.name}"


def info(_: argparse.Namespace) -> int:
    print(f"afjit {VERSION}, NumPy {numpy.__version__}\n\nSettings")
    for name, value in settings.as_dict().items():
        print(f"  AFJIT_{name.upper():<11} {'automatic' if value is None else value}")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "afjit runs on")
            queue = current()
    finally:
        # Only now is it known which of them were refused.
        print("\nDevices", *list_devices(), sep="\n  ")
        print("  To pick one, set AFJIT_BACKEND to its first word and AFJIT_DEVICE to its second.")
    print(f"\nIn use: {device_in_use()}")
    if find_spec("dpctl") is None:
        print(
            "  dpctl is not installed. afjit brings it only where it has a wheel: on x86-64\n"
            "  Linux, with Python up to 3.14 that is not free-threaded. With no device, all\n"
            "  work runs in afjit's interpreter."
        )
    if queue is not None:
        backend = queue.backend
        print(f"  Driver: {backend.driver}\n  Self-check: {queue.verdict}")
        print(f"  Features: {', '.join(backend.features()) or 'none'}")
        for notice in backend.notices:
            print(f"  Note: {notice}")
    return 0


def cache(arguments: argparse.Namespace) -> int:
    if arguments.action == "clear":
        disk_cache.clear()
    entries, nbytes = disk_cache.usage()
    print(f"{settings.cache_dir}: {entries} kernels, {nbytes / 2**20:.1f} MiB")
    return 0
