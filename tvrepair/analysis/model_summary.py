"""One model before and after its labels were repaired: what parity cost, and who gains."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tvrepair.analysis.label_summary import AboutLabels
from tvrepair.bounds.selection import top_share
from tvrepair.display import Block, percent, quantity, rounded_up
from tvrepair.errors import checked_share
from tvrepair.fitted.labels.reading import Observed, Reading
from tvrepair.measure import models
from tvrepair.measure.models import Estimate, Predictions
from tvrepair.repair.aim import Aim

TITLES = {
    "accuracy": "Accuracy",
    "auc": "AUC",
    "precision": "Favourable among the selected",
    "r2": "R²",
    "error": "Mean absolute error",
    "gap": "Gap in selection rates",
    "ratio": "Impact ratio",
    "largest_gap": "Largest gap at any cut-off",
}
NOTICEABLE = 0.02  # a gap that is clearly this far above `rho`
_LARGE = 0.15  # one that is this far above it is worth a warning, even with too few rows to be sure
_GAINS = "Those who gain are selected only after the repair, and those who lose only before it."
_CURVE = np.linspace(0.02, 0.98, 49)


@dataclass(frozen=True)
class GroupChange:
    """A group's selection rate `before` and `after`, and the shares of it that only the repaired
    model selects (`gained`) and that only the other does (`lost`)."""

    name: str
    rows: int
    before: Estimate
    after: Estimate
    gained: float
    lost: float


@dataclass(frozen=True, eq=False)
class ModelSummary(AboutLabels):
    """The user's model trained on the true labels (`before`) and on the repaired ones (`after`).
    Both are measured on true labels.

    Attributes
    ----------
    held_out : whether the `rows` were held out, or else are training rows under cross-validation
    rho, ratio : the aim, as it was given
    selection : in words, who counts as selected
    cut_off : on held-out rows, the repaired model's score from which `selection_rate` are selected
    before, after : by name, `accuracy`, `auc` and `precision` (or `r2` and `error`); the `gap` and
        the `ratio` among the selected; and the `largest_gap` at any cut-off
    cost : after less before, for the figures of quality
    curve : the gap `before` and `after` at each `selection_rate`
    bound : on held-out rows, the most that the largest gap is on new rows, at `confidence`
    """

    model: str
    held_out: bool
    confidence: float
    rho: float
    ratio: float | None
    selection: str
    selection_rate: float | None
    cut_off: float | None
    before: dict[str, Estimate]
    after: dict[str, Estimate]
    cost: dict[str, Estimate]
    groups: list[GroupChange]
    curve: dict[str, list[float]]
    bound: float | None

    kind: ClassVar[str] = "model_evidence"
    _caveat = (
        "This is evidence about one model, and no bound for every model. The same score may mean a "
        "different risk in each group. The group was used to prepare the training labels, but is "
        "not used to score people."
    )

    @property
    def verdict(self) -> str:
        """What the repair bought and what it cost, in one sentence."""
        bought = "largest_gap" if self.ratio is None else "ratio"
        paid = "r2" if self.favourable is None else "accuracy" if self.ratio is None else "auc"
        moves = (
            f"from {shown(name, self.before[name].value)} to {shown(name, self.after[name].value)}"
            for name in (bought, paid)
        )
        return (
            f"With {percent(self.changed)} of its training labels changed, {self.model}'s "
            f"{TITLES[bought].lower()} goes {next(moves)}, and its "
            f"{TITLES[paid].replace('Accuracy', 'accuracy')} {next(moves)}."
        )

    @property
    def shortfall(self) -> str | None:
        """How the model misses the aim, if it does so by enough to matter."""
        ratio, gap = self.after["ratio"], self.after["largest_gap"]
        if self.ratio is not None:
            return f"its ratio is {ratio.value:.3f}" if ratio.value < self.ratio else None
        if gap.low > self.rho + NOTICEABLE:
            return f"its largest gap is {gap.value:.3f}"
        if gap.value > self.rho + _LARGE:
            return f"its largest gap is {gap.value:.3f}, between groups too small to be sure of it"
        return None

    @property
    def measured(self) -> str:
        where = "held-out rows" if self.held_out else "training rows, by cross-validation"
        return f"Measured on the true labels of {self.rows:,} {where}. {self.selection}"

    def blocks(self) -> list[Block]:
        level = f"{100 * self.confidence:g}%"
        figures = [["", "Before", "After", f"{level} interval", "Change"]]
        for name, after in self.after.items():
            before = self.before[name].value
            high = rounded_up(after.high) if name == "largest_gap" else shown(name, after.high)
            numbers = shown(name, before), shown(name, after.value)
            interval = f"{shown(name, after.low)} to {high}"
            figures.append([TITLES[name], *numbers, interval, _change(name, before, after.value)])
        groups = [["Group", "Rows", "Selected before", "After", "Gain", "Lose"]]
        for group in self.groups:
            shares = group.before.value, group.after.value, group.gained, group.lost
            groups.append([group.name, f"{group.rows:,}", *map(percent, shares)])
        aim = f"The aim is {self.goal}, between {self.promise}."
        blocks: list[Block] = [self.verdict, aim, self.measured, figures, groups, _GAINS]
        if self.bound == 1:
            smallest = min(self.groups, key=lambda group: group.rows).name
            blocks.append(f"There are too few rows, as of the group {smallest}, to bound the gap.")
        elif self.bound is not None:
            blocks.append(
                f"On new rows from the same source, this model's gap is at most "
                f"{rounded_up(self.bound)} at every cut-off, with {level} confidence. That holds "
                "if these rows played no part in training or choosing it."
            )
        return [*blocks, *self.limits]


def shown(name: str, value: float) -> str:
    """One of the figures, as text."""
    if value != value:
        return "undefined"
    if name in ("accuracy", "precision"):
        return percent(min(max(value, 0), 1))
    return quantity(value) if name == "error" else f"{value:.3f}"


def _change(name: str, before: float, after: float) -> str:
    """The difference of two figures as they are shown."""
    change = round(after, 3) - round(before, 3)
    if change != change:
        return ""
    if name in ("accuracy", "precision"):
        return f"{100 * change:+.1f} points"
    return f"{after - before:+.4g}" if name == "error" else f"{change:+.3f}"


def summarize_models(
    reading: Reading,
    rows: Observed,
    pair: tuple[Predictions, Predictions],
    *,
    model: str,
    aim: Aim,
    changed: float,
    held_out: bool,
    weighted: bool,
    selection_rate: float | None,
    confidence: float,
) -> ModelSummary:
    """`pair` has the predictions before and after."""
    checked_share(confidence, "confidence")
    is_real, people = reading.positive is None, rows.whole.people
    rate = selection_rate or aim.selection_rate or (0.5 if is_real else None)
    if rate is None:
        chosen = [(each.labels == reading.positive).astype(np.float64) for each in pair]
    else:
        chosen = [top_share(each.scores, rows.weights, rate) for each in pair]
    qualities = [models.quality(rows, *each, is_real) for each in zip(pair, chosen, strict=True)]
    before, after = (
        {name: models.estimate(figure, people, confidence) for name, figure in quality.items()}
        | models.fairness(rows.compared, each.scores, selected, confidence)
        for each, selected, quality in zip(pair, chosen, qualities, strict=True)
    )
    cost = {}
    for name, (value, pulls) in qualities[0].items():
        difference = qualities[1][name][0] - value, qualities[1][name][1] - pulls
        cost[name] = models.estimate(difference, people, confidence)
    curve, (first, second) = {"selection_rate": _CURVE.tolist()}, rows.compared.pairs
    for name, each in zip(("before", "after"), pair, strict=True):
        rates = models.rates_at(rows, each.scores, _CURVE)
        curve[name] = (rates[first] - rates[second]).max(axis=0).tolist()
    cut_off = float(pair[1].scores[chosen[1] > 0].min()) if held_out and rate else None
    return ModelSummary(
        **reading.subject,
        model=model,
        weighted=weighted,
        held_out=held_out,
        rows=len(people),
        confidence=confidence,
        goal=str(aim),
        rho=aim.rho,
        ratio=aim.ratio,
        selection=_selection(reading, rate, cut_off),
        cut_off=cut_off,
        selection_rate=rate,
        before=before,
        after=after,
        cost=cost,
        groups=_group_changes(reading, rows, chosen, confidence),
        curve=curve,
        changed=changed,
        bound=after["largest_gap"].high if held_out else None,
    )


def _selection(reading: Reading, rate: float | None, cut_off: float | None) -> str:
    label = f"the label {reading.favourable!r}"
    if rate is None:
        return f"Selected are those whom the model predicts to have {label}."
    cut = "" if cut_off is None else f" (after the repair, from a score of {cut_off:.4g} up)"
    if reading.positive is None:
        return f"Selected are the {100 * rate:g}% with the highest predictions{cut}."
    return (
        f"Selected are the {100 * rate:g}% whom the model rates likeliest to have {label}{cut}. "
        "Accuracy is that of the model's own predicted labels."
    )


def _group_changes(
    reading: Reading, rows: Observed, chosen: list[np.ndarray], confidence: float
) -> list[GroupChange]:
    whole, risk = rows.whole, (1 - confidence) / 2
    rates = [np.transpose(models.group_rates(whole, each, risk)).tolist() for each in chosen]
    moves = [
        (whole.shares @ (sign * (chosen[1] - chosen[0])).clip(0)).clip(0, 1) for sign in (1, -1)
    ]
    sizes = np.diff(whole.shares.indptr) if rows.groups.ndim == 1 else rows.groups.sum(axis=0)
    return [
        GroupChange(
            reading.titles[group],
            round(sizes[at]),
            Estimate(*rates[0][at]),
            Estimate(*rates[1][at]),
            float(moves[0][at]),
            float(moves[1][at]),
        )
        for at, group in enumerate(whole.groups)
    ]
