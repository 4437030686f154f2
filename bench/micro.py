"""Single formulas and reductions, beside NumPy and the peers. Each library has its own process."""

import os
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from bench import memory, timing
from bench.checking import Checked
from bench.isolation import Worker
from bench.kernels import KERNELS
from bench.peers import PEERS, PREPARE, installed
from bench.report import Report, Table, selected

#: A library that takes longer than this, and twice the best, gets no further turns.
_HOPELESS = 0.4
#: In a worker: the kernel that is being timed.
_current: list[Checked] = []


def _prepare(library: str, name: str, files: list[Path]) -> bool:
    _current.clear()
    expected, *inputs = map(np.load, files)
    run = PREPARE[library](name, inputs, np.zeros_like(expected))
    if run is None:
        return False
    _current.append(Checked(run, expected))
    timing.seconds(_current[0])
    timing.let_threads_sleep()
    return True


def _turn() -> float:
    return timing.turn(_current[0])


def _release() -> None:
    _current.clear()


def _extra_memory() -> int | None:
    """What one run of afjit takes beyond its inputs and its output."""
    from afjit.runtime.queue import current

    if (queue := current()) is not None:
        queue.empty_pool()
    if not memory.reset_peak():
        return None
    before = memory.resident()
    result = _current[0].run()
    return max(memory.peak() - before - result.nbytes, 0)


def copy_bandwidth(size: int) -> float:
    """Bytes read and written in a second, when all cores copy `size` doubles."""
    cores = len(os.sched_getaffinity(0))
    sources, targets = (np.array_split(np.ones(size), cores) for _ in range(2))

    def copy(target: Any, source: Any) -> None:
        for _ in range(4):
            np.copyto(target, source)

    best = float("inf")
    with ThreadPoolExecutor(cores) as threads:
        for _ in range(10):
            start = perf_counter()
            list(threads.map(copy, targets, sources))
            best = min(best, (perf_counter() - start) / 4)
    return 16 * size / best


def _measure(
    name: str, size: int, workers: dict[str, Worker], rounds: int, report: Report
) -> dict[str, Any]:
    kernel = KERNELS[name]
    inputs = kernel.inputs(np.random.default_rng(0), size)
    arrays = [np.asarray(kernel.formula(np, *inputs)), *inputs]
    times: dict[str, float] = {}
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.npy") for number in range(len(arrays))]
        for file, array in zip(files, arrays):
            np.save(file, array)
        for library, worker in workers.items():
            with report.attempt(f"{name} in {library}"):
                if worker.call(_prepare, library, name, files):
                    times[library] = float("inf")
    for number in range(rounds):
        for library, best in times.items():
            if not number or best < max(_HOPELESS, 2 * min(times.values())):
                times[library] = min(best, workers[library].call(_turn))
    row: dict[str, Any] = {**times, "size": size, "bytes": sum(x.nbytes for x in arrays)}
    if "afjit" in times:
        best = min([t for peer, t in times.items() if peer in PEERS], default=0)
        rivals = {"numpy": times["numpy"], "peers": best, "numba": times.get("numba", 0)}
        row |= {f"vs {rival}": t / times["afjit"] for rival, t in rivals.items() if t}
        if best and "fast math" in times:
            row["vs peers, fast"] = best / times["fast math"]
        row["extra"] = workers["afjit"].call(_extra_memory)
    for library in times:
        workers[library].call(_release)
    return row


def _summarise(report: Report, table: Table, size: int) -> None:
    for label, fused in (("fused kernels", True), ("bare reductions", False)):
        rivals = {"numpy": "NumPy", "peers": "the fastest peer on each", "numba": "Numba"}
        rivals["peers, fast"] = "the fastest peer on each, with fast math"
        for key, rival in rivals.items():
            ratios = {
                n: r for n, r in table.column(f"vs {key}").items() if KERNELS[n].fused == fused
            }
            report.spread(f"{label} at {size:,}, against {rival}", ratios)
    report.spread(f"share of copy bandwidth at {size:,}", table.column("of copy"), "share")
    extra = max(table.column("extra").values(), default=None)
    report.note(f"most memory beyond inputs and output at {size:,}", extra, "bytes")


def run(arguments: Namespace, report: Report) -> None:
    names = selected(KERNELS, arguments.names)
    libraries = ["afjit", "fast math", "numpy", *installed(arguments.peers)]
    columns = dict.fromkeys(libraries, "time")
    columns |= dict.fromkeys(["vs numpy", "vs peers", "vs peers, fast", "vs numba"], "ratio")
    columns |= {"of copy": "share", "extra": "bytes"}
    with ExitStack() as stack:
        workers = {
            library: stack.enter_context(
                Worker("spawn", AFJIT_FAST_MATH=str(library == "fast math"))
            )
            for library in libraries
        }
        for size in arguments.sizes:
            bandwidth = copy_bandwidth(size)
            table = report.table(f"{size:,} elements", columns)
            for name in names:
                with report.attempt(name):
                    row = _measure(name, size, workers, arguments.rounds, report)
                    if KERNELS[name].memory_bound and "afjit" in row:
                        row["of copy"] = row["bytes"] / row["afjit"] / bandwidth
                    table.add(name, row)
            report.note(f"bytes copied a second at {size:,}", bandwidth, "bytes")
            _summarise(report, table, size)
