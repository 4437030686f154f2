"""Looking values up in a sorted table, as a binary search that fuses like any formula."""

from functools import cache
from typing import Any

import numpy as np

from afjit.arrays import arguments, tracing, values
from afjit.arrays.array import Array, Ours
from afjit.arrays.fallback import as_array
from afjit.arrays.maps import choose
from afjit.arrays.table import implements
from afjit.host import native
from afjit.ir.dtypes import FLOAT64, INT64
from afjit.ir.sites import must_check
from afjit.routines import exactness, gathers
from afjit.routines.counting import count_each
from afjit.routines.library import run_library

__all__ = ["digitize", "histogram", "histogram2d", "interp", "searchsorted"]


def _is_many(x: Any) -> bool:
    """Whether these are enough real values to pay for a kernel."""
    return (
        (isinstance(x, Ours) or values.holdable(x))
        and x.dtype.kind in "iuf"
        and not values.is_small(x.size, 2)
        and not must_check()
    )


def _table(item: Any, values_sought: int) -> Any:
    """A real vector as an ndarray, or None. It is read on the host, so it must be the shorter."""
    if tracing.active and arguments.arrays_in([item], []):
        return None
    table = np.asarray(item)
    real = values.holdable(table) and table.dtype.kind in "iuf"
    return table if real and table.ndim == 1 and 0 < table.size <= values_sought else None


def _ascends(table: Any) -> bool:
    """False if it has a NaN. What a search finds in any other table depends on the method."""
    return table is not None and bool(np.all(table[:-1] <= table[1:])) and table[0] == table[0]


def _search(table: Any, x: Any, right: bool) -> Array:
    """For each of `x`, how many of the table are below it, or with `right` not above it."""
    dtype = np.result_type(table.dtype, x.dtype)
    size, steps = table.size, table.size.bit_length()
    # Padded with its last entry, the table needs no test of bounds.
    padded = as_array(np.pad(table.astype(dtype), (0, (1 << steps) - size), "edge"))
    x = as_array(x).astype(dtype, copy=False)
    found: Any = INT64.type(0)
    for step in [1 << bit for bit in reversed(range(steps))]:
        probe = found + (step - 1)
        entry = gathers.unchecked(padded, probe) if isinstance(probe, Ours) else padded[probe]
        # Put this way round, NaN comes after everything.
        found = choose(entry > x if right else entry >= x, found, found + step)
    return np.minimum(found, size)


@implements(np.searchsorted, takes_all=True)
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    if sorter is None and type(side) is str and side in ("left", "right") and _is_many(v):
        if _ascends(table := _table(a, v.size)):
            return _search(table, v, side == "right").copy()
    table = values.at_hand(a) if values.is_array(a) and not tracing.active else None
    if table is not None and sorter is None and native.is_number(v):
        return table.searchsorted(v, side)
    return run_library(np.searchsorted, a, v, side, sorter)


@implements(np.digitize, takes_all=True)
def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    if _is_many(x) and _ascends(table := _table(bins, x.size)):
        return _search(table, x, not right).copy()
    return run_library(np.digitize, x, bins, right)


@cache
def _rounds_twice() -> bool:
    """Whether NumPy's `interp` rounds a product before it adds. Some compilers fuse the two."""
    x = np.arange(1, 200) / 201
    return np.array_equal(np.interp(x, [0, 1], [0.3, 1.1]), (1.1 - 0.3) * x + 0.3)


@implements(np.interp, takes_all=True)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    fuses = _rounds_twice() or not exactness.is_required()
    if left is right is period is None and fuses and _is_many(x):
        knots, heights = _table(xp, x.size), _table(fp, x.size)
        if knots is not None and heights is not None and knots.size == heights.size > 1:
            knots, heights = knots.astype(FLOAT64), heights.astype(FLOAT64)
            with np.errstate(all="ignore"):
                runs = np.diff(knots)
                slopes = np.diff(heights) / runs
            # NumPy mends a NaN that comes of anything else by rules of its own.
            if _ascends(knots) and np.isfinite(runs).all() and np.isfinite(slopes).all():
                return _between(as_array(x).astype(FLOAT64, "C"), knots, heights, slopes)
    return run_library(np.interp, x, xp, fp, left, right, period)


def _between(x: Array, knots: Any, heights: Any, slopes: Any) -> Array:
    piece: Any = _search(knots[1:-1], x, True) if knots.size > 2 else np.zeros_like(x, INT64)
    start, height, slope = (gathers.unchecked(as_array(t), piece) for t in (knots, heights, slopes))
    with np.errstate(all="ignore"):
        inside = choose(x == start, height, slope * (x - start) + height)
    return choose(x < knots[0], heights[0], choose(x >= knots[-1], heights[-1], inside))


def _among_equal_bins(a: Array, edges: Any) -> Array:
    """As NumPy does it: a guess by division, which is at most one bin out. The first bin is 1."""
    count, low, high = edges.size - 1, edges[0], edges[-1]
    inside = (a >= low) & (a <= high)
    with np.errstate(all="ignore"):
        guess = choose(inside, (a - low) / (high - low) * count, FLOAT64.type(0)).astype(INT64)
    guess = np.minimum(guess, count - 1)
    # The last bin holds its right edge too.
    lefts, rights = as_array(edges), as_array(np.append(edges[1:-1], np.inf))
    found = (
        guess + 1 + (a >= gathers.unchecked(rights, guess)) - (a < gathers.unchecked(lefts, guess))
    )
    return choose(inside, found, INT64.type(0))


def _binned(a: Array, edges: Any, equal: bool) -> Array:
    """The bin of each value, from 1. What is outside the edges lands in two spare bins."""
    if equal:
        return _among_equal_bins(a, edges)
    return choose(a == edges[-1], INT64.type(edges.size - 1), _search(edges, a, True))


def _can_bin(edges: Any) -> bool:
    return _ascends(edges) and edges.size > 1 and np.isfinite(edges[-1] - edges[0])


def _are_distinct(edges: Any) -> bool:
    """Whether rounding leaves equal bins so nearly equal that a guess is at most one out."""
    return edges.dtype == FLOAT64 and np.diff(edges).min() > 16 * np.spacing(abs(edges).max())


def _is_sample(a: Any) -> bool:
    return _is_many(a) and a.dtype == FLOAT64 and not tracing.active


@implements(np.histogram, "library", takes_all=True)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    if not isinstance(bins, str) and weights is None and _is_sample(a):
        edges = run_library(np.histogram_bin_edges, a, bins, range)
        if _can_bin(table := _table(edges, a.size)):
            places = _binned(as_array(a), table, isinstance(bins, int | np.integer))
            counts = count_each(places.ravel("K"), None, table.size + 1)[1:-1].copy()
            if density:
                counts = counts / np.diff(table).astype(FLOAT64) / np.asarray(counts).sum()
            return counts, edges
    return run_library(np.histogram, a, bins, range, density, weights)


@implements(np.histogram2d, "library", takes_all=True)
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    if not density and _is_sample(x) and _is_sample(y) and x.shape == y.shape == (x.size,):
        x, y = as_array(x), as_array(y)
        # The edges depend on the extremes alone.
        ends = [np.array([float(a.min()), float(a.max())]) for a in (x, y)]
        _, *edges = run_library(np.histogram2d, *ends, bins, range)
        tables: list[Any] = [_table(each, x.size) for each in edges]
        if all(map(_can_bin, tables)):
            rows, columns = [table.size + 1 for table in tables]
            equal = type(bins) is int and all(map(_are_distinct, tables))
            places = _binned(x, tables[0], equal) * columns + _binned(y, tables[1], equal)
            totals = count_each(places, weights, rows * columns)
            return totals.reshape(rows, columns).astype(FLOAT64)[1:-1, 1:-1], *edges
    return run_library(np.histogram2d, x, y, bins, range, density, weights)
