"""The `afjit` command."""

import argparse
import builtins
import runpy
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy

import afjit
from afjit.backends import list_devices
from afjit.runtime import disk_cache, native
from afjit.runtime.backend import DeviceError
from afjit.runtime.queue import current
from afjit.runtime.settings import settings


def _device_in_use() -> str:
    queue = current()
    return "none (NumPy)" if queue is None else f"{queue.backend.name} on {queue.device.name}"


def _info(_: argparse.Namespace) -> int:
    print(f"afjit {afjit.__version__}, NumPy {numpy.__version__}")
    uncompiled = "no, which is slower on small arrays. Install a C compiler, then afjit again."
    print(f"Compiled: {'yes' if native.is_compiled() else uncompiled}\n\nSettings")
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


def _demo(_: argparse.Namespace) -> int:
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


def _redirecting(folder: Path) -> Callable[..., Any]:
    """An `__import__` that gives afjit for NumPy to the script, and to the modules beside it."""
    original = builtins.__import__

    def is_the_users(scope: dict[str, Any] | None) -> bool:
        name, file = (scope or {}).get("__name__") or "", (scope or {}).get("__file__")
        top = name.partition(".")[0]
        if name == "__main__":
            return True
        if file is None or top in ("afjit", "numpy"):
            return False
        path = Path(file).resolve()
        return path == folder / f"{top}.py" or path.is_relative_to(folder / top)

    def redirected(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        module = original(name, globals, locals, fromlist, level)
        if level or name.partition(".")[0] != "numpy" or not is_the_users(globals):
            return module
        if not fromlist:
            return afjit
        ours: Any = afjit
        for part in name.split(".")[1:]:
            ours = getattr(ours, part, None)
        return ours if ours and all(n == "*" or hasattr(ours, n) for n in fromlist) else module

    return redirected


def _run(arguments: argparse.Namespace) -> int:
    script = Path(arguments.script)
    if not script.is_file():
        print(f"afjit: cannot run {script}: no such file.", file=sys.stderr)
        return 2
    sys.argv = [arguments.script, *arguments.args]
    sys.path.insert(0, str(script.resolve().parent))
    builtins.__import__ = _redirecting(script.resolve().parent)
    with ExitStack() as stack:
        watched = arguments.profile or arguments.trace
        profile = stack.enter_context(afjit.profile()) if watched else None
        try:
            runpy.run_path(arguments.script, run_name="__main__")
        finally:
            stats = afjit.stats()
            named = ", ".join(f"{name} x{count}" for name, count in stats.fallbacks.most_common())
            sys.stdout.flush()
            print(
                f"afjit: {stats.launches} launches, {stats.compiles} compiles, "
                f"{stats.disk_hits} kernels from disk, "
                f"{stats.library_calls.total()} library calls, "
                f"{stats.fallbacks.total()} fallbacks{f' ({named})' if named else ''}",
                file=sys.stderr,
            )
            if arguments.profile:
                print(profile, file=sys.stderr)
            if profile is not None and arguments.trace:
                profile.write_trace(arguments.trace)
    return 0


def _cache(arguments: argparse.Namespace) -> int:
    if arguments.action == "clear":
        disk_cache.clear()
    entries, nbytes = disk_cache.usage()
    print(f"{settings.cache_dir}: {entries} kernels, {nbytes / 2**20:.1f} MiB")
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="afjit", description="NumPy, fused.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("info", help="list devices and settings").set_defaults(command=_info)
    commands.add_parser("demo", help="run a formula beside NumPy").set_defaults(command=_demo)
    run = commands.add_parser("run", help="run a script with afjit as its numpy")
    run.add_argument("--profile", action="store_true", help="print time by source line")
    run.add_argument("--trace", metavar="FILE", help="write a trace that Perfetto opens")
    run.add_argument("script")
    run.add_argument("args", nargs=argparse.REMAINDER)
    run.set_defaults(command=_run)
    cache = commands.add_parser("cache", help="show or clear the kernel cache")
    cache.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    cache.set_defaults(command=_cache)
    arguments = parser.parse_args(argv)
    if arguments.command is _run:
        return _run(arguments)
    try:
        return arguments.command(arguments)
    except DeviceError as error:
        print(f"afjit: {error}", file=sys.stderr)
        return 1
