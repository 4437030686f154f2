"""Dask with afjit chunks against Dask with NumPy chunks, on more data than its workers can hold."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import afjit
from bench import memory
from bench.checking import check
from bench.report import Report, selected

_WORKERS, _MEMORY_LIMIT = 2, 1 << 30
#: 16 MB a chunk, and 3.2 GB in all.
_CHUNK, _CHUNKS = (500, 4000), 200
_STEPS = 8


def _read(folder: str, block_id: tuple[int, int]) -> Any:
    return np.load(Path(folder, f"{block_id[0]}.npy"))


def _diffuse(u: Any) -> Any:
    u = u.copy()
    for _ in range(_STEPS):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


def _stencil(x: Any) -> Any:
    return x.map_overlap(_diffuse, depth={0: _STEPS}, boundary="none").max(axis=0)


def _reduction(x: Any) -> Any:
    return (np.exp(-0.5 * x * x) * np.sin(3 * x) + np.log1p(x)).mean(axis=0)


_CASES: dict[str, Callable[[Any], Any]] = {"stencil": _stencil, "reduction": _reduction}


def _measure(client: Client, program: Callable[[Any], Any], x: Any, rounds: int) -> dict[str, Any]:
    graphs = {"numpy": program(x), "afjit": program(x.map_blocks(afjit.asarray))}
    times, results = dict.fromkeys(graphs, float("inf")), {}
    for _ in range(rounds):
        for library, graph in graphs.items():
            start = perf_counter()
            results[library] = np.asarray(graph.compute())
            times[library] = min(times[library], perf_counter() - start)
        check(results["afjit"], results["numpy"])
    peak = max(client.run(memory.peak).values())
    return {**times, "ratio": times["numpy"] / times["afjit"], "worker peak": peak}


def run(arguments: Namespace, report: Report) -> None:
    names, count = selected(_CASES, arguments.names), max(int(_CHUNKS * arguments.scale), 2)
    with (
        TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=_WORKERS,
            threads_per_worker=1,
            memory_limit=_MEMORY_LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
        ) as cluster,
        Client(cluster) as client,
    ):
        rng = np.random.default_rng(0)
        for number in range(count):
            np.save(Path(folder, f"{number}.npy"), rng.random(_CHUNK))
        chunks = (_CHUNK[0],) * count, (_CHUNK[1],)
        x = da.map_blocks(_read, folder, chunks=chunks, meta=np.empty((0, 0)))
        title = f"{x.nbytes / 1e9:.1f} GB from disk, on {_WORKERS} workers of one thread and 1 GiB"
        columns = {"numpy": "time", "afjit": "time", "ratio": "ratio", "worker peak": "bytes"}
        table = report.table(title, columns)
        for name in names:
            with report.attempt(name):
                table.add(name, _measure(client, _CASES[name], x, arguments.rounds))
