"""Boolean masks. `a[mask] = 0`, `a[mask] *= 2` and `a[mask].sum()` need no gather."""

import threading
from collections import deque
from typing import Any
from weakref import ref

import numpy as np

from afjit.arrays import arguments, fallback, tracing, values
from afjit.arrays.apply import Ufunc
from afjit.arrays.array import Array, Ours
from afjit.arrays.maps import choose
from afjit.arrays.table import implements
from afjit.arrays.writes import assign, to_scalar
from afjit.base.settings import settings
from afjit.base.threads import lock
from afjit.host import native
from afjit.ir.dtypes import FLOAT64, NUMBERS
from afjit.ir.ops import SLOW
from afjit.ir.sites import must_check
from afjit.ir.slicing import is_basic
from afjit.routines import exactness, gathers, lanes, ufuncs
from afjit.routines.lanes import Operand

#: A pending selection holds all of its source, so only the last few stay pending.
_MAX_PENDING = 8
_SPARSE = 3
_QUIET_FOR_A_ONE = (np.add, np.subtract, np.multiply)


class _Recent(threading.local):
    """A thread's own selections. It must not gather those that another is working on."""

    def __init__(self) -> None:
        self.selections: deque[ref[Array]] = deque()


_recent = _Recent()


class Selection:
    """`source[mask]`, whose length is not known yet."""

    def __init__(self, source: Array, mask: Array) -> None:
        self.source, self.mask = source, mask
        self.dtype, self.ndim = source.dtype, source.ndim - mask.ndim + 1

    def gather(self) -> Array:
        return gathers.gather(self.source, (self.mask,))

    def apply(self, op: Any, operands: list[Any], out: Any) -> Any:
        """A ufunc of this selection as a selection of the ufunc, or None if that does not pay."""
        if out is None:
            source = self._on_source(op, operands, None)
            return None if source is None else _selection(source, self.mask)
        # A gather between the test and the new source would lose the write.
        with lock:
            if values.selection_of(out) is not self:
                return None
            source = self._on_source(op, operands, self.source)
            if source is None:
                return None
            self.source = source
        return out

    def _with_a_number(
        self, op: Ufunc, operands: list[Operand], like: Array | None
    ) -> Array | None:
        """The commonest case, `a[mask] += 1`, sooner. A one is harmless in the other places."""
        source, mask = self.source, self.mask
        if (
            op.original not in _QUIET_FOR_A_ONE
            or source.dtype != FLOAT64
            or source.ndim != mask.ndim
        ):
            return None
        number = operands[1]
        if not (type(number) is int or type(number) is float) or abs(number) > 1e300:
            return None
        if like is not None and not values.layout_of(like).is_linear():
            return None
        result = op(choose(mask, source, FLOAT64.type(1)), number)
        return result if like is None or result.flags.c_contiguous else None

    def _on_source(self, op: Ufunc, operands: list[Operand], like: Array | None) -> Array | None:
        """The ufunc of all that is selected from, with the dtype and order of `like` if given."""
        source, mask = self.source, self.mask
        if op.op is None or must_check():
            return None
        if (result := self._with_a_number(op, operands, like)) is not None:
            return result
        if op.op.cost >= SLOW and op.original not in (np.floor_divide, np.remainder):
            if op.original is not np.power or source.dtype.kind not in "fc":
                return None
            if type(operands[1]) not in NUMBERS:
                return None
        # The gathered elements would run forwards.
        if source.dtype.kind == "c" and exactness.is_reversed(source):
            return None
        whole: list[Operand] = []
        for item in operands:
            pending = unselected(item)
            if pending and pending[0].shape == source.shape and _same(mask, pending[1]):
                whole.append(pending[0])
            elif type(item) in NUMBERS or _is_alike_for_each(item, source, mask):
                whole.append(item)
            else:
                return None
        kinds = [ufuncs.kind_of(ufuncs.operand_of(item)) for item in whole]
        typed = ufuncs.signatures(op.original, (*kinds, None))
        if typed is None:
            return None
        quiet = lanes.quietened(op.original, whole, typed[0].inputs, spread(mask, source.ndim))
        if quiet is None:
            return None
        if like is None:
            return op(*quiet)
        if typed[0].output != like.dtype and typed[0].output.kind == like.dtype.kind:
            return lanes.cast(op(*quiet), like.dtype, spread(mask, source.ndim))
        return op(*quiet, out=like.copy("K"))


def _selection(source: Array, mask: Array) -> Array:
    result = values.selection(Selection(source, mask))
    recent = _recent.selections
    recent.append(ref(result))
    if len(recent) > _MAX_PENDING:
        oldest = recent.popleft()()
        if values.selection_of(oldest) and not tracing.here():
            values.realise([oldest])
    return result


def _mask_of(array: Array, key: tuple[Any, ...]) -> Array | None:
    """The mask, if `key` is one over the leading axes of a large array."""
    mask = key[0]
    if len(key) != 1 or mask.dtype.kind != "b" or not 0 < mask.ndim <= array.ndim:
        return None
    if values.is_small(array.size) or not array.size:
        return None
    if mask.shape != array.shape[: mask.ndim]:
        return None
    return fallback.as_array(mask) if values.holdable(mask) or isinstance(mask, Ours) else None


def _view_first(array: Array, key: tuple[Any, ...]) -> tuple[Array, tuple[Any, ...]]:
    """`a[mask, 2]` as `a[:, 2][mask]`."""
    mask, *rest = key
    if rest and isinstance(mask, Ours | np.ndarray) and mask.dtype.kind == "b" and mask.ndim:
        if all(type(item) in (int, slice) for item in rest) and mask.ndim + len(rest) <= array.ndim:
            return array[(*[slice(None)] * mask.ndim, *rest)], (mask,)
    return array, key


def select(array: Array, key: tuple[Any, ...]) -> Array | None:
    array, key = _view_first(array, key)
    mask = _mask_of(array, key)
    if mask is None or values.storage_of(array) is None or _is_sparse(mask):
        return None
    return _selection(values.frozen(array), values.frozen(mask))


def _is_sparse(mask: Array) -> bool:
    """Whether a mask is known to select so few that work on the rest would be most of the cost."""
    flags = None if tracing.active or not settings.host_below else values.ready(mask)
    return flags is not None and _SPARSE * np.count_nonzero(flags) < flags.size


def _same(a: Array, b: Array) -> bool:
    if a.shape != b.shape:
        return False
    stored = values.storage_of(a) is not None and values.storage_of(b) is not None
    if a is b or (stored and values.parts(a) == values.parts(b)):
        return True
    hosts = values.ready(a), values.ready(b)
    return hosts[0] is not None and hosts[1] is not None and np.array_equal(*hosts)


def spread(mask: Array, ndim: int) -> Array:
    """A mask over leading axes, made to broadcast against all `ndim`."""
    return mask[(..., *(None,) * (ndim - mask.ndim))]


def unselected(item: Any) -> tuple[Array, Array] | None:
    """The source and the mask of a selection that is still pending."""
    selection = values.selection_of(item)
    return selection and (selection.source, selection.mask)


def _is_alike_for_each(item: Any, source: Array, mask: Array) -> bool:
    """Whether `item` is an array that broadcasts against each entry of `source[mask]`."""
    if unselected(item) or not (isinstance(item, Ours) or values.holdable(item)):
        return False
    fits = all(n in (1, m) for n, m in zip(item.shape[::-1], source.shape[::-1]))
    return fits and item.ndim <= source.ndim - mask.ndim


def write(array: Array, key: tuple[Any, ...], value: Any) -> bool:
    """Do `array[key] = value` as a select, if it is one."""
    array, key = _view_first(array, key)
    mask = _mask_of(array, key)
    if mask is None or values.storage_of(array) is None:
        return False
    if pending := unselected(value):
        value, chosen_by = pending
        if value.shape != array.shape or not _same(mask, chosen_by):
            return False
    elif type(value) in NUMBERS:
        value = to_scalar(value, array.dtype)
    elif not _is_alike_for_each(value, array, mask):
        return False
    mask = spread(mask, array.ndim)
    assign(array, choose(mask, lanes.cast(value, array.dtype, mask), array))
    return True


@implements("__getitem__")
def _get(array: Array, key: Any) -> Any:
    parsed = gathers.parse(key if type(key) is tuple else (key,))
    if is_basic(parsed):
        return array[parsed]
    by_rows = len(parsed) == 1 and parsed[0].dtype.kind in "iu"
    is_small = not by_rows and fallback.is_small(arguments.arrays_in(parsed, [array]))
    if is_small or gathers.picks_little(array, parsed):
        return gathers.on_host(array, parsed)
    selected = select(array, parsed)
    return gathers.gather(array, parsed) if selected is None else selected


@implements("__setitem__")
def _set(array: Array, key: Any, value: Any) -> None:
    parsed = gathers.parse(key if type(key) is tuple else (key,))
    if is_basic(parsed):
        array[parsed] = value
    elif not write(array, parsed, value):
        small = fallback.is_small(arguments.arrays_in(parsed, [array]))
        given = array, parsed, value
        fallback.run(_put, given, {}, [array], not small, "indexed write")


def _put(host: Any, key: tuple[Any, ...], value: Any) -> None:
    mask = gathers.lone_mask(key, host.ndim)
    if not (
        native.put_rows(host, key, value)
        if mask is None
        else native.put_selected(host, mask, value)
    ):
        host[key] = value


def _place(host: Any, mask: Any, vals: Any) -> None:
    plain = native.holdable(host) and native.is_ndarray(mask) and host.shape == mask.shape
    if not (plain and native.put_selected(host, mask, vals)):
        np.place(host, mask, vals)


@implements(np.place, "library", "unknown", takes_all=True)
def place(arr: Any, mask: Any, vals: Any) -> None:
    if values.is_array(arr) and not tracing.active:
        flags, given = arguments.read_if_small(mask), arguments.read_if_small(vals)
        if native.is_ndarray(flags) and given is not None and flags.shape == arr.shape:
            if native.put_selected(values.writable(arr), flags, given):
                return
            if values.is_small(arr.size) and values.is_own(arr):
                return np.place(values.writable(arr), flags, given)
    fallback.run(_place, (arr, mask, vals), {}, [arr], True, "place")
