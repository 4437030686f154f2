"""What each name in `foreign.pyx` means."""

from collections.abc import Callable
from typing import Any

#: The names that rewritten code needs, and the function of one argument that each stands for.
HOOKS: dict[str, Callable[[Any], Any]]

def callee(function: Any, /) -> Any:
    """What the user's code calls in the place of `function`."""

def items(container: Any, /) -> Any:
    """What the user's code subscripts in the place of `container`."""

def attributes(owner: Any, /) -> Any:
    """What the user's code sets an attribute of in the place of `owner`."""

def returned(value: Any, /) -> Any:
    """What a function of the user's gives to its caller in the place of `value`."""

def adopted(value: Any, /) -> Any:
    """A result, with an afjit array for each large ndarray in it that nothing else refers to."""

def plain(item: Any, /) -> Any:
    """NumPy's form of an afjit array, scalar, function or class. Anything else as it is."""

def treatment_of(function: object, /) -> int:
    """How `callee` has it called, in the terms of `ownership`."""

def call_with_ndarrays(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any] | None
) -> Any: ...
def library_seconds() -> float:
    """The main thread's time in calls of foreign code that did not call the user's code back."""

def watch_modules(observer: Callable[[Any, str, Any], None] | None, /) -> None:
    """Have the built-in `setattr` first call `observer` with its arguments, if given a module."""
