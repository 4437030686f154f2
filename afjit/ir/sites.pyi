from collections.abc import Callable
from types import CodeType

NOT_THE_USERS: tuple[str, ...]

class Handling:
    #: The bits of the errors that give a warning: divide, over, under and invalid, from 1 up.
    watched: int
    #: An error raises or calls something, so it must be found at its own line.
    at_once: bool
    filters: list[tuple[object, ...]]
    show: Callable[..., None]
    show_message: Callable[..., None]
    def is_of_this_block(self) -> bool: ...

class Site:
    code: CodeType
    line: int
    module: str
    handling: Handling

ERRORS: tuple[str, ...]

def ask_numpy_each_time() -> None:
    """Learn the `errstate` from `geterr`, and not from NumPy's private variable."""

def is_recording() -> bool: ...
def must_check() -> bool:
    """Whether a floating-point error would raise, so that NumPy has to do the work at once."""
