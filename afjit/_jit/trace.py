"""One trace of a function, and its replay."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from operator import is_, itemgetter
from typing import Any, NamedTuple

import numpy as np

from afjit._jit import captures, trees
from afjit._jit.arrangement import Arrangement, arrangement_of
from afjit._jit.constants import Constant
from afjit.array import tracing, values
from afjit.array.core import Array
from afjit.ir.dtypes import KERNEL_DTYPES, DType
from afjit.ir.layout import Layout, contiguous
from afjit.ir.node import LEAF, Node
from afjit.planner.flatten import reachable
from afjit.runtime.buffer import export, lend
from afjit.runtime.queue import lock, sync
from afjit.runtime.replay import Replay
from afjit.runtime.settings import options
from afjit.runtime.storage import is_private, policy

_CONSTANTS = (int, float, complex, str, bytes, tuple, type(None), np.generic)


def is_array(leaf: Any) -> bool:
    """Whether an argument is traced as an array."""
    if type(leaf) is np.ndarray:
        return leaf.dtype in KERNEL_DTYPES or values.holdable(leaf)
    if isinstance(leaf, np.inexact):
        return leaf.dtype in KERNEL_DTYPES
    return isinstance(leaf, Array) or values.holdable(leaf)


def describe(leaf: Any) -> Any:
    """What a trace depends on, of one argument."""
    if is_array(leaf):
        scalar = isinstance(leaf, np.generic) or (
            isinstance(leaf, Array) and not values.is_mutable(leaf)
        )
        return leaf.dtype, leaf.shape, scalar
    return float if type(leaf) is float else (type(leaf), Constant(leaf))


def input_node(array: Any) -> Node:
    """An argument's value, in its own memory where that can be."""
    if isinstance(array, Array):
        return values.node_of(array)
    array = np.asarray(array)
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative:
        return Node(LEAF, lend(array), (), array.shape, array.dtype, 0)
    return values.node_of(values.hosted(array))


class Output(NamedTuple):
    """An array in the result: a view of one of the replay's outputs."""

    number: int
    layout: Layout
    dtype: DType
    scalar: bool


class Argument(NamedTuple):
    """An array in the result that is one of the inputs."""

    number: int


class Traced:
    """A function's graph for one signature. Its inputs are the array arguments, the arrays that
    it captures, and then the numbers that follow from its float arguments.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        structure: Any,
        leaves: list[Any],
        fixed: frozenset[int],
        reach: captures.Reach,
        arranged: bool,
    ) -> None:
        """`fixed` are the float arguments that are constants of this trace. Unless it is
        `arranged`, it takes every array to be in C order.

        Unless the trace can be replayed, all in `reach` is left as it was found.
        """
        #: What it does that a replay cannot, such as "rebinds an array that it captures".
        self.irregular = ""
        #: What the function raised on stand-ins, and perhaps does not on the arguments.
        self.failure: Exception | None = None
        self.answers: list[list[Any]] = []
        self._arranged = arranged
        #: All its arrays are in C order, so that `arranged` made no difference.
        self._in_c_order = True
        self.arrangements: list[Arrangement | None] = []
        self.sees_layout = reach.names_an_order or any(u.sees_layout for u in reach.usages)
        try:
            self._trace(function, structure, leaves, fixed, reach)
            return
        except tracing.Irregular as reason:
            self.irregular = str(reason)
        except BaseException as error:
            if isinstance(error, tracing.TraceError) or not isinstance(error, Exception):
                reach.restore()
                raise
            self.irregular, self.failure = f"raises {error!r} while traced", error
        reach.restore()
        # The plain function is right whatever changes, so there is nothing to watch.
        self.guards: list[tuple[captures.Place, Any]] = []
        self.captured: list[captures.Place] = []
        self.answers = []

    def _trace(
        self,
        function: Callable[..., Any],
        structure: Any,
        leaves: list[Any],
        fixed: frozenset[int],
        reach: captures.Reach,
    ) -> None:
        if reach.unwatchable:
            raise tracing.Irregular(reach.unwatchable)
        floats = [leaf for leaf in leaves if type(leaf) is float]
        every_float = frozenset(range(len(floats)))
        # A stand-in can answer `isinstance`, but not `type`.
        if every_float - fixed and any(usage.tests_for_float for usage in reach.usages):
            raise tracing.NeedsValue(every_float)
        self.captured = [place for place in reach.places if captures.holds_arrays(place.get())]
        self.captured_as, captured = self._captured()
        trace = tracing.Trace(floats, reach.generators)
        self.answers = trace.answers
        tracers: list[Array] = []
        shown: list[Array] = []

        def stand_in(leaf: Any) -> Any:
            if not is_array(leaf):
                return leaf
            found = arrangement_of(leaf)
            self._in_c_order = self._in_c_order and found is None
            arrangement = found if self._arranged else None
            self.arrangements.append(arrangement)
            placeholder = trace.placeholder(input_node(_core(leaf, arrangement)))
            tracers.append((values.result_of if describe(leaf)[2] else values.owner)(placeholder))
            shown.append(arrangement.around(tracers[-1]) if arrangement else tracers[-1])
            return shown[-1]

        with lock, options(host_below=0), ExitStack() as undo:
            first_serial = tracing.number_node(0.0, np.dtype(float)).serial
            numbers = iter(range(len(floats)))
            stand_ins = [
                _number(leaf, next(numbers), fixed) if type(leaf) is float else stand_in(leaf)
                for leaf in leaves
            ]
            replacements = map(stand_in, captured)
            replaced = {}
            for place, shape in zip(self.captured, self.captured_as[0]):
                original, replaced[place] = place.get(), trees.rebuild(shape, replacements)
                place.set(replaced[place])
                undo.callback(_put_back, place, replaced[place], original)
            tracing.active.append(trace)
            undo.callback(tracing.active.clear)
            policy.suspended = True
            undo.callback(setattr, policy, "suspended", False)

            args, kwargs = trees.rebuild(structure, iter(stand_ins))
            before = [(array.shape, array.dtype, array._base is None) for array in shown]
            returned = function(*args, **kwargs)

            if before != [
                (array.shape, array.dtype, array._base is None) for array in shown
            ] or any(tracer._host is not None for tracer in tracers):
                raise tracing.Irregular("changes the shape, dtype or memory of an argument")
            after: list[Any] = []
            if trees.flatten((args, kwargs), after) != structure or not all(
                map(is_, after, stand_ins)
            ):
                raise tracing.Irregular("changes a list or a dict that is an argument")
            held = trees.mutable_parts((args, kwargs)) | {id(p.holder) for p in reach.places}
            if not held.isdisjoint(trees.mutable_parts(returned)):
                raise tracing.Irregular("returns a list or a dict that it did not make")
            trace.check_generators()
            self.guards = reach.guards(replaced)
            results: list[Any] = []
            self.structure = trees.flatten(returned, results)
            ends = self._describe_results(results, tracers, shown, trace)
            nodes = set(reachable(ends))
            if any(node.serial < first_serial for node in nodes):
                raise tracing.Irregular("reads an array from where it cannot be watched")
            if trace.last_draw is not None and trace.last_draw._node not in nodes:
                raise tracing.Irregular("draws random numbers that it does not use")

    def _captured(self) -> tuple[Any, list[Any]]:
        leaves: list[Any] = []
        shapes = [trees.flatten_tuples(place.get(), leaves) for place in self.captured]
        described = [
            (describe(x), arrangement_of(x)) if is_array(x) else Constant(x) for x in leaves
        ]
        return (shapes, described), leaves

    def _describe_results(
        self, results: list[Any], tracers: list[Array], shown: list[Array], trace: tracing.Trace
    ) -> list[Node]:
        """Set up the replay, and return the nodes that it computes."""
        placeholders = list(trace.examples)
        storages: dict[int, Array] = {}
        self.results: list[Any] = []
        for result in results:
            if type(result) is tracing.Number:
                raise tracing.NeedsValue(result.arguments)
            if isinstance(result, Array):
                same = [number for number, array in enumerate(shown) if array is result]
                storage = values.storage_of(result)
                if same:
                    result = Argument(same[0])
                elif storage is None or any(storage is tracer for tracer in tracers):
                    raise tracing.Irregular("returns a view of an argument")
                else:
                    storages[id(storage)] = storage
                    number, scalar = (
                        list(storages).index(id(storage)),
                        not values.is_mutable(result),
                    )
                    result = Output(number, values.layout_of(result), result.dtype, scalar)
            elif not isinstance(result, _CONSTANTS):
                raise tracing.Irregular("returns an object that is no array")
            self.results.append(result)
        self.written = [
            n for n, tracer in enumerate(tracers) if tracer._node is not placeholders[n]
        ]
        self.new_storages = len(storages)
        self.formulas = [(formula, leaf.dtype) for leaf, formula in trace.formulas.items()]
        ends = [*storages.values(), *(tracers[number] for number in self.written)]
        self.replay = Replay([end._node for end in ends], placeholders)
        self.read = {place for _, place in self.replay.inputs}
        self.read.update(~n for n in self.replay.outputs if type(n) is int and n < 0)
        return [end._node for end in ends]

    def current_captures(self) -> list[Any] | None:
        """The captured arrays, or None if something that the trace relies on has changed."""
        for place, known in self.guards:
            now = place.get()
            if now is not known and not captures.is_same(now, known):
                return None
        if not self.captured:
            return []
        description, leaves = self._captured()
        return list(filter(is_array, leaves)) if description == self.captured_as else None

    def serves(self, arranged: bool) -> bool:
        return self._in_c_order or self._arranged == arranged

    def can_replay(self, arrays: Sequence[Any]) -> bool:
        """The trace took its arrays to be separate, and to have no gaps, which writes depend on."""
        if self.irregular:
            return False
        arrays = list(map(_core, arrays, self.arrangements))
        if self.sees_layout and not all(x.flags.c_contiguous for x in arrays):
            return False
        for number in self.written:
            target = arrays[number]
            if not target.flags.c_contiguous or not target.flags.writeable:
                return False
            if any(n != number and _may_alias(target, other) for n, other in enumerate(arrays)):
                return False
        return True

    def run(self, arrays: Sequence[Any], floats: Sequence[float], to_numpy: bool) -> Any:
        cores = list(map(_core, arrays, self.arrangements)) if any(self.arrangements) else arrays
        inputs: list[Any] = [input_node(x) if n in self.read else None for n, x in enumerate(cores)]
        inputs += [tracing.number_node(formula(floats), dtype) for formula, dtype in self.formulas]
        try:
            owners = [values.owner(_own(node)) for node in self.replay(inputs)]
        finally:
            for answer in self.answers:
                answer.clear()
            # The caller is free to change an ndarray as soon as we return.
            if to_numpy or not all(isinstance(array, Array) for array in arrays):
                sync()
        del inputs
        for number, value in zip(self.written, owners[self.new_storages :]):
            target = cores[number]
            target[...] = value if isinstance(target, Array) else values.read(value)
        if to_numpy:
            for storage in owners[: self.new_storages]:
                if storage._node.kind is not LEAF or not is_private(storage):
                    values.writable(storage)
        results = []
        for result in self.results:
            if type(result) is Argument:
                result = arrays[result.number]
            elif type(result) is Output:
                result = _result(owners[result.number], result, to_numpy)
            results.append(result)
        return trees.rebuild(self.structure, iter(results))


def _core(array: Any, arrangement: Arrangement | None) -> Any:
    return arrangement.core(array) if arrangement else array


def _put_back(place: captures.Place, stand_in: Any, original: Any) -> None:
    # A place that the function changed may be gone. `Reach.restore` sees to those.
    if place.get() is stand_in:
        place.set(original)


def _number(value: float, place: int, fixed: frozenset[int]) -> Any:
    return value if place in fixed else tracing.Number(itemgetter(place), frozenset([place]))


def _own(node: Node) -> Node:
    """An output that is an input's value must not go on showing the caller's memory."""
    if node.kind is LEAF and not node.data.borrowed:
        return node
    return values.node_of(values.read(values.owner(node))) if node.kind is not values.FILL else node


def _result(storage: Array, output: Output, to_numpy: bool) -> Any:
    if to_numpy:
        result = export(storage._node.data, output.dtype, output.layout, writable=True)
        return result[()] if output.scalar else result
    if output.scalar:
        return values.result_of(values.select(storage._node, output.layout, output.dtype))
    if output.layout == contiguous(storage.shape) and output.dtype == storage.dtype:
        return storage
    return values.view_of(storage, output.layout, output.dtype)


def _may_alias(a: Any, b: Any) -> bool:
    storages = [values.storage_of(x) if isinstance(x, Array) else None for x in (a, b)]
    if storages[0] is not None or storages[1] is not None:
        return storages[0] is storages[1]
    return np.may_share_memory(*[x._host if isinstance(x, Array) else x for x in (a, b)])
