"""Measured cases as a Markdown table and as plots of growth."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any

from matplotlib.ticker import NullFormatter

from tvrepair.analysis.figures import new_figure, save_figure

Row = dict[str, Any]
MOST_GROWTH = 12  # in time and in memory, for ten times the rows
HEADING = "| Work | Against | Ours | Theirs | Ratio | Target | Peak MB |\n" + "| --- " * 7 + "|"


def duration(seconds: float) -> str:
    unit, scale = next(
        pair
        for pair in (("s", 1), ("ms", 1e3), ("µs", 1e6))
        if seconds * pair[1] >= 1 or pair[0] == "µs"
    )
    return f"{seconds * scale:.3g} {unit}"


def misses(row: Row) -> list[str]:
    if "error" in row:
        return ["failed"]
    slow = row["target"] and row["ratio"] < row["target"]
    large = row["memory_mb"] and row["peak_mb"] > row["memory_mb"]
    return ["time"] * bool(slow) + ["memory"] * bool(large)


def line(row: Row) -> str:
    if "error" in row:
        return f"| {row['name']} | {row['against']} | failed: {row['error']} | | | | |"
    targets = [f"{row['target']:g}x"] if row["target"] else []
    targets += [f"{row['memory_mb']:,.0f} MB"] if row["memory_mb"] else []
    verdict = f": **missed** ({', '.join(misses(row))})" if misses(row) else ": met" * bool(targets)
    more = ">" * row["stopped"]
    ratio = f"{row['ratio']:,.0f}" if row["ratio"] >= 100 else f"{row['ratio']:.3g}"
    cells = [row["name"], row["against"], duration(row["ours"]), more + duration(row["theirs"])]
    cells += [f"{more}{ratio}x", ", ".join(targets) + verdict, f"{row['peak_mb']:,.0f}"]
    return f"| {' | '.join(cells)} |"


def _series(rows: list[Row]) -> dict[str, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        if row["series"] and "error" not in row:
            found[row["series"]].append(row)
    return {name: sorted(own, key=lambda row: row["size"]) for name, own in found.items()}


def growth(rows: list[Row]) -> str:
    """The worst step of each series in which the rows grow tenfold."""
    lines = ["| At ten times the rows | Time | Peak memory | |", "| --- " * 4 + "|"]
    for name, own in _series(rows).items():
        steps = [
            (a, b) for a, b in pairwise(own) if a["axis"] == "rows" and b["size"] == 10 * a["size"]
        ]
        if steps:
            time, memory = (max(b[key] / a[key] for a, b in steps) for key in ("ours", "peak_mb"))
            verdict = "met" if max(time, memory) <= MOST_GROWTH else "**missed**"
            lines.append(f"| {name} | {time:.1f}x | {memory:.1f}x | {verdict} |")
    return "\n".join(lines) if len(lines) > 2 else ""


def plot(rows: list[Row], path: Path) -> None:
    """Time and peak memory against each quantity that a series varies."""
    series = _series(rows)
    axes = list(dict.fromkeys(own[0]["axis"] for own in series.values()))
    if not axes:
        return
    figure, panels = new_figure(len(axes), 2, size=(14, 4.2 * len(axes)), squeeze=False)
    for axis, (times, memories) in zip(axes, panels, strict=True):
        shown = {name: own for name, own in series.items() if own[0]["axis"] == axis}
        for number, (name, own) in enumerate(shown.items()):
            sizes, style = [row["size"] for row in own], ["o-", "s--", "^:"][number // 8 % 3]
            times.loglog(sizes, [row["ours"] for row in own], style, markersize=4)
            memories.semilogx(
                sizes, [row["peak_mb"] for row in own], style, markersize=4, label=name
            )
        low, high = times.get_ylim()
        times.set_ylim(low, max(high, 20 * low))  # a flat line should look flat
        memories.set_ylim(bottom=0)
        for scale in (times.xaxis, times.yaxis, memories.xaxis):
            scale.set_major_formatter(lambda value, _: f"{value:,.10g}")
            scale.set_minor_formatter(NullFormatter())
        times.set(xlabel=axis, ylabel="seconds")
        memories.set(xlabel=axis, ylabel="peak memory of the process (MB)")
        memories.legend(loc="center left", bbox_to_anchor=(1.02, 0.5), fontsize=8, frameon=False)
    save_figure(figure, path)
