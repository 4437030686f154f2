"""Running totals of what afjit has done."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from afjit.base.settings import settings


class FallbackError(RuntimeError):
    """Work had no kernel while `strict` was set."""


@dataclass
class Stats:
    """Totals since the process began."""

    launches: int = 0
    #: Kernels built from source, and kernels loaded from the disk cache instead.
    compiles: int = 0
    disk_hits: int = 0
    #: Operations that NumPy ran because they were small.
    host_runs: int = 0
    library_calls: Counter[str] = field(default_factory=Counter)
    fallbacks: Counter[str] = field(default_factory=Counter)
    #: Bytes that the pool holds for reuse, and bytes that arrays hold.
    pool_bytes: int = 0
    live_bytes: int = 0
    #: Large evaluations that the interpreter ran.
    interpreted: int = 0

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


class Totals:
    """The counts behind `Stats`, as they run."""

    def __init__(self) -> None:
        self.launches = self.compiles = self.disk_hits = self.host_runs = self.interpreted = 0
        # Adding to a `Counter` takes several times as long.
        self.library_calls: dict[str, int] = defaultdict(int)
        self.fallbacks: dict[str, int] = defaultdict(int)
        self.pool_bytes = self.live_bytes = 0
        #: The time in sweeps and kernels that were long enough to be timed.
        self.fused_seconds = 0.0
        #: The bytes in use at which to look again for memory that only pending work holds.
        self.next_review = 64 << 20


totals = Totals()


def count_fallback(name: str, reason: str = "it has no kernel") -> None:
    """Record that NumPy is about to run `name` on the host, or refuse under `strict`."""
    if settings.strict:
        raise FallbackError(
            f"{name} would run in NumPy on the host, because {reason}. "
            "Unset AFJIT_STRICT to allow that."
        )
    totals.fallbacks[name] += 1
