"""`afjit.profile`: where launches, compiles, waits and fallbacks come from."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from afjit.runtime.observers import watching
from afjit.runtime.storage import user_frame

#: Past this many events the totals go on, and the trace does not.
MAX_EVENTS = 1_000_000


class Row(NamedTuple):
    file: str
    line: int
    #: "launch", "compile", "wait", "library" or "fallback", and which function for the last two.
    kind: str
    name: str
    calls: int
    seconds: float


class Profile:
    """`str()` is a table of `rows`. A launch is asynchronous, so its kernel's time is in a wait."""

    def __init__(self) -> None:
        self._totals: dict[tuple[str, int, str, str], tuple[int, float]] = {}
        self._events: list[tuple[tuple[str, int, str, str], float, float, int]] = []

    def _observe(self, kind: str, name: str, start: float, end: float) -> None:
        frame = user_frame()
        key = frame.f_code.co_filename, frame.f_lineno, kind, name
        calls, seconds = self._totals.get(key, (0, 0.0))
        self._totals[key] = calls + 1, seconds + end - start
        if len(self._events) < MAX_EVENTS:
            self._events.append((key, start, end, threading.get_ident()))

    @property
    def rows(self) -> list[Row]:
        """The costliest first."""
        rows = [Row(*key, *total) for key, total in self._totals.items()]
        return sorted(rows, key=lambda row: -row.seconds)

    def __str__(self) -> str:
        lines = [f"{'ms':>10} {'count':>8}  {'what':<28} where"]
        for file, line, kind, name, calls, seconds in self.rows:
            lines.append(f"{seconds * 1e3:10.2f} {calls:8}  {f'{kind} {name}':<28} {file}:{line}")
        return "\n".join(lines)

    __repr__ = __str__

    def write_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the events in the JSON trace format, which Perfetto opens."""
        events = [
            {
                "name": f"{kind} {name}".strip(),
                "cat": kind,
                "ph": "X",
                "ts": start * 1e6,
                "dur": (end - start) * 1e6,
                "pid": os.getpid(),
                "tid": thread,
                "args": {"line": f"{file}:{line}"},
            }
            for (file, line, kind, name), start, end, thread in self._events
        ]
        Path(path).write_text(json.dumps({"traceEvents": events}))


@contextmanager
def profile() -> Iterator[Profile]:
    """Record what afjit does inside a `with` block, by the line that caused it."""
    result = Profile()
    watching.append(result._observe)
    try:
        yield result
    finally:
        watching.remove(result._observe)


profile.__module__ = "afjit"
