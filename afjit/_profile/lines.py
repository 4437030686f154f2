"""A profile's rows, summed by line and by where the time went."""

import linecache
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from afjit._profile.advice import Advice, advice_for, group_of
from afjit._profile.rows import Row

#: A line is costly from this share of the time.
COSTLY = 0.01


class Line(NamedTuple):
    file: str
    number: int
    seconds: float
    #: The seconds of each group, the costliest first.
    groups: dict[str, float]
    #: On the costliest thing that it did.
    advice: Advice

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.number).strip()


def by_group(rows: Iterable[Row]) -> dict[str, float]:
    totals: defaultdict[str, float] = defaultdict(float)
    for row in rows:
        totals[group_of(row.kind, row.name)] += row.seconds
    return dict(sorted(totals.items(), key=lambda item: -item[1]))


def by_line(rows: Iterable[Row]) -> list[Line]:
    """The costliest first."""
    found: defaultdict[tuple[str, int], list[Row]] = defaultdict(list)
    for row in rows:
        found[row.file, row.line].append(row)
    lines = [_line(*where, its) for where, its in found.items()]
    return sorted(lines, key=lambda line: -line.seconds)


def _line(file: str, number: int, rows: list[Row]) -> Line:
    groups = by_group(rows)
    main = [row for row in rows if group_of(row.kind, row.name) == next(iter(groups))]
    # Around many small calls, the time of the loop itself has the same cause.
    small = [row for row in rows if row.kind == "small" and row.calls >= 1000]
    if small and main[0].kind in ("python", "recording"):
        main = small
    top = max(main, key=lambda row: row.seconds)
    calls = sum([row.calls for row in main if row.name == top.name])
    return Line(file, number, sum(groups.values()), groups, advice_for(top.kind, top.name, calls))
