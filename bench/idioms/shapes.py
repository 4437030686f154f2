"""An idiom's vector, seen as a matrix."""

from math import isqrt
from typing import Any


def square(a: Any) -> Any:
    side = isqrt(len(a))
    return a[: side * side].reshape(side, side)


def rows(a: Any, width: int) -> Any:
    return a[: len(a) // width * width].reshape(-1, width)
