"""The programs of `bench.programs` against NumPy: warm, cold, and with a warm disk cache.

A time covers the call, and reading its results back as NumPy arrays.
"""

from argparse import Namespace
from functools import cache
from importlib import import_module
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from bench import memory, timing
from bench.checking import check, to_host
from bench.isolation import Worker
from bench.programs import PROGRAMS
from bench.report import Report, selected


@cache
def _inputs(name: str) -> tuple[Any, ...]:
    return PROGRAMS[name][0](np.random.default_rng(0))


def _run_once(library: str, name: str) -> tuple[float, list[Any], int]:
    """The time, the results and the process's peak memory."""
    xp = import_module(library)
    arrays = [xp.asarray(array.copy()) for array in _inputs(name)]
    start = perf_counter()
    result = to_host(PROGRAMS[name][1](xp, *arrays))
    elapsed = perf_counter() - start
    timing.let_threads_sleep()
    return elapsed, result, memory.peak()


def _counts() -> dict[str, int]:
    stats = import_module("afjit").stats()
    fallbacks = sum(stats.fallbacks.values())
    return {"launches": stats.launches, "compiles": stats.compiles, "fallbacks": fallbacks}


def _measure(name: str, rounds: int) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        with Worker() as theirs, Worker(AFJIT_CACHE_DIR=folder) as ours:
            _, expected, numpy_peak = theirs.call(_run_once, "numpy", name)

            def checked(worker: Worker) -> tuple[float, int]:
                elapsed, actual, peak = worker.call(_run_once, "afjit", name)
                check(actual, expected)
                return elapsed, peak

            first, _ = checked(ours)
            counts = ours.call(_counts)
            times = [
                (theirs.call(_run_once, "numpy", name)[0], checked(ours)[0]) for _ in range(rounds)
            ]
        with Worker(AFJIT_CACHE_DIR=folder) as later:
            cached, peak = checked(later)
            counts["recompiles"] = later.call(_counts)["compiles"]
    numpy, warm = map(min, zip(*times))
    ratios = {"warm": numpy / warm, "first run": numpy / first, "disk cache": numpy / cached}
    peaks = {"numpy peak": numpy_peak, "afjit peak": peak}
    return {"numpy": numpy, "afjit": warm, **ratios, **counts, **peaks}


def run(arguments: Namespace, report: Report) -> None:
    ratios = ["warm", "first run", "disk cache"]
    columns = {"numpy": "time", "afjit": "time", **dict.fromkeys(ratios, "ratio")}
    columns |= dict.fromkeys(["launches", "compiles", "recompiles", "fallbacks"], "count")
    columns |= {"numpy peak": "bytes", "afjit peak": "bytes"}
    table = report.table("Whole programs", columns)
    for name in selected(PROGRAMS, arguments.names):
        with report.attempt(name):
            table.add(name, _measure(name, arguments.rounds))
    for key in ratios:
        report.spread(f"{key}, against NumPy", table.column(key))
    excess = [row["afjit peak"] - row["numpy peak"] for row in table.rows]
    report.note("most peak memory beyond NumPy's", max(excess, default=None), "bytes")
