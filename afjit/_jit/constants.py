"""When two values that are no arrays are interchangeable to a traced function."""

import dataclasses
import numbers
import sys
from typing import Any

import numpy as np


def exact(value: Any) -> Any:
    """A key that, unlike `==`, tells 2 from 2.0 and 0.0 from -0.0 at any depth.

    An object that can change stands for itself alone, so the key holds only while it lives.
    """
    kind = type(value)
    if kind in (int, bool, str, bytes) or value is None:
        return kind, value
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    if isinstance(value, numbers.Number):
        return kind, repr(value)
    if isinstance(value, tuple | frozenset):
        return kind, *map(exact, value)
    if kind is slice:
        return kind, exact(value.start), exact(value.stop), exact(value.step)
    if dataclasses.is_dataclass(kind) and value.__dataclass_params__.frozen:
        return kind, *[exact(getattr(value, f.name, None)) for f in dataclasses.fields(kind)]
    package = kind.__module__.partition(".")[0]
    if kind.__hash__ is not None and (package == "numpy" or package in sys.stdlib_module_names):
        return kind, value
    return id(value)


class Constant:
    """A value as part of a signature."""

    def __init__(self, value: Any) -> None:
        self.value, self.key = value, exact(value)

    def __eq__(self, other: object) -> bool:
        return type(other) is Constant and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return repr(self.value)
