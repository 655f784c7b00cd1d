"""Measured cases as a Markdown table and as plots of growth."""

import os
import platform
import re
from collections import defaultdict
from collections.abc import Iterable
from importlib.metadata import distributions
from itertools import pairwise
from pathlib import Path
from typing import Any

from matplotlib.ticker import NullFormatter

from benchmarks.case import Case
from tvrepair.plot.figures import new_figure, save_figure

Row = dict[str, Any]
MOST_GROWTH = 12  # in time and in memory, for ten times the rows
_COLUMNS = ["Work", "Against", "Ours", "Theirs", "Ratio", "Peak MB"]
_GROWTH = ["At ten times the rows", "Time", "Peak memory"]
_LIBRARIES = [
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
    "highspy",
    "pot",
    "fairlearn",
    "aif360",
    "duckdb",
]


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _heading(columns: list[str]) -> str:
    return f"{_line(columns)}\n{_line(['---'] * len(columns))}"


def _table(columns: list[str], body: Iterable[list[str]]) -> str:
    return "\n".join([_heading(columns), *map(_line, body)])


HEADING = _heading([*_COLUMNS, "Target"])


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
    missed = []
    if row["target"] and row["ratio"] < row["target"]:
        missed.append("time")
    if row["memory_mb"] and row["peak_mb"] > row["memory_mb"]:
        missed.append("memory")
    return missed


def _figures(row: Row) -> list[str]:
    more = ">" if row["stopped"] else ""
    ratio = f"{row['ratio']:,.0f}" if row["ratio"] >= 100 else f"{row['ratio']:.3g}"
    times = duration(row["ours"]), more + duration(row["theirs"])
    return [row["name"], row["against"], *times, f"{more}{ratio}x", f"{row['peak_mb']:,.0f}"]


def line(row: Row) -> str:
    """A case with its target and the verdict, for the console."""
    if "error" in row:
        return _line([row["name"], row["against"], f"failed: {row['error']}", "", "", "", ""])
    targets = [f"{row['target']:.3g}x"] if row["target"] else []
    if row["memory_mb"]:
        targets.append(f"{row['memory_mb']:,.0f} MB")
    verdict = f"**missed** ({', '.join(misses(row))})" if misses(row) else "met"
    return _line([*_figures(row), f"{', '.join(targets)}: {verdict}" if targets else ""])


def for_docs(rows: list[Row], cases: list[Case], before: str) -> str:
    """The figures, with no targets, above the machine that gave them. A case or a series that was
    not run keeps the line that it had `before`, and one that failed or is gone loses it."""
    here = _machine()
    figures: dict[tuple[str, ...], tuple[str, list[str]]] = {}
    growths: dict[str | None, tuple[str, list[str]]] = {}
    for tables, machine in re.findall(r"(.*?)^(Measured on [^\n]*)", before, re.M | re.S):
        old = [line[2:-2].split(" | ") for line in tables.splitlines() if line.startswith("|")]
        figures |= {tuple(c[:2]): (machine, c) for c in old if len(c) == len(_COLUMNS)}
        growths |= {c[0]: (machine, c) for c in old if len(c) == len(_GROWTH)}
    for row in rows:
        figures.pop((row["name"], row["against"]), None)
        if "error" not in row:
            figures[row["name"], row["against"]] = here, _figures(row)
    growths |= {step[0]: (here, step) for step in _growth_cells(tenfold_steps(rows))}
    keys = [(case.name, case.against) for case in cases if case.is_in_docs]
    shown = [figures[key] for key in keys if key in figures]
    grown = [growths[name] for name in dict.fromkeys(c.series for c in cases) if name in growths]
    parts = []
    for machine in dict.fromkeys(machine for machine, _ in shown + grown):
        for columns, lines in ((_COLUMNS, shown), (_GROWTH, grown)):
            if of_machine := [cells for source, cells in lines if source == machine]:
                parts.append(_table(columns, of_machine))
        parts.append(machine)
    return "\n\n".join(parts) + "\n"


def _machine() -> str:
    hardware = f"{os.cpu_count()} cores ({platform.machine()})"
    if Path("/proc/cpuinfo").exists():
        if model := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            hardware = f"{os.cpu_count()} cores ({model[1]})"
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        hardware += f" and {memory / 2**30:.0f} GiB"
    versions = [
        f"{own.name} {own.version}" for name in _LIBRARIES for own in distributions(name=name)
    ]
    return (
        f"Measured on {hardware}, with Python {platform.python_version()}, {', '.join(versions)}."
    )


def _series(rows: list[Row]) -> dict[str, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        if row["series"] and "error" not in row:
            found[row["series"]].append(row)
    return {name: sorted(own, key=lambda row: row["size"]) for name, own in found.items()}


def tenfold_steps(rows: list[Row]) -> dict[str, tuple[float, float]]:
    """For each series by rows, the worst growth in time and in memory at ten times the rows."""
    worst = {}
    for name, own in _series(rows).items():
        steps = [
            (a, b) for a, b in pairwise(own) if a["axis"] == "rows" and b["size"] == 10 * a["size"]
        ]
        if steps:
            time, memory = (max(b[key] / a[key] for a, b in steps) for key in ("ours", "peak_mb"))
            worst[name] = time, memory
    return worst


def _growth_cells(steps: dict[str, tuple[float, float]]) -> list[list[str]]:
    return [[name, *(f"{part:.1f}x" for part in step)] for name, step in steps.items()]


def steep(rows: list[Row]) -> list[str]:
    """The series that grow by more than the target."""
    return [name for name, step in tenfold_steps(rows).items() if max(step) > MOST_GROWTH]


def growth(rows: list[Row]) -> str:
    """The growth of each series and the verdict, for the console."""
    if not (steps := tenfold_steps(rows)):
        return ""
    verdict = f"**missed** ({'; '.join(steep(rows))})" if steep(rows) else "met"
    return f"{_table(_GROWTH, _growth_cells(steps))}\n\nAt most {MOST_GROWTH}x: {verdict}"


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
