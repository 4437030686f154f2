"""Sorting, counting and order statistics: NumPy's tuned code, on the same memory."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np

from afjit.arrays import arguments, fallback
from afjit.arrays.table import implements, recent
from afjit.routines.lines import can_share, run_shared, slide_shared

__all__ = [
    "argpartition",
    "argsort",
    "argwhere",
    "convolve",
    "corrcoef",
    "correlate",
    "cov",
    "flatnonzero",
    "histogram_bin_edges",
    "histogramdd",
    "lexsort",
    "median",
    "nanmedian",
    "nanpercentile",
    "nanquantile",
    "nonzero",
    "partition",
    "percentile",
    "quantile",
    "sort",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


def run_library(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    # The public function would hand an array that `run` does not look for back to ours.
    direct = getattr(original, "_implementation", original)
    return fallback.run(direct, args, kwargs, library=True, name=original.__name__)


def _library(original: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return run_library(original, *args, **kwargs)

    return implements(original, "library", takes_all=True)(call)


def _ordering(original: Callable[..., Any]) -> Callable[..., Any]:
    parameters = signature(original)

    def call(*args: Any, **kwargs: Any) -> Any:
        if args and can_share(args[0], ()):
            _, *given = parameters.bind(*args, **kwargs).arguments.items()
            options = dict(given)
            axis = options.pop("axis", -1)
            if can_share(args[0], [axis]) and not arguments.arrays_in(options.values(), []):
                return run_shared(original, args[0], axis, options)
        return run_library(original, *args, **kwargs)

    return implements(original, "library", takes_all=True)(call)


def _sliding(original: Callable[..., Any]) -> Callable[..., Any]:
    usual = "full" if original is np.convolve else "valid"

    def call(a: Any, v: Any, mode: Any = usual) -> Any:
        result = slide_shared(original, a, v, mode)
        return run_library(original, a, v, mode) if result is None else result

    return implements(original, "library", takes_all=True)(call)


argpartition = _ordering(np.argpartition)
argsort = _ordering(np.argsort)
argwhere = _library(np.argwhere)
convolve = _sliding(np.convolve)
corrcoef = _library(np.corrcoef)
correlate = _sliding(np.correlate)
cov = _library(np.cov)
flatnonzero = _library(np.flatnonzero)
histogram_bin_edges = _library(np.histogram_bin_edges)
histogramdd = _library(np.histogramdd)
lexsort = _library(np.lexsort)
median = _library(np.median)
nanmedian = _library(np.nanmedian)
nanpercentile = _library(np.nanpercentile)
nanquantile = _library(np.nanquantile)
nonzero = _library(np.nonzero)
partition = _ordering(np.partition)
percentile = _library(np.percentile)
quantile = _library(np.quantile)
sort = _ordering(np.sort)
unique = _library(np.unique)
unique_all = _library(recent("unique_all"))
unique_counts = _library(recent("unique_counts"))
unique_inverse = _library(recent("unique_inverse"))
unique_values = _library(recent("unique_values"))
