"""`afjit.profile`: what afjit does, by the line that caused it."""

import json
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter

from afjit._profile.findings import Findings
from afjit._profile.rows import BACKGROUND, Key, Row, callers_frame, users_frame
from afjit.base.observers import watching

#: Past this many events the totals go on, and the trace does not.
MAX_EVENTS = 1_000_000


class Profile:
    """`str()` is a table of `rows`. A launch is asynchronous, so its kernel's time is in a wait.

    A row's time leaves out that of the rows within it. `total` is the whole block's.
    """

    def __init__(self) -> None:
        self._totals: dict[Key, tuple[int, float]] = {}
        self._events: list[tuple[Key, float, float, int]] = []
        self._start, self._end = perf_counter(), 0.0
        #: By thread: the start and the length of events that a later one may turn out to contain.
        self._recent: dict[int, deque[tuple[float, float]]] = {}

    def _observe(self, kind: str, name: str, start: float, end: float) -> None:
        here = sys._getframe(0)
        frame = users_frame(here) or callers_frame(here)
        where = frame.f_code.co_filename, frame.f_lineno or 0
        if threading.current_thread().name == "afjit-build":
            where = BACKGROUND, 0
        key, own = (*where, kind, name), end - start
        recent = self._recent.setdefault(threading.get_ident(), deque(maxlen=4096))
        while recent and recent[-1][0] >= start:
            own -= recent.pop()[1]
        recent.append((start, end - start))
        calls, seconds = self._totals.get(key, (0, 0.0))
        self._totals[key] = calls + 1, seconds + own
        if len(self._events) < MAX_EVENTS:
            self._events.append((key, start, end, threading.get_ident()))

    @property
    def total(self) -> float:
        """In seconds."""
        return (self._end or perf_counter()) - self._start

    @property
    def rows(self) -> list[Row]:
        """The costliest first."""
        rows = [Row(*key, *total) for key, total in list(self._totals.items())]
        return sorted(rows, key=lambda row: -row.seconds)

    def __str__(self) -> str:
        rows = self.rows
        width = max([28, *[len(row.kind) + len(row.name) + 3 for row in rows]])
        lines = [f"{'ms':>10} {'count':>8}  {'what':<{width}} where"]
        for file, line, kind, name, calls, seconds in rows:
            what = f"{kind} ({name})" if kind == "interpreter" else f"{kind} {name}"
            where = f"{file}:{line}" if line else file
            lines.append(f"{seconds * 1e3:10.2f} {calls:8}  {what:<{width}} {where}")
        rest = self.total - sum([row.seconds for row in rows if row.file != BACKGROUND])
        lines.append(f"{max(rest, 0) * 1e3:10.2f} {'':8}  Python, and other libraries")
        return "\n".join([*lines, f"{self.total * 1e3:10.2f} {'':8}  total"])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return Findings(self.rows, self.total)._repr_html_()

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
        result._end = perf_counter()


profile.__module__ = "afjit"
