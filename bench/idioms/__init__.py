"""Ordinary NumPy idioms against NumPy, each in a new process, first call included.

An idiom takes a namespace and a vector of uniform random numbers. It is called as often as takes
NumPy a tenth of a second, and its result is read each time.
"""

from argparse import Namespace
from functools import partial
from importlib import import_module
from inspect import isfunction
from math import ceil
from time import perf_counter
from typing import Any

import numpy as np

from bench import memory
from bench.checking import check
from bench.idioms import analysis, containers, growing, indexing, numerics, pointers
from bench.isolation import Worker, forked
from bench.report import Report, selected

IDIOMS = {
    name: function
    for module in (growing, pointers, indexing, containers, numerics, analysis)
    for name, function in vars(module).items()
    if isfunction(function) and function.__module__ == module.__name__
}
#: On both sides of the sizes where afjit changes its way.
SIZES = (5_000, 50_000, 500_000)
_SECONDS = 0.1


def _run(library: str, name: str, size: int, calls: int) -> tuple[float, Any, int]:
    """The time of so many calls, the last result, and the process's peak memory."""
    xp, idiom = import_module(library), IDIOMS[name]
    a = xp.asarray(np.random.default_rng(0).random(size))
    start = perf_counter()
    for _ in range(calls):
        result = None
        result = np.asarray(idiom(xp, a))
    return perf_counter() - start, result, memory.peak()


def _run_forked(library: str, name: str, size: int, calls: int) -> tuple[float, Any, int]:
    import_module(f"{library}.random")
    return forked(_run, library, name, size, calls)


def _measure(name: str, size: int, rounds: int, workers: list[Worker]) -> tuple[float, float]:
    """afjit's speed and peak memory, as multiples of NumPy's."""
    run_numpy = partial(workers[0].call, _run_forked, "numpy", name, size)
    calls = ceil(3 * _SECONDS / run_numpy(3)[0])
    theirs, ours = [], []
    for _ in range(rounds):
        seconds, expected, peak = run_numpy(calls)
        theirs.append((seconds, peak))
        seconds, actual, peak = workers[1].call(_run_forked, "afjit", name, size, calls)
        ours.append((seconds, peak))
        check(actual, expected)
    return min(theirs)[0] / min(ours)[0], min(ours)[1] / min(theirs)[1]


def run(arguments: Namespace, report: Report) -> None:
    speeds = [f"{size:,}" for size in SIZES]
    table = report.table("Idioms", dict.fromkeys([*speeds, "memory"], "ratio"))
    # One for each library, since importing afjit gives NumPy its memory pool.
    with Worker() as theirs, Worker() as ours:
        for name in selected(IDIOMS, arguments.names):
            with report.attempt(name):
                found = [_measure(name, size, arguments.rounds, [theirs, ours]) for size in SIZES]
                ratios, peaks = zip(*found)
                table.add(name, {**dict(zip(speeds, ratios)), "memory": max(peaks)})
    for key in speeds:
        report.spread(f"{key} elements, against NumPy", table.column(key))
    report.note("highest peak memory", max(table.column("memory").values(), default=None), "ratio")
