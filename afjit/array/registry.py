"""Which of NumPy's functions afjit implements, and how."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

How = Literal["fused", "view", "library", "host"]


class Implementation(NamedTuple):
    function: Callable[..., Any]
    how: How


#: By NumPy's function or ufunc. Anything else is a fallback.
IMPLEMENTED: dict[Any, Implementation] = {}
