"""Choosing a device by filter string, the same way for every backend."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from afjit.ir.backend import DeviceError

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
    #: A GPU that works in the CPU's memory, and so has no more bandwidth.
    integrated: bool = False


def selectors(candidates: Sequence[Candidate]) -> list[str]:
    """For each device, the filter string that selects it."""
    kinds = [f"{device.api}:{device.kind}" for device in candidates]
    return [f"{kind}:{kinds[:position].count(kind)}" for position, kind in enumerate(kinds)]


def without(candidates: Sequence[Candidate], refused: Mapping[str, str]) -> list[Candidate]:
    """The same, with an obstacle for those whose filter string has one in `refused`."""
    return [
        device._replace(obstacle=refused.get(selector, device.obstacle))
        for device, selector in zip(candidates, selectors(candidates))
    ]


def describe(candidates: Sequence[Candidate]) -> list[str]:
    """One line for each device, beginning with the filter string that selects it."""
    lines = []
    for device, selector in zip(candidates, selectors(candidates)):
        notes = [f"{device.name}, {device.platform}"]
        notes += ["integrated"] * device.integrated + ["no float64"] * (not device.float64)
        notes += [f"unusable: {device.obstacle}"] if device.obstacle else []
        lines.append(f"{selector} ({'; '.join(notes)})")
    return lines


def is_first_choice(device: Candidate) -> bool:
    """Whether it is a GPU that beats a CPU at NumPy's work: mostly float64, and bound by memory."""
    return device.kind == "gpu" and device.float64 and not (device.integrated or device.obstacle)


def _promise(device: Candidate) -> tuple[int, ...]:
    # On one CPU, Intel's driver compiles several times faster than PoCL, and vectorises more.
    intel_cpu = device.kind == "cpu" and device.platform.startswith("Intel")
    ranks = is_first_choice(device), device.float64, intel_cpu, device.kind == "cpu"
    return *ranks, device.compute_units


def choose(
    candidates: Sequence[Candidate], wanted: str | None, family: str, advice: str
) -> Candidate:
    """The most promising usable device that `wanted` allows."""
    allowed = candidates
    if wanted is not None:
        allowed = [c for term in wanted.split(",") for c in _matching(candidates, term)]
    usable = [c for c in allowed if c.obstacle is None]
    if usable:
        return max(usable, key=_promise)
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
