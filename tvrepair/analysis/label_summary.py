"""Which labels a repair changed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tvrepair.display import Block, Displayed, percent, quantity
from tvrepair.fitted.labels.reading import Reading
from tvrepair.fitted.labels.repair import LabelTally
from tvrepair.repair.labels.goal import Goal

CAVEAT = (
    "Train on these labels without the sensitive columns, and measure accuracy on true ones. They "
    "aim at the goal and do not guarantee it, so measure the model that you train."
)


@dataclass(frozen=True)
class GroupLabels:
    """A group's `share` of the rows, its mean label `before` and `after` (for classes, its rate of
    the favourable one), and the shares of its labels that were `raised` and `lowered`."""

    name: str
    share: float
    before: float
    after: float
    raised: float
    lowered: float


@dataclass(frozen=True, eq=False)
class LabelSummary(Displayed):
    """What became of the labels of some `rows`: those `written`, or else a sample of the table.

    Attributes
    ----------
    goal, promise : in words, the aim and who is compared
    favourable : the favourable label, or None for a real-valued one
    changed : the share of the labels that were changed
    gap_before, gap_planned : on the fitted sample, the largest gap at the program's cut-offs of a
        model that learns the labels exactly
    estimated : whether the groups are known only as probabilities
    """

    rows: int
    written: bool
    goal: str
    promise: str
    favourable: object
    changed: float
    gap_before: float
    gap_planned: float
    groups: list[GroupLabels]
    estimated: bool

    def blocks(self) -> list[Block]:
        is_real = self.favourable is None
        heading = "Mean before" if is_real else f"{self.favourable} before"
        table = [["Group", "Share of rows", heading, "After", "Raised", "Lowered"]]
        for group in self.groups:
            means = map(quantity if is_real else percent, (group.before, group.after))
            moves = map(percent, (group.raised, group.lowered))
            table.append([group.name, percent(group.share), *means, *moves])
        return [
            f"Changed {percent(self.changed)} of the labels of {self.rows:,} "
            f"{'rows' if self.written else 'sampled rows'}, and no feature. The aim is "
            f"{self.goal}, between {self.promise}.",
            table,
            f"A model that learned the labels exactly would have a largest gap of about "
            f"{self.gap_before:.3f} before and {self.gap_planned:.3f} after. The groups' own "
            "labels need not end up alike, since a model sees only the features.",
            CAVEAT,
        ]


def summarize_labels(
    reading: Reading, goal: Goal, gaps: tuple[float, float], tally: LabelTally, written: bool
) -> LabelSummary:
    members = reading.parity().members(len(tally.sums))
    products, sums = members @ tally.products @ members.T, members @ tally.sums
    sizes, total = members @ tally.products.sum(axis=1), tally.products.sum()
    # Known groups overlap under across="each", and each one's mean is its own.
    means = np.linalg.pinv(np.diag(sizes) if reading.groups.columns else products) @ sums
    groups = [
        GroupLabels(title, float(size / total), *row[:2].tolist(), *row[2:].clip(0, 1).tolist())
        for title, size, row in zip(reading.titles, sizes, means, strict=True)
    ]
    return LabelSummary(
        tally.rows,
        written,
        str(goal),
        reading.parity().promise,
        reading.favourable,
        float(tally.sums[:, 2:].sum() / total),
        *gaps,
        groups,
        not reading.groups.columns,
    )
