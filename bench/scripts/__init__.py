"""Other people's programs as whole processes: `python script.py` against `afjit run script.py`."""

import os
import re
import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from bench.isolation import isolated
from bench.report import Report, selected
from bench.scripts import blind, simulations, unseen, varied
from bench.scripts.program import Program, prepare

_AFJIT = ("-m", "afjit", "run")
#: With these glibc keeps freed memory, so NumPy pays few page faults.
_KEEP_PAGES = {"MALLOC_TRIM_THRESHOLD_": str(1 << 32), "MALLOC_MMAP_THRESHOLD_": str(1 << 30)}
#: Each a table: its programs, and the environment that they run in.
SETS = {
    "simulations": (simulations.PROGRAMS, {}),
    "varied": (varied.PROGRAMS, {}),
    "unseen": (unseen.PROGRAMS, {}),
    "blind": (blind.PROGRAMS, {}),
    "keep-pages": (simulations.PROGRAMS, _KEEP_PAGES),
}
_RUNS = {"first run": {}, "second run": {}, "no kernels": {"AFJIT_COMPILE": "never"}}


def _time(script: Path, through: tuple[str, ...], variables: dict[str, str]) -> tuple[float, int]:
    """The seconds and the peak memory of one process."""
    environment = {**os.environ, **variables, "AFJIT_CACHE_DIR": str(script.parent / "kernels")}
    command = [sys.executable, *through, script.name]
    errors = script.with_name("errors.txt")
    with errors.open("w") as stream:
        start = perf_counter()
        process = subprocess.Popen(
            command, cwd=script.parent, stdout=subprocess.DEVNULL, stderr=stream, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        elapsed = perf_counter() - start
    if status:
        raise RuntimeError(errors.read_text()[-300:])
    return elapsed, usage.ru_maxrss * 1024


def _wait_for_compiler(cache: Path) -> None:
    """It may outlive a run, and must not share the machine with the next."""
    import afjit
    from afjit.kernels import requests

    with afjit.options(cache_dir=cache):
        requests.wait()


def _check(folder: Path) -> None:
    with np.load(folder / "expected.npz") as expected, np.load(folder / "result.npz") as actual:
        for name, want in expected.items():
            np.testing.assert_array_equal(actual[name], want, err_msg=name, strict=True)


def _measure(program: Program, variables: dict[str, str], arguments: Namespace) -> dict[str, Any]:
    runs: dict[str, list[tuple[float, int]]] = {key: [] for key in ("numpy", *_RUNS)}
    launches = 0
    with TemporaryDirectory() as name:
        folder = Path(name)
        script = prepare(program, arguments.checkouts, folder)
        for _ in range(arguments.rounds):
            runs["numpy"].append(_time(script, (), variables))
            (folder / "result.npz").replace(folder / "expected.npz")
            shutil.rmtree(folder / "kernels", ignore_errors=True)
            for key, settings in _RUNS.items():
                runs[key].append(_time(script, _AFJIT, variables | settings))
                isolated(_wait_for_compiler, folder / "kernels")
                said = re.search(r"(\d+) launches", (folder / "errors.txt").read_text())
                launches = int(said[1]) if said and key == "second run" else launches
                isolated(_check, folder)
    numpy, theirs = min(runs["numpy"])
    ratios = {key: numpy / min(runs[key])[0] for key in _RUNS}
    peaks = {"numpy peak": theirs, "afjit peak": max(peak for _, peak in runs["no kernels"])}
    return {"numpy": numpy, **ratios, "launches": launches, **peaks}


def run(arguments: Namespace, report: Report) -> None:
    ratios = list(_RUNS)
    columns = {"numpy": "time", **dict.fromkeys(ratios, "ratio")}
    columns |= {"launches": "count", "numpy peak": "bytes", "afjit peak": "bytes"}
    for title in arguments.sets:
        programs, variables = SETS[title]
        table = report.table(f"Scripts: {title}", columns)
        chosen = selected(
            {name: None for each, _ in SETS.values() for name in each}, arguments.names
        )
        for name in filter(programs.__contains__, chosen):
            with report.attempt(name):
                # From a small process, since a child starts with the peak memory of its parent.
                table.add(name, isolated(_measure, programs[name], variables, arguments))
        for key in ratios:
            report.spread(f"{title}: {key}, against NumPy", table.column(key))
