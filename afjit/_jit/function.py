"""The function that `afjit.jit` returns."""

import inspect
import sys
from collections.abc import Callable
from functools import update_wrapper
from types import MethodType
from typing import Any

import numpy as np

from afjit._jit import captures, trees
from afjit._jit.arrangement import arrangement_of
from afjit._jit.description import GraphDescription
from afjit._jit.trace import Traced, describe, is_array
from afjit.array import tracing, values
from afjit.array.core import Array
from afjit.array.errors import must_check
from afjit.runtime.queue import lock, sync

MAX_TRACES = 64


def jit(function: Callable[..., Any]) -> "Jitted":
    """Trace `function` once for each signature of its arrays, and replay its plan after.

    Python floats are parameters of the plan; any other argument that is no array is part of the
    signature. If every array argument is an ndarray, so is every result.
    """
    if not callable(function):
        raise TypeError(f"afjit.jit takes a function, not {type(function).__name__}.")
    return Jitted(function)


jit.__module__ = "afjit"


class Jitted:
    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function, updated=())
        self._traces: dict[Any, Traced] = {}
        self._quick: dict[Any, Traced] = {}
        #: The float arguments whose values the function turned out to need.
        self._fixed: frozenset[int] = frozenset()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if tracing.active:
            with lock:
                if tracing.active:
                    return self.__wrapped__(*args, **kwargs)
        if not kwargs and not must_check():
            # The commonest call finds its trace by a key that is quicker to make.
            quick = tuple(
                [(x.dtype, x.shape, x.strides) if type(x) is np.ndarray else type(x) for x in args]
            )
            traced = self._quick.get(quick)
            if traced is not None and traced.current_captures() is not None:
                arrays = [x for x in args if type(x) is not float]
                return traced.run(arrays, [x for x in args if type(x) is float], True)
        leaves: list[Any] = []
        structure = trees.flatten((args, kwargs), leaves)
        arrays = [leaf for leaf in leaves if is_array(leaf)]
        to_numpy = bool(arrays) and not any([isinstance(array, Array) for array in arrays])
        floats = [leaf for leaf in leaves if type(leaf) is float]
        if not must_check():
            traced, captured, reach = self._trace(structure, leaves, floats, arranged=True)
            if traced.can_replay(arrays + captured):
                plain = all(
                    type(x) is float or (type(x) is np.ndarray and is_array(x)) for x in args
                )
                particular = kwargs or captured or traced.written or traced.sees_layout
                if plain and to_numpy and not (particular or self._fixed):
                    if len(self._quick) >= MAX_TRACES:
                        self._quick.clear()
                    self._quick[quick] = traced
                return traced.run(arrays + captured, floats, to_numpy)
            if reach is not None and not traced.irregular:
                reach.restore()
                for answer in traced.answers:
                    answer.clear()
            if traced.failure is not None:
                try:
                    return self._call_plainly(args, kwargs, to_numpy)
                except Exception:
                    # The fault was in this call and not in tracing, so the next may be traced.
                    self._traces = {k: t for k, t in self._traces.items() if t is not traced}
                    raise
        return self._call_plainly(args, kwargs, to_numpy)

    def _trace(
        self, structure: Any, leaves: list[Any], floats: list[float], arranged: bool
    ) -> tuple[Traced, list[Any], captures.Reach | None]:
        """The trace, its captured arrays, and if it is new, the means to undo its effects."""
        orders = [arranged and arrangement_of(leaf) or None for leaf in leaves if is_array(leaf)]
        while True:
            constants = [repr(floats[place]) for place in self._fixed if place < len(floats)]
            key = structure, self._fixed, *map(describe, leaves), *orders, *constants
            traced = self._traces.get(key)
            captured = None if traced is None else traced.current_captures()
            if traced is not None and captured is not None and traced.serves(arranged):
                return traced, captured, None
            # Under the lock, so as not to find the stand-ins of another thread's trace.
            try:
                with lock:
                    others = [leaf for leaf in leaves if not is_array(leaf)]
                    reach = captures.Reach([self.__wrapped__, *others])
                    traced = Traced(
                        self.__wrapped__, structure, leaves, self._fixed, reach, arranged
                    )
            except tracing.NeedsValue as needed:
                self._fixed |= needed.arguments
                continue
            if len(self._traces) >= MAX_TRACES:
                self._traces.pop(next(iter(self._traces)), None)
                self._quick.clear()
            self._traces[key] = traced
            return traced, traced.current_captures() or [], reach

    def _call_plainly(self, args: tuple[Any, ...], kwargs: dict[str, Any], to_numpy: bool) -> Any:
        returned = self.__wrapped__(*args, **kwargs)
        if not to_numpy:
            return returned
        results: list[Any] = []
        shape = trees.flatten(returned, results)
        lazy = [result for result in results if isinstance(result, Array)]
        # Converting means rebuilding, which would part a container from its owner.
        if not lazy or trees.mutable_parts(returned) & trees.mutable_parts((args, kwargs)):
            return returned
        values.realise(lazy)
        sync()

        def back(result: Any) -> Any:
            if not isinstance(result, Array):
                return result
            return np.array(result) if values.is_mutable(result) else values.read(result)[()]

        return trees.rebuild(shape, map(back, results))

    def graph(self, *args: Any, **kwargs: Any) -> GraphDescription:
        """Describe the graph for these arguments, without running it."""
        leaves: list[Any] = []
        structure = trees.flatten((args, kwargs), leaves)
        floats = [leaf for leaf in leaves if type(leaf) is float]
        traced, _, reach = self._trace(structure, leaves, floats, arranged=False)
        if reach is not None:
            reach.rewind()
        for answer in traced.answers:
            answer.clear()
        parameters = list(inspect.signature(self.__wrapped__).parameters.values())
        named = [
            p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        ]
        labels = [
            named[n] if n < len(named) else f"args[{n - len(named)}]" for n in range(len(args))
        ]
        parts = (*structure[1][0][1], *structure[1][1][1])
        names = [
            p for part, label in zip(parts, (*labels, *kwargs)) for p in trees.paths(part, label)
        ]
        return GraphDescription(self, traced, structure, leaves, names)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        function = self.__wrapped__
        module = sys.modules.get(getattr(function, "__module__", ""))
        # Under a decorator, the function's own name leads to this object, where pickle would look.
        if getattr(module, getattr(function, "__qualname__", ""), None) is self:
            function.__qualname__ += ".__wrapped__"
        return jit, (function,)
