"""One frozen trace of a function, and running it on other arguments."""

from collections.abc import Callable
from contextlib import ExitStack
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from afjit._jit import trees
from afjit._jit.constants import Constant
from afjit.arrays import tracing, values
from afjit.arrays.values import Value
from afjit.base.settings import options
from afjit.base.threads import lock
from afjit.ir.dtypes import KERNEL_DTYPES, DType
from afjit.ir.flatten import substituted
from afjit.ir.layout import Layout
from afjit.runtime.storage import policy


def is_array(leaf: Any) -> bool:
    """Whether an argument is traced as an array."""
    if isinstance(leaf, np.inexact):
        return leaf.dtype in KERNEL_DTYPES
    return isinstance(leaf, Value) or values.holdable(leaf)


def describe(leaf: Any) -> Any:
    """What a trace depends on, of one argument."""
    if is_array(leaf):
        return leaf.dtype, leaf.shape, not (values.is_array(leaf) or isinstance(leaf, np.ndarray))
    return float if type(leaf) is float else (type(leaf), Constant(leaf))


def _as_operand(array: Any) -> Any:
    return np.asarray(array) if isinstance(array, np.generic) else array


class Output(NamedTuple):
    """An array in the result: a view of one of the trace's ends."""

    number: int
    layout: Layout
    dtype: DType
    scalar: bool


class Argument(NamedTuple):
    """An array in the result that is one of the inputs."""

    number: int


class Traced:
    """A function's graph. Its inputs are the array arguments, and then the numbers that follow
    from its float arguments. Its ends are the results' storages, and then the arguments written.
    """

    def __init__(
        self, function: Callable[..., Any], structure: Any, leaves: list[Any], fixed: frozenset[int]
    ) -> None:
        """`fixed` are the float arguments that are constants of this trace."""
        trace = tracing.Trace([leaf for leaf in leaves if type(leaf) is float])
        numbers = iter(range(len(leaves)))
        tracers: list[Any] = []

        def stand_in(leaf: Any) -> Any:
            if type(leaf) is float and (place := next(numbers)) not in fixed:
                return tracing.Number(itemgetter(place), frozenset([place]))
            if not is_array(leaf):
                return leaf
            tracers.append(values.owner(trace.placeholder(_as_operand(leaf)), describe(leaf)[2]))
            return tracers[-1]

        with lock, options(host_below=0), ExitStack() as undo:
            args, kwargs = trees.rebuild(structure, map(stand_in, leaves))
            tracing.active.append(trace)
            undo.callback(tracing.active.clear)
            undo.callback(setattr, policy, "suspended", policy.suspended)
            policy.suspended = True
            results: list[Any] = []
            self.structure = trees.flatten(function(*args, **kwargs), results)
            ends: dict[Any, int] = {}
            self.results = [_described(result, tracers, ends) for result in results]
            self.inputs, self.formulas = list(trace.examples), list(trace.formulas.items())
            now = [values.node_of(tracer) for tracer in tracers]
            self.written = [n for n, node in enumerate(now) if node is not self.inputs[n]]
            self.ends = [*ends, *[now[number] for number in self.written]]
            # Nothing may overwrite a constant of the trace, or evaluate its nodes.
            self.ends = substituted(self.ends, {})
            for node in self.ends:
                node.holds += 1

    def run(self, leaves: list[Any]) -> Any:
        arrays = [leaf for leaf in leaves if is_array(leaf)]
        floats = [leaf for leaf in leaves if type(leaf) is float]
        numbers = [np.array(formula(floats), leaf.dtype) for leaf, formula in self.formulas]
        given = [values.node_of(_as_operand(array)) for array in (*arrays, *numbers)]
        ends = list(map(values.owner, substituted(self.ends, dict(zip(self.inputs, given)))))
        values.realise(ends)
        for number, value in zip(self.written[::-1], ends[::-1]):
            arrays[number][...] = value

        def made(result: Any) -> Any:
            if type(result) is not Output:
                return arrays[result.number] if type(result) is Argument else result
            view = values.view_of(ends[result.number], result.layout, result.dtype)
            return values.result_of(values.node_of(view)) if result.scalar else view

        return trees.rebuild(self.structure, map(made, self.results))


def _described(result: Any, tracers: list[Any], ends: dict[Any, int]) -> Any:
    if type(result) is tracing.Number:
        raise tracing.NeedsValue(result.arguments)
    if not isinstance(result, Value):
        return result
    for number, tracer in enumerate(tracers):
        if result is tracer:
            return Argument(number)
    node, layout = values.parts(result)
    number = ends.setdefault(node, len(ends))
    return Output(number, layout, values.dtype_of(result), not values.is_mutable(result))
