"""Benchmarks of afjit. Every result is checked, and a wrong one makes the exit status 1."""

import json
import os
import platform
import re
import sys
from argparse import ArgumentParser, Namespace
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from bench.peers import PEERS, installed
from bench.report import Report
from bench.scripts import SETS

#: Each suite's module, and what it measures.
SUITES = {
    "micro": ("micro", "formulas and reductions, beside NumPy and the peers"),
    "steps": ("steps", "time steps of simulations, beside hand-written Numba loops"),
    "overhead": ("overhead", "small arrays, afjit.jit, first results and the disk cache"),
    "programs": ("whole_programs", "ten whole programs against NumPy"),
    "scripts": ("scripts", "other people's programs, as whole processes"),
    "idioms": ("idioms", "everyday NumPy idioms at three sizes, first call included"),
    "scaling": ("scaling", "growth of time and memory"),
    "sparse": ("sparse", "sparse chains and the outer pattern against SciPy and NumPy"),
    "dask": ("out_of_core", "Dask with afjit chunks against Dask with NumPy chunks"),
    "npbench": ("npbench", "the programs of an NPBench checkout"),
}
_SIZES = [100_000, 1_000_000, 8_000_000]
_CHART = Path(__file__).parent.parent / "docs" / "speedup.png"


def _size(text: str) -> int:
    return int(float(text.replace("k", "e3").replace("M", "e6")))


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="python -m bench", description=__doc__)
    commands = parser.add_subparsers(dest="suite", required=True)
    for suite, (_, purpose) in {**SUITES, "all": ("", "every suite, and then the chart")}.items():
        command = commands.add_parser(suite, help=purpose, description=purpose)
        add = command.add_argument
        if suite == "npbench":
            add("checkout", type=Path)
        if suite == "scripts":
            add("checkouts", type=Path, help="a folder with a clone of each repository")
        if suite in ("scripts", "all"):
            add("--sets", nargs="+", choices=SETS, default=SETS, help="default: all")
        if suite == "all":
            add("--scripts", dest="checkouts", type=Path, help="a folder, to run the scripts too")
            add("--npbench", dest="checkout", type=Path, help="a checkout, to run NPBench too")
            add("--output", type=Path, default=_CHART, help="where the chart goes")
            command.set_defaults(names=[])
        else:
            add("names", nargs="*", help="run only what has one of these in its name")
        add("--json", type=Path, help="write the results here")
        add("--backend", help="sets AFJIT_BACKEND")
        add("--rounds", type=int, default=3, help="turns that each rival gets")
        if suite in ("micro", "all"):
            add("--sizes", nargs="+", type=_size, default=_SIZES, help="such as 1e3 100k 8M")
        if suite in ("steps", "all"):
            add("--elements", type=_size, default=0, help="cut the steps' arrays to about so many")
        if suite in ("micro", "overhead", "all"):
            add("--peers", nargs="*", choices=PEERS, default=PEERS, help="default: all installed")
        if suite in ("scaling", "sparse", "dask", "all"):
            add("--scale", type=float, default=1, help="below 1 for a quick run on less work")
        if suite in ("npbench", "all"):
            add("--preset", choices=["S", "M", "L", "paper"], default="M")
            add("--timeout", type=float, default=300, help="seconds for one program")
    chart = commands.add_parser("chart", help="draw the chart from the JSON of a scripts run")
    chart.add_argument("json", type=Path)
    chart.add_argument("--output", type=Path, default=_CHART)
    return parser


def _machine() -> dict[str, Any]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = installed(["afjit", "numpy", "dpctl", "scipy", "dask", *PEERS])
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "backend": os.environ.get("AFJIT_BACKEND", "default"),
        "python": platform.python_version(),
        **{library: metadata.version(library) for library in libraries},
    }


def _run(suites: list[str], arguments: Namespace) -> dict[str, Any]:
    results: dict[str, Any] = {"machine": _machine(), "suites": {}}
    print(", ".join(f"{key} {value}" for key, value in results["machine"].items()))
    for suite in suites:
        report = Report()
        with report.attempt(suite):
            import_module(f"bench.{SUITES[suite][0]}").run(arguments, report)
        results["suites"][suite] = report.as_dict()
        if arguments.json:
            arguments.json.write_text(json.dumps(results, indent=1) + "\n")
    return results


def main() -> int:
    arguments = _parser().parse_args()
    if arguments.suite == "chart":
        import_module("bench.chart").draw(json.loads(arguments.json.read_text()), arguments.output)
        return 0
    if arguments.backend:
        os.environ["AFJIT_BACKEND"] = arguments.backend
    if arguments.suite == "all":
        needs = {"npbench": arguments.checkout, "scripts": arguments.checkouts}
        results = _run([suite for suite in SUITES if needs.get(suite, True)], arguments)
        if arguments.checkouts:
            import_module("bench.chart").draw(results, arguments.output)
    else:
        results = _run([arguments.suite], arguments)
    failures = [name for suite in results["suites"].values() for name in suite["failures"]]
    if failures:
        print(f"\nFailed: {', '.join(failures)}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
