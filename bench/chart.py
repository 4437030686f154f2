"""The README's chart: how much sooner other people's programs end under `afjit run`."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

#: The sets of scripts that are drawn, each with its label and its colour.
_SETS = {
    "blind": ("afjit was tuned little with these", "#0060b0"),
    "unseen": (None, "#0060b0"),
    "varied": ("afjit was tuned with these", "#9dc3e6"),
    "simulations": (None, "#9dc3e6"),
}


def draw(results: dict[str, Any], path: Path) -> None:
    """Draw the second runs in the JSON of a `scripts` or `all` run."""
    tables = results["suites"].get("scripts", {}).get("tables", {})
    rows = [
        (row["second run"], row["name"].replace("_", " "), title)
        for title in _SETS
        for row in tables.get(f"Scripts: {title}", ())
    ]
    if not rows:
        raise SystemExit("These results have no scripts. Run `python -m bench scripts --json`.")
    rows.sort(reverse=True)
    figure = Figure(figsize=(10, 4.6), dpi=130, layout="constrained")
    axes = figure.subplots()
    for title, (label, colour) in _SETS.items():
        bars = {place: row[0] for place, row in enumerate(rows) if row[2] == title}
        drawn = axes.bar(list(bars), list(bars.values()), color=colour, label=label)
        axes.bar_label(drawn, fmt="%.1f", fontsize=7)
    axes.set_xticks(range(len(rows)), [row[1] for row in rows], rotation=60, ha="right", size=8)
    axes.yaxis.set_major_formatter("{x:g}×")
    axes.axhline(1, color="black", linewidth=0.8)
    axes.margins(x=0.01)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    machine = results["machine"]
    where = f"{machine['processor']}, {machine['cores']} cores"
    axes.set_title(f"Whole programs, times sooner than with NumPy ({where})", loc="left")
    axes.legend(frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
    print(f"\nWrote {path}")
