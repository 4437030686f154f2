"""How time and memory grow with the data, with the program and with the length of a run."""

from argparse import Namespace
from collections.abc import Callable
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

import afjit
from bench import memory
from bench.checking import Checked, check
from bench.isolation import isolated
from bench.kernels import KERNELS
from bench.peers import PREPARE
from bench.report import Report, selected
from bench.timing import best_of, finished

#: Small, so that the engine's own time and memory show; large enough to go to the device.
_SIZE = 1 << 15
#: Elements are independent, so NumPy need only follow these few.
_CHECKED = 16


def _prepared(name: str, size: int) -> Checked:
    inputs = KERNELS[name].inputs(np.random.default_rng(0), size)
    run = PREPARE["afjit"](name, inputs, None)
    assert run is not None
    return Checked(run, KERNELS[name].formula(np, *inputs))


def _tenfold(name: str, size: int, rounds: int) -> dict[str, float]:
    return best_of({"base": _prepared(name, size), "tenfold": _prepared(name, 10 * size)}, rounds)


def _data(arguments: Namespace, report: Report) -> None:
    size = int(8e6 * arguments.scale)
    columns = {"base": "time", "tenfold": "time", "ratio": "ratio"}
    table = report.table(f"Ten times the data, from {size:,} elements", columns)
    for name in ("multiply_add", "polynomial", "stencil_2d", "squared_distance", "softmax_float32"):
        times = isolated(_tenfold, name, size, arguments.rounds)
        table.add(name, {**times, "ratio": times["tenfold"] / times["base"]})
    report.note("most time for ten times the data", max(table.column("ratio").values()), "ratio")


def _step(x: Any) -> Any:
    """Four operations. The orbit is chaotic, so that one wrong or missing step shows."""
    return 3.9 * x * (1.0 - x) + 0.001


def _start() -> tuple[Any, Any]:
    x = np.random.default_rng(0).uniform(0.1, 0.9, _SIZE)
    return afjit.array(x), x[:_CHECKED]


def _loop(steps: int) -> dict[str, float]:
    """A loop that reads nothing until its end."""
    x, expected = _start()
    start = perf_counter()
    for _ in range(steps):
        x = _step(x)
    finished(x)
    elapsed = perf_counter() - start
    for _ in range(steps):
        expected = _step(expected)
    check(np.asarray(x)[:_CHECKED], expected)
    return {"time": elapsed, "peak": memory.peak(), "launches": afjit.stats().launches}


def _two_loops(report: Report, title: str, steps: tuple[int, int], key: str) -> None:
    table = report.table(title, {"time": "time", "peak": "bytes", "launches": "count"})
    for count in steps:
        # The first process fills the disk cache, so that neither length pays for the compiler.
        isolated(_loop, count)
        table.add(f"{count:,} steps", isolated(_loop, count))
    short, long = table.rows
    report.note(f"{key} of {long['name']} over {short['name']}", long[key] / short[key], "ratio")


def _chain(arguments: Namespace, report: Report) -> None:
    steps = int(25_000 * arguments.scale)
    title = f"A chain of {4 * steps:,} operations, and one of ten times as many"
    _two_loops(report, title, (steps, 10 * steps), "time")


def _long_loop(arguments: Namespace, report: Report) -> None:
    steps = int(1000 * arguments.scale)
    _two_loops(report, "Peak memory of a loop that reads nothing", (steps, 100 * steps), "peak")


def _evaluate_often(count: int) -> dict[int, int]:
    x, expected = _start()
    resident = {}
    for number in range(1, count + 1):
        x, expected = _step(x), _step(expected)
        afjit.eval(x)
        if number in (count // 10, count // 2, count):
            check(np.asarray(x)[:_CHECKED], expected)
            resident[number] = memory.resident()
    return resident


def _compile_often(count: int) -> dict[int, int]:
    x, expected = _start()
    resident = {}
    for number in range(1, count + 1):
        ours, theirs = x, expected
        for bit in f"{number:b}":
            ours, theirs = [y * y if bit == "1" else 1.0 - y for y in (ours, theirs)]
        check(np.asarray(finished(ours))[:_CHECKED], theirs)
        if number in (count // 10, count // 2, count):
            resident[number] = memory.resident()
    return resident


def _growth(report: Report, what: str, function: Callable[[int], Any], count: int) -> None:
    table = report.table(f"Resident memory over {count:,} {what}", {"resident": "bytes"})
    with TemporaryDirectory() as folder:
        for number, resident in isolated(function, count, AFJIT_CACHE_DIR=folder).items():
            table.add(f"after {number:,}", {"resident": resident})
    growth = table.rows[-1]["resident"] - table.rows[-2]["resident"]
    report.note(f"growth over the second half of the {what}", growth, "bytes")


def _evaluations(arguments: Namespace, report: Report) -> None:
    _growth(report, "evaluations", _evaluate_often, int(1e6 * arguments.scale))


def _kernels(arguments: Namespace, report: Report) -> None:
    _growth(report, "distinct kernels", _compile_often, int(2000 * arguments.scale))


_PARTS = {
    "data": _data,
    "chain": _chain,
    "loop": _long_loop,
    "evaluations": _evaluations,
    "kernels": _kernels,
}


def run(arguments: Namespace, report: Report) -> None:
    for name in selected(_PARTS, arguments.names):
        with report.attempt(name):
            _PARTS[name](arguments, report)
