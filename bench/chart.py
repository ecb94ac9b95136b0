"""Draws how actorrt compares with the best peer on each workload."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from measure import Results
from standing import standing_of

AHEAD, BEHIND = "#2b6cb0", "#c05621"


def draw(results: Results, path: Path) -> None:
    """Writes one bar for each workload that has a peer."""
    standings = ((workload.name, standing_of(workload, results)) for workload in results)
    rows = [(name, it.ratio, it.peer) for name, it in standings if it.ratio]
    figure = Figure(figsize=(8, 1.2 + 0.24 * len(rows)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [name for name, _, _ in rows],
        [ratio - 1 for _, ratio, _ in rows],
        left=1,
        color=[AHEAD if ratio >= 1 else BEHIND for _, ratio, _ in rows],
    )
    axes.bar_label(bars, [f"{ratio:.2f}x {peer}" for _, ratio, peer in rows], padding=3, size=8)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}x")
    ratios = [1, *(ratio for _, ratio, _ in rows)]
    axes.set_xlim(min(ratios) / 3, max(ratios) * 3)
    axes.margins(y=0.01)
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title("The best peer's cost over actorrt's: further right is better")
    # Text stays text, and the same figures give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "actorrt"}):
        figure.savefig(path, metadata={"Date": None})
