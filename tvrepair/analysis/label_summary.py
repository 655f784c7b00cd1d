"""Which labels a repair changed."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tvrepair.display import Block, Displayed, percent, quantity
from tvrepair.fitted.labels.reading import Reading
from tvrepair.fitted.labels.repair import LabelTally
from tvrepair.repair.aim import Aim

_ESTIMATED = (
    "The groups' rates are least-squares estimates. They are right if the probabilities are "
    "calibrated, and tell nothing of a score beyond what the true group does."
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
class AboutLabels(Displayed):
    """What every result of a label repair says of its table.

    Attributes
    ----------
    sensitive, columns, label : the names of the sensitive columns, the features and the label
    favourable : the favourable label, or None for a real-valued one
    goal, promise : in words, the aim and who is compared
    estimated : whether the groups are known only as probabilities
    guessed : whether the favourable label is just the last of two, for want of `pos_label`
    changed : the share of the training labels that were changed
    """

    sensitive: list[str]
    columns: list[str]
    label: str | None
    favourable: object
    goal: str
    promise: str
    estimated: bool
    guessed: bool
    changed: float
    rows: int
    weighted: bool

    _caveat: ClassVar[str]

    @property
    def limits(self) -> list[str]:
        guess = (
            f"The label {self.favourable!r} was taken as the favourable one. The gaps do not "
            "depend on that, but who gains and any ratio do. Set `pos_label` to be sure."
        )
        return [guess] * self.guessed + [_ESTIMATED] * self.estimated + [self._caveat]


@dataclass(frozen=True, eq=False)
class LabelSummary(AboutLabels):
    """What became of the labels of some `rows`: those `written`, or else a sample of the table.

    `gap_before` and `gap_planned` are the largest gaps, at the program's cut-offs and on the fitted
    sample, of a typical flexible model.
    """

    written: bool
    gap_before: float
    gap_planned: float
    groups: list[GroupLabels]

    kind: ClassVar[str] = "label_evidence"
    _caveat = (
        "Train on these labels without the sensitive columns, and measure accuracy on true ones. "
        "They guarantee nothing by themselves, so measure the model that you train."
    )

    @property
    def verdict(self) -> str:
        return (
            f"Changed {percent(self.changed)} of the labels of {self.rows:,} "
            f"{'rows' if self.written else 'sampled rows'}, and no feature. The aim is "
            f"{self.goal}, between {self.promise}."
        )

    def blocks(self) -> list[Block]:
        is_real = self.favourable is None
        heading = "Mean before" if is_real else f"Label {self.favourable!r} before"
        table = [["Group", "Share of rows", heading, "After", "Raised", "Lowered"]]
        for group in self.groups:
            means = map(quantity if is_real else percent, (group.before, group.after))
            moves = map(percent, (group.raised, group.lowered))
            table.append([group.name, percent(group.share), *means, *moves])
        return [
            self.verdict,
            table,
            f"By the plan, a typical flexible model has a largest gap of about "
            f"{self.gap_before:.3f} before and {self.gap_planned:.3f} after. The groups' own "
            "labels need not end up alike, since a model sees only the features.",
            *self.limits,
        ]


def summarize_labels(
    reading: Reading,
    aim: Aim,
    gaps: tuple[float, float],
    weighted: bool,
    tally: LabelTally,
    written: bool,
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
        **reading.subject,
        goal=str(aim),
        changed=float(tally.sums[:, 2:].sum() / total),
        rows=tally.rows,
        weighted=weighted,
        written=written,
        gap_before=gaps[0],
        gap_planned=gaps[1],
        groups=groups,
    )
