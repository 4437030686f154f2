"""A block that records all warnings, as `pytest.warns` does, gets those of work that nobody read.

Its work stays lazy. What is still pending, or has been dropped, is evaluated as the block ends.
"""

import warnings
from types import TracebackType

from afjit.base import threads
from afjit.ir.sites import is_recording
from afjit.runtime.storage import evaluate_unread

_exit = warnings.catch_warnings.__exit__


def _exit_after_evaluating(
    self: warnings.catch_warnings,
    kind: type[BaseException] | None = None,
    error: BaseException | None = None,
    traceback: TracebackType | None = None,
) -> None:
    try:
        if kind is None and vars(self)["_record"] and is_recording() and not threads.is_busy():
            evaluate_unread()
    finally:
        _exit(self, kind, error, traceback)
        is_recording()  # So that later work is not taken for this block's.


warnings.catch_warnings.__exit__ = _exit_after_evaluating  # type: ignore[method-assign]
