"""`Array.flat`."""

from typing import Any

import numpy as np

from afjit.arrays import fallback, values
from afjit.arrays.array import Array
from afjit.host import native
from afjit.ir.dtypes import NUMBERS


def _host_of(array: Any) -> Any:
    host = values.at_hand(array)
    return values.read(array) if host is None else host


def _get(host: Any, key: Any) -> Any:
    return host.flat[key]


def _set(host: Any, key: Any, value: Any) -> None:
    host.flat[key] = value


class Flat:
    """As `numpy.flatiter`: the elements of an array in C order, to iterate over and to index."""

    __slots__ = ("base", "index")

    def __init__(self, array: Array) -> None:
        self.base = array
        self.index = 0

    @property
    def coords(self) -> tuple[int, ...]:
        return self._coordinates(self.index)

    def _coordinates(self, position: int) -> tuple[int, ...]:
        inner = []
        for extent in self.base.shape[:0:-1]:
            position, place = divmod(position, extent or 1)
            inner.append(place)
        return (position, *inner[::-1]) if self.base.ndim else ()

    def _line(self) -> Array | None:
        """The array as a 1-D view, if it is large and has one."""
        array = self.base
        if values.is_small(array.size) or not array.flags.c_contiguous:
            return None
        return array.reshape(-1)

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> "Flat":
        return self

    def __next__(self) -> Any:
        host = _host_of(self.base)
        if self.index >= native.size(host):
            raise StopIteration
        self.index += 1
        return native.element(host, self.index - 1)

    def __getitem__(self, key: Any) -> Any:
        self.index = 0
        if native.is_number(key):
            host = _host_of(self.base)
            plain = type(key) is int and 0 <= key < native.size(host)
            return native.element(host, key) if plain else host.flat[key]
        if type(key) is slice and (line := self._line()) is not None:
            return line[key].copy()
        return fallback.run(_get, (self.base, key), {}, name="flat")

    def __setitem__(self, key: Any, value: Any) -> None:
        self.index = 0
        if native.is_number(key) and native.is_number(value):
            host = values.writable(self.base)
            if not (type(key) is int and native.put_flat(host, key, value)):
                host.flat[key] = value
            return
        if type(key) is slice and (line := self._line()) is not None:
            part = line[key]
            # NumPy repeats or cuts short any other value, where indexing would broadcast it.
            if type(value) in NUMBERS or getattr(value, "shape", None) in ((), part.shape):
                part[...] = value
                return
        fallback.run(_set, (self.base, key, value), {}, [self.base], name="flat")

    def copy(self) -> Any:
        return self.base.flatten()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(values.read(self.base), dtype, order="C").reshape(-1)

    def __eq__(self, other: Any) -> Any:
        return self.copy() == other

    def __ne__(self, other: Any) -> Any:
        return self.copy() != other

    def __lt__(self, other: Any) -> Any:
        return self.copy() < other

    def __le__(self, other: Any) -> Any:
        return self.copy() <= other

    def __gt__(self, other: Any) -> Any:
        return self.copy() > other

    def __ge__(self, other: Any) -> Any:
        return self.copy() >= other
