"""Which of NumPy's functions afjit implements, and what it must know of the others."""

from collections.abc import Callable
from functools import cache
from inspect import Parameter, signature
from typing import Any, Literal, NamedTuple

How = Literal["fused", "view", "library", "host"]


class Implementation(NamedTuple):
    function: Callable[..., Any]
    how: How


#: By NumPy's function or ufunc. Anything else is a library call or a fallback.
IMPLEMENTED: dict[Any, Implementation] = {}

#: These move data in and out of the process, which no kernel could do.
_TRANSFERS = frozenset(
    """save savetxt savez savez_compressed load loadtxt genfromtxt fromfile fromregex fromstring
    frombuffer fromiter array2string array_repr array_str""".split()
)

#: These only read their arguments, but copy one first if it is marked as read-only.
READ_IF_WRITABLE = frozenset(["bincount", "convolve", "correlate", "interp"])

#: These change their first argument, which has this name.
_IN_PLACE = {
    "copyto": "dst",
    "fill_diagonal": "a",
    "place": "arr",
    "put": "a",
    "put_along_axis": "arr",
    "putmask": "a",
    "shuffle": "x",
}


def is_library(name: str) -> bool:
    """Whether calling NumPy's function of this name is the intended way, and so no fallback."""
    return name.startswith(("linalg.", "fft.", "random.")) or name in _TRANSFERS


def written_by(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    """The arguments, other than `out=`, that this call of a NumPy function changes."""
    name = function.__name__
    if name in _IN_PLACE:
        return args[:1] or (kwargs.get(_IN_PLACE[name]),)
    if name == "nan_to_num" and not (args[1] if len(args) > 1 else kwargs.get("copy", True)):
        return args[:1] or (kwargs.get("x"),)
    if len(args) < 2:
        return ()
    place = _place_of_out(getattr(function, "__func__", function))
    if place is not None and hasattr(function, "__func__"):
        place -= 1
    return () if place is None else args[place : place + 1]


@cache
def _place_of_out(function: Any) -> int | None:
    try:
        parameters = signature(function).parameters
    except (TypeError, ValueError):
        return None
    if "out" not in parameters or parameters["out"].kind is Parameter.KEYWORD_ONLY:
        return None
    return list(parameters).index("out")


#: Classes of array whose shape takes a computation to find.
UNSIZED: set[type] = set()
