"""What a swap promises for one table and what it does not, in plain words."""

from dataclasses import dataclass

import numpy as np

from tvrepair.bounds.swap import swap_margins
from tvrepair.display import Block, Displayed, percent, rounded_up
from tvrepair.errors import listing, rows
from tvrepair.fitted.swap.beside import ORDER
from tvrepair.fitted.swap.records import Records
from tvrepair.fitted.swap.repair import FittedSwap
from tvrepair.histogram import Floats

_LIMITS = [
    "A model trained on the output has no promise on rows that were not swapped. If it will score "
    "such rows, repair the labels instead.",
    "Labels stay with people, so a model that memorizes them shows their gap on the very rows that "
    "it was trained on.",
    "A part of the output that is picked by label, date or any other trait of the people has no "
    "promise, unless the swap was made within each value of that trait, with `given`.",
    "The records are real, so this is not anonymization. Two releases of one table, side by side, "
    "can give the group away.",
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
    """For any one model that was built before the swap, with probability `confidence`, no two
    groups' acceptance rates are more than `bound` apart. That is `rho` plus `margin`, and at most
    1. With survey weights it is `approximate`.

    `records` says what the output holds, and `limits` what a swap does not give. `giveaways` names
    what stays with the people and tells of their group, each with the gap that a simple model
    reaches on it alone. It is None for a file that was saved before those were measured.
    """

    promise: str
    rho: float
    margin: float
    bound: float
    confidence: float
    approximate: bool
    moved: float
    groups: list[SwappedGroup]
    records: str
    giveaways: dict[str, float] | None
    notes: list[str]
    limits: list[str]

    def blocks(self) -> list[Block]:
        about = "about " if self.approximate else ""
        table = [["Group", "Rows", "Share", "Moved", "Gap to any larger group"]]
        for group in self.groups:
            bound = "" if group.bound is None else f"at most {about}{rounded_up(group.bound, 4)}"
            shares = percent(group.share), percent(group.moved)
            table.append([group.name, f"{group.rows:,}", *shares, bound])
        return [
            f"Swapped records among {rows(sum(group.rows for group in self.groups))}, at rho = "
            f"{self.rho:g}. {self.records}",
            f"Take any model that was built before the swap. With {100 * self.confidence:g}% "
            f"confidence, its acceptance rates on these rows differ by at most {about}"
            f"{rounded_up(self.bound, 4)} between {self.promise}"
            f"{', which rules nothing out' if self.bound == 1 else ''}. That is rho, and a margin "
            "for the luck of the deal.",
            f"About {percent(self.moved)} of people get another person's record.",
            table,
            *self.notes,
            "What a swap does not give:",
            *(f"- {limit}" for limit in self.limits),
        ]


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
        records=_written(fitted.records),
        giveaways=sizes.giveaways,
        notes=_notes(fitted, margins),
        limits=list(_LIMITS),
    )


def _written(records: Records) -> str:
    changed = [f"the hidden {listing(records.hidden)}"] if records.hidden else []
    changed += [f"the weight {records.weight!r}"] if records.weight is not None else []
    apart = f", apart from {' and '.join(changed)}" if changed else ""
    return f"Each of the input's records is written once, unchanged{apart}."


def giveaway_in_words(title: str, gap: float) -> str:
    remedy = "Leave it out before you share the output."
    if title == ORDER:
        remedy = "Share the output only in a random order, as --shuffle writes it."
    return (
        f"{title[0].upper()}{title[1:]} gives the group away: a model that reads nothing else can "
        f"have a gap of about {gap:.2f}. {remedy}"
    )


def _notes(fitted: FittedSwap, margins: Floats) -> list[str]:
    sizes, roles, records = fitted.sizes, fitted.roles, fitted.records
    notes = [giveaway_in_words(*found) for found in (sizes.giveaways or {}).items()]
    if fitted.score is None and not roles.keep:
        notes.append(
            "There is no label or kept column, so unless the rows' index or order says who each "
            "person is, the output is only the input's records in another order. To tie them to "
            "people, pass `y`, or name an id in `keep`."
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
        scaled = "Fit again to have it scaled, since each group's weighted total changes."
        if fitted.revision > 1:
            scaled = (
                "It is then scaled so that each group keeps its total, which puts it outside the "
                "promise: use it as a weight, never as a feature."
            )
        notes.append(
            f"The weight {records.weight!r} travels with its record. {scaled} Other weighted "
            "figures drift, and `compare` measures how far. Weights make the promise approximate."
        )
    if fitted.score is not None:
        notes.append(
            "The match tries to keep each person's rank in their group, by a score for the label."
        )
    if missing := fitted.groups.missing_rows:
        notes.append(f"The fitted table's {rows(missing)} with a missing group count as a group.")
    if records.hidden:
        notes.append(f"Hidden, since they identify rows: {listing(records.hidden)}.")
    if roles.keep:
        notes.append(f"Kept with each person, outside the promise: {listing(roles.keep)}.")
    return notes
