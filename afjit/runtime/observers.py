"""Hooks for watching what the runtime does. They are reached only while `watching` is true."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

#: Each is called with an event's kind, its name, and its start and end by `perf_counter`.
watching: list[Callable[[str, str, float, float], None]] = []


@contextmanager
def observed(kind: str, name: str) -> Iterator[None]:
    """`kind` is "launch", "compile", "wait", "library" or "fallback"."""
    start = perf_counter()
    try:
        yield
    finally:
        end = perf_counter()
        for observer in list(watching):
            observer(kind, name, start, end)
