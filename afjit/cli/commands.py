"""`afjit info`, `afjit demo` and `afjit cache`."""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy

import afjit
from afjit.backends import list_devices
from afjit.base.settings import settings
from afjit.base.version import VERSION
from afjit.kernels import disk_cache
from afjit.runtime.queue import current


def _device_in_use() -> str:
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
    print(f"\nIn use: {_device_in_use()}")
    if queue is not None:
        backend = queue.backend
        print(f"  Driver: {backend.driver}\n  Self-check: {queue.verdict}")
        print(f"  Features: {', '.join(backend.features()) or 'none'}")
        for notice in backend.notices:
            print(f"  Note: {notice}")
    return 0


def _haversine(np: Any, latitude: Any, longitude: Any) -> Any:
    """Kilometres from London."""
    from_latitude, from_longitude = numpy.radians([51.5, -0.13]).tolist()
    north, east = np.radians(latitude), np.radians(longitude)
    across = np.cos(north) * np.cos(from_latitude) * np.sin((east - from_longitude) / 2) ** 2
    return 2 * 6371.0 * np.arcsin(np.sqrt(np.sin((north - from_latitude) / 2) ** 2 + across))


def _best_time(work: Callable[[], Any]) -> tuple[float, Any]:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = numpy.asarray(work())
        times.append(time.perf_counter() - start)
    return min(times), result


def demo(_: argparse.Namespace) -> int:
    count = 4_000_000
    rng = numpy.random.default_rng(0)
    places = rng.uniform(-80, 80, count), rng.uniform(-170, 170, count)
    ours = [afjit.asarray(coordinate) for coordinate in places]
    print(f"Device: {_device_in_use()}\nWork:   great-circle distances to {count:,} places\n")
    plan = afjit.explain(_haversine(afjit, *ours))
    print(plan, *(kernel.source for kernel in plan.kernels), sep="\n\n")
    numpy_time, expected = _best_time(lambda: _haversine(numpy, *places))
    with afjit.options(compile="always"):
        afjit_time, actual = _best_time(lambda: _haversine(afjit, *ours))
    if not numpy.allclose(actual, expected, rtol=1e-10, atol=0):
        print("The result does NOT match NumPy's.")
        return 1
    print(f"The result matches NumPy's, in {afjit.stats().launches // 3} kernel launch a run.")
    print(
        f"NumPy {numpy_time * 1e3:.0f} ms, afjit {afjit_time * 1e3:.0f} ms: "
        f"speed-up {numpy_time / afjit_time:.1f}x"
    )
    return 0


def cache(arguments: argparse.Namespace) -> int:
    if arguments.action == "clear":
        disk_cache.clear()
    entries, nbytes = disk_cache.usage()
    print(f"{settings.cache_dir}: {entries} kernels, {nbytes / 2**20:.1f} MiB")
    return 0
