"""`einsum`: a fused product and sum, or BLAS where each element is used many times."""

from collections import Counter
from functools import lru_cache, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from afjit.arrays import fallback, values
from afjit.arrays.fallback import Unsupported, as_array
from afjit.arrays.table import implements
from afjit.ir.dtypes import Shape
from afjit.ir.layout import Layout
from afjit.routines.contractions import BLAS_DTYPES, sum_of_products
from afjit.routines.views import restride

#: With more products than this for each element of the largest array, blocking for cache wins.
_MAX_REUSE = 8


class _Contraction(NamedTuple):
    #: The extent of each label: those of the result, then those that are summed.
    extents: Shape
    kept: int
    #: For each axis of each operand, the place of its label in `extents`.
    places: tuple[Shape, ...]


def _labels(term: str, ndim: int) -> list[str | int]:
    """The axes under an ellipsis are numbered from the last, as they broadcast."""
    before, ellipsis, after = term.partition("...")
    hidden = ndim - len(before) - len(after) if ellipsis else 0
    return [*before, *range(-hidden, 0), *after]


@lru_cache(maxsize=1024)
def _parse(subscripts: str, shapes: tuple[Shape, ...]) -> _Contraction | None:
    """None if NumPy would refuse these."""
    try:
        rank = np.einsum(subscripts, *[np.zeros((1,) * len(shape)) for shape in shapes]).ndim
    except ValueError:
        return None
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    terms = [_labels(term, len(shape)) for term, shape in zip(left.split(","), shapes)]
    counts = Counter(label for term in terms for label in term)
    if not arrow:
        once = [label for label, n in counts.items() if n == 1 and isinstance(label, str)]
        right = "..." + "".join(sorted(once))
    extents = dict.fromkeys([*_labels(right, rank), *counts], 1)
    for term, shape in zip(terms, shapes):
        own = dict(zip(term, shape))
        for label, extent in zip(term, shape):
            if extent != own[label] or (extent != 1 and extents[label] not in (1, extent)):
                return None
            if extent != 1:
                extents[label] = extent
    order = list(extents)
    places = tuple([tuple(map(order.index, term)) for term in terms])
    return _Contraction(tuple(extents.values()), rank, places)


def _aligned(places: Shape, rank: int, layout: Layout) -> Layout:
    """An operand with an axis for every label. A label that it repeats walks a diagonal."""
    shape, strides = [1] * rank, [0] * rank
    for place, extent, stride in zip(places, layout.shape, layout.strides):
        shape[place] = extent
        strides[place] += stride
    return Layout(tuple(shape), tuple(strides), layout.offset)


@implements(np.einsum, takes_all=True)
def einsum(*operands: Any, out: Any = None, optimize: Any = False, **kwargs: Any) -> Any:
    def library(optimize: Any) -> Any:
        options = {**kwargs, "out": out, "optimize": optimize}
        return fallback.run(np.einsum, operands, options, library=True)

    if len(operands) < 2 or type(operands[0]) is not str or kwargs or out is not None:
        return library(optimize)
    try:
        arrays = [as_array(item) for item in operands[1:]]
    except Unsupported:
        return library(optimize)
    contraction = _parse(operands[0], tuple([array.shape for array in arrays]))
    if contraction is None:
        return library(optimize)
    extents, kept, places = contraction
    rank, work = len(extents), prod(extents)
    if values.is_small(work) and fallback.is_small(arrays):
        return library(optimize)
    dtype = np.result_type(*[array.dtype for array in arrays])
    largest = max(prod(extents[:kept]), *[array.size for array in arrays])
    if work > _MAX_REUSE * largest:
        # The order in which three or more operands are contracted can save most of the work.
        if all(array.dtype == dtype for array in arrays) and dtype in BLAS_DTYPES:
            return library(optimize or True)
        if optimize and len(arrays) > 2:
            return library(optimize)
    factors = [restride(x, partial(_aligned, own, rank)) for x, own in zip(arrays, places)]
    if len(factors) == 1 and kept == rank:
        return factors[0] if rank else values.result_of(values.node_of(factors[0]))
    result = sum_of_products(factors, tuple(range(kept, rank)), dtype)
    # NumPy adds each product to zero, which turns -0.0 into 0.0.
    return result + 0 if kept == rank and dtype.kind in "fc" else result
