"""This process's resident memory in bytes, as Linux reports it."""

import resource
from pathlib import Path


def _status(field: str) -> int | None:
    for line in Path("/proc/self/status").read_text().splitlines():
        if line.startswith(f"{field}:"):
            return int(line.split()[1]) * 1024
    return None


def resident() -> int:
    return _status("VmRSS") or 0


def peak() -> int:
    # `ru_maxrss` is second best: it starts at the parent's peak.
    return _status("VmHWM") or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def reset_peak() -> bool:
    """Start the peak afresh. False where the system cannot."""
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return False
    return True
