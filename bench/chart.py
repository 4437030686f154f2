"""The README's chart: each library's speed-up over NumPy on the fused micro-benchmarks."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from bench.kernels import KERNELS

#: Label, marker and colour. Markers differ, so that the chart reads without its colours.
_PEERS = {
    "numba": ("Numba, loop by hand", "D", "#e69f00"),
    "jax": ("JAX jit", "s", "#009e73"),
    "torch": ("torch.compile", "^", "#d55e00"),
    "numexpr": ("numexpr", "v", "#cc79a7"),
    "dpnp": ("dpnp", "X", "#777777"),
}
_BLUE = "#0060b0"


def draw(results: dict[str, Any], path: Path) -> None:
    """Draw the largest size in the JSON of a `micro` or `all` run."""
    tables = results["suites"].get("micro", {}).get("tables", {}).values()
    rows = [row for rows in tables for row in rows if KERNELS[row["name"]].fused and "afjit" in row]
    if not rows:
        raise SystemExit("These results have no fused kernel. Run `python -m bench micro --json`.")
    size = max(row["size"] for row in rows)
    rows = sorted((row for row in rows if row["size"] == size), key=lambda row: row["vs numpy"])

    figure = Figure(figsize=(8.5, 1.7 + 0.33 * len(rows)), dpi=140, layout="constrained")
    axes = figure.subplots()
    places, ours = range(len(rows)), [row["vs numpy"] for row in rows]
    axes.barh(places, [ratio - 1 for ratio in ours], 0.62, left=1, color=_BLUE, alpha=0.16)
    axes.scatter(ours, places, 75, _BLUE, label="afjit", zorder=4)
    for peer, (label, marker, colour) in _PEERS.items():
        points = [(row["numpy"] / row[peer], y) for y, row in enumerate(rows) if peer in row]
        if points:
            ratios, heights = zip(*points)
            axes.scatter(ratios, heights, s=26, c=colour, marker=marker, label=label, zorder=5)

    axes.set_xscale("log")
    low, high = axes.get_xlim()
    ticks = [m * 10.0**e for e in range(-3, 4) for m in (1, 2, 5) if low <= m * 10.0**e <= high]
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(places, [row["name"].replace("_", " ") for row in rows])
    axes.set_ylim(-0.6, len(rows) - 0.4)
    margin: dict[str, Any] = {
        "transform": axes.get_yaxis_transform(),
        "ha": "right",
        "va": "center",
    }
    for y, ratio in enumerate(ours):
        axes.text(1.09, y, f"{ratio:.1f}×", color=_BLUE, weight="bold", **margin)
    axes.axvline(1, color="black", linewidth=0.9)
    axes.grid(axis="x", color="#e2e2e2")
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    machine = results["machine"]
    axes.set_xlabel(f"{machine['processor']}, {machine['cores']} cores", color="#555555")
    axes.set_title(f"Speed-up over NumPy at {size:,} elements", loc="left", weight="bold")
    figure.legend(loc="outside lower center", ncols=6, frameon=False, handletextpad=0.1)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
    print(f"\nWrote {path}")
