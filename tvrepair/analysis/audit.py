"""How far any table, and any model's decisions on it, set the groups apart."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import count
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np

from tvrepair.analysis.adversary import adversary_auc, column_gaps
from tvrepair.analysis.decisions import Decisions, judge
from tvrepair.discretize.fit import fit_cells, sample_for_cells
from tvrepair.discretize.tally import Tally
from tvrepair.display import Block, Displayed
from tvrepair.errors import InputError, listing
from tvrepair.fitted.repair import checked_options
from tvrepair.repair.parity import Parity
from tvrepair.seeds import seed_of
from tvrepair.table.adapter import as_table, as_values
from tvrepair.table.batches import Source, is_in_parts
from tvrepair.table.roles import resolve
from tvrepair.table.values import as_series

_OPTIONS = (
    "constraint",
    "given",
    "groups",
    "pos_label",
    "columns",
    "categorical",
    "discretizer",
    "weight_kind",
)
_SHOWN_COLUMNS = 8


@dataclass(frozen=True)
class GroupAudit:
    """`label_rates` has the share of each class, or the mean of a real target under "mean"."""

    name: str
    rows: int
    share: float
    label_rates: dict[Any, float]


@dataclass(frozen=True)
class Audit(Displayed):
    """`tv` is the largest on `cells` cells or on any one column. Sampling alone gives up to about
    `noise`, and detail inside the cells can hide more, which the adversary looks for. `columns`
    lists each column's own TV, largest first. `decisions` is there if a model or predictions were
    given."""

    promise: str
    groups: list[GroupAudit]
    tv: float
    noise: float
    cells: int
    adversary_auc: float | None
    columns: list[tuple[Any, float]]
    identifiers: list[Any]
    decisions: Decisions | None

    def blocks(self) -> list[Block]:
        labels = list(self.groups[0].label_rates)
        labels = labels[-1:] if len(labels) == 2 else labels[:6]
        grid = [
            [
                "Group",
                "Rows",
                "Share",
                *("Mean label" if y == "mean" else f"Label {y}" for y in labels),
            ]
        ]
        for group in self.groups:
            rates = (f"{group.label_rates[label]:.3f}" for label in labels)
            grid.append([group.name, f"{group.rows:,}", f"{group.share:.1%}", *rates])
        if self.decisions and self.decisions.rates:
            for row, cell in zip(
                grid, ["Accepted", *(f"{r:.3f}" for r in self.decisions.rates)], strict=True
            ):
                row.append(cell)
        blocks: list[Block] = [
            grid,
            f"Total variation (TV) between {self.promise}: {self.tv:.4f}, on {self.cells:,} "
            f"cells or any one column. Sampling alone would give about {self.noise:.3f}.",
        ]
        if self.adversary_auc is not None:
            blocks.append(
                f"A model trained to guess the group has an AUC of {self.adversary_auc:.3f} "
                "(0.5 is chance, 1 is certain)."
            )
        if self.identifiers:
            blocks.append(f"Not examined, since it identifies rows: {listing(self.identifiers)}.")
        if self.columns:
            shown = ([str(name), f"{tv:.3f}"] for name, tv in self.columns[:_SHOWN_COLUMNS])
            blocks.append([["Gives the group away most", "TV"], *shown])
        if found := self.decisions:
            figures = {
                "Accuracy": found.accuracy,
                "Parity gap": found.parity_gap,
                "Four-fifths ratio": found.four_fifths_ratio,
                "Equalized-odds gap": found.equalized_odds_gap,
                "Equal-opportunity gap": found.equal_opportunity_gap,
            }
            shown = (
                [title, f"{value:.4f}"] for title, value in figures.items() if value is not None
            )
            blocks.append([["The decisions", ""], *shown])
        return blocks


def audit(
    X: Any,
    y: Any = None,
    *,
    sensitive: Any,
    model: Any = None,
    predictions: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    **options: Any,
) -> Audit:
    """Measure group sizes, label rates, TV, an adversary and the columns that give the group away.

    Parameters
    ----------
    sensitive : column, list of columns, or each row's values
        Pass the values themselves for a repaired table, which no longer has the column.
    model : fitted classifier or function, optional
    predictions : array or column name, optional
        With either, the audit adds accuracy, the parity gap, the four-fifths ratio and the
        equalized-odds gap.
    **options
        `constraint`, `given`, `groups`, `pos_label`, `columns`, `categorical`, `discretizer` and
        `weight_kind`, as for `TVRepair`.
    """
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise InputError(f"`audit` does not take {listing(unknown)}; it takes {listing(_OPTIONS)}.")
    if model is not None and predictions is not None:
        raise InputError("Pass `model` or `predictions`, not both.")
    if not is_in_parts(X) and _holds_values(sensitive, X):
        X, sensitive = _with_groups(X, sensitive)
    source = Source(X, y, sample_weight)
    if isinstance(predictions, str):
        source.side_columns += resolve("predictions", predictions, source.names)
    checked = checked_options(source, sensitive=sensitive, **options)
    source = source.matched(checked.roles, checked.groups)
    rows = sample_for_cells(source, checked)
    sample = rows.merged()
    cells, tally = fit_cells(source, sample, checked)
    parity = Parity(checked.constraint, checked.positive(sample.labels), cells.strata)

    mass, rates = tally.cell_counts.sum(axis=1), {}
    if sample.labels is not None and sample.labels.classes is not None:
        rates = dict(zip(sample.labels.classes, tally.counts.sum(axis=1).T / mass, strict=True))
    elif tally.moments is not None:
        rates = {"mean": tally.moments[..., 0].sum(axis=1) / mass}
    groups = [
        GroupAudit(
            title,
            int(tally.rows[g].sum()),
            float(mass[g] / mass.sum()),
            {label: float(own[g]) for label, own in rates.items()},
        )
        for g, title in enumerate(sample.groups.titles)
    ]
    judged = model is not None or predictions is not None
    columns = column_gaps(source, sample, cells, parity)
    # Cells can hide what one column shows plainly, and the table's TV is at least that of either.
    alone = columns[0][1] if columns else 0.0
    return Audit(
        promise=parity.promise,
        groups=groups,
        tv=max(parity.gaps(tally.counts).worst, alone),
        noise=_noise(tally, parity),
        cells=len(cells),
        adversary_auc=adversary_auc(rows, parity, cells.given, seed_of(random_state) or 0),
        columns=columns,
        identifiers=cells.hidden,
        decisions=judge(source, sample, cells, checked, model, predictions) if judged else None,
    )


def _noise(tally: Tally, parity: Parity) -> float:
    """The TV of the same numbers of rows with their groups dealt at random, over a few deals."""
    random, counts = (
        np.random.default_rng(0),
        tally.counts if parity.needs_labels else tally.cell_counts,
    )
    counts = counts * (tally.sizes / tally.cell_counts.sum(axis=1)).reshape(
        -1, *[1] * (counts.ndim - 1)
    )
    pooled = counts.sum(axis=0)
    expected = counts.sum(axis=1, keepdims=True) * pooled / pooled.sum(axis=0).clip(1e-300)
    return float(np.mean([parity.gaps(random.poisson(expected)).worst for _ in range(3)]))


def _holds_values(sensitive: Any, X: Any) -> bool:
    if isinstance(sensitive, str | Integral) or not hasattr(sensitive, "__len__"):
        return False
    table = as_table(X)
    names_columns = isinstance(sensitive, list | tuple) and len(sensitive) <= len(table.names)
    return len(sensitive) == table.n_rows and not names_columns


def _with_groups(X: Any, values: Any) -> tuple[Any, list[Any]]:
    """The table with the groups' values as further columns, and those columns' names."""
    table = as_table(X)
    if np.ndim(values) == 2:
        extra = as_table(values)
        columns = [extra.read(name) for name in extra.names]
        titles = extra.names if extra.named else [f"group {name}" for name in extra.names]
    else:
        columns = [as_values(values, "sensitive", table.n_rows)]
        # A named series replaces the column that it was taken or derived from.
        unused = (name for n in count() if (name := "group" + "_" * n) not in table.names)
        titles = [getattr(values, "name", None) or next(unused)]
    if not table.named:
        joined = np.column_stack([table.native, *(as_series(own).to_numpy() for own in columns)])
        return joined, list(range(len(table.names), joined.shape[1]))
    frame = nw.from_native(table.native)
    added = [
        nw.new_series(title, as_series(own).tolist(), backend=frame.implementation)
        for title, own in zip(titles, columns, strict=True)
    ]
    return nw.maybe_reset_index(frame).with_columns(*added).to_native(), titles
