"""An audit's one verdict, which its text, JSON, report and exit status all give."""

import math
from dataclasses import dataclass, replace
from typing import Any

from tvrepair.analysis.decisions import GAPS, Decisions
from tvrepair.analysis.impact import ImpactTable, is_below
from tvrepair.errors import InputError, listing
from tvrepair.measure.audit.terms import Terms

_NEEDS_DECISIONS = (
    "`fail_ratio_below` needs decisions or scores as `predictions`, with a favourable outcome, "
    "which `pos_label` names."
)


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

    def either_way(self, turned: "Verdict | None") -> "Verdict":
        """This verdict, if selecting the other end of the scores gives the same."""
        if turned and turned.passed == self.passed:
            return self
        sentence = (
            "The verdict depends on which end of the scores is selected, and no label shows that. "
            "Pass select='high', or select='low' for a risk or a rank."
        )
        if self.asked:
            raise InputError(sentence)
        return replace(self, passed=None, sentence=sentence)


def verdict_on_columns(found: dict[str, Any], terms: Terms) -> Verdict | None:
    """Columns can give the group away together where no cell shows it. A ROC curve is never more
    than the TV above the diagonal, so the adversary's AUC is at most 1 - (1 - TV)^2 / 2."""
    if terms.fail_ratio_below is not None:
        raise InputError(_NEEDS_DECISIONS)
    if (limit := terms.fail_above) is None:
        return None
    implied = 1 - math.sqrt(2 * (1 - (found["adversary_auc"] or 0.5)))
    name = "TV that the adversary's AUC implies" if implied > found["tv"] else "TV"
    value = None if found["uncompared"] else max(implied, found["tv"])
    return _verdict(None, _at_most(name, value, limit), terms)


def verdict_on_decisions(selections: list[Decisions], terms: Terms) -> Verdict | None:
    """From every table of every selection. None with no limit and no favourable outcome."""
    tables, ratio, gap = [table for found in selections for table in found.impacts], None, None
    if terms.fail_ratio_below is not None and not tables:
        raise InputError(_NEEDS_DECISIONS)
    if terms.checks_ratio and tables:
        ratio = _by_period(_least_ratio(tables, terms.ratio_limit), "ratio", selections)
    if terms.fail_above is not None:
        field = GAPS[terms.constraint]
        name, gaps = field.replace("_", " "), [getattr(found, field) for found in selections]
        if gaps[0] is None and field not in selections[0].undefined:
            raise InputError(f"`fail_above` needs the {name}. Name the favourable `pos_label`.")
        gap = _at_most(name, None if None in gaps else max(gaps), terms.fail_above)
        gap = _by_period(gap, "gap", selections)
    return _verdict(ratio, gap, terms) if ratio or gap else None


def _verdict(ratio: Check | None, gap: Check | None, terms: Terms) -> Verdict:
    checks = [check for check in (ratio, gap) if check]
    passed = all(check.passed for check in checks)
    sentence = " ".join(["Passes." if passed else "Fails.", *(c.sentence for c in checks)])
    return Verdict(passed, sentence, bool(gap) or terms.fail_ratio_below is not None, ratio, gap)


def _beside(value: float, limit: float) -> str:
    """The value with enough decimals to tell it from the limit."""
    digits = next((n for n in range(3, 12) if round(value, n) != round(limit, n)), 3)
    return f"{value:.{digits}f}"


def _at_most(name: str, value: float | None, limit: float) -> Check:
    if value is None:
        sentence = (
            f"The {name} is undefined: some group has no rows that it could compare. Add rows, or "
            "leave small groups out with `min_share`."
        )
        return Check(name, None, limit, False, sentence)
    passed = value <= limit + 1e-12
    sentence = f"The {name}, {_beside(value, limit)}, is {'not ' * passed}above {limit:g}."
    return Check(name, value, limit, passed, sentence)


def _least_ratio(tables: list[ImpactTable], limit: float) -> Check:
    if table := next((table for table in tables if table.least_ratio is None), None):
        compared = [group for group in table.groups if group.compared]
        cause = f"nobody is selected{' in the reference' * any(g.rate for g in compared)}"
        if blank := [group.name for group in compared if group.rate is None]:
            cause = f"{listing(blank)} has no prediction"
        elif len(compared) < 2:
            cause = "there are not two groups to compare"
        sentence = f"The impact ratio by {table.title} is undefined: {cause}."
        return Check("impact ratio", None, limit, False, sentence)
    least = min(table.least_ratio or 0.0 for table in tables)
    passed = not is_below(least, limit)
    words = f"The least impact ratio, {_beside(least, limit)}, is {'not ' * passed}below {limit:g}"
    if not passed:
        if any(table.least_ratio != table.greatest_ratio for table in tables):
            words += " if equal scores are chosen in the worst way"
        below = dict.fromkeys(g.name for table in tables for g in table.groups if g.below)
        words += f". Below that limit: {listing(below)}"
    return Check("impact ratio", least, limit, passed, f"{words}.")


def _by_period(check: Check, figure: str, selections: list[Decisions]) -> Check:
    """With `by`, a figure that is defined fails only where chance cannot explain it."""
    periods = [p for found in selections for p in [*found.periods, found.all_periods] if p]
    if not periods or check.value is None:
        return check
    alarms = dict.fromkeys(period.name for period in periods if figure in period.fails)
    blank = dict.fromkeys(period.name for period in periods if getattr(period, figure) is None)
    past = f"{'below' if figure == 'ratio' else 'above'} {check.limit:g}"
    sentence = f"Allowing for chance, no period's {check.name} is {past}."
    if alarms:
        how = past + " or undefined" * bool(blank.keys() & alarms)
        sentence = f"Beyond chance, the {check.name} is {how} in {listing(alarms)}."
    if few := [name for name in blank if name not in alarms]:
        sentence += f" Too few rows leave it undefined in {listing(few)}."
    sentence += f" Over all periods it is {_beside(check.value, check.limit)}"
    sentence += (
        "." if check.passed or alarms else f", which is {past}, but chance could explain that."
    )
    return replace(check, passed=not alarms, sentence=sentence)
