"""Accounting for the time between afjit's events, by looking at each thread now and then."""

import _thread
import sys
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from threading import RLock
from time import perf_counter
from types import FrameType

from afjit._profile.events import Profile
from afjit._profile.rows import ELSEWHERE, Key, Row, module_of, users_frame
from afjit.interop.ownership import is_foreign

_INTERVAL, _SAVING_INTERVAL = 0.004, 0.25
_WAITING = frozenset(
    "asyncio concurrent multiprocessing queue selectors socket subprocess threading".split()
)
_OURS_BUT_NOT_ARRAYS = ("afjit.__main__", "afjit._profile", "afjit.base.observers", "afjit.cli")
_OVERHEAD = ELSEWHERE, 0, "profiler", ""
_IMPORTING = ("importlib._bootstrap", "_frozen_importlib")


def _doing(innermost: FrameType, users: FrameType | None) -> tuple[str, str]:
    """The kind and the name of what a thread is doing for a frame of the user's."""
    frames: list[FrameType] = []
    frame: FrameType | None = innermost
    while frame is not None and frame is not users:
        frames.append(frame)
        frame = frame.f_back
    modules = [module_of(frame) for frame in frames]
    if any([module.startswith(_IMPORTING) for module in modules]):
        return "import", ""
    if modules and modules[0].partition(".")[0] in _WAITING:
        return "idle", ""
    for module, frame in zip(reversed(modules), reversed(frames)):
        top = module.partition(".")[0]
        if top == "afjit" and not module.startswith(_OURS_BUT_NOT_ARRAYS):
            return "recording", ""
        if is_foreign(module):
            return "foreign", f"{top}.{getattr(frame.f_code, 'co_qualname', frame.f_code.co_name)}"
    return "python", ""


@dataclass
class _Sample:
    key: Key
    start: float
    end: float
    #: Of that time, what no event has claimed.
    seconds: float


@dataclass(slots=True)
class _Tally:
    calls: int = 0
    seconds: float = 0.0
    overhead: float = 0.0


class _Timeline:
    """One thread's. An event is known only once it ends, and then takes its time from samples."""

    def __init__(self, now: float) -> None:
        self.sampled = now
        self.samples: deque[_Sample] = deque(maxlen=1 << 14)
        #: The start and the length of each event since the last sample.
        self.events: list[tuple[float, float]] = []
        #: The time since then in small calls, which hold no other event.
        self.small = 0.0


class SampledProfile(Profile):
    """Its rows add up to the time of the thread that made it, and of others in the user's code."""

    def __init__(self, periodically: Callable[[], None] | None, is_traced: bool) -> None:
        super().__init__()
        self._is_traced = is_traced
        self._small: defaultdict[tuple[str, int], _Tally] = defaultdict(_Tally)
        self._periodically, self._thread = periodically, _thread.get_ident()
        self._sampled: defaultdict[Key, float] = defaultdict(float)
        self._timelines = {self._thread: _Timeline(self._start)}
        self._mutex = RLock()
        self._stop: _thread.LockType | None = None
        self._stopped = _thread.allocate_lock()

    def resume(self) -> None:
        """The thread is unknown to `threading`, so the program neither sees it nor waits for it."""
        if self._stop is None:
            self._stop = _thread.allocate_lock()
            self._stop.acquire()
            self._stopped.acquire()
            _thread.start_new_thread(self._watch, (self._stop,))

    def pause(self) -> None:
        stop, self._stop = self._stop, None
        if stop is not None:
            stop.release()
            with self._stopped:
                self._sample()

    def _watch(self, stop: _thread.LockType) -> None:
        try:
            saved = perf_counter()
            while not stop.acquire(timeout=_INTERVAL):
                self._sample()
                if self._periodically and perf_counter() > saved + _SAVING_INTERVAL:
                    self._periodically()
                    saved = perf_counter()
        finally:
            self._stopped.release()

    def _sample(self) -> None:
        with self._mutex:
            frames, now = sys._current_frames(), perf_counter()
            self._timelines = {t: line for t, line in self._timelines.items() if t in frames}
            for thread, frame in frames.items():
                timeline = self._timelines.get(thread)
                if timeline is None:
                    self._timelines[thread] = _Timeline(now)
                    continue
                start, timeline.sampled = timeline.sampled, now
                seconds = max(now - start - sum([length for _, length in timeline.events]), 0.0)
                seconds, timeline.small = max(seconds - timeline.small, 0.0), 0.0
                timeline.events.clear()
                users = users_frame(frame)
                if users is not None or thread == self._thread:
                    where = (
                        (users.f_code.co_filename, users.f_lineno or 0) if users else (ELSEWHERE, 0)
                    )
                    key = (*where, *_doing(frame, users))
                    self._sampled[key] += seconds
                    timeline.samples.append(_Sample(key, start, now, seconds))

    def _observe(self, kind: str, name: str, start: float, end: float) -> None:
        if kind != "small" or self._is_traced:
            return self._observe_fully(kind, name, start, end)
        # These come by the million, and each takes less time than a full record would.
        frame = users_frame(sys._getframe(1))
        timeline = self._timelines.get(_thread.get_ident())
        if frame is None or timeline is None:
            return self._observe_fully(kind, name, start, end)
        tally = self._small[frame.f_code.co_filename, frame.f_lineno or 0]
        tally.calls += 1
        tally.seconds += end - start
        now = perf_counter()
        tally.overhead += now - end
        timeline.small += now - start

    def _observe_fully(self, kind: str, name: str, start: float, end: float) -> None:
        with self._mutex:
            super()._observe(kind, name, start, end)
            timeline = self._timelines.get(_thread.get_ident())
            if timeline is None:
                return
            while timeline.events and timeline.events[-1][0] >= start:
                timeline.events.pop()
            since, now = max(start, timeline.sampled), perf_counter()
            timeline.events.append((since, now - since))
            self._sampled[_OVERHEAD] += now - max(end, since)
            while timeline.samples and timeline.samples[-1].end > start:
                sample = timeline.samples[-1]
                claimed = min(
                    sample.seconds, max(min(sample.end, end) - max(sample.start, start), 0)
                )
                self._sampled[sample.key] -= claimed
                sample.seconds, sample.end = sample.seconds - claimed, start
                if sample.start >= start:
                    timeline.samples.pop()

    @property
    def rows(self) -> list[Row]:
        with self._mutex:
            sampled = [Row(*key, 0, seconds) for key, seconds in self._sampled.items()]
            for where, tally in self._small.copy().items():
                sampled.append(Row(*where, "small", "", tally.calls, tally.seconds))
                sampled.append(Row(*_OVERHEAD, 0, tally.overhead))
            rows = [*super().rows, *[row for row in sampled if row.seconds > 1e-6]]
        return sorted(rows, key=lambda row: -row.seconds)
