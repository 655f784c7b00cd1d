"""What the repair of a score did to the fitted rows, and what it promises for new ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tvrepair.bounds.selection import lowest_selected
from tvrepair.display import Block, Displayed, percent, quantity
from tvrepair.errors import checked_share, listing, rows
from tvrepair.fitted.scores.repair import FittedScores
from tvrepair.histogram import Floats
from tvrepair.repair.scores import NEAR, Stratum

SELECTION_RATES = (0.05, 0.2, 0.5, 0.8)
_MOST_LINES = 30
_LIMITS = [
    "It reads each person's group at the decision. In the United States that is forbidden for "
    "employment tests and for credit.",
    "It covers cut-offs on the repaired score, and no rule that also reads something else.",
    "The bound for new rows needs the same source, and one row for each person. The scoring model "
    "must not have been trained on the fitted rows.",
]


@dataclass(frozen=True)
class ScoredGroup:
    """`untouched`, `raised` and `lowered` are shares of the group. `rates_before` and
    `rates_after` are its shares selected, at each of the summary's `selections`."""

    name: str
    rows: int
    mean_before: float
    mean_after: float
    untouched: float
    raised: float
    lowered: float
    rates_before: list[float]
    rates_after: list[float]


@dataclass(frozen=True)
class Selection:
    """The lowest group's rate over the highest's, when about this `rate` of all rows is selected.
    On new rows it is at least `new_rows`. With `given`, each is the least over its values."""

    rate: float
    ratio_before: float
    ratio_after: float
    new_rows: float


@dataclass(frozen=True)
class ScoreSummary(Displayed):
    """Gaps are the largest difference between two groups' selection rates, over all cut-offs.

    `gap_before` and `gap_after` are measured on the fitted rows. On new rows, with probability
    `confidence`, no cut-off has a gap above `bound`, which is `gap_after` plus `margin`. With
    weights that is `approximate`. Of `rho` and `ratio`, the one that was not asked for is None.
    `meets_goal` says if it holds on the fitted rows, to within one person in each group.
    """

    score: str
    select: str
    promise: str
    rho: float | None
    ratio: float | None
    meets_goal: bool
    rows: int
    missing: int
    untouched: float
    gap_before: float
    gap_after: float
    margin: float
    bound: float
    confidence: float
    approximate: bool
    groups: list[ScoredGroup]
    selections: list[Selection]
    notes: list[str]
    limits: list[str]

    def blocks(self) -> list[Block]:
        goal = f"a ratio of {self.ratio:g}" if self.ratio else f"a gap of at most {self.rho:g}"
        goal = goal if self.ratio or self.rho else "equal shares selected"
        groups = [["Group", "Rows", "Mean before", "after", "Raised", "Lowered", "Untouched"]]
        for g in self.groups[:_MOST_LINES]:
            means, shares = (g.mean_before, g.mean_after), (g.raised, g.lowered, g.untouched)
            groups.append([g.name, f"{g.rows:,}", *map(quantity, means), *map(percent, shares)])
        if len(self.groups) > _MOST_LINES:
            groups.append([f"({len(self.groups) - _MOST_LINES:,} more)", *[""] * 6])
        ratios = [["Selected", "Ratio before", "after", "On new rows, at least"]]
        for at in self.selections:
            figures = at.ratio_before, at.ratio_after, np.floor(at.new_rows * 1000) / 1000
            ratios.append([f"{at.rate:.0%}", *(f"{figure:.3f}" for figure in figures)])
        return [
            f"Repaired the score {self.score!r} in {rows(self.rows)}, for {goal}. "
            f"{self.select.capitalize()} scores are selected. Everyone keeps their place within "
            f"their group, and {percent(self.untouched)} of scores are untouched.",
            f"At any cut-off, the shares selected from {self.promise} now differ by at most "
            f"{self.gap_after:.3f}. Before, they differed by up to {self.gap_before:.3f}.",
            f"On new rows they differ by at most {'about ' if self.approximate else ''}"
            f"{np.ceil(self.bound * 1000) / 1000:.3f}, with {100 * self.confidence:g}% confidence.",
            groups,
            "The ratio is the lowest group's share selected over the highest group's.",
            ratios,
            *self.notes,
            "Limits:",
            *(f"- {limit}" for limit in self.limits),
        ]


def summarize_scores(fitted: FittedScores, confidence: float) -> ScoreSummary:
    risk = 1 - checked_share(confidence, "confidence")
    compared = [stratum for stratum in fitted.strata if len(stratum.groups) > 1]
    count = sum(len(stratum.groups) for stratum in compared)
    gaps, bounds, ratios = [], [], []
    for stratum in compared:
        # By the Dvoretzky-Kiefer-Wolfowitz inequality, no group's rate at any cut-off is further
        # than this from its population's. A cut-off on the outputs is one on its inputs too.
        sizes = np.array([group.size for group in stratum.quantiles])
        errors = np.sqrt(np.log(2 * count / risk) / (2 * sizes))[:, None]
        gaps.append([stratum.gap(stratum.inputs), stratum.gap(stratum.outputs)])
        bounds.append(min(gaps[-1][1] + np.sort(errors, axis=0)[-2:].sum(), 1))
        before, after = (_rates(stratum, scores) for scores in (stratum.inputs, stratum.outputs))
        least = (after - errors).clip(0).min(axis=0) / (after + errors).clip(0, 1).max(axis=0)
        ratios.append([*(side.min(axis=0) / side.max(axis=0) for side in (before, after)), least])
    gap_before, gap_after = np.max(gaps, axis=0).tolist()
    weights, means, rates = _by_group(fitted)
    counts = np.zeros(len(weights), int)
    for stratum in fitted.strata:
        counts[stratum.groups] += [group.rows for group in stratum.quantiles]
    within = f" with the same {listing(fitted.roles.given)}" if fitted.roles.given else ""
    miss = max(stratum.miss(fitted.rho, fitted.ratio or 1.0) for stratum in fitted.strata)
    return ScoreSummary(
        score=str(fitted.score.name),
        select="high" if fitted.sign > 0 else "low",
        promise=f"any two groups of {listing(fitted.roles.sensitive)}{within}",
        rho=None if fitted.ratio else fitted.rho,
        ratio=fitted.ratio,
        meets_goal=miss <= NEAR,
        rows=int(counts.sum()),
        missing=fitted.missing,
        untouched=float(np.average(means[:, 2], weights=weights)),
        gap_before=gap_before,
        gap_after=gap_after,
        margin=float(max(bounds)) - gap_after,
        bound=float(max(bounds)),
        confidence=confidence,
        approximate=any(group.size < group.rows - 1e-6 for s in compared for group in s.quantiles),
        groups=[
            ScoredGroup(title, n_rows, *line.tolist(), *selected.tolist())
            for title, n_rows, line, selected in zip(
                fitted.groups.titles, counts.tolist(), means, rates, strict=True
            )
        ],
        selections=[
            Selection(rate, *line)
            for rate, line in zip(SELECTION_RATES, np.min(ratios, axis=0).T.tolist(), strict=True)
        ],
        notes=_notes(fitted, miss),
        limits=list(_LIMITS),
    )


def _rates(stratum: Stratum, scores: Sequence[Floats]) -> Floats:
    """Array (groups, selection rates), at the cut-offs that come nearest to those rates."""
    values, ranks = np.unique(np.concatenate(scores), return_inverse=True)
    mass = np.bincount(ranks, np.concatenate([g.mass * g.weight for g in stratum.quantiles]))
    firsts = [lowest_selected(mass, rate) if len(mass) > 1 else 0 for rate in SELECTION_RATES]
    return np.array(list(stratum.rates(scores, values[firsts])))


def _by_group(fitted: FittedScores) -> tuple[Floats, Floats, Floats]:
    """Each group's weight, and its means and rates in the order of `ScoredGroup`."""
    weights = np.zeros(len(fitted.groups.names))
    means, rates = np.zeros((len(weights), 5)), np.zeros((len(weights), 2, len(SELECTION_RATES)))
    for stratum in fitted.strata:
        selected = np.stack([_rates(stratum, stratum.inputs), _rates(stratum, stratum.outputs)], 1)
        for place, (at, group) in enumerate(zip(stratum.groups, stratum.quantiles, strict=True)):
            old, new = fitted.sign * group.scores, fitted.sign * stratum.outputs[place]
            figures = np.array([old, new, new == old, new > old, new < old])
            weights[at] += group.weight
            means[at] += group.weight * (figures @ group.mass)
            rates[at] += group.weight * selected[place]
    return weights, means / weights[:, None], rates / weights[:, None, None]


def _notes(fitted: FittedScores, miss: float) -> list[str]:
    notes, roles = [], fitted.roles
    if miss > NEAR:
        notes.append(
            f"Equal scores stay equal, so at some cut-off a group's share is {miss:.3f} short of "
            "the goal, beyond one person in each group."
        )
    else:
        more = f" and a further {NEAR:.1%} of its people" if miss > 1e-9 else ""
        notes.append(f"The goal holds at every cut-off, to within one person in each group{more}.")
    if fitted.missing:
        notes.append(f"{rows(fitted.missing)} had no score, and stay without one.")
    if alone := sum(s.quantiles[0].rows for s in fitted.strata if len(s.groups) == 1):
        notes.append(
            f"{rows(alone)} share their given values with no other group, and stay as they are."
        )
    if roles.keep:
        notes.append(f"Kept as they are, outside the promise: {listing(roles.keep)}.")
    return notes
