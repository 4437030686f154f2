"""The op table. An op is one row here and one template in each source language."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from afjit.ir import host_math
from afjit.ir.dtypes import DType, extreme

# Costs are in float additions. Moving one element to or from memory is worth about eight.
FREE, CHEAP, DIVIDE, SLOW = 0, 1, 4, 20


class Op:
    """An elementwise operation with one result."""

    def __init__(
        self,
        name: str,
        host: Callable[..., Any] | None,
        cost: int = CHEAP,
        identity: Callable[[DType], np.generic] | None = None,
        converts: bool = False,
        source: str | None = None,
        parameters: tuple[str, ...] = (),
    ) -> None:
        self.name, self.cost = name, cost
        #: What the op means: NumPy's ufunc, or a function of arrays. None for a user's op.
        self.host = host
        #: For an op that can reduce: its neutral element in a given dtype.
        self.identity = identity
        #: The result's dtype is an argument of `host`, and not implied by the operands.
        self.converts = converts
        #: A user's op: OpenCL C statements that end in `return`, and the names of their operands.
        self.source, self.parameters = source, parameters


class Signature:
    """An op on exact types. Made by `signature` alone, so equal ones are identical."""

    def __init__(self, op: Op, inputs: tuple[DType, ...], output: DType) -> None:
        self.op, self.inputs, self.output = op, inputs, output
        #: NumPy may warn of a floating-point error in it.
        self.warns = _may_warn(op, inputs[0], output)

    def on_host(self, *operands: Any) -> Any:
        """Apply the op in NumPy, to operands of the input types."""
        assert self.op.host is not None
        extra = (self.output,) if self.op.converts else ()
        return self.op.host(*operands, *extra)

    def __repr__(self) -> str:
        return f"{self.op.name}({', '.join(map(str, self.inputs))}) -> {self.output}"


_DIVIDE_INTEGERS = frozenset(["floor_divide", "remainder", "fmod", "reciprocal"])
_NEVER_WARN = frozenset(
    """minimum maximum fmin fmax negative positive fabs conjugate rint floor ceil trunc equal
    not_equal less less_equal greater greater_equal logical_and logical_or logical_xor logical_not
    isnan isinf isfinite signbit copysign""".split()
)


def _may_warn(op: Op, given: DType, output: DType) -> bool:
    if op.name == "cast":
        narrows = output.kind != "b" and not np.can_cast(given, output)
        return narrows and (given.kind in "fc" or output == np.float16)
    if not isinstance(op.host, np.ufunc) or op.name in _NEVER_WARN:
        return False
    return given.kind in "fc" or op.name in _DIVIDE_INTEGERS


@cache
def signature(op: Op, inputs: tuple[DType, ...], output: DType) -> Signature:
    return Signature(op, inputs, output)


def _constant(value: int) -> Callable[[DType], np.generic]:
    return lambda dtype: np.array([value]).astype(dtype)[0]


def _nan_or_extreme(largest: bool) -> Callable[[DType], np.generic]:
    return lambda dtype: dtype.type(np.nan) if dtype.kind in "fc" else extreme(dtype, largest)


def _ufuncs(cost: int, names: str) -> list[Op]:
    return [Op(name, getattr(np, name), cost) for name in names.split() if hasattr(np, name)]


_TABLE = [
    Op("add", np.add, identity=_constant(0)),
    Op("multiply", np.multiply, identity=_constant(1)),
    Op("minimum", np.minimum, identity=lambda dtype: extreme(dtype, largest=True)),
    Op("maximum", np.maximum, identity=lambda dtype: extreme(dtype, largest=False)),
    Op("fmin", np.fmin, identity=_nan_or_extreme(largest=True)),
    Op("fmax", np.fmax, identity=_nan_or_extreme(largest=False)),
    Op("logical_and", np.logical_and, identity=_constant(1)),
    Op("logical_or", np.logical_or, identity=_constant(0)),
    Op("logical_xor", np.logical_xor, identity=_constant(0)),
    Op("bitwise_and", np.bitwise_and, identity=_constant(-1)),
    Op("bitwise_or", np.bitwise_or, identity=_constant(0)),
    Op("bitwise_xor", np.bitwise_xor, identity=_constant(0)),
    *_ufuncs(
        CHEAP,
        """subtract negative positive absolute fabs sign conjugate square rint floor ceil trunc
        equal not_equal less less_equal greater greater_equal logical_not invert left_shift
        right_shift isnan isinf isfinite signbit copysign heaviside deg2rad rad2deg degrees
        radians""",
    ),
    *_ufuncs(DIVIDE, "divide reciprocal sqrt nextafter spacing ldexp bitwise_count"),
    *_ufuncs(
        SLOW,
        """floor_divide remainder fmod power float_power gcd lcm exp exp2 expm1 log log2 log10
        log1p logaddexp logaddexp2 cbrt hypot sin cos tan arcsin arccos arctan arctan2 sinh cosh
        tanh arcsinh arccosh arctanh""",
    ),
    # The halves of NumPy's two-result ufuncs; the others are floor_divide, remainder and trunc.
    Op("frexp_mantissa", lambda x: np.frexp(x)[0], DIVIDE),
    Op("frexp_exponent", lambda x: np.frexp(x)[1], DIVIDE),
    Op("modf_fraction", lambda x: np.modf(x)[0], DIVIDE),
    # Faster forms of `power`: for a small whole exponent, and for one that has no exact results.
    Op("whole_power", np.power, SLOW),
    Op("inexact_power", np.power, SLOW),
    Op("where", np.where),
    Op("clip", np.clip),
    Op("real", np.real, FREE),
    Op("imag", np.imag, FREE),
    Op("complex", host_math.make_complex, FREE),
    Op(
        "cast",
        lambda x, dtype: (x if dtype.kind in "cb" else x.real).astype(dtype),
        FREE,
        converts=True,
    ),
    Op("bitcast", lambda x, dtype: x.view(dtype), FREE, converts=True),
    Op("saturate", host_math.saturate, converts=True),
    Op("erf", host_math.erf, SLOW),
    Op("erfc", host_math.erfc, SLOW),
    Op("gammaln", host_math.gammaln, SLOW),
    Op("expit", host_math.expit, SLOW),
    Op("logit", host_math.logit, SLOW),
    Op("xlogy", host_math.xlogy, SLOW),
    Op("log_nz", host_math.log_nz, SLOW),
]

OPS: dict[str, Op] = {op.name: op for op in _TABLE}
BY_UFUNC: dict[np.ufunc, Op] = {
    op.host: op for op in _TABLE if isinstance(op.host, np.ufunc) and op.host.__name__ == op.name
}


@cache
def cast_within(ufunc: str) -> Op:
    """The cast of a ufunc's result to the type of its `out`, whose warnings name that ufunc."""
    host = partial(OPS["cast"].host)  # type: ignore[arg-type, misc]
    vars(host)["__name__"] = ufunc
    return Op("cast", host, FREE, converts=True)


_EXACT_IN_REALS = _NEVER_WARN | frozenset(
    "add subtract multiply divide sqrt square reciprocal absolute sign where clip cast".split()
)


def has_numpys_bits(typed: Signature) -> bool:
    """Whether a kernel computes it as NumPy does, but for which of two zeros is the extreme."""
    kinds = {dtype.kind for dtype in (*typed.inputs, typed.output)}
    if typed.op.host is None or "c" in kinds:
        return False
    return "f" not in kinds or typed.op.name in _EXACT_IN_REALS
