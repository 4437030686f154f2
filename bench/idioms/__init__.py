"""Ordinary NumPy idioms against NumPy, each in a new process, first call included.

An idiom takes a namespace and a vector of uniform random numbers. It is called as often as takes
NumPy a tenth of a second, and its result is read each time.
"""

from argparse import Namespace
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


def _measure(name: str, size: int, rounds: int) -> tuple[float, float]:
    """afjit's speed and peak memory, as multiples of NumPy's."""
    import_module("afjit.random")
    calls = ceil(3 * _SECONDS / forked(_run, "numpy", name, size, 3)[0])
    theirs, ours = [], []
    for _ in range(rounds):
        seconds, expected, peak = forked(_run, "numpy", name, size, calls)
        theirs.append((seconds, peak))
        seconds, actual, peak = forked(_run, "afjit", name, size, calls)
        ours.append((seconds, peak))
        check(actual, expected)
    return min(theirs)[0] / min(ours)[0], min(ours)[1] / min(theirs)[1]


def run(arguments: Namespace, report: Report) -> None:
    speeds = [f"{size:,}" for size in SIZES]
    table = report.table("Idioms", dict.fromkeys([*speeds, "memory"], "ratio"))
    with Worker() as worker:
        for name in selected(IDIOMS, arguments.names):
            with report.attempt(name):
                found = [worker.call(_measure, name, size, arguments.rounds) for size in SIZES]
                ratios, peaks = zip(*found)
                table.add(name, {**dict(zip(speeds, ratios)), "memory": max(peaks)})
    for key in speeds:
        report.spread(f"{key} elements, against NumPy", table.column(key))
    report.note("highest peak memory", max(table.column("memory").values(), default=None), "ratio")
