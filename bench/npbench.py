"""The NumPy programs of an NPBench checkout (github.com/spcl/npbench), with the import changed.

A time covers the call, and reading its results back as NumPy arrays.
"""

import json
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from bench import timing
from bench.isolation import Worker
from bench.report import Report, selected

#: Programs made of whole-array stencils and elementwise formulas. Those that sweep row by row or
#: element by element (adi, deriche, seidel_2d, vadv) are not among them.
STENCIL_AND_ELEMENTWISE = frozenset(
    """arc_distance cavity_flow channel_flow compute fdtd_2d hdiff heat_3d jacobi_1d jacobi_2d
    mandelbrot1 softmax""".split()
)
#: Past this many seconds in all, a program gets no further rounds.
_ENOUGH = 10
#: In a worker: the program that is being timed.
_current: list[Callable[[], tuple[float, list[np.ndarray]]]] = []


def _load(checkout: Path, info: dict[str, Any], suffix: str, library: str) -> dict[str, Any]:
    folder = checkout / "npbench" / "benchmarks" / info["relative_path"]
    path = folder / f"{info['module_name']}{suffix}.py"
    source = path.read_text().replace("import numpy as np", f"import {library} as np")
    names: dict[str, Any] = {"__name__": path.stem}
    exec(compile(source, str(path), "exec"), names)
    return names


def _data(checkout: Path, info: dict[str, Any], preset: str) -> dict[str, Any]:
    data = dict(info["parameters"][preset])
    if setup := info.get("init"):
        initialise = _load(checkout, info, "", "numpy")[setup["func_name"]]
        made = initialise(*[data[name] for name in setup["input_args"]])
        data.update(zip(setup["output_args"], made if len(setup["output_args"]) > 1 else [made]))
    return data


def _run_once(
    library: str, program: Callable[..., Any], info: dict[str, Any], data: dict[str, Any]
) -> tuple[float, list[Any]]:
    convert = np.copy if library == "numpy" else import_module(library).array
    arrays = {name: convert(data[name]) for name in info["array_args"]}
    args = [arrays.get(name, data[name]) for name in info["input_args"]]
    start = perf_counter()
    result = program(*args)
    results = [] if result is None else result if isinstance(result, tuple | list) else [result]
    outputs = list(map(np.asarray, [*results, *[arrays[name] for name in info["output_args"]]]))
    elapsed = perf_counter() - start
    timing.let_threads_sleep()
    return elapsed, outputs


def _prepare(checkout: Path, name: str, preset: str, library: str) -> None:
    info = json.loads((checkout / "bench_info" / f"{name}.json").read_text())["benchmark"]
    program = _load(checkout, info, "_numpy", library)[info["func_name"]]
    _current[:] = [partial(_run_once, library, program, info, _data(checkout, info, preset))]


def _turn() -> tuple[float, list[str]]:
    """The time of one run, and what tells the bits of its results."""
    elapsed, outputs = _current[0]()
    return elapsed, [f"{x.dtype}{x.shape} {sha256(x.tobytes()).hexdigest()}" for x in outputs]


def _counts() -> dict[str, int | str]:
    stats = import_module("afjit").stats()
    return {"launches": stats.launches, "fallbacks": ", ".join(stats.fallbacks)}


def _measure(name: str, arguments: Namespace) -> dict[str, Any]:
    """Each has a process of its own, since importing afjit gives NumPy its memory pool."""
    times: dict[str, list[float]] = {"numpy": [], "afjit": []}
    with Worker() as theirs, Worker() as ours:
        workers = {"numpy": theirs, "afjit": ours}
        for library, worker in workers.items():
            worker.call(_prepare, arguments.checkout, name, arguments.preset, library)
        while len(times["numpy"]) <= arguments.rounds and sum(times["numpy"][1:]) < _ENOUGH:
            found = [worker.call(_turn, timeout=arguments.timeout) for worker in workers.values()]
            assert found[0][1] == found[1][1], "the results have other bits"
            for each, (elapsed, _) in zip(times.values(), found):
                each.append(elapsed)
        counts = ours.call(_counts)
    numpy, afjit = map(min, times.values())
    ratios = {"warm": numpy / afjit, "first run": times["numpy"][0] / times["afjit"][0]}
    return {"numpy": numpy, "afjit": afjit, **ratios, **counts}


def run(arguments: Namespace, report: Report) -> None:
    checkout = arguments.checkout
    names = sorted(path.stem for path in checkout.glob("bench_info/*.json"))
    if not names:
        raise SystemExit(f"{checkout} has no bench_info folder. Clone github.com/spcl/npbench.")
    names = selected(names, arguments.names)
    columns = {"numpy": "time", "afjit": "time", "warm": "ratio", "first run": "ratio"}
    columns |= {"launches": "count", "fallbacks": "text"}
    table = report.table(f"NPBench, preset {arguments.preset}", columns)
    for name in names:
        with report.attempt(name):
            table.add(name, _measure(name, arguments))
    ratios = table.column("warm")
    group = {name: ratio for name, ratio in ratios.items() if name in STENCIL_AND_ELEMENTWISE}
    report.note("validated", f"{len(ratios)} of {len(names)}", "text")
    report.spread("stencil and elementwise programs, against NumPy", group)
    report.spread("all programs, against NumPy", ratios)
