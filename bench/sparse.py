"""Sparse chains against SciPy, and the outer pattern against NumPy's gather and einsum."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse

from bench import memory
from bench.checking import Checked, check
from bench.isolation import Worker
from bench.report import Report, selected
from bench.timing import best_of, finished, let_threads_sleep, seconds

_SIDE, _PER_ROW, _RANK = 200_000, 50, 32


def _matrix(side: int, skewed: bool = False) -> Any:
    """About 50 entries a row. If `skewed`, half of all the entries are in the first few rows."""
    rng = np.random.default_rng(0)
    lengths = rng.poisson(_PER_ROW / (1 + skewed), side)
    if skewed:
        lengths[: _PER_ROW // 2] = side
    indptr = np.append(0, lengths.cumsum()).astype(np.int32)
    indices = rng.integers(0, side, indptr[-1], np.int32)
    if skewed:
        indices[: side * (_PER_ROW // 2)] = np.tile(np.arange(side), _PER_ROW // 2)
    matrix = scipy.sparse.csr_array((rng.random(len(indices)), indices, indptr), (side, side))
    matrix.sum_duplicates()
    return matrix


def _chain(x: Any) -> Any:
    return (2 * abs(x).sqrt()).log1p() ** 2


#: Each takes the matrix, a vector and a thin matrix.
_CASES: dict[str, Callable[..., Any]] = {
    "chain_row_sum": lambda x, v, thin: _chain(x).sum(axis=1),
    "skewed_chain_row_sum": lambda x, v, thin: _chain(x).sum(axis=1),
    "chain_column_sum": lambda x, v, thin: _chain(x).sum(axis=0),
    "scaled_sum_of_squares": lambda x, v, thin: ((x * v) ** 2).sum(),
    "times_vector": lambda x, v, thin: x @ v,
    "times_thin_matrix": lambda x, v, thin: x @ thin,
}


def _against_scipy(name: str, side: int, rounds: int) -> dict[str, Any]:
    afjit, rng = import_module("afjit"), np.random.default_rng(1)
    matrix, dense = _matrix(side, "skewed" in name), [rng.random(side), rng.random((side, 8))]
    ours = partial(_CASES[name], afjit.sparse.csr_array(matrix), *map(afjit.array, dense))
    theirs = partial(_CASES[name], matrix, *dense)
    runs = {"scipy": theirs, "afjit": lambda: finished(ours())}
    times = best_of({key: Checked(run, theirs()) for key, run in runs.items()}, rounds)
    return {"entries": matrix.nnz, **times, "ratio": times["scipy"] / times["afjit"]}


#: In a worker: the outer pattern, ready to run.
_outer: list[Callable[[], float]] = []


def _prepare_outer(library: str, side: int) -> float:
    rng = np.random.default_rng(1)
    x, u, v = _matrix(side), rng.random((side, _RANK)), rng.random((side, _RANK))
    if library == "afjit":
        xp = import_module("afjit")
        x, u, v = xp.sparse.csr_array(x), xp.array(u), xp.array(v)
        _outer.append(lambda: float((x * xp.log(u @ v.T + 1e-15)).sum()))
    else:
        rows = x.tocoo().row

        def gather_and_einsum() -> float:
            products = np.einsum("ij,ij->i", u[rows], v[x.indices])
            return float((x.data * np.log(products + 1e-15)).sum())

        _outer.append(gather_and_einsum)
    return _outer[0]()


def _time_outer(expected: float) -> float:
    elapsed = seconds(Checked(_outer[0], expected))
    let_threads_sleep()
    return elapsed


def _outer_pattern(side: int, rounds: int, report: Report) -> None:
    title = f"(X * log(U @ V.T + 1e-15)).sum() at {side:,} squared, rank {_RANK}"
    table = report.table(title, {"time": "time", "peak": "bytes"})
    with Worker() as theirs, Worker() as ours:
        workers = {"numpy": theirs, "afjit": ours}
        expected, actual = (w.call(_prepare_outer, name, side) for name, w in workers.items())
        check(actual, expected)
        times = [[w.call(_time_outer, expected) for w in workers.values()] for _ in range(rounds)]
        for (name, worker), each in zip(workers.items(), zip(*times)):
            table.add(name, {"time": min(each), "peak": worker.call(memory.peak)})
    best = table.column("time")
    report.note("outer pattern against gather and einsum", best["numpy"] / best["afjit"], "ratio")


def run(arguments: Namespace, report: Report) -> None:
    side, names = int(_SIDE * arguments.scale), selected([*_CASES, "outer"], arguments.names)
    if names != ["outer"]:
        columns = {"entries": "count", "scipy": "time", "afjit": "time", "ratio": "ratio"}
        table = report.table(f"Sparse work at {side:,} squared", columns)
        for name in filter(_CASES.__contains__, names):
            with report.attempt(name):
                table.add(name, _against_scipy(name, side, arguments.rounds))
    if "outer" in names:
        _outer_pattern(side, arguments.rounds, report)
