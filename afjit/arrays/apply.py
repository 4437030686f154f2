"""The funnel: every operator and ufunc enters `apply`, which runs it now or makes a node."""

from time import perf_counter
from typing import Any

import numpy as np

from afjit.arrays import arguments, crossing, maps, recording, table, values, writes
from afjit.arrays.values import Value
from afjit.base import observers
from afjit.base.counters import totals
from afjit.base.observers import watching
from afjit.base.settings import settings
from afjit.host import native
from afjit.host.native import Function, Loops
from afjit.ir import builders, sites
from afjit.ir.dtypes import KERNEL_DTYPES, WEAK, Integer, Shape
from afjit.ir.ops import BY_UFUNC, signature
from afjit.runtime.storage import Storage, policy

_METHODS = ("reduce", "accumulate", "reduceat", "outer", "at")


class Ufunc(Function):
    """A NumPy ufunc whose results are lazy."""

    def __init__(self, original: Any) -> None:
        self.original = self.__wrapped__ = original
        self.__name__, self.__doc__, self.__module__ = original.__name__, original.__doc__, "afjit"
        #: Its entry in the table, which takes the calls that have more than operands and `out`.
        self.routine = table.routine(original)
        self.routine.public = self
        self.op = BY_UFUNC.get(original)
        self.arity = original.nin if self.op else -1
        self.loops = Loops(original)
        #: By the dtypes or Python types of the operands. None where NumPy's loop is no kernel's.
        self.signatures: dict[Any, Any] = {}
        self.native_signatures = recording.Signatures(self.op)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
        count, out = len(args), None
        if kwargs is not None and len(kwargs) == 1 and "out" in kwargs:
            out = kwargs["out"]
        elif kwargs is not None:
            count = 0
        elif count == self.arity + 1 and count > 1:
            count, out = count - 1, args[count - 1]
        if count != self.arity or args[count - 1] is None or type(out) is tuple:
            return self.routine.call(args, kwargs)
        return apply(self, args[0], args[1] if count == 2 else None, out)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in _METHODS:
            return getattr(self.original, name)
        method = table.ufunc_method(self.original, name)
        setattr(self, name, method)
        return method

    def __repr__(self) -> str:
        return repr(self.original)

    def __reduce__(self) -> Any:
        return self.routine.__reduce__()

    def __eq__(self, other: Any) -> bool:
        return other is self or other is self.original

    def __hash__(self) -> int:
        return hash(self.original)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """pandas calls what is not a ufunc once for each element."""
        return np.ufunc


native.quicken(Ufunc)


def ufunc(original: Any) -> Ufunc:
    """afjit's form of one of NumPy's ufuncs."""
    known = table.routine(original).public
    return known if isinstance(known, Ufunc) else Ufunc(original)


def apply(op: Ufunc, a: Any, b: Any, out: Any) -> Any:
    """`op(a, b, out=out)`, where `b` is None for an op of one operand."""
    limit = policy.fuse_from()
    x = values.below(a, limit)
    if x is not None:
        y = None if b is None else values.below(b, limit)
        if (b is None or y is not None) and _fits(x, y, out, limit):
            return _at_once(op, x, y, out)
    result = recording.mapped(op.native_signatures, a, b, out)
    if result is not None:
        return result
    # Recording it in Python would take longer than NumPy takes for a small operation.
    x = arguments.read_if_small(a)
    if x is not None:
        y = None if b is None else arguments.read_if_small(b)
        if (b is None or y is not None) and _fits(x, y, out, settings.host_below):
            return _at_once(op, x, y, out)
    operands = [a] if b is None else [a, b]
    result = _lazily(op, operands, out)
    if result is None:
        return op.routine.general(tuple(operands), None if out is None else {"out": out})
    return values.finished(result)


def _fits(x: Any, y: Any, out: Any, limit: Integer) -> bool:
    """Whether the result of these small operands is small too."""
    if out is None:
        both = native.is_ndarray(x) and native.is_ndarray(y)
        return not both or native.broadcast_size(x, y) < limit
    return values.is_array(out) and values.size_of(out) < limit


def _at_once(op: Ufunc, x: Any, y: Any, out: Any) -> Any:
    totals.host_runs += 1
    policy.pause -= 1
    start = perf_counter() if watching else None
    if out is None or values.storage_of(out) is None or not values.size_of(out):
        result = op.loops.call(x, y, None if out is None else values.writable(out))
    else:
        # NumPy may let other threads run, and their writes must then go to this same memory.
        storage: Storage = values.made_private(out)
        target = values.writable(out)
        storage.loans += 1
        try:
            result = op.loops.call(x, y, target)
        finally:
            storage.loans -= 1
    if start is not None:
        observers.report("small", "", start)
    if not native.holdable(result):
        return result
    return values.hosted(result) if out is None else out


def _lazily(op: Ufunc, operands: list[Any], out: Any) -> Any:
    """The result, or None for what only the general form of a ufunc knows."""
    for item in operands:
        selection = values.selection_of(item)
        if selection is not None:
            result = selection.apply(op, operands, out)
            if result is not None:
                return result
    shape: Shape = ()
    kinds: list[Any] = []
    for item in operands:
        if isinstance(item, Value):
            shape = builders.broadcast(shape, values.shape_of(item))
            kinds.append(values.dtype_of(item))
        elif native.is_number(item):
            kinds.append(type(item) if type(item) in WEAK else np.dtype(type(item)))
        elif native.holdable(item) and item.ndim:
            shape = builders.broadcast(shape, item.shape)
            kinds.append(item.dtype)
        else:
            return None
    if out is not None and not (values.is_array(out) and values.shape_of(out) == shape):
        return None
    # Memory that others see is written now, so nothing could fuse with this.
    exposed = out is not None and values.is_exposed(out) and not policy.suspended
    if (exposed and settings.host_below) or maps.runs_on_host(operands, native.count(shape)):
        hosts = [values.read(x) if isinstance(x, Value) else x for x in operands]
        return _at_once(op, hosts[0], hosts[1] if len(hosts) == 2 else None, out)
    key = tuple(kinds)
    typed = op.signatures.get(key, key)
    if typed is key:
        typed = _resolve(op, key)
    if typed is None or sites.must_check():
        return None
    if typed.inputs[0].kind == "c":
        # NumPy's complex loops round in another way on an axis that runs backwards.
        for item in operands:
            if not native.is_number(item) and min(values.strided(item)[1], default=0) < 0:
                return None
    if out is not None and (typed.output != values.dtype_of(out) or not writes.is_allowed(out)):
        return None
    exact: list[Any] = []
    arrays = 0
    for item in operands:
        if isinstance(item, Value):
            arrays += 1
        elif type(item) in WEAK:
            try:
                item = native.number_as(typed.inputs[len(exact)], item)
            except OverflowError:
                return None
        elif type(item) is bool:
            item = np.bool_(item)
        elif not native.is_number(item):
            arrays += 1
        elif item.dtype is not typed.inputs[len(exact)]:
            item = typed.inputs[len(exact)].type(item)
        exact.append(item)
    if not arrays:
        return None
    lent = crossing.borrowed(exact)
    result = None
    try:
        result = maps.build(typed, exact if lent is None else lent, shape)
        if out is not None:
            writes.assign(out, result)
            result = out
    finally:
        if lent is not None:
            crossing.repay(exact, lent, result)
    return result


def _resolve(op: Ufunc, kinds: tuple[Any, ...]) -> Any:
    typed = None
    # These have checks, short cuts or choices that depend on their operands.
    if op.original not in (np.power, np.fmin, np.fmax):
        loop = op.original.resolve_dtypes((*kinds, None))
        if KERNEL_DTYPES.issuperset(loop):
            typed = signature(op.op, loop[:-1], loop[-1])
    op.signatures[kinds] = typed
    return typed
