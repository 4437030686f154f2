"""Fixed costs: Python's time on small and mid-size arrays, and the wait for a first result."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

import afjit
from bench.checking import Checked, check
from bench.isolation import isolated
from bench.kernels import KERNELS
from bench.peers import PREPARE, installed
from bench.report import Report, selected
from bench.timing import best_of, seconds

_FORMULA = "(a * b + 2.0 * c) * (a - 0.5) - (b + c) / (a * a + 1.0)"


def formula(a: Any, b: Any, c: Any) -> Any:
    """Ten operations."""
    return (a * b + 2.0 * c) * (a - 0.5) - (b + c) / (a * a + 1.0)


def _inputs(size: int) -> list[Any]:
    return list(map(np.random.default_rng(0).random, [size] * 3))


def _timed(runs: dict[str, Callable[[], Any]], expected: Any, rounds: int) -> dict[str, float]:
    return best_of({name: Checked(run, expected) for name, run in runs.items()}, rounds)


def _undecorated(arguments: Namespace, report: Report) -> None:
    columns = {"numpy": "time", "afjit": "time", "vs numpy": "ratio"}
    table = report.table("A ten-operation formula, with no decorator", columns)
    for size in (100, 1000, 10_000, 30_000, 100_000, 300_000, 1_000_000):
        inputs = _inputs(size)
        arrays = [afjit.array(x) for x in inputs]
        runs: dict[str, Callable[[], Any]] = {
            "numpy": partial(formula, *inputs),
            "afjit": partial(lambda *x: np.asarray(formula(*x)), *arrays),
        }
        times = _timed(runs, formula(*inputs), arguments.rounds)
        table.add(f"{size:,}", {**times, "vs numpy": times["numpy"] / times["afjit"]})


def _jitted(arguments: Namespace, report: Report) -> None:
    columns = dict.fromkeys(["numpy", "numexpr", "afjit"], "time")
    columns |= {"vs numpy": "ratio", "vs numexpr": "ratio"}
    table = report.table("afjit.jit, NumPy arrays in and out", columns)
    jitted = afjit.jit(formula)
    for size in (100_000, 300_000, 1_000_000, 10_000_000):
        inputs = _inputs(size)
        runs: dict[str, Callable[[], Any]] = {
            "numpy": partial(formula, *inputs),
            "afjit": partial(jitted, *inputs),
        }
        if "numexpr" in installed(arguments.peers):
            evaluate = import_module("numexpr").evaluate
            runs["numexpr"] = partial(
                evaluate, _FORMULA, dict(zip("abc", inputs)), out=np.empty(size)
            )
        times = _timed(runs, formula(*inputs), arguments.rounds)
        table.add(f"{size:,}", times | {f"vs {n}": t / times["afjit"] for n, t in times.items()})
    report.spread("afjit.jit against numexpr", table.column("vs numexpr"))


def _cold(name: str, inputs: list[Any]) -> Callable[[], Any]:
    """A kernel's formula in afjit, with no warm-up."""
    arrays = list(map(afjit.array, inputs))
    return lambda: np.asarray(KERNELS[name].formula(afjit, *arrays))


def _first_results(library: str) -> list[float]:
    """The time to the result of each of three new formulas. Importing is not counted."""
    import_module("bench.numba_loops" if library == "numba" else library)
    times = []
    for name in ("polynomial", "haversine", "black_scholes"):
        inputs = KERNELS[name].inputs(np.random.default_rng(0), 100_000)
        expected = KERNELS[name].formula(np, *inputs)
        start = perf_counter()
        out = np.empty_like(expected)
        run = _cold(name, inputs) if library == "afjit" else PREPARE[library](name, inputs, out)
        assert run is not None
        result = run()
        times.append(perf_counter() - start)
        check(result, expected)
    return times


def _first_result(arguments: Namespace, report: Report) -> None:
    columns = dict.fromkeys(["first formula", "second", "third"], "time")
    table = report.table("Time to the result of a new formula, in a new process", columns)
    compilers = [peer for peer in installed(arguments.peers) if peer in ("jax", "numba", "torch")]
    rivals = [("afjit", "afjit", "auto"), ("afjit kernels", "afjit", "always")]
    for label, library, tier in rivals + [(peer, peer, "auto") for peer in compilers]:
        with TemporaryDirectory() as folder, report.attempt(label):
            times = isolated(
                _first_results,
                library,
                AFJIT_COMPILE=tier,
                AFJIT_CACHE_DIR=folder,
                TORCHINDUCTOR_CACHE_DIR=folder,
            )
            table.add(label, dict(zip(columns, times)))


def _kernel_times() -> dict[str, float]:
    """How much longer the first run of each kernel takes than a later one."""
    times = {}
    # The first one also starts the driver's compiler, and is left out.
    for name in ("multiply_add", "polynomial", "haversine", "stencil_2d", "softmax_float32"):
        inputs = KERNELS[name].inputs(np.random.default_rng(0), 50_000)
        checked = Checked(_cold(name, inputs), KERNELS[name].formula(np, *inputs))
        times[name] = seconds(checked) - min(seconds(checked) for _ in range(3))
    del times["multiply_add"]
    return times


def _disk_cache(arguments: Namespace, report: Report) -> None:
    columns = {"compile": "time", "load": "time", "ratio": "ratio"}
    table = report.table("Planning a kernel, then compiling it or loading it from disk", columns)
    with TemporaryDirectory() as folder:
        cold, *warm = [
            isolated(_kernel_times, AFJIT_CACHE_DIR=folder, AFJIT_COMPILE="always")
            for _ in range(1 + arguments.rounds)
        ]
    for name, compiling in cold.items():
        loading = min(times[name] for times in warm)
        table.add(name, {"compile": compiling, "load": loading, "ratio": compiling / loading})
    report.spread("loading against compiling", table.column("ratio"))


_PARTS = {"formula": _undecorated, "jit": _jitted, "first": _first_result, "disk": _disk_cache}


def run(arguments: Namespace, report: Report) -> None:
    for name in selected(_PARTS, arguments.names):
        with report.attempt(name):
            _PARTS[name](arguments, report)
