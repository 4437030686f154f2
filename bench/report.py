"""A suite's results: printed as they arrive, and kept for JSON."""

import statistics
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


def _text(value: Any, style: str) -> str:
    if value is None:
        return "-"
    if style == "time":
        for unit, scale in (("s", 1), ("ms", 1e3), ("us", 1e6)):
            if value * scale >= 1 or unit == "us":
                return f"{value * scale:.{1 if value * scale >= 10 else 2}f} {unit}"
    if style == "ratio":
        return f"{value:.2f}x"
    if style == "share":
        return f"{value:.0%}"
    if style == "bytes":
        return f"{value / 1e6:,.0f} MB"
    return f"{value:,}" if style == "count" else str(value)


class Table:
    """`columns` gives each key's style: time, ratio, share, bytes, count or text."""

    def __init__(self, title: str, columns: dict[str, str]) -> None:
        self.columns = columns
        self.rows: list[dict[str, Any]] = []
        print(f"\n{title}")
        self._print("", list(columns))

    def add(self, name: str, row: dict[str, Any]) -> None:
        """Keys that are not columns go to the JSON alone."""
        self.rows.append({"name": name, **row})
        self._print(name, [_text(row.get(key), style) for key, style in self.columns.items()])

    def column(self, key: str) -> dict[str, float]:
        return {row["name"]: row[key] for row in self.rows if row.get(key) is not None}

    def _print(self, name: str, cells: list[str]) -> None:
        padded = [cell.rjust(max(len(key), 8)) for cell, key in zip(cells, self.columns)]
        print(name.ljust(25), "  ".join(padded), flush=True)


class Report:
    def __init__(self) -> None:
        self.tables: dict[str, Table] = {}
        self.summary: dict[str, Any] = {}
        self.failures: dict[str, str] = {}

    def table(self, title: str, columns: dict[str, str]) -> Table:
        self.tables[title] = Table(title, columns)
        return self.tables[title]

    def note(self, label: str, value: Any, style: str) -> None:
        self.summary[label] = value
        print(f"  {label}: {_text(value, style)}", flush=True)

    def spread(self, label: str, ratios: dict[str, float], style: str = "ratio") -> None:
        """Summarise ratios by their geometric mean and their minimum."""
        if ratios:
            mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.get)  # type: ignore[arg-type]
            self.summary[label] = {"geometric mean": mean, "minimum": ratios[worst], "at": worst}
            least = _text(ratios[worst], style)
            print(f"  {label}: geometric mean {_text(mean, style)}, minimum {least} ({worst})")

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Record a failure and go on, so that one wrong result does not hide the other rows."""
        try:
            yield
        except Exception as error:
            self.failures[name] = " ".join(f"{type(error).__name__}: {error}".split())
            print(f"{name:25} FAILED {self.failures[name][:300]}", flush=True)

    def as_dict(self) -> dict[str, Any]:
        tables = {title: table.rows for title, table in self.tables.items()}
        return {"tables": tables, "summary": self.summary, "failures": self.failures}


def selected(names: Iterable[str], filters: list[str]) -> list[str]:
    """The names that are one of `filters`, or that contain one that is no name itself."""
    names = list(names)
    for part in filters:
        if not any(part in name for name in names):
            raise SystemExit(f"Nothing matches {part!r}. There are: {', '.join(names)}.")
    parts = [part for part in filters if part not in names]
    return [n for n in names if not filters or n in filters or any(part in n for part in parts)]
