"""The results as the Markdown tables that the documentation includes."""

from collections.abc import Iterable, Iterator

import pandas as pd

from benchmarks.quality import methods
from benchmarks.quality.measures import ADVERSARIES
from benchmarks.quality.methods import ODDS, PARITY

_FAIR_GAP = 0.02  # a peer whose gap is below this, or below ours, has done the same job
_LOSS = 0.005
_COLUMNS = {
    "boosted accuracy": ("Accuracy", "{:.1%}"),
    "boosted auc": ("AUC", "{:.3f}"),
    "boosted gap": ("Gap", "{:.3f}"),
    "unchanged": ("Values unchanged", "{:.0%}"),
    "adversary": ("Best adversary's AUC", "{:.3f}"),
    "boosted adversary": ("Adversary: boosted", "{:.3f}"),
    "forest adversary": ("forest", "{:.3f}"),
    "neighbours adversary": ("neighbours", "{:.3f}"),
    "linear accuracy": ("Linear: accuracy", "{:.1%}"),
    "linear gap": ("gap", "{:.3f}"),
    "certificate": ("Certificate", "{:.3f}"),
    "second": ("Second target", "{:.1%}"),
    "seconds": ("CPU seconds", "{:.1f}"),
    "runs": ("Runs", "{:.0f}"),
}
_BRIEF = ["boosted accuracy", "boosted auc", "boosted gap", "unchanged", "adversary"]
_FULL = [name for name in _COLUMNS if name != "adversary"]
_OURS = [methods.SWAP, methods.SWAP_UNLABELLED, methods.CELLS, methods.FEWEST, methods.SCORE]


def markdown(rows: Iterable[list[str]]) -> str:
    heading, *body = rows
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *body))


def means(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each constraint, task and method, in the order of `results`."""
    runs = results.groupby(["constraint", "task", "method"], sort=False)
    table = runs.mean().assign(runs=runs.size()).reindex(columns=list(_COLUMNS))
    table["adversary"] = table[[f"{kind} adversary" for kind in ADVERSARIES]].max(axis=1)
    return table


def _shown(figures: pd.Series, name: str) -> str:
    return "" if pd.isna(figures[name]) else _COLUMNS[name][1].format(figures[name])


def _by_method(table: pd.DataFrame, columns: list[str]) -> str:
    columns = [name for name in columns if table[name].notna().any()]
    body = ([method, *(_shown(row, name) for name in columns)] for method, row in table.iterrows())
    return markdown([["Method", *(_COLUMNS[name][0] for name in columns)], *body])


def _accuracy_by_task(tasks: dict[str, pd.DataFrame]) -> Iterator[list[str]]:
    """Each accuracy of ours, with its difference in points from `ThresholdOptimizer`'s."""
    limit = methods.THRESHOLDS.name
    names = [methods.UNREPAIRED.name, limit, *(method.name for method in _OURS)]
    yield ["Task", *names]
    for task, table in tasks.items():
        accuracy = table["boosted accuracy"].reindex(names)
        cells = ["" if pd.isna(value) else f"{value:.1%}" for value in accuracy]
        for at, difference in enumerate(accuracy - accuracy[limit]):
            if at > 1 and pd.notna(difference):
                cells[at] += f" ({100 * difference:+.1f})"
        yield [f"`{task}`", *cells]


def _fairness_by_task(tasks: dict[str, pd.DataFrame]) -> Iterator[list[str]]:
    shown = [methods.UNREPAIRED, methods.SWAP, methods.CELLS, methods.SCORE]
    yield ["Task", "Method", *(_COLUMNS[name][0] for name in _BRIEF[1:]), "Certificate"]
    for task, table in tasks.items():
        for name in table.index.intersection([method.name for method in shown]):
            figures = (_shown(table.loc[name], column) for column in [*_BRIEF[1:], "certificate"])
            yield [f"`{task}`", name, *figures]


def _losses(tasks: dict[str, pd.DataFrame]) -> Iterator[list[str]]:
    """Where a peer with as small a gap is more accurate than the best setting of either repair."""
    yield ["Task", "Ours", "Accuracy", "Gap", "Peer", "Accuracy", "Gap", "Points behind"]
    peers = [method.name for method in methods.METHODS[PARITY] if method.needs != "tvrepair"]
    for task, table in tasks.items():
        accuracy, gap = table["boosted accuracy"], table["boosted gap"]
        for ours in table.index.intersection([methods.SWAP.name, methods.SCORE.name]):
            rivals = accuracy[table.index.isin(peers) & (gap <= max(gap[ours], _FAIR_GAP))]
            if rivals.max() > accuracy[ours] + _LOSS:
                cells = [f"`{task}`"]
                for name in (ours, rivals.idxmax()):
                    cells += [name, f"{accuracy[name]:.1%}", f"{gap[name]:.3f}"]
                yield [*cells, f"{100 * (rivals.max() - accuracy[ours]):.1f}"]


def tables(results: pd.DataFrame) -> dict[str, str]:
    """Each table that these results can fill, by the name of its file."""
    made, tasks = {}, {}
    for (constraint, task), rows in means(results).groupby(level=[0, 1], sort=False):
        table = rows.droplevel([0, 1])
        if constraint == ODDS:
            made[f"quality-{task}-equalized-odds.md"] = _by_method(table, _FULL)
            continue
        tasks[task] = table
        made[f"quality-{task}.md"] = _by_method(table, _FULL)
    if tasks:
        made["quality-accuracy.md"] = markdown(_accuracy_by_task(tasks))
        made["quality-fairness.md"] = markdown(_fairness_by_task(tasks))
        made["quality-losses.md"] = markdown(_losses(tasks))
    return made
