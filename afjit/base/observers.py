"""Hooks for watching what the runtime does. They are reached only while `watching` is true."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

#: Each is called with an event's kind, its name, and its start and end by `perf_counter`.
watching: list[Callable[[str, str, float, float], None]] = []


def report(kind: str, name: str, start: float) -> None:
    """Tell of an event that ends now. `afjit._profile.Row` lists the kinds."""
    end = perf_counter()
    for observer in list(watching):
        observer(kind, name, start, end)


def report_seconds(kind: str, name: str, seconds: float) -> None:
    report(kind, name, perf_counter() - seconds)


@contextmanager
def observed(kind: str, name: str) -> Iterator[None]:
    start = perf_counter()
    try:
        yield
    finally:
        report(kind, name, start)
