"""One time step of a simulation, beside NumPy and a hand-written Numba loop.

afjit has its default settings, and is timed after two seconds of steps, in which it chooses its
tiers. Each of the three runs in a process of its own.
"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from math import prod
from time import perf_counter

import numpy as np

from bench.isolation import isolated
from bench.report import Report, selected

_SETS = ("tuned", "further", "more", "blind")
_WARM_UP = {"numpy": 0.2, "afjit": 2.0, "numba": 0.2}
_CHECKED_STEPS, _STRETCH = 6, 0.05


def _cut_down(arrays: list[np.ndarray], elements: int) -> list[np.ndarray]:
    """Shorten the long axes alike, and leave those of components."""
    long = [length for length in arrays[0].shape if length > 3]
    side = round((elements * prod(long) / arrays[0].size) ** (1 / len(long)))
    return [array[(slice(side),) * array.ndim].copy() for array in arrays]


def _seconds_a_step(step: Callable[[], None], state: list[np.ndarray], warm_up: float) -> float:
    """The best of five stretches, each read to its end."""
    count, start = 0, perf_counter()
    while perf_counter() - start < warm_up:
        step()
        count += 1
    steps, best = max(10, int(count * _STRETCH / warm_up)), float("inf")
    for _ in range(5):
        float(state[0].flat[0])
        start = perf_counter()
        for _ in range(steps):
            step()
        for array in state:
            float(array.flat[0])
        best = min(best, (perf_counter() - start) / steps)
    return best


def _measure(library: str, group: str, name: str, elements: int) -> tuple[float, list[np.ndarray]]:
    """The time of a step, and the results of some steps from the start, taken afterwards."""
    xp = import_module("afjit" if library == "afjit" else "numpy")
    case = import_module(f"bench.steps.{group}").CASES[name]
    step = case.by_hand if library == "numba" else partial(case.step, xp)
    start = _cut_down(case.start(), elements) if elements else case.start()
    timed, checked = ([xp.array(array) for array in start] for _ in range(2))
    step(timed)
    seconds = _seconds_a_step(partial(step, timed), timed, _WARM_UP[library])
    for _ in range(_CHECKED_STEPS):
        step(checked)
    return seconds, [np.array(array) for array in checked[: case.compared]]


def _row(group: str, name: str, elements: int) -> dict[str, float]:
    found = {each: isolated(_measure, each, group, name, elements) for each in _WARM_UP}
    for expected, ours, theirs in zip(*[results for _, results in found.values()]):
        np.testing.assert_array_equal(ours, expected, strict=True)
        np.testing.assert_allclose(theirs, expected, rtol=1e-4, atol=1e-6)
    times = {library: seconds for library, (seconds, _) in found.items()}
    return times | {f"vs {rival}": times[rival] / times["afjit"] for rival in ("numpy", "numba")}


def run(arguments: Namespace, report: Report) -> None:
    groups = {group: import_module(f"bench.steps.{group}").CASES for group in _SETS}
    chosen = selected([name for cases in groups.values() for name in cases], arguments.names)
    columns = dict.fromkeys(_WARM_UP, "time") | dict.fromkeys(["vs numpy", "vs numba"], "ratio")
    for group, cases in groups.items():
        table = report.table(f"Steps: {group}", columns)
        for name in filter(cases.__contains__, chosen):
            with report.attempt(name):
                table.add(name, _row(group, name, arguments.elements))
        for rival in ("NumPy", "Numba"):
            report.spread(f"{group}, against {rival}", table.column(f"vs {rival.lower()}"))
