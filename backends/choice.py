"""Choosing a device by filter string, the same way for every backend."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from afjit.runtime.backend import DeviceError

_FILTER = re.compile(
    r"(?:(?P<api>opencl|level_zero|cuda|hip)(?::|$))?"
    r"(?:(?P<kind>cpu|gpu|accelerator)(?::|$))?"
    r"(?P<index>\d+)?"
)


class Candidate(NamedTuple):
    """A device that a driver lists."""

    handle: Any
    api: str
    kind: str
    name: str
    platform: str
    float64: bool
    compute_units: int
    #: Why it cannot run afjit's kernels, or None if it can.
    obstacle: str | None


def describe(candidates: Sequence[Candidate]) -> list[str]:
    """One line for each device, beginning with the filter string that selects it."""
    lines = []
    for position, device in enumerate(candidates):
        index = sum((c.api, c.kind) == (device.api, device.kind) for c in candidates[:position])
        note = f"; unusable: {device.obstacle}" if device.obstacle else ""
        lines.append(f"{device.api}:{device.kind}:{index} ({device.name}, {device.platform}{note})")
    return lines


def choose(
    candidates: Sequence[Candidate], wanted: str | None, family: str, advice: str
) -> Candidate:
    """The best usable device that `wanted` allows: a GPU, with float64, with the most units."""
    allowed = candidates
    if wanted is not None:
        allowed = [c for term in wanted.split(",") for c in _matching(candidates, term)]
    usable = [c for c in allowed if c.obstacle is None]
    if usable:
        return max(usable, key=lambda c: (c.kind == "gpu", c.float64, c.compute_units))
    found = ", ".join(describe(candidates)) or "none"
    if wanted is None:
        raise DeviceError(f"no {family} device is usable. Found: {found}.\n{advice}.")
    raise DeviceError(
        f"no {'usable ' if allowed else ''}{family} device matches AFJIT_DEVICE={wanted!r}. "
        f"Found: {found}.\n{advice}, or unset AFJIT_DEVICE."
    )


def _matching(candidates: Sequence[Candidate], term: str) -> list[Candidate]:
    term = term.strip().lower()
    parts = _FILTER.fullmatch(term)
    if parts is None:
        return [c for c in candidates if term in f"{c.name} {c.platform}".lower()]
    matches = [
        c for c in candidates if parts["api"] in (None, c.api) and parts["kind"] in (None, c.kind)
    ]
    if parts["index"] is None:
        return matches
    return matches[int(parts["index"]) :][:1]
