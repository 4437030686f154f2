"""Calling a function with lazy arrays in the place of ndarrays, and with no copy either way."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from afjit._jit.reach import Reach
from afjit.arrays import arguments, crossing, values
from afjit.arrays.values import Value
from afjit.host import native
from afjit.runtime.queue import sync


def _converted(item: Any, convert: Callable[[Any], Any], seen: set[int]) -> Any:
    """`item` with each array in it converted. Lists and dicts stay the caller's own objects."""
    if isinstance(item, Value | np.ndarray):
        return convert(item)
    kind = type(item)
    if kind is tuple or (isinstance(item, tuple) and hasattr(kind, "_fields")):
        parts = [_converted(part, convert, seen) for part in item]
        if any(part is not old for part, old in zip(parts, item)):
            return tuple(parts) if kind is tuple else kind(*parts)
    elif (kind is dict or kind is list) and id(item) not in seen:
        seen.add(id(item))
        if kind is dict or not arguments.is_data(item):
            for key, old in list(item.items() if kind is dict else enumerate(item)):
                if (part := _converted(old, convert, seen)) is not old:
                    item[key] = part
    return item


class _Call:
    """The crossing of one call's arrays into afjit, and back."""

    def __init__(self, function: Callable[..., Any], given: object) -> None:
        self.reach = Reach(function, given)
        #: By the id of an array on either side: that array, and the one on the other.
        self.pairs: dict[int, tuple[Any, Any]] = {}
        self.borrowed: list[Any] = []
        self.locked: list[np.ndarray] = []
        self.given_ours = False

    def inward(self, array: Any) -> Any:
        self.given_ours |= isinstance(array, Value)
        if not values.holdable(array) or not array.dtype.isnative:
            return array
        if id(array) not in self.pairs:
            # Pending work would see a write by another name. A pool's threads share their arrays.
            locks = array.flags.writeable and threading.current_thread() is threading.main_thread()
            is_shared = not values.is_small(array.size) and self.reach.can_write(array, locks)
            ours = (values.over if is_shared else values.borrowing)(np.asarray(array).view())
            if locks and not is_shared:
                native.set_writable(array, False)
                self.locked.append(array)
            self.pairs[id(array)], self.pairs[id(ours)] = (array, ours), (ours, array)
            self.borrowed.append(ours)
        return self.pairs[id(array)][1]

    def outward(self, array: Any) -> Any:
        if not isinstance(array, Value):
            return array
        if id(array) not in self.pairs:
            if self.given_ours or not self.borrowed:
                return values.finished(array)
            plain = crossing.lend(array) if values.is_mutable(array) else values.read(array)[()]
            self.pairs[id(array)] = array, plain
        return self.pairs[id(array)][1]

    def finish(self, everything: Any) -> Any:
        found: list[Any] = []
        _converted(everything, lambda array: found.append(array) or array, set())  # type: ignore[func-returns-value]
        try:
            ours = [array for array in found if isinstance(array, Value)]
            values.realise([x for x in ours if self.borrowed or not values.is_mutable(x)])
            return _converted(everything, self.outward, set())
        finally:
            # The caller is free to change an ndarray as soon as we return.
            if self.borrowed:
                sync()
            for array in self.borrowed:
                values.stop_borrowing(array)
                given = self.pairs[id(array)][1]
                if given.shape != array.shape:
                    given.shape = array.shape


def _call_with_ours(function: Callable[..., object], args: tuple[object, ...]) -> object:
    """Nothing crosses, but lazy scalars still become NumPy's."""
    outside = values.inside_jit.set(True)
    try:
        result = function(*args)
    finally:
        values.inside_jit.reset(outside)
    if values.is_array(result) or values.keeps_scalars_lazy():
        return result
    return _Call(function, ()).finish([result])[0]


def call_across(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    if not kwargs and all([isinstance(arg, Value) or native.is_number(arg) for arg in args]):
        return _call_with_ours(function, args)
    call, result = _Call(function, (args, kwargs)), None
    outside = values.inside_jit.set(True)
    try:
        args, kwargs = _converted((args, kwargs), call.inward, set())
        result = function(*args, **kwargs)
    finally:
        values.inside_jit.reset(outside)
        for array in call.locked:
            native.set_writable(array, True)
        held = [x for x in (*args, *kwargs.values()) if not isinstance(x, Value)]
        if call.borrowed or not values.keeps_scalars_lazy():
            result = call.finish([result, *held])[0]
    return result
