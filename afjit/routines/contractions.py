"""`matmul`, `dot` and their kin: BLAS for matrices, and a fused product and sum for vectors."""

from collections.abc import Callable
from functools import cache, lru_cache
from math import prod
from typing import Any

import numpy as np

from afjit.arrays import apply, calls, crossing, fallback, maps, tracing, values
from afjit.arrays.array import Array
from afjit.arrays.fallback import Unsupported
from afjit.arrays.table import implements, recent
from afjit.base import observers
from afjit.base.counters import totals
from afjit.ir import builders
from afjit.ir.dtypes import FLOAT16, FLOAT32, DType, Shape
from afjit.ir.sites import must_check
from afjit.routines import exactness, reductions
from afjit.routines.views import axis_of, permuted, ravel

BLAS_DTYPES = frozenset(map(np.dtype, "fdFD"))
#: A matrix product this many times larger than its operands waits: it may only be sampled.
_DEFERRED_GROWTH = 4
#: NumPy calls BLAS once for each matrix of a stack, which for sides up to this is all of its time.
_TINY = 4

_vecdot = recent("vecdot")
_promote: Callable[[DType, DType], DType] = cache(np.promote_types)


def sum_of_products(operands: list[Any], axes: tuple[int, ...], dtype: DType) -> Any:
    """Multiply arrays that broadcast, and sum over `axes`, all in `dtype`."""
    # NumPy rounds a half-precision inner product once, at the end.
    wide = FLOAT32 if dtype == FLOAT16 else dtype
    result, *others = [x if x.dtype == wide else x.astype(wide) for x in operands]
    for other in others:
        result = apply.ufunc(np.multiply)(result, other)
    if axes:
        result = reductions.sum(result, axes, wide)
    return result if wide == dtype else result.astype(dtype)


def _library(function: Any, *args: Any, **kwargs: Any) -> Any:
    return fallback.run(function, args, kwargs, library=True)


def _in_memory(a: Array, b: Array) -> tuple[Any, Any]:
    if values.ready(a) is None or values.ready(b) is None:
        values.realise([a, b])
    x, y = _for_blas(a), _for_blas(b)
    # NumPy has another routine for a matrix times its own transpose, and a lazy copy would get it.
    if x.ndim > 1 and x.shape[-2:] == y.shape[:-3:-1] and _is_lazy_copy(a, b):
        y = y.copy("K")
    return x, y


def _is_lazy_copy(a: Array, b: Array) -> bool:
    """Whether two arrays that do not alias still read the same memory."""
    first, second = values.storage_of(a), values.storage_of(b)
    if first is None or second is None or first is second:
        return False
    return np.may_share_memory(values.read(a), values.read(b))


def _must_be_numpys(a: Array, b: Array) -> bool:
    """Whether the sums of these products round, and have to round as those of BLAS do."""
    return _promote(a.dtype, b.dtype).kind in "fc" and exactness.is_required()


def _can_wait(a: Array, b: Array) -> bool:
    """Whether a deferred product gets operands that BLAS treats as it would these."""
    if not exactness.is_required():
        return True
    if not (a.flags.forc and b.flags.forc):
        return False
    if a.shape != b.shape[::-1]:
        return True
    first, second = values.storage_of(a), values.storage_of(b)
    if first is None and second is None:
        return not np.may_share_memory(values.read(a), values.read(b))
    if first is second:
        return not values.is_exposed(a)
    return first is None or second is None or values.parts(a)[0] is not values.parts(b)[0]


def _for_blas(array: Array) -> Any:
    # Another thread may write while BLAS runs, and a constant reads as a broadcast.
    return values.read(array) if values.storage_of(array) is None else crossing.snapshot(array)


def _by_blas(function: Any, a: Array, b: Array, shape: Shape) -> Any:
    """`function(a, b)`, which has this shape."""
    name = function.__name__
    if tracing.active:
        return calls.deferred(name, function, [a, b], shape, _promote(a.dtype, b.dtype))
    x, y = _in_memory(a, b)
    if values.is_small(max(prod(shape), x.size, y.size)):
        totals.host_runs += 1
        return _computed(function, x, y, shape)
    totals.library_calls[name] += 1
    if not observers.watching:
        return _computed(function, x, y, shape)
    with observers.observed("library", name):
        return _computed(function, x, y, shape)


def _computed(function: Any, x: Any, y: Any, shape: Shape) -> Any:
    if not shape:
        return function(x, y)
    if values.is_small(prod(shape), 1):
        return values.take(function(x, y), fresh=True)
    dtype = _promote(x.dtype, y.dtype)
    result, memory = values.blank(shape, dtype)
    function(x, y, out=memory)
    return result


def _is_unstored(array: Array) -> bool:
    """Whether giving this array to BLAS would mean writing it out first."""
    storage = values.storage_of(array)
    return storage is not None and storage.is_pending() and 2 * array.size > storage.size()


def is_for_blas(array: Array) -> bool:
    """Whether BLAS can read a large array where it is, which it does as fast as a kernel would."""
    stored = array.dtype in BLAS_DTYPES and values.is_small(0) and not _is_unstored(array)
    return stored and array.flags.forc


def _vectors(function: Any, a: Array, b: Array, conjugate: bool = False) -> Any:
    """The inner product of two vectors of one length."""
    dtype = _promote(a.dtype, b.dtype)
    # Over stored vectors BLAS and a kernel both run at the speed of memory, and BLAS needs no
    # compile.
    stored = dtype in BLAS_DTYPES and a.dtype == b.dtype and not any(map(_is_unstored, (a, b)))
    if stored or fallback.is_small([a, b]) or must_check() or _must_be_numpys(a, b):
        return _by_blas(function, a, b, ())
    if conjugate and a.dtype.kind == "c":
        a = apply.ufunc(np.conjugate)(a)
    return sum_of_products([a, b], (0,), dtype)


@lru_cache(maxsize=1024)
def _product_shape(a: Shape, b: Shape) -> Shape | None:
    """The shape of `a @ b`, or None if they do not fit."""
    if not a or not b or a[-1] != b[-min(len(b), 2)]:
        return None
    try:
        batch = builders.broadcast_shapes(a[:-2], b[:-2])
    except ValueError:
        return None
    return (*batch, *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def _matrices(function: Any, a: Array, b: Array) -> Any:
    """`a @ b`, by a NumPy function that means the same for these operands."""
    shape = _product_shape(a.shape, b.shape)
    if shape is None:
        return _library(function, a, b)
    if not shape:
        return _vectors(function, a, b)
    if a.ndim == b.ndim == 2 and a.size and b.size:
        dtype = _promote(a.dtype, b.dtype)
        grows = not values.is_small(prod(shape), _DEFERRED_GROWTH * (a.size + b.size))
        if dtype.kind == "f" and grows and not must_check() and _can_wait(a, b):
            return calls.deferred("matmul", function, [a, b], shape, dtype)
    elif exactness.is_required() and any([x.ndim > 2 and not x.flags.c_contiguous for x in (a, b)]):
        # NumPy's result follows the memory order of the stacks.
        return _library(function, a, b)
    elif min(a.ndim, b.ndim) > 1 and max(*a.shape[-2:], b.shape[-1]) <= _TINY and not must_check():
        if a.size and b.size and not values.is_small(prod(shape)) and not _must_be_numpys(a, b):
            operands = [a[..., None], b[..., None, :, :]]
            return sum_of_products(operands, (len(shape) - 1,), _promote(a.dtype, b.dtype))
    return _by_blas(function, a, b, shape)


def _pair(a: Any, b: Any) -> tuple[Array, Array] | None:
    try:
        return exactness.operand(a), exactness.operand(b)
    except Unsupported:
        return None


def matrix_product(a: Any, b: Any) -> Any:
    """`a @ b`."""
    pair = _pair(a, b)
    return _library(np.matmul, a, b) if pair is None else _matrices(np.matmul, *pair)


@implements(np.dot, "library", "contraction", takes_all=True)
def dot(a: Any, b: Any, out: Any = None) -> Any:
    if out is not None:
        return _library(np.dot, a, b, out=out)
    pair = _pair(a, b)
    if pair is None or pair[1].ndim > 2:
        return _library(np.dot, a, b)
    a, b = pair
    if (a.ndim not in (1, 2) or not b.ndim) and _must_be_numpys(a, b):
        return _library(np.dot, a, b)
    if not a.ndim or not b.ndim:
        return apply.ufunc(np.multiply)(a, b)
    # Beyond two axes `dot` calls BLAS once for each element, and `matmul` once for each matrix.
    return _matrices(np.dot if a.ndim <= 2 else np.matmul, a, b)


@implements(np.vdot, takes_all=True)
def vdot(a: Any, b: Any, /) -> Any:
    pair = _pair(a, b)
    if pair is None or pair[0].size != pair[1].size or _must_be_numpys(*pair):
        return _library(np.vdot, a, b)
    return _vectors(np.vdot, ravel(pair[0]), ravel(pair[1]), conjugate=True)


@implements(np.inner, size="contraction", takes_all=True)
def inner(a: Any, b: Any, /) -> Any:
    pair = _pair(a, b)
    if pair is None or pair[1].ndim > 2 or _must_be_numpys(*pair):
        return _library(np.inner, a, b)
    return dot(pair[0], pair[1].T)


@implements(np.tensordot, "library", takes_all=True)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    pair = _pair(a, b)
    if pair is None or fallback.is_small(list(pair)):
        return _library(np.tensordot, a, b, axes)
    a, b = pair
    try:
        given: Any = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
        left, right = (
            [axis_of(axis, x.ndim) for axis in (each if np.iterable(each) else [each])]
            for x, each in zip(pair, given, strict=True)
        )
    except (TypeError, ValueError):
        return _library(np.tensordot, a, b, axes)
    summed = [a.shape[axis] for axis in left]
    distinct = len(set(left)) == len(set(right)) == len(left)
    if not distinct or summed != [b.shape[axis] for axis in right]:
        return _library(np.tensordot, a, b, axes)
    rows = [axis for axis in range(a.ndim) if axis not in left]
    columns = [axis for axis in range(b.ndim) if axis not in right]
    tall, wide = [a.shape[axis] for axis in rows], [b.shape[axis] for axis in columns]
    a = permuted(a, rows + left).reshape(prod(tall), prod(summed))
    b = permuted(b, right + columns).reshape(prod(summed), prod(wide))
    return _matrices(np.dot, a, b).reshape((*tall, *wide))


def _row_products(a: Any, b: Any, axis: Any = -1) -> Any:
    pair = _pair(a, b)
    if pair is None or must_check() or _must_be_numpys(*pair):
        return _library(_vecdot, a, b, axis=axis)
    rows = []
    for x in pair:
        if not x.ndim:
            return _library(_vecdot, a, b, axis=axis)
        last = axis_of(axis, x.ndim)
        rows.append(permuted(x, [*range(last), *range(last + 1, x.ndim), last]))
    x, y = rows
    if x.shape[-1] != y.shape[-1]:
        return _library(_vecdot, a, b, axis=axis)
    shape = builders.broadcast_shapes(x.shape, y.shape)
    if len(shape) == 1:
        return _vectors(_vecdot, x, y, conjugate=True)
    if maps.runs_on_host(rows, prod(shape)):
        return _by_blas(_vecdot, x, y, shape[:-1])
    if x.dtype.kind == "c":
        x = apply.ufunc(np.conjugate)(x)
    return sum_of_products([x, y], (len(shape) - 1,), _promote(x.dtype, y.dtype))


def _gufunc(original: Any, how: str, plain: Any = None, options: tuple[str, ...] = ()) -> Any:
    """One of NumPy's generalised ufuncs. `plain` takes two operands and the named `options`."""

    def general(*inputs: Any, **kwargs: Any) -> Any:
        if len(inputs) == 2 and plain and set(kwargs).issubset(options):
            return plain(*inputs, **kwargs)
        return fallback.run(original, inputs, kwargs, inputs[2:], library=True)

    entry = implements(original, how, "contraction" if how == "library" else "broadcast", True)
    entry(general)
    return apply.ufunc(original)


matmul = _gufunc(np.matmul, "library", matrix_product)
vecdot = _gufunc(_vecdot, "fused", _row_products, ("axis",))
matvec = _gufunc(recent("matvec"), "library")
vecmat = _gufunc(recent("vecmat"), "library")
