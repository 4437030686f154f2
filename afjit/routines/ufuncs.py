"""NumPy's ufuncs on afjit arrays: types, weak scalars, `out=` and `where=`."""

from collections.abc import Sequence
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np

from afjit.arrays import apply, fallback, maps, tracing, values
from afjit.arrays.array import Array, Ours
from afjit.arrays.fallback import Unsupported
from afjit.arrays.maps import choose
from afjit.arrays.table import implements
from afjit.arrays.writes import assign
from afjit.ir import builders
from afjit.ir.dtypes import BOOL, KERNEL_DTYPES, NUMBERS, WEAK, DType, Shape
from afjit.ir.graph import FILL
from afjit.ir.ops import BY_UFUNC, OPS, Op, Signature, cast_within, signature
from afjit.ir.sites import must_check
from afjit.routines import exactness, lanes
from afjit.routines.lanes import Operand
from afjit.routines.views import converted

_TWO_RESULTS = {
    np.divmod: (OPS["floor_divide"], OPS["remainder"]),
    np.frexp: (OPS["frexp_mantissa"], OPS["frexp_exponent"]),
    np.modf: (OPS["modf_fraction"], OPS["trunc"]),
}
_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)

_MISSING: Any = np._NoValue


def operand_of(item: Any) -> Any:
    """A weak Python number, a NumPy scalar, an afjit array or a plain ndarray."""
    if type(item) is bool:
        return np.bool_(item)
    if type(item) in NUMBERS or isinstance(item, Ours):
        return item
    if isinstance(item, list | tuple | range | int | float | complex):
        item = np.array(item)
    if not values.holdable(item):
        raise Unsupported
    return item[()] if not item.ndim else item


def kind_of(operand: Any) -> Any:
    return type(operand) if type(operand) in WEAK else operand.dtype


@cache
def _resolve(ufunc: Any, kinds: tuple[Any, ...], dtype: Any, casting: Any, *_: Any) -> Any:
    """The signature of each result, or None if NumPy would use a loop that no kernel has."""
    options = {} if dtype is None else {"signature": (None,) * ufunc.nin + (dtype,) * ufunc.nout}
    loop = ufunc.resolve_dtypes(kinds, casting=casting, **options)
    if not KERNEL_DTYPES.issuperset(loop):
        return None
    ops: Sequence[Op] = _TWO_RESULTS.get(ufunc) or [BY_UFUNC[ufunc]]
    return [signature(op, loop[: ufunc.nin], output) for op, output in zip(ops, loop[ufunc.nin :])]


def signatures(
    ufunc: Any, kinds: tuple[Any, ...], dtype: Any = None, casting: Any = "same_kind"
) -> list[Signature] | None:
    """`kinds` has a dtype or a Python type for each input, then a dtype or None for each output."""
    # A dtype compares equal to its Python type, so the cache is told them apart.
    return _resolve(ufunc, kinds, dtype, casting, *map(type, kinds))


def call(ufunc: Any, inputs: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """`ufunc(*inputs, **kwargs)`."""
    return apply.ufunc(ufunc)(*inputs, **kwargs)


def _general(ufunc: Any, /, *inputs: Any, **kwargs: Any) -> Any:
    if len(inputs) > ufunc.nin and "out" not in kwargs:
        outs = (*inputs[ufunc.nin :], *(None,) * (ufunc.nargs - len(inputs)))
        inputs, kwargs = inputs[: ufunc.nin], {**kwargs, "out": outs}
    if len(inputs) != ufunc.nin:
        raise Unsupported
    given: Sequence[Any] = inputs
    if tracing.active:
        given = tracing.typed_numbers(inputs, lambda plain: _input_types(ufunc, plain))
    return _call(ufunc, [operand_of(item) for item in given], **kwargs)


for _ufunc in (*BY_UFUNC, *_TWO_RESULTS):
    implements(_ufunc, size="broadcast", takes_all=True)(partial(_general, _ufunc))


def _input_types(ufunc: Any, inputs: list[Any]) -> Any:
    kinds = [kind_of(operand_of(item)) for item in inputs]
    return ufunc.resolve_dtypes((*kinds, *(None,) * ufunc.nout))


def _call(
    ufunc: Any,
    operands: list[Any],
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
    order: Any = "K",
    subok: Any = True,
    **others: Any,
) -> Any:
    outs = out if type(out) is tuple else (out,) if out is not None else (None,) * ufunc.nout
    given = [target for target in outs if target is not None]
    mutable = all(
        values.holdable(t) or (isinstance(t, Ours) and values.is_mutable(t)) for t in given
    )
    if others or len(outs) != ufunc.nout or not mutable:
        raise Unsupported
    mask = None if where is True else operand_of(where)
    arrays = [x for x in (*operands, mask) if x is not None and type(x) not in NUMBERS]
    shape = builders.broadcast_shapes((), *[array.shape for array in (*arrays, *given)])
    if not (arrays or given) or maps.runs_on_host(arrays, prod(shape)):
        raise Unsupported
    if must_check() or (mask is not None and kind_of(mask) != BOOL):
        raise Unsupported
    for target in given:
        if target.shape != shape:
            raise ValueError(
                f"non-broadcastable output operand with shape {target.shape} doesn't match the "
                f"broadcast shape {shape}"
            )
        if not target.flags.writeable:
            raise ValueError("output array is read-only")

    kinds = (*map(kind_of, operands), *[None if t is None else t.dtype for t in outs])
    typed = signatures(ufunc, kinds, None if dtype is None else np.dtype(dtype), casting)
    if typed is None:
        raise Unsupported
    # NumPy checks the sign of just those exponents that it uses.
    if ufunc is np.power and typed[0].output.kind == "i" and type(operands[1]) not in NUMBERS:
        if mask is not None or tracing.here():
            raise Unsupported
    quiet = operands if mask is None else lanes.quietened(ufunc, operands, typed[0].inputs, mask)
    # Under a mask, NumPy converts all of an output to the loop's type, and may warn of that.
    converts = mask is not None and any([t.dtype != typed[0].output for t in given])
    exact = not exactness.is_required() or (
        not converts and _is_exact(ufunc, operands, mask, shape)
    )
    if quiet is None or not exact:
        options = {"where": where, "casting": casting, "order": order, "dtype": dtype}
        return exactness.in_numpy(ufunc, *operands, out=outs, **options)
    operands = [*quiet]
    own_shape = builders.broadcast_shapes((), *[getattr(x, "shape", ()) for x in operands])
    if ufunc.nout > 1:
        own_shape = shape
    results = [_build(ufunc, each, operands, own_shape) for each in typed]
    for place, target in enumerate(outs):
        result = results[place]
        if mask is not None:
            other = result.dtype.type(0) if target is None else target
            result = choose(mask, lanes.cast(result, other.dtype, mask), other)
        if target is not None and target.dtype.kind in "fc" and result.dtype != target.dtype:
            narrowing = signature(cast_within(ufunc.__name__), (result.dtype,), target.dtype)
            if narrowing.warns and np.can_cast(result.dtype, target.dtype, "same_kind"):
                result = maps.build(narrowing, [result], result.shape)
        if isinstance(target, Ours):
            # An output wraps a value that assigning it as a scalar would refuse.
            assign(target, result if result.ndim else result.astype(target.dtype))
        elif target is not None:
            target[...] = values.read(result)
        elif order != "K" and result.ndim:
            result = converted(result, result.dtype, order)
        results[place] = result if target is None else target
    return results[0] if len(results) == 1 else tuple(results)


def _is_exact(ufunc: np.ufunc, operands: list[Operand], mask: Array | None, shape: Shape) -> bool:
    """Whether the fused form has NumPy's bits and warnings."""
    arrays = [x for x in operands if isinstance(x, Ours | np.ndarray)]
    if any([x.dtype.kind == "c" and exactness.is_reversed(x) for x in arrays]):
        return False
    if ufunc is np.fmin or ufunc is np.fmax:
        # Which of two zeros these give depends on where an element lies in NumPy's vectors.
        return result_dtype(operands).kind != "f" or any(map(_is_nonzero_number, operands))
    if ufunc is np.divmod:
        # Each half would warn under its own name.
        whole = result_dtype(operands).kind in "iub"
        return whole and isinstance(operands[1], int | np.integer) and bool(operands[1] > 0)
    if ufunc is not np.power or not arrays or (dtype := result_dtype(operands)).kind in "iub":
        return True
    if not isinstance(exponent := operands[1], Ours | np.ndarray):
        # Before 2.3, an operand that NumPy buffers makes it miss the short cut for a square.
        direct = arrays[0].dtype == dtype and arrays[0].flags.forc and mask is None
        return bool(direct or exactness.NUMPY >= (2, 3) or exponent != 2)
    # NumPy's loop has short cuts for an exponent that does not move along the innermost axis.
    if mask is not None or exponent.size <= 1:
        return mask is None and not exponent.ndim
    return _moves_innermost(exponent, arrays, shape)


def _is_nonzero_number(operand: object) -> bool:
    return type(operand) in NUMBERS and bool(operand)


def _moves_innermost(
    operand: Array | np.ndarray, arrays: list[Array | np.ndarray], shape: Shape
) -> bool:
    """NumPy has other loops for one that does not, and afjit takes a constant for a number."""
    if isinstance(operand, Ours) and values.storage_of(operand) is not None:
        if values.node_of(operand).kind is FILL:
            return False
    order = maps.common_order(arrays, shape) or range(len(shape))
    innermost = [axis for axis in order if shape[axis] != 1][-1]
    return values.strided(operand).broadcast(shape).strides[innermost] != 0


def _build(ufunc: Any, typed: Signature, operands: list[Any], shape: Shape) -> Array:
    try:
        exact = [t.type(x) if type(x) in WEAK else x for x, t in zip(operands, typed.inputs)]
    except OverflowError:
        if ufunc not in _COMPARISONS or typed.inputs[0].kind not in "iu":
            raise
        # Every value of the type compares the same way with a number outside its range.
        answer = ufunc(*[x if type(x) in WEAK else 0 for x in operands])
        return values.result_of(builders.fill(np.bool_(answer), shape))
    if ufunc is np.power:
        return _power(typed, exact, shape)
    return maps.build(typed, exact, shape)


def _power(typed: Signature, operands: list[Any], shape: Shape) -> Array:
    base, exponent = operands
    dtype = typed.output
    if dtype.kind == "i" and exponent.dtype.kind == "i" and 0 not in shape and np.any(exponent < 0):
        raise ValueError("Integers to negative integer powers are not allowed.")
    if not isinstance(exponent, np.generic) or isinstance(base, np.generic):
        return maps.build(typed, operands, shape)
    if dtype.kind in "iu" or not exactness.is_required():
        return _quick_power(typed, base, exponent, shape)
    if isinstance(base, Ours) and values.storage_of(base) is not None and base.size:
        if (constant := values.node_of(base)).kind is FILL:
            # Folding constants would miss the short cuts of NumPy's loop for a lone exponent.
            value = np.power(np.full(2, constant.args[0]), exponent, dtype=dtype)[0]
            order = maps.common_order([base], shape)
            return values.result_of(builders.fill(value, values.node_of(base, order).shape), order)
    return maps.build(typed, operands, shape)


def _quick_power(typed: Signature, base: Array, exponent: np.generic, shape: Shape) -> Array:
    """A power by cheaper ops. For floats, it is within the device's error of NumPy's."""
    dtype, operands, number = typed.output, [base, exponent], exponent.item()

    def op(name: str, *args: Any) -> Array:
        return maps.build(signature(OPS[name], (dtype,) * len(args), dtype), args, shape)

    if number == 2:
        return op("square", base)
    if dtype.kind == "f" and number in (0.5, -1, 1):
        return op({0.5: "sqrt", -1: "reciprocal", 1: "positive"}[number.real], base)
    # These stay well inside the error that `pow` is allowed, at a fraction of its cost.
    if dtype != np.float16 and isinstance(base, Ours):
        if number in (3, 4):
            square = op("square", base)
            return op("multiply", square, base) if number == 3 else op("square", square)
        if number in (1.5, -0.5, -1.5) and dtype.kind == "f":
            base = op("add", base, dtype.type(0))  # turns -0.0 into 0.0
            base = choose(base == -np.inf, dtype.type(np.inf), base)
            root = op("sqrt", base)
            if number == 1.5:
                return op("multiply", root, base)
            return (
                op("reciprocal", root)
                if number == -0.5
                else op("divide", op("reciprocal", root), base)
            )
    if dtype.kind == "f" and np.isfinite(exponent):
        number = float(exponent)
        if number.is_integer() and 0 < abs(number) <= 64:
            return op("whole_power", base, exponent)
        # No float has an exact root deeper than the 1024th.
        if number % 2**-10:
            return op("inexact_power", base, exponent)
    return maps.build(typed, operands, shape)


def result_dtype(operands: Sequence[Any]) -> DType:
    dtype = np.result_type(*[x if type(x) in WEAK else x.dtype for x in operands])
    if dtype not in KERNEL_DTYPES:
        raise Unsupported
    return dtype


def _traced_alike(*items: Any) -> Sequence[Any]:
    """Give traced Python floats the type that all these items have together."""

    def dtypes(plain: list[Any]) -> list[DType]:
        return [result_dtype([operand_of(x) for x in plain if x is not None])] * len(plain)

    return tracing.typed_numbers(items, dtypes)


@implements(np.where, size="broadcast")
def where(condition: Any, x: Any = _MISSING, y: Any = _MISSING, /) -> Any:
    if x is _MISSING and y is _MISSING:
        return np.nonzero(fallback.as_array(condition))
    if tracing.active:
        x, y = _traced_alike(x, y)
    condition, *choices = operands = [operand_of(item) for item in (condition, x, y)]
    shape = builders.broadcast_shapes((), *[x.shape for x in operands if type(x) not in WEAK])
    if maps.runs_on_host(operands, prod(shape)):
        raise Unsupported
    zero = np.zeros((), result_dtype(choices))
    exact = [np.where(True, c, zero)[()] if type(c) in WEAK else c for c in choices]
    result = choose(np.bool_(condition) if type(condition) in WEAK else condition, *exact)
    return result if shape else result[...]


@implements(np.clip, size="broadcast")
def clip(
    a: Any,
    a_min: Any = _MISSING,
    a_max: Any = _MISSING,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
    **kwargs: Any,
) -> Any:
    if (a_min is _MISSING) != (a_max is _MISSING) or kwargs or type(a) in NUMBERS:
        raise Unsupported
    if a_min is not _MISSING and (min is not None or max is not None):
        raise Unsupported
    low, high = (min, max) if a_min is _MISSING else (a_min, a_max)
    a = operand_of(a)
    if tracing.active:
        a, low, high = _traced_alike(a, low, high)
    if a.dtype.kind in "iu":
        # A bound beyond the type's range bounds nothing.
        limits = np.iinfo(a.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    if low is None or high is None:
        ufunc: Any
        ufunc, bounds = (np.minimum, [high]) if low is None else (np.maximum, [low])
        if bounds[0] is None:
            ufunc, bounds = np.positive, []
        return call(ufunc, [a, *bounds], {"out": out})
    operands = [a, operand_of(low), operand_of(high)]
    dtype = result_dtype(operands)
    exact = [dtype.type(x) if type(x) in WEAK else x for x in operands]
    if dtype.kind == "f" and exactness.is_required() and not _clips_exactly(exact):
        return exactness.in_numpy(np.clip, a, low, high, out=out)
    result = maps.compute(signature(OPS["clip"], (dtype,) * 3, dtype), exact)
    return result if out is None else store(result, out)


def _clips_exactly(operands: list[Operand]) -> bool:
    """NumPy's loop for two numbers as bounds chooses otherwise between 0.0 and -0.0."""
    arrays = [x for x in operands if isinstance(x, Ours | np.ndarray) and x.ndim]
    bounds = [x for x in operands[1:] if isinstance(x, Ours | np.ndarray) and x.ndim]
    shape = builders.broadcast_shapes((), *[x.shape for x in arrays])
    if not bounds or prod(shape) <= 1:
        return True
    return any([_moves_innermost(bound, arrays, shape) for bound in bounds])


def store(result: Any, out: Any, casting: Any = "same_kind") -> Any:
    """Put a function's result in its `out=` argument."""
    if type(out) is tuple and len(out) == 1:
        (out,) = out
    if not isinstance(out, Ours | np.ndarray) or out.shape != result.shape:
        raise Unsupported
    if not np.can_cast(result.dtype, out.dtype, casting):
        raise Unsupported
    out[...] = result if result.ndim else result.astype(out.dtype)
    return out
