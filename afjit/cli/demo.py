"""`afjit demo`: a time step and a formula, beside NumPy."""

import argparse
from collections.abc import Callable
from time import perf_counter
from types import ModuleType

import numpy
from numpy.typing import NDArray

import afjit
from afjit.base.settings import settings
from afjit.cli.commands import device_in_use

Floats = NDArray[numpy.float64]
_SIDE, _STEPS, _PLACES, _RUNS = 1000, 20, 2_000_000, 3


def _diffuse(u: Floats) -> Floats:
    for _ in range(_STEPS):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


def _distances(np: ModuleType, north: Floats, east: Floats) -> Floats:
    """Kilometres from London, which is at 0.899 and -0.002 radians."""
    h = np.sin((north - 0.899) / 2) ** 2 + 0.622 * np.cos(north) * np.sin((east + 0.002) / 2) ** 2
    return 12742 * np.arcsin(np.sqrt(h))


def _best_time(work: Callable[[], Floats]) -> tuple[float, Floats]:
    times = []
    for _ in range(_RUNS):
        start = perf_counter()
        result = numpy.asarray(work())
        times.append(perf_counter() - start)
    return min(times), result


def _show(what: str, seconds: float, numpys: float, verdict: str) -> None:
    print(f"  {what:<19}{seconds * 1e3:6.0f} ms   speed-up {numpys / seconds:4.1f}x   {verdict}")


def _beside_numpy(
    theirs: Callable[[], Floats], ours: Callable[[], Floats]
) -> tuple[float, Floats, bool]:
    """NumPy's time and result, and whether afjit gave the same bits."""
    numpys, expected = _best_time(theirs)
    print(f"  {'NumPy':<19}{numpys * 1e3:6.0f} ms")
    seconds, actual = _best_time(ours)
    same = actual.tobytes() == expected.tobytes()
    close = settings.asks_for_kernels() and numpy.allclose(actual, expected, rtol=1e-10, atol=0)
    verdict = "the same bits" if same else "close to NumPy's" if close else "NOT NumPy's result"
    _show("afjit", seconds, numpys, verdict)
    return numpys, expected, same or close


def demo(arguments: argparse.Namespace) -> int:
    rng = numpy.random.default_rng(0)
    print(f"Device: {device_in_use()}")

    print(f"\nA time step: heat on a {_SIDE} x {_SIDE} grid, {_STEPS} times")
    print("  u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])")
    grid = rng.random((_SIDE, _SIDE))
    *_, steps_match = _beside_numpy(
        lambda: _diffuse(grid.copy()), lambda: _diffuse(afjit.array(grid))
    )

    print(f"\nA formula: great-circle distances to {_PLACES:,} places")
    print("  12742 * arcsin(sqrt(sin(dy / 2) ** 2 + cos(y0) * cos(y) * sin(dx / 2) ** 2))")
    places = rng.uniform(-1.4, 1.4, _PLACES), rng.uniform(-3, 3, _PLACES)
    ours = [afjit.array(coordinate) for coordinate in places]
    numpys, expected, formula_matches = _beside_numpy(
        lambda: _distances(numpy, *places), lambda: _distances(afjit, *ours)
    )
    before = afjit.stats().launches
    with afjit.options(fast_math=True, compile="always"):
        seconds, actual = _best_time(lambda: _distances(afjit, *ours))
        launches = (afjit.stats().launches - before) // _RUNS
        kernels = afjit.explain(_distances(afjit, *ours)).kernels if arguments.source else []
    close = numpy.allclose(actual, expected, rtol=1e-10, atol=0)
    verdict = "matches NumPy's" if close else "does NOT match NumPy's"
    plural = "es" * (launches != 1)
    _show("afjit --fast-math", seconds, numpys, f"{verdict}, in {launches} kernel launch{plural}")

    for kernel in kernels:
        print(f"\n{kernel.source}")
    print("\nTry your own program: afjit compare script.py")
    if not arguments.source:
        print("See the kernel:       afjit demo --source")
    return 0 if steps_match and formula_matches and close else 1
