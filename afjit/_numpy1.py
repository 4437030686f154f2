"""Gives NumPy 1.26, which numba-dpex needs, the promotion rules and new aliases of NumPy 2.

The change holds for the whole process, because work passes freely between afjit and NumPy and
must have the same types in both. On NumPy 2 this module does nothing.
"""

from functools import update_wrapper
from typing import Any

import numpy as np

_ALIASES = {
    "bool": "bool_",
    "concat": "concatenate",
    "long": "int_",
    "permute_dims": "transpose",
    "trapezoid": "trapz",
    "ulong": "uint",
}


class _WeakWhere:
    """`numpy.where`, which the switch leaves out: it would read `0` as an int64."""

    def __init__(self, where: Any) -> None:
        self._where = where
        update_wrapper(self, where)

    def __call__(self, condition: Any, /, *sides: Any) -> Any:
        weak = [type(side) in (int, float, complex) for side in sides]
        if weak in ([True, False], [False, True]):
            other = sides[weak.index(False)]
            if isinstance(other, np.ndarray | np.generic) and other.dtype.kind in "biufc":
                number = sides[weak.index(True)]
                typed = np.array(number).astype(np.result_type(other, number))
                sides = (typed, other) if weak[0] else (other, typed)
        return self._where(condition, *sides)

    # `__array_function__` is handed the original, and looks it up among keys that may be this.
    def __eq__(self, other: object) -> bool:
        return other is self or other is self._where

    def __hash__(self) -> int:
        return hash(self._where)


if np.__version__.startswith("1."):
    np._set_promotion_state("weak")  # type: ignore[attr-defined]
    np.where = _WeakWhere(np.where)
    vars(np).update({alias: getattr(np, name) for alias, name in _ALIASES.items()})
