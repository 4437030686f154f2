"""The line with which `afjit run` ends.

It is made from running totals. No timer, signal or thread watches the program for it.
"""

from collections import Counter
from typing import NamedTuple


class Spent(NamedTuple):
    """The seconds of a run, and the calls that NumPy made for afjit."""

    total: float
    fused: float
    libraries: float
    imports: float
    small_calls: int
    large_calls: Counter[str]
    had_workers: bool
    launches: int


def _count(number: int, what: str) -> str:
    return f"{number:,} {what}{'s' * (number != 1)}"


def closing_line(spent: Spent, profiled: bool) -> str:
    # Fused work on another thread may overlap the main thread's.
    total = max(spent.total, spent.fused + spent.libraries + spent.imports, 1e-9)
    rest = total - spent.fused - spent.libraries - spent.imports
    calls = [f"{_count(spent.small_calls, 'call')} on small arrays"] * (spent.small_calls >= 1000)
    calls += [f"{name} x{count:,}" for name, count in spent.large_calls.most_common(2)]
    unfused = "Python and unfused NumPy" + (f" ({', '.join(calls)})" if calls else "")
    parts = [(rest, unfused), (spent.libraries, "other libraries"), (spent.imports, "imports")]
    shown = [f"{seconds / total:.0%} {what}" for seconds, what in sorted(parts, reverse=True)]
    shown = [part for part in shown if not part.startswith("0%")]
    fused = f"{spent.fused / total:.0%} fused"
    if spent.launches:
        fused += f" ({spent.launches} launch{'es' * (spent.launches != 1)} of kernels)"
    line = f"afjit: {spent.total:.2f} s: {', '.join([fused, *shown])}."
    if profiled:
        return line
    if spent.had_workers:
        return f"{line} Only --profile counts the workers."
    return f"{line} --profile says why." if spent.fused < total / 2 and total >= 1 else line
