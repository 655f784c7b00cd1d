"""An audit's one verdict, which its text, JSON, report and exit status all give."""

import math
from dataclasses import dataclass

from tvrepair.analysis.decisions import GAPS, Decisions, Terms
from tvrepair.analysis.impact import is_below
from tvrepair.errors import InputError, listing


@dataclass(frozen=True)
class Check:
    """One figure against its limit. A figure that is undefined has no `value`, and never passes."""

    name: str
    value: float | None
    limit: float
    passed: bool
    sentence: str


@dataclass(frozen=True)
class Verdict:
    """Whether the audit passed its checks: of the least impact `ratio`, and of the `gap`.

    If no limit was `asked` for, the ratio is held to four fifths and the command exits with 0.
    `passed` is then None if it depends on which end of the scores is selected, which nothing says.
    """

    passed: bool | None
    sentence: str
    asked: bool
    ratio: Check | None
    gap: Check | None

    @classmethod
    def of(cls, ratio: Check | None, gap: Check | None, asked: bool) -> "Verdict":
        checks = [check for check in (ratio, gap) if check]
        passed = all(check.passed for check in checks)
        sentence = " ".join(["Passes." if passed else "Fails.", *(c.sentence for c in checks)])
        return cls(passed, sentence, asked, ratio, gap)


def _beside(value: float, limit: float) -> str:
    """The value with enough decimals to tell it from the limit."""
    digits = next((n for n in range(3, 12) if round(value, n) != round(limit, n)), 3)
    return f"{value:.{digits}f}"


def ratio_check(selections: list[Decisions], limit: float) -> Check:
    """The least ratio of every table of every selection."""
    if not selections or not selections[0].impacts:
        raise InputError(
            "`fail_ratio_below` needs decisions or scores as `predictions`, with a favourable "
            "outcome, which `pos_label` names."
        )
    tables, name = [table for found in selections for table in found.impacts], "impact ratio"
    if unknown := [table for table in tables if table.least_ratio is None]:
        compared = [group for group in unknown[0].groups if group.compared]
        cause = "nobody in the group to compare with is selected"
        if blank := [group.name for group in compared if group.rate is None]:
            cause = f"{listing(blank)} has no prediction"
        elif len(compared) < 2:
            cause = "there are not two groups to compare"
        elif not any(group.rate for group in compared):
            cause = "nobody is selected"
        sentence = f"The impact ratio by {unknown[0].title} is undefined: {cause}."
        return Check(name, None, limit, False, sentence)
    least = min(table.least_ratio or 0.0 for table in tables)
    figure = f"The least impact ratio, {_beside(least, limit)},"
    if selections[0].all_periods:
        periods = [p for found in selections for p in [*found.periods, found.all_periods] if p]
        alarms = list(dict.fromkeys(p.name for p in periods if p.alarm))
        sentence = f"Allowing for chance, no period's impact ratio is below {limit:g}."
        if alarms:
            how = " or undefined" if any(p.alarm and p.ratio is None for p in periods) else ""
            sentence = (
                f"Beyond chance, the impact ratio is below {limit:g}{how} in {listing(alarms)}."
            )
        if few := list(dict.fromkeys(p.name for p in periods if p.ratio is None and not p.alarm)):
            sentence += f" There are too few rows for a ratio in {listing(few)}."
        sentence += f" Over all periods, the least is {_beside(least, limit)}."
        return Check(name, least, limit, not alarms, sentence)
    if not is_below(least, limit):
        return Check(name, least, limit, True, f"{figure} is not below {limit:g}.")
    below = dict.fromkeys(group.name for table in tables for group in table.groups if group.below)
    ties = any(table.least_ratio != table.greatest_ratio for table in tables)
    how = " if equal scores are chosen in the worst way" if ties else ""
    sentence = f"{figure} is below {limit:g}{how}. Below that limit: {listing(below)}."
    return Check(name, least, limit, False, sentence)


def gap_check(selections: list[Decisions], terms: Terms, limit: float) -> Check:
    """The largest gap of every selection, among the rows that the constraint compares."""
    field = GAPS[terms.constraint]
    name, gaps = field.replace("_", " "), [getattr(found, field) for found in selections]
    if (field in selections[0].undefined and None in gaps) or None in gaps[1:]:
        sentence = (
            f"The {name} is undefined: some group has no rows that it could compare. Add rows, or "
            "leave small groups out with `min_share`."
        )
        return Check(name, None, limit, False, sentence)
    if None in gaps:
        raise InputError(
            f"`fail_above` needs the {name}. Name the favourable label with `pos_label`."
        )
    if not selections[0].all_periods:
        return _at_most(name, max(gaps), limit)
    periods = [p for found in selections for p in [*found.periods, found.all_periods] if p]
    alarms = dict.fromkeys(p.name for p in periods if (p.least_gap or 0) > limit)
    sentence = f"Allowing for chance, no period's {name} is above {limit:g}."
    if alarms:
        sentence = f"Beyond chance, the {name} is above {limit:g} in {listing(alarms)}."
    if few := dict.fromkeys(p.name for p in periods if p.gap is None):
        sentence += f" It is undefined in {listing(few)}."
    blind = any(p.gap is None and p.alarm for p in periods)
    return Check(name, max(gaps), limit, not (alarms or blind), sentence)


def table_check(
    limit: float, tv: float, adversary_auc: float | None, uncompared: list[str]
) -> Check:
    """The TV of the columns. They can give the group away together where no cell shows it. A ROC
    curve is never more than the TV above the diagonal, so an AUC is at most 1 - (1 - TV)^2 / 2."""
    if uncompared:
        sentence = f"The TV is undefined for {listing(uncompared)}, with no rows to compare."
        return Check("TV", None, limit, False, sentence)
    implied = 1 - math.sqrt(2 * (1 - (adversary_auc or 0.5)))
    name = "TV that the adversary's AUC implies" if implied > tv else "TV"
    return _at_most(name, max(implied, tv), limit)


def _at_most(name: str, value: float, limit: float) -> Check:
    passed = value <= limit + 1e-12
    sentence = f"The {name}, {_beside(value, limit)}, is {'not ' * passed}above {limit:g}."
    return Check(name, value, limit, passed, sentence)
