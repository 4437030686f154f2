"""A profile for a reader: where the time went, and for each costly line why and what would help."""

import os
from pathlib import Path

from afjit._profile import page
from afjit._profile.lines import COSTLY, Line, by_group, by_line
from afjit._profile.rows import BACKGROUND, Row

_MAX_LINES, _WIDTH = 12, 100


class Findings:
    """`str()` is a report. A notebook shows it beside the source."""

    def __init__(
        self, rows: list[Row], elapsed: float, workers: int = 0, launches: int | None = None
    ) -> None:
        self.rows = [row for row in rows if row.file != BACKGROUND]
        self.groups, self.lines = by_group(self.rows), by_line(self.rows)
        #: With threads and workers, it is more than the time that has passed.
        self.total = max(sum(self.groups.values()), elapsed, 1e-9)
        self.heading = f"Profile of {elapsed:.2f} s"
        if workers or self.total > 1.05 * elapsed:
            others = f"{workers} worker{'s' * (workers != 1)}" if workers else "all threads"
            self.heading += f", or {self.total:.2f} s with {others}"
        if launches is not None:
            self.heading += f", and {launches:,} kernel launch{'es' * (launches != 1)}"

    def _figures(self, seconds: float) -> str:
        return f"{seconds / self.total:4.0%} {seconds:8.2f} s"

    def _describe(self, line: Line) -> list[str]:
        relative = os.path.relpath(line.file) if os.path.isabs(line.file) else line.file
        where = f"{min(relative, line.file, key=len)}:{line.number}"
        parts = [
            f"{seconds / line.seconds:.0%} {group}"
            for group, seconds in line.groups.items()
            if seconds >= line.seconds / 10
        ]
        notes = ["; ".join(parts), f"Why: {line.advice.reason}", f"Try: {line.advice.remedy}"]
        first = f"{self._figures(line.seconds)}  {where}  "
        return [first + line.text[: max(_WIDTH - len(first), 40)], *[f"{'':17}{n}" for n in notes]]

    def __str__(self) -> str:
        text = [self.heading]
        for group, seconds in self.groups.items():
            if seconds >= 0.005 * self.total:
                text.append(f"{self._figures(seconds)}  {group}")
        costly = [x for x in self.lines if x.number and x.seconds >= COSTLY * self.total]
        if costly:
            text.append("\nCostly lines. Fused work counts at the line where it ran.")
        for line in costly[:_MAX_LINES]:
            text += self._describe(line)
        return "\n".join(text)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return page.fragment(self.heading, self.groups, self.lines, self.total)

    def write_html(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(page.document(self._repr_html_()), "utf-8", "replace")
