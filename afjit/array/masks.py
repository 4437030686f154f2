"""Boolean masks. `a[mask] = 0`, `a[mask] *= 2` and `a[mask].sum()` need no gather."""

from collections import deque
from collections.abc import Callable
from typing import Any
from weakref import ref

import numpy as np

from afjit.array import fallback, gathers, tracing, values
from afjit.array.core import Array
from afjit.array.errors import must_check
from afjit.array.methods import BINARY, COMPARISONS, UNARY
from afjit.array.registry import UNSIZED
from afjit.array.resting import wake
from afjit.array.ufuncs import NUMBERS, choose
from afjit.array.writes import assign, to_scalar
from afjit.runtime.settings import settings
from afjit.runtime.storage import track

#: A pending selection holds all of its source, so only the last few stay pending.
_MAX_PENDING = 8
_recent: deque[ref[Array]] = deque()


class Selection(Array):
    """`source[mask]`, whose length is not known yet.

    It holds the two in `_window` and leaves its other slots unset. The first code to read one of
    those turns it into a plain array, so only what gains from the mask needs to know of it.
    """

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name not in ("_host", "_node", "_base", "_layout", "_dtype", "_locked"):
            raise AttributeError(f"'Array' object has no attribute {name!r}")
        source, mask = self._window
        values.become(self, gathers.gather(source, (mask,)))
        self.__class__ = Array  # type: ignore[assignment]
        if self._host is None and self._base is None:
            track(self)
        return getattr(self, name)

    @property
    def dtype(self) -> Any:
        return self._window[0].dtype

    @property
    def ndim(self) -> int:
        source, mask = self._window
        return source.ndim - mask.ndim + 1


def _selection(source: Array, mask: Array) -> Array:
    result = values.new(Selection)
    result._window = source, mask
    _recent.append(ref(result))
    if len(_recent) > _MAX_PENDING:
        oldest = _recent.popleft()()
        if oldest is not None and type(oldest) is Selection and not tracing.here():
            values.realise([oldest])
    return result


def _mask_of(array: Array, key: tuple[Any, ...]) -> Array | None:
    """The mask, if `key` is one over the leading axes of a large array."""
    mask = key[0]
    if len(key) != 1 or mask.dtype.kind != "b" or not 0 < mask.ndim <= array.ndim:
        return None
    if array.size < max(settings.host_below, 1) or not (
        values.storage_of(array) is not None or wake(array)
    ):
        return None
    if mask.shape != array.shape[: mask.ndim]:
        return None
    return fallback.as_array(mask) if values.holdable(mask) or isinstance(mask, Array) else None


def _view_first(array: Array, key: tuple[Any, ...]) -> tuple[Array, tuple[Any, ...]]:
    """`a[mask, 2]` as `a[:, 2][mask]`."""
    mask, *rest = key
    if rest and isinstance(mask, Array | np.ndarray) and mask.dtype.kind == "b" and mask.ndim:
        if all(type(item) in (int, slice) for item in rest) and mask.ndim + len(rest) <= array.ndim:
            return array[(*[slice(None)] * mask.ndim, *rest)], (mask,)
    return array, key


def select(array: Array, key: tuple[Any, ...]) -> Array | None:
    array, key = _view_first(array, key)
    mask = _mask_of(array, key)
    return None if mask is None else _selection(_frozen(array), _frozen(mask))


def _frozen(array: Array) -> Array:
    """The array's present value, which later writes leave alone."""
    storage = values.storage_of(array)
    if storage is None:
        return array.copy()
    return values.view_of(values.owner(storage._node), values.layout_of(array), array.dtype)


def _same(a: Array, b: Array) -> bool:
    if a.shape != b.shape:
        return False
    if a._host is None and b._host is None and values.parts(a) == values.parts(b):
        return True
    hosts = values.ready(a), values.ready(b)
    return hosts[0] is not None and hosts[1] is not None and np.array_equal(*hosts)


def spread(mask: Array, ndim: int) -> Array:
    """A mask over leading axes, made to broadcast against all `ndim`."""
    return mask[(..., *(None,) * (ndim - mask.ndim))]


def unselected(item: Any) -> tuple[Array, Array] | None:
    """The source and the mask of a selection that is still pending."""
    return item._window if type(item) is Selection else None


def _is_alike_for_each(item: Any, source: Array, mask: Array) -> bool:
    """Whether `item` is an array that broadcasts against each entry of `source[mask]`."""
    if type(item) is Selection or not (isinstance(item, Array) or values.holdable(item)):
        return False
    fits = all(n in (1, m) for n, m in zip(item.shape[::-1], source.shape[::-1]))
    return fits and item.ndim <= source.ndim - mask.ndim


def write(array: Array, key: tuple[Any, ...], value: Any) -> bool:
    """Do `array[key] = value` as a select, if it is one."""
    array, key = _view_first(array, key)
    mask = _mask_of(array, key)
    if mask is None:
        return False
    if type(value) is Selection:
        value, chosen_by = value._window
        if value.shape != array.shape or not _same(mask, chosen_by):
            return False
    elif type(value) in NUMBERS:
        value = to_scalar(value, array.dtype)
    elif not _is_alike_for_each(value, array, mask):
        return False
    assign(array, choose(spread(mask, array.ndim), value.astype(array.dtype), array))
    return True


def _operator(name: str, in_place: bool = False) -> Callable[..., Any]:
    plain = getattr(Array, name)

    def operator(self: Any, *others: Any) -> Any:
        source, mask = self._window
        operands = []
        for other in others:
            pending = unselected(other)
            if pending and pending[0].shape == source.shape and _same(mask, pending[1]):
                operands.append(pending[0])
            elif type(other) in NUMBERS or _is_alike_for_each(other, source, mask):
                operands.append(other)
        if (
            len(operands) < len(others)
            or must_check()
            or ("pow" in name and source.dtype.kind not in "fc")
        ):
            self._host  # noqa: B018
            return plain(self, *others)
        result = plain(source.copy("K") if in_place else source, *operands)
        if not in_place:
            return _selection(result, mask)
        self._window = result, mask
        return self

    return operator


def install() -> None:
    UNSIZED.add(Selection)
    for name, ufunc in BINARY.items():
        if ufunc.nout == 1:
            for prefix in ("", "r", "i"):
                method = f"__{prefix}{name}__"
                setattr(Selection, method, _operator(method, in_place=prefix == "i"))
    for name in (*COMPARISONS, *UNARY):
        setattr(Selection, f"__{name}__", _operator(f"__{name}__"))
