"""What differs while `afjit.jit` traces a function: its arguments have no values yet."""

from __future__ import annotations

import operator
import pickle
import random
import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

import numpy as np

from afjit.array import values
from afjit.array.core import Array
from afjit.array.errors import must_check
from afjit.ir.dtypes import DType, Shape
from afjit.ir.node import CALL, LEAF, Call, Node, node
from afjit.runtime.queue import lock
from afjit.runtime.replay import Replay


class TraceError(TypeError):
    """A traced function needs the value of an array."""


class NeedsValue(BaseException):
    """A float argument is used as more than an operand, so the trace must start again with it."""

    def __init__(self, arguments: frozenset[int]) -> None:
        self.arguments = arguments


class Irregular(BaseException):
    """The function does what a replay cannot, so it must run as it is. The argument says what."""


def state_of(generator: Any) -> bytes:
    """A random generator's state, in a form that can be compared."""
    if isinstance(generator, random.Random):
        return pickle.dumps(generator.getstate())
    if isinstance(generator, np.random.RandomState):
        return pickle.dumps(generator.get_state(legacy=False))
    return pickle.dumps(generator.bit_generator.state)


def set_state(generator: Any, state: bytes) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(pickle.loads(state))
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(pickle.loads(state))
    else:
        generator.bit_generator.state = pickle.loads(state)


class Placeholder:
    """Stands in for the buffer of a traced argument."""

    borrowed, queue, nbytes = False, None, 0

    def is_at_hand(self) -> bool:
        return False

    def on_host(self, *_: Any) -> NoReturn:
        raise TraceError(
            "afjit.jit cannot branch on an array's values, or convert them to Python or NumPy "
            "objects: they are not known while the function is traced. Use afjit.where, or read "
            "the values outside the function."
        )

    for_writing = move_to = on_host


class Trace:
    """The state of the trace in progress."""

    def __init__(self, floats: Sequence[float], generators: Sequence[Any]) -> None:
        self.thread = threading.get_ident()
        self.floats = floats
        #: For each placeholder, its value in the call that is being traced.
        self.examples: dict[Node, Node] = {}
        #: For each placeholder that is a number, how it follows from the float arguments.
        self.formulas: dict[Node, Callable[[Sequence[float]], float]] = {}
        #: What NumPy's functions returned, which the first replay uses so that they run once.
        self.answers: list[list[Any]] = []
        #: The generators that outlive the call, with the state that recorded draws left them in.
        self.generators = {generator: state_of(generator) for generator in generators}
        self.last_draw: Array | None = None

    def check_generators(self) -> None:
        if any(state_of(generator) != state for generator, state in self.generators.items()):
            raise Irregular("seeds a random generator, or draws other than through afjit.random")

    def placeholder(self, example: Node) -> Node:
        result = Node(LEAF, Placeholder(), (), example.shape, example.dtype, 0)
        self.examples[result] = example
        return result

    def example(self, array: Array) -> Any:
        """A copy of what a traced array holds in the call that is being traced."""
        (result,) = Replay([values.node_of(array)], list(self.examples))(
            list(self.examples.values())
        )
        return np.array(values.owner(result))


#: The trace in progress, if any. It holds the runtime's lock.
active: list[Trace] = []


def here() -> bool:
    """Whether this thread is tracing. Any other waits for the trace in progress to end."""
    if not active:
        return False
    with lock:
        return bool(active)


def number_node(value: float, dtype: DType) -> Node:
    return values.node_of(np.array(value, dtype))


class Number:
    """A Python float argument, or plain arithmetic on such arguments."""

    def __init__(
        self, formula: Callable[[Sequence[float]], float], arguments: frozenset[int]
    ) -> None:
        self.formula, self.arguments = formula, arguments

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return float

    def as_scalar(self, dtype: DType) -> Array:
        trace = active[0]
        placeholder = trace.placeholder(number_node(self.formula(trace.floats), dtype))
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
        if type(other) is not Number and isinstance(other, Array):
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
    """Make a call of a NumPy function part of the trace, to be repeated in each replay."""
    from afjit.array import fallback

    if active[0].thread != threading.get_ident():
        with lock:
            return fallback.run(function, tuple(args), kwargs, writes, name=name)
    trace = active[0]
    if must_check():
        raise Irregular("asks NumPy to act on floating-point errors")
    generator = getattr(function, "__self__", None)
    draws = name.startswith("random.")
    if draws:
        trace.check_generators()
        if generator not in trace.generators:
            raise Irregular("draws from a generator that it makes")
    found = fallback.arrays_in((args, tuple(kwargs.values())), [])
    arrays = list({id(a): a for a in found if isinstance(a, Array)}.values())
    targets = fallback.arrays_in((*writes, kwargs.get("out")), [])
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
    answer = [outputs]
    trace.answers.append(answer)
    inputs = list(arrays)
    if draws:
        trace.generators[generator] = state_of(generator)
        # An operand that is not used, but keeps the draws of a replay in their order.
        inputs += [] if trace.last_draw is None else [trace.last_draw]
    operands = [values.parts(array) for array in inputs]

    def output(place: int, example: Any) -> Any:
        if not isinstance(example, np.ndarray | np.generic) or not values.holdable(
            np.asarray(example)
        ):
            if draws and (example is not None or not written):
                raise Irregular("draws a random Python object")
            if example is not None and arrays:
                Placeholder().on_host()
            return example

        def pick(*hosts: Any) -> Any:
            return np.array(answer[0][place]) if answer else run(*hosts)[1][place]

        call = Call(
            name, pick, tuple([(a.dtype, layout) for a, (_, layout) in zip(inputs, operands)])
        )
        return _called(call, [base for base, _ in operands], example.shape, example.dtype)

    lazy = [output(place, example) for place, example in enumerate(outputs)]
    if draws:
        drawn = [value for value in lazy if isinstance(value, Array)]
        if len(drawn) != 1:
            raise Irregular("draws several arrays in one call")
        trace.last_draw = values.owner(values.node_of(drawn[0]))
    for place, value in zip(written, lazy):
        arrays[place][...] = value
    same = {id(host): arrays[place] for place, host in zip(written, outputs)}
    parts = [same.get(id(host), value) for host, value in zip(outputs, lazy)][len(written) :]
    if not isinstance(result, tuple | list):
        return parts[0]
    return type(result)(parts) if type(result) in (tuple, list) else type(result)(*parts)


def _called(call: Call, bases: list[Node], shape: Shape, dtype: DType) -> Array:
    return values.result_of(node(CALL, call, tuple(bases), shape, dtype))
