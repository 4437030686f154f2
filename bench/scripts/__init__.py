"""Other people's programs as whole processes: `python script.py` against `afjit run script.py`."""

import os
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
from bench.scripts.catalogue import FURTHER, PROGRAMS, Program, prepare

_AFJIT = ("-m", "afjit", "run")
#: With these glibc keeps freed memory, so NumPy pays few page faults.
_KEEP_PAGES = {"MALLOC_TRIM_THRESHOLD_": str(1 << 32), "MALLOC_MMAP_THRESHOLD_": str(1 << 30)}
#: Each a table: its programs, and the environment that they run in.
SETS = {"first": (PROGRAMS, {}), "keep-pages": (PROGRAMS, _KEEP_PAGES), "further": (FURTHER, {})}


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


def _check(folder: Path, tolerance: float) -> None:
    with np.load(folder / "expected.npz") as expected, np.load(folder / "result.npz") as actual:
        for name, want in expected.items():
            margin = tolerance * abs(want).max()
            np.testing.assert_allclose(actual[name], want, 0, margin, err_msg=name, strict=True)


def _measure(program: Program, variables: dict[str, str], arguments: Namespace) -> dict[str, Any]:
    runs: dict[str, list[tuple[float, int]]] = {"numpy": [], "first run": [], "second run": []}
    with TemporaryDirectory() as name:
        folder = Path(name)
        script = prepare(program, arguments.checkouts, folder)
        for _ in range(arguments.rounds):
            runs["numpy"].append(_time(script, (), variables))
            (folder / "result.npz").replace(folder / "expected.npz")
            shutil.rmtree(folder / "kernels", ignore_errors=True)
            for key in ("first run", "second run"):
                runs[key].append(_time(script, _AFJIT, variables))
                # Elsewhere, since a child starts with the peak memory of this process.
                isolated(_check, folder, program.tolerance)
    (numpy, theirs), (first, _), (second, _) = map(min, runs.values())
    ours = max(peak for _, peak in runs["first run"] + runs["second run"])
    ratios = {"first run": numpy / first, "second run": numpy / second}
    return {"numpy": numpy, **ratios, "numpy peak": theirs, "afjit peak": ours}


def run(arguments: Namespace, report: Report) -> None:
    ratios = ["first run", "second run"]
    columns = {"numpy": "time", **dict.fromkeys(ratios, "ratio")}
    columns |= {"numpy peak": "bytes", "afjit peak": "bytes"}
    for title in arguments.sets:
        programs, variables = SETS[title]
        table = report.table(f"Scripts: {title}", columns)
        chosen = selected(PROGRAMS | FURTHER, arguments.names)
        for name in filter(programs.__contains__, chosen):
            with report.attempt(name):
                table.add(name, _measure(programs[name], variables, arguments))
        for key in ratios:
            report.spread(f"{title}: {key}, against NumPy", table.column(key))
