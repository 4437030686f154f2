"""`einsum`: a fused product and sum, or BLAS where each element is used many times."""

from collections import Counter
from functools import lru_cache, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from afjit.arrays import apply, fallback, values
from afjit.arrays.array import Array
from afjit.arrays.fallback import Unsupported
from afjit.arrays.table import implements
from afjit.ir.dtypes import Shape
from afjit.ir.layout import Layout
from afjit.routines import exactness, miniatures, short_sums
from afjit.routines.contractions import BLAS_DTYPES, sum_of_products
from afjit.routines.miniatures import Miniature
from afjit.routines.views import permuted, restride

#: With more products than this for each element of the largest array, blocking for cache wins.
_MAX_REUSE = 8
#: As a count of running totals: one, which takes the terms in plain order however many they are.
_ONE_BY_ONE = 0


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


@lru_cache(maxsize=1024)
def _result_order(subscripts: str, operands: tuple[Miniature, ...]) -> Shape | None:
    return miniatures.order_of(np.einsum(subscripts, *[each.zeros() for each in operands]))


def _is_slowest(array: Array, axis: int) -> bool:
    shape, strides, _ = values.strided(array)
    others = [abs(strides[n]) for n in range(len(shape)) if n != axis and shape[n] > 1]
    return strides[axis] > max(others, default=0)


def _exact_width(arrays: list[Array], contraction: _Contraction) -> int | None:
    """How many running totals give NumPy's bits, or None if none are known to."""
    extents, kept, places = contraction
    if not all([array.size for array in arrays]) or any(map(exactness.is_broadcast, arrays)):
        return None
    dtype = np.result_type(*[array.dtype for array in arrays])
    if dtype.kind in "iub":
        return 1
    if len(arrays) != 2 or dtype.char not in "fd" or arrays[0].dtype != arrays[1].dtype:
        return None
    if kept == len(extents):
        return 1
    length = extents[-1]
    if kept != len(extents) - 1 or prod(extents[:kept]) < 2 or length < 2:
        return None
    for array, own in zip(arrays, places):
        if kept not in own or array.shape[own.index(kept)] != length or len(set(own)) < len(own):
            return None
    if not short_sums.rounds_each_product(dtype):
        return None
    # Two terms have no order. And the loop over the slowest axis adds them one by one.
    if length == 2:
        return 2
    if all([_is_slowest(x, own.index(kept)) for x, own in zip(arrays, places)]):
        return _ONE_BY_ONE
    # Otherwise only a short sum along the last axis of both has an order that sizes do not change.
    if length > short_sums.LONGEST:
        return None
    if not all([x.flags.c_contiguous and own[-1] == kept for x, own in zip(arrays, places)]):
        return None
    return short_sums.width_of_einsum(dtype, length)


@implements(np.einsum, takes_all=True)
def einsum(*operands: Any, out: Any = None, optimize: Any = False, **kwargs: Any) -> Any:
    def library(optimize: Any) -> Any:
        options = {**kwargs, "out": out, "optimize": optimize}
        return fallback.run(np.einsum, operands, options, library=True)

    if len(operands) < 2 or type(operands[0]) is not str or kwargs or out is not None:
        return library(optimize)
    try:
        arrays = [exactness.operand(item) for item in operands[1:]]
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
    exact, is_view = exactness.is_required(), len(arrays) == 1 and kept == rank
    width: int | None = 1
    if exact and not is_view:
        width = None if optimize else _exact_width(arrays, contraction)
        if width is None:
            return library(optimize)
    elif work > _MAX_REUSE * largest:
        # The order in which three or more operands are contracted can save most of the work.
        if all(array.dtype == dtype for array in arrays) and dtype in BLAS_DTYPES:
            return library(optimize or True)
        if optimize and len(arrays) > 2:
            return library(optimize)
    factors = [restride(x, partial(_aligned, own, rank)) for x, own in zip(arrays, places)]
    if is_view:
        return factors[0] if rank else values.result_of(values.node_of(factors[0]))
    # NumPy's `einsum` gives no floating-point warnings.
    with np.errstate(all="ignore"):
        if width == _ONE_BY_ONE:
            a, b = [permuted(x, (kept, *range(kept))) for x in factors]
            result = apply.ufunc(np.multiply)(a, b, order="C").sum(0)
        elif width is not None and width > 1:
            result = short_sums.in_lanes(factors[0], factors[1], width)
        else:
            result = sum_of_products(factors, tuple(range(kept, rank)), dtype)
        # It adds each product to zero, which turns -0.0 into 0.0.
        if (kept == rank or width != 1) and dtype.kind in "fc":
            result = result + 0
    if not exact or kept < 2:
        return result
    order = _result_order(operands[0], tuple(map(miniatures.of, arrays)))
    if order is None:
        return result.astype(dtype, "C", copy=False)
    return values.ordered(values.node_of(result, order), order)
