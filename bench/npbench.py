"""The NumPy programs of an NPBench checkout (github.com/spcl/npbench), with the import changed.

A time covers the call, and reading its results back as NumPy arrays.
"""

import json
from argparse import Namespace
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from bench import timing
from bench.isolation import isolated
from bench.report import Report, selected

#: Programs made of whole-array stencils and elementwise formulas. Those that sweep row by row or
#: element by element (adi, deriche, seidel_2d, vadv) are not among them.
STENCIL_AND_ELEMENTWISE = frozenset(
    """arc_distance cavity_flow channel_flow compute fdtd_2d hdiff heat_3d jacobi_1d jacobi_2d
    mandelbrot1 softmax""".split()
)
#: Past this many seconds in all, a program gets no further rounds.
_ENOUGH = 10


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


def _validate(actual: list[Any], expected: list[Any], info: dict[str, Any]) -> None:
    """NPBench's rule: close in every element, or else close in norm."""
    assert len(actual) == len(expected), f"{len(actual)} results, expected {len(expected)}"
    for number, (got, want) in enumerate(zip(actual, expected)):
        assert got.shape == want.shape, f"result {number} has shape {got.shape}, not {want.shape}"
        if not np.allclose(want, got, info.get("rtol", 1e-5), info.get("atol", 1e-8)):
            error = np.linalg.norm(want - got) / np.linalg.norm(want)
            assert error < info.get("norm_error", 1e-5), f"result {number} is off by {error:.2g}"


def _measure(checkout: Path, name: str, preset: str, rounds: int) -> dict[str, Any]:
    import afjit

    info = json.loads((checkout / "bench_info" / f"{name}.json").read_text())["benchmark"]
    data = _data(checkout, info, preset)
    programs = {
        library: _load(checkout, info, "_numpy", library)[info["func_name"]]
        for library in ("numpy", "afjit")
    }
    numpy, expected = _run_once("numpy", programs["numpy"], info, data)
    first, actual = _run_once("afjit", programs["afjit"], info, data)
    _validate(actual, expected, info)
    stats, start = afjit.stats(), perf_counter()
    times = {"numpy": numpy, "afjit": first}
    for _ in range(rounds):
        for library, program in programs.items():
            del actual
            elapsed, actual = _run_once(library, program, info, data)
            _validate(actual, expected, info)
            times[library] = min(times[library], elapsed)
        if perf_counter() - start > _ENOUGH:
            break
    return {
        **times,
        "warm": times["numpy"] / times["afjit"],
        "first run": times["numpy"] / first,
        "launches": stats.launches,
        "kernels": stats.compiles + stats.disk_hits,
        "fallbacks": ", ".join(stats.fallbacks),
    }


def run(arguments: Namespace, report: Report) -> None:
    checkout = arguments.checkout
    names = sorted(path.stem for path in checkout.glob("bench_info/*.json"))
    if not names:
        raise SystemExit(f"{checkout} has no bench_info folder. Clone github.com/spcl/npbench.")
    names = selected(names, arguments.names)
    columns = {"numpy": "time", "afjit": "time", "warm": "ratio", "first run": "ratio"}
    columns |= {"launches": "count", "kernels": "count", "fallbacks": "text"}
    table = report.table(f"NPBench, preset {arguments.preset}", columns)
    for name in names:
        with report.attempt(name):
            task = checkout, name, arguments.preset, arguments.rounds
            table.add(name, isolated(_measure, *task, timeout=arguments.timeout))
    ratios = table.column("warm")
    group = {name: ratio for name, ratio in ratios.items() if name in STENCIL_AND_ELEMENTWISE}
    report.note("validated", f"{len(ratios)} of {len(names)}", "text")
    report.spread("stencil and elementwise programs, against NumPy", group)
    report.spread("all programs, against NumPy", ratios)
