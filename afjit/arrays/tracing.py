"""What differs while the graph of a `jit` function is traced: its arguments have no values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

import numpy as np

from afjit.arrays import arguments, values
from afjit.arrays.values import Value
from afjit.base.threads import lock
from afjit.ir.dtypes import DType, in_native_order
from afjit.ir.flatten import substituted
from afjit.ir.graph import CALL, LEAF, Call
from afjit.ir.node import Node, node
from afjit.runtime.buffer import Buffer


class TraceError(TypeError):
    """A traced function needs the value of an array."""


class NeedsValue(BaseException):
    """A float argument is used as more than an operand, so the trace must start again with it."""

    def __init__(self, arguments: frozenset[int]) -> None:
        self.arguments = arguments


class Placeholder(Buffer):
    """Stands in for the buffer of a traced argument."""

    def __init__(self) -> None:
        super().__init__(0, None)
        self.holds = 1

    def on_host(self) -> NoReturn:
        raise TraceError(
            "A graph cannot branch on an array's values, or convert them to Python or NumPy "
            "objects: they are not known while the function is traced. Use afjit.where, or read "
            "the values outside the function."
        )


class Trace:
    """The state of the trace in progress."""

    def __init__(self, floats: Sequence[float]) -> None:
        self.floats = floats
        #: For each placeholder, an array with its value in the call that is being traced.
        self.examples: dict[Node, Any] = {}
        #: For each placeholder that is a number, how it follows from the float arguments.
        self.formulas: dict[Node, Callable[[Sequence[float]], float]] = {}
        self.last_draw: Any = None

    def placeholder(self, example: Any) -> Node:
        result = node(LEAF, Placeholder(), (), example.shape, in_native_order(example.dtype))
        self.examples[result] = values.owner(values.node_of(example))
        return result

    def example(self, array: Value) -> Any:
        """A copy of what a traced array holds in the call that is being traced."""
        given = {leaf: values.node_of(example) for leaf, example in self.examples.items()}
        return np.array(values.owner(substituted([values.node_of(array)], given)[0]))


#: The trace in progress, if any. It holds the runtime's lock.
active: list[Trace] = []


def here() -> bool:
    """Whether this thread is tracing. Any other waits for the trace in progress to end."""
    if not active:
        return False
    with lock:
        return bool(active)


class Number:
    """A Python float argument, or plain arithmetic on such arguments."""

    def __init__(
        self, formula: Callable[[Sequence[float]], float], arguments: frozenset[int]
    ) -> None:
        self.formula, self.arguments = formula, arguments

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return float

    def as_scalar(self, dtype: DType) -> Any:
        trace = active[0]
        placeholder = trace.placeholder(np.array(self.formula(trace.floats), dtype))
        trace.formulas[placeholder] = self.formula
        return values.result_of(placeholder)

    def __neg__(self) -> Number:
        return Number(lambda floats: -self.formula(floats), self.arguments)

    def _needs_value(self, *_: Any, **__: Any) -> NoReturn:
        raise NeedsValue(self.arguments)

    __getattr__ = __array__ = __array_ufunc__ = __float__ = __int__ = __bool__ = _needs_value
    __complex__ = __hash__ = __repr__ = __format__ = __round__ = __abs__ = __pos__ = _needs_value
    __trunc__ = __floor__ = __ceil__ = _needs_value


def _number_operator(function: Any, reflected: bool, arithmetic: bool) -> Any:
    def method(self: Number, other: Any) -> Any:
        if type(other) is not Number and isinstance(other, Value):
            return NotImplemented
        if not arithmetic or type(other) not in (int, float, Number):
            raise NeedsValue(self.arguments)
        if type(other) is not Number:
            other = Number(lambda floats, constant=other: constant, frozenset())  # type: ignore[misc]
        a, b = (other, self) if reflected else (self, other)
        return Number(lambda f: function(a.formula(f), b.formula(f)), a.arguments | b.arguments)

    return method


for _name in "add sub mul truediv floordiv mod pow divmod eq ne lt le gt ge".split():
    # A power of floats may be complex, so it is not among the arithmetic.
    _plain = _name in ("add", "sub", "mul", "truediv", "floordiv", "mod")
    for _prefix in ("", "r"):
        _method = _number_operator(getattr(operator, _name, None), bool(_prefix), _plain)
        setattr(Number, f"__{_prefix}{_name}__", _method)


def typed_numbers(operands: Sequence[Any], dtypes: Callable[[list[Any]], Any]) -> Sequence[Any]:
    """Give each `Number` the type that `dtypes` says that a Python float would get."""
    if not any(type(operand) is Number for operand in operands):
        return operands
    chosen = dtypes([0.0 if type(operand) is Number else operand for operand in operands])
    return [x.as_scalar(t) if type(x) is Number else x for x, t in zip(operands, chosen)]


def record(
    function: Any, args: Sequence[Any], kwargs: dict[str, Any], writes: Collection[Any], name: str
) -> Any:
    """Make a call of a NumPy function part of the trace, to be repeated in each run of it."""
    trace, draws = active[0], name.startswith("random.")
    found = arguments.arrays_in((args, tuple(kwargs.values())), [])
    arrays = list({id(a): a for a in found if isinstance(a, Value)}.values())
    targets = arguments.arrays_in((*writes, kwargs.get("out")), [])
    written = [place for place, a in enumerate(arrays) if any(a is target for target in targets)]
    keys, scalar = [id(a) for a in arrays], [not values.is_mutable(a) for a in arrays]

    def substitute(item: Any, hosts: dict[int, Any]) -> Any:
        if type(item) in (list, tuple):
            return type(item)([substitute(part, hosts) for part in item])
        return hosts.get(id(item), item)

    def run(*operands: Any) -> tuple[Any, list[Any]]:
        hosts = [x[()] if flag else x for x, flag in zip(operands, scalar)]
        for place in written:
            hosts[place] = hosts[place].copy()
        by_id = dict(zip(keys, hosts))
        named = {key: substitute(value, by_id) for key, value in kwargs.items()}
        result = function(*substitute(tuple(args), by_id), **named)
        parts = list(result) if isinstance(result, tuple | list) else [result]
        return result, [hosts[place] for place in written] + parts

    result, outputs = run(*map(trace.example, arrays))
    # The last draw is an operand that is not used, but keeps the draws of a run in their order.
    inputs = [*arrays, trace.last_draw] if draws and trace.last_draw is not None else arrays
    bases, layouts = zip(*map(values.parts, inputs)) if inputs else ((), ())
    operands = tuple(zip(map(values.dtype_of, inputs), layouts))

    def output(place: int, example: Any) -> Any:
        is_array = isinstance(example, np.ndarray | np.generic)
        if not is_array or not values.holdable(np.asarray(example)):
            if example is not None and (arrays or draws):
                Placeholder().on_host()
            return example
        call = Call(name, lambda *hosts: run(*hosts)[1][place], operands)
        made = node(CALL, call, bases, example.shape, example.dtype)
        trace.last_draw = values.owner(made) if draws else trace.last_draw
        return values.result_of(made)

    lazy = [output(place, example) for place, example in enumerate(outputs)]
    for place, value in zip(written, lazy):
        arrays[place][...] = value  # type: ignore[index]
    same = {id(host): arrays[place] for place, host in zip(written, outputs)}
    parts = [same.get(id(host), value) for host, value in zip(outputs, lazy)][len(written) :]
    if not isinstance(result, tuple | list):
        return parts[0]
    kind: Any = type(result)
    return kind(parts) if kind in (tuple, list) else kind(*parts)
