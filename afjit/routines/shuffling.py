"""Keeps NumPy's own `shuffle` from duplicating the rows of an afjit array.

It takes what is no ndarray for a list, and swaps `x[i], x[j] = x[j], x[i]`, which loses an item
if the items are views. Its one look at the argument before that is `isinstance(x, Sequence)`, so
its two modules get a `Sequence` that refuses such an array.
"""

import sys
from collections.abc import Sequence

from afjit.arrays import values
from afjit.arrays.records import Records


class _Check(type):
    def __instancecheck__(cls, item: object) -> bool:
        if values.is_array(item) and item.ndim == 1:  # type: ignore[attr-defined]
            return True
        if values.is_array(item) or type(item) is Records:
            raise TypeError(
                "NumPy's own shuffle takes an afjit array for a list, and would duplicate its "
                "rows. Pass numpy.asarray(x), or use a generator of afjit.random."
            )
        return isinstance(item, Sequence)


class _Shuffleable(metaclass=_Check):
    pass


def guard() -> None:
    """Call this once `numpy.random` is imported."""
    for name in ("numpy.random.mtrand", "numpy.random._generator"):
        names = vars(sys.modules[name])
        if names.get("Sequence") is Sequence:
            names["Sequence"] = _Shuffleable
