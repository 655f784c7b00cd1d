"""What a swap promises for one table and what it does not, in plain words."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tvrepair.bounds.swap import swap_margins
from tvrepair.display import Block, Displayed, percent
from tvrepair.errors import listing, rows
from tvrepair.fitted.swap.repair import FittedSwap
from tvrepair.histogram import Floats

_LIMITS = [
    "Labels stay with people. A model that memorizes them shows the labels' own gap on the very "
    "rows that it was trained on; on any other swapped table it is covered.",
    "A model trained on the output has no promise on rows that were not swapped.",
    "A part of the output picked by label, date or any other trait of the people has no promise, "
    "unless `given` names that trait.",
    "The records are real. This is not anonymization.",
    "If no label, kept column or index stays with the people, only the order of the rows has "
    "changed.",
]
_WIDE_MARGIN = 0.1


@dataclass(frozen=True)
class SwappedGroup:
    """`moved` is the expected share of the group's people whose record goes to another group.
    `bound` is that of the gap to any group of at least its size, and None if chance cannot add
    to any such gap."""

    name: str
    rows: int
    share: float
    moved: float
    bound: float | None


@dataclass(frozen=True)
class SwapSummary(Displayed):
    """For any one model chosen without sight of the deal, with probability `confidence`, no two
    groups' acceptance rates are more than `bound` apart. That is `rho` plus `margin`, and at most
    1. With survey weights it is `approximate`. `limits` say what a swap does not give."""

    promise: str
    rho: float
    margin: float
    bound: float
    confidence: float
    approximate: bool
    moved: float
    groups: list[SwappedGroup]
    notes: list[str]
    limits: list[str]

    def blocks(self) -> list[Block]:
        about = "about " if self.approximate else ""
        table = [["Group", "Rows", "Share", "Moved", "Gap to any larger group"]]
        for group in self.groups:
            bound = "" if group.bound is None else f"at most {about}{_rounded_up(group.bound)}"
            shares = percent(group.share), percent(group.moved)
            table.append([group.name, f"{group.rows:,}", *shares, bound])
        return [
            f"Swapped records among {rows(sum(group.rows for group in self.groups))}, at rho = "
            f"{self.rho:g}. The output has exactly the input's records.",
            f"For any model chosen without sight of the deal, expected acceptance rates differ by "
            f"at most {about}{self.rho:g} between {self.promise}. With {100 * self.confidence:g}% "
            f"confidence, one such model's gap on these rows is at most {about}"
            f"{_rounded_up(self.bound)}{', which rules nothing out' if self.bound == 1 else ''}.",
            f"About {percent(self.moved)} of people give up their record, and get an equal or a "
            "similar one.",
            table,
            *self.notes,
            "What a swap does not give:",
            *(f"- {limit}" for limit in self.limits),
        ]


def _rounded_up(bound: float) -> str:
    return f"{np.ceil(round(bound * 1e4, 6)) / 1e4:.4f}"


def summarize_swap(fitted: FittedSwap, confidence: float) -> SwapSummary:
    sizes, roles = fitted.sizes, fitted.roles
    margins = swap_margins(sizes.rows, sizes.sitting, confidence) * np.sqrt(sizes.design_effect)
    playing = sizes.rows - sizes.sitting
    moving = (playing * (1 - playing / playing.sum(axis=1, keepdims=True).clip(1))).sum(axis=0)
    counts = sizes.rows.sum(axis=0)
    bounds = np.minimum(fitted.rho + margins.max(axis=0), 1)
    within = f" with the same {listing(roles.given)}" if roles.given else ""
    return SwapSummary(
        promise=f"any two groups of {listing(roles.sensitive)}{within}",
        rho=fitted.rho,
        margin=float(margins.max()),
        bound=float(bounds.max()),
        confidence=confidence,
        approximate=fitted.records.weight is not None,
        moved=float(moving.sum() / counts.sum()),
        groups=[
            SwappedGroup(
                name=sizes.titles[group],
                rows=int(counts[group]),
                share=float(counts[group] / counts.sum()),
                moved=float(moving[group] / counts[group]),
                bound=float(bounds[group]) if margins[:, group].any() else None,
            )
            for group in np.flatnonzero(counts)
        ],
        notes=_notes(fitted, margins),
        limits=list(_LIMITS),
    )


def _notes(fitted: FittedSwap, margins: Floats) -> list[str]:
    sizes, roles, records, notes = fitted.sizes, fitted.roles, fitted.records, []
    if fitted.score is None and not roles.keep:
        notes.append(
            "There is no label or kept column, so unless the rows' index or order says who each "
            "person is, the output is only the input's records in another order. To tie them to "
            "people, pass `y`, or name an id or the sensitive column in `keep`."
        )
    if margins.max() > _WIDE_MARGIN:
        stratum, group = np.unravel_index(margins.argmax(), margins.shape)
        where = " for one value of `given`" if roles.given else ""
        notes.append(
            f"The margin is wide because the group {sizes.titles[group]!r} has only "
            f"{rows(sizes.rows[stratum, group])}{where}. `groups` can pool small ones."
        )
    if roles.given:
        notes.append(
            f"Records change hands only among rows with the same {listing(roles.given)}, so the "
            "groups may still differ overall."
            + (f" No other group shares the values of {rows(sizes.alone)}." if sizes.alone else "")
        )
    if fitted.rho and np.array_equal(sizes.sitting, sizes.rows):
        notes.append("The groups' records were already within `rho`, so none changed hands.")
    if records.weight is not None:
        notes.append(
            f"The weight {records.weight!r} travels with its record, so weighted totals are "
            "unchanged. Weighted rates are ratios, which makes the promise approximate."
        )
    if fitted.score is not None:
        notes.append(
            "A score for the label guides the match, so people keep their rank in their group."
        )
    if missing := fitted.groups.missing_rows:
        notes.append(f"The fitted table's {rows(missing)} with a missing group count as a group.")
    if records.hidden:
        notes.append(f"Hidden, since they identify rows: {listing(records.hidden)}.")
    if roles.keep:
        notes.append(f"Kept with each person, outside the promise: {listing(roles.keep)}.")
    return notes
