"""Check a fitted repair against a shifted table, or against budgets of shift."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from tvrepair.display import Block, Displayed, rounded_up
from tvrepair.errors import InputError, check_choice
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.measure.certify.held_out import TRAINING_ROWS
from tvrepair.measure.predictions import Model
from tvrepair.measure.shift.policy import policy_of
from tvrepair.measure.shift.shifts import Budget, Shifts, budgeted_shifts, measured_shifts
from tvrepair.table.adapter import Native
from tvrepair.table.batches import Source
from tvrepair.transfer import RepairedShift
from tvrepair.transfer.measured import gap_beyond_chance
from tvrepair.transfer.repaired import REPAIR_SHIFTS
from tvrepair.transfer.routes import Routes

_KINDS = {
    "tv": "total variation",
    "variance": "variance of the density ratio",
    "label": "change of base rate",
}
_COLUMNS = {
    "tv": "TV shift",
    "noise": "of noise alone",
    "variance": "variance",
    "label": "base rate",
    "drift": "drift",
}


@dataclass(frozen=True, eq=False)
class ModelTransfer:
    """One model's largest difference between two groups in the chance of an outcome.

    The figures are as in `TransferCheck`, but each bound is the model's exact worst case.
    `closed_forms` are those of Chen et al., where they have one.
    """

    source: float
    observed: float | None
    at_least: float | None
    allowance: float | None
    bound: float
    bounds: dict[str, float]
    closed_forms: dict[str, float]


@dataclass(frozen=True, eq=False)
class TransferCheck(Displayed):
    """How far a repair's promise holds after a shift. Gaps are total variations of the worst pair.

    Attributes
    ----------
    source : the gap on the fitted rows, after the repair
    observed : the gap on the target, in expectation after the repair; None without a target
    at_least : the least that the gap can be, allowing for chance. Watch this one. It is None too
        if the target has too few rows, or too few to compare, to show any gap above `gap`.
    allowance : the least that is taken off for chance. So much of a real gap can go unseen.
    alarm : whether `at_least` is above `gap`, or is None for a target
    bound : the most that any model's gap can be. It holds even if an assumption is `broken`.
    shift : the kind of shift that was asked for: "tv", "variance" or "label"
    bounds : the bound from each kind of shift; infinite if there is none
    groups : the groups' names
    shifts : each group's measured shifts, by kind, or else its budget. "noise" is the "tv" that
        sampling alone would give, and "drift" is what label shift leaves unexplained.
    broken : for each kind of shift whose assumption the target breaks, what is wrong
    promise : what is compared
    gap, tolerated : the budget `tolerated` keeps every model within `gap`; None if none does
    model : the same for one model, if one was given
    rows, has_training_rows : the target's rows, and whether they are those of the fit
    """

    kind: ClassVar[str] = "shift"

    source: float
    observed: float | None
    at_least: float | None
    allowance: float | None
    bound: float
    shift: str
    bounds: dict[str, float]
    groups: list[str]
    shifts: dict[str, list[float]]
    broken: dict[str, str]
    promise: str
    gap: float
    tolerated: float | None
    model: ModelTransfer | None
    rows: int | None
    alarm: bool
    has_training_rows: bool
    _every: RepairedShift = field(repr=False)
    _one: RepairedShift | None = field(repr=False)

    def tolerance(
        self, gap: float = 0.1, shift: str | None = None, *, model: bool = False
    ) -> float:
        """The largest shift of every group that keeps the gap at most `gap`; infinite if all do.

        The answer covers every model, or with `model=True` the one that was given.
        """
        analysis = self._one if model else self._every
        if analysis is None:
            raise InputError("No model was given. Pass `model` to `check_transfer`.")
        return analysis.tolerance(gap, shift or self.shift)

    def blocks(self) -> list[Block]:
        lines: list[Block] = [] if self.observed is None else [self.verdict]
        lines += [
            f"The gap is the total variation between {self.promise}.",
            f"On the fitted rows it is {self.source:.3f} after the repair.",
        ]
        if self.observed is not None:
            lines.append(
                f"On the target it is {self.observed:.3f}. The measured shift allows any model a "
                f"gap of at most {rounded_up(self.bound)}."
            )
            lines += [self._shift_table(_COLUMNS), "Each kind of shift gives its own bound."]
            lines += [self._bound_table(), *self.broken.values()]
        elif any(self.shifts[self.shift]):
            lines.append(
                f"Within these budgets for the {_KINDS[self.shift]}, no model's gap can pass "
                f"{rounded_up(self.bound)}."
            )
            lines += [self._shift_table({self.shift: "budget"}), *self.broken.values()]
        if self.model is not None:
            seen = self.model.observed
            lines.append(
                f"The given model's gap is {self.model.source:.3f} on the fitted rows"
                + ("" if seen is None else f" and {seen:.3f} on the target")
                + f". This shift allows it at most {rounded_up(self.model.bound)}."
            )
        lines += [self._tolerance_line(), self.conditions]
        return [*lines, TRAINING_ROWS] if self.has_training_rows else lines

    @property
    def status(self) -> str:
        """For a target. "Inconclusive" is no alarm for a gap that, as shown, reaches the limit."""
        if self.alarm:
            return "Alarm"
        return "Inconclusive" if round(self.observed or 0, 3) >= self.gap > 0 else "No alarm"

    @property
    def verdict(self) -> str:
        """For a target, whether there is an alarm, in words."""
        if self.at_least is None:
            return (
                f"Alarm: the target could not show a gap above {self.gap:g}, since too few of some "
                "group's rows can be compared. Pass more rows."
            )
        return (
            f"{self.status}: allowing for chance, the gap on the "
            f"target's {self.rows:,} rows is at least {self.at_least:.3f}, against a limit of "
            f"{self.gap:g}. The allowance is {self.allowance:.3f} or more, and can hide a real gap."
        )

    @property
    def conditions(self) -> str:
        """What the bounds need, in plain words."""
        shift = (
            "A shift is measured from the fitted rows, so a budget must cover their sampling error."
        )
        if self.observed is not None:
            shift = "These figures are for the checked rows only. For new rows, run `certify`."
        return (
            f"{shift} Gaps are averages over any lottery in the repair, for models that read only "
            "the repaired columns."
        )

    def _shift_table(self, titles: dict[str, str]) -> Block:
        shown = [kind for kind in titles if kind in self.shifts]
        rows = zip(self.groups, *(map(_number, self.shifts[kind]) for kind in shown), strict=True)
        return [["group", *(titles[kind] for kind in shown)], *rows]

    def _bound_table(self) -> Block:
        columns = {"every model": self.bounds}
        if self.model is not None:
            columns |= {"this model": self.model.bounds, "closed form": self.model.closed_forms}
        rows = [
            [
                _KINDS[kind] + (", plus drift" if kind == "label" else ""),
                *(_number(values.get(kind)) for values in columns.values()),
            ]
            for kind in self.bounds
        ]
        return [["bound from", *columns], *rows]

    def _tolerance_line(self) -> str:
        kind = _KINDS[self.shift]
        if self.tolerated is None:
            return f"The gap is above {self.gap:g} with no shift at all."
        if np.isinf(self.tolerated):
            return f"No {kind} can take the gap past {self.gap:g}."
        return (
            f"The gap stays within {self.gap:g} while each group's shift, as a {kind}, is at most "
            f"{self.tolerated:.3g}."
        )


def _number(value: float | None) -> str:
    return "-" if value is None else "infinite" if np.isinf(value) else f"{value:.3f}"


def check_transfer(
    fitted: FittedRepair,
    X: Native,
    y: object,
    sample_weight: object,
    budget: Budget | None,
    shift: str | None,
    model: Model,
    gap: float,
) -> TransferCheck:
    """`TVRepair.check_transfer`, which describes the parameters."""
    if X is not None and budget is not None:
        raise InputError("Pass a target `X` or a `budget`, not both: a target's shift is measured.")
    if X is None and (y is not None or sample_weight is not None):
        raise InputError("`y` and `sample_weight` describe a target. Pass its `X` too.")
    has_labels = fitted.histogram.has_labels and (X is None or y is not None)
    if shift is None:
        shift = "label" if has_labels and fitted.parity.label_shift is not None else "tv"
    check_choice("shift", shift, REPAIR_SHIFTS)
    if shift == "label" and not has_labels:
        raise InputError("shift='label' needs classes in `y`, both at fit and for a target.")

    routes = Routes(fitted.plan.kernels, fitted.cells.homes, fitted.parity)
    solved = routes.counts(fitted.histogram.counts), routes.kernels, routes.parity
    every = RepairedShift(*solved, homes=routes.homes)
    tolerated = every.tolerance(gap, shift) if every.meets(gap) else None
    one = (
        None if model is None else RepairedShift(*solved, policy_of(fitted, model, X), routes.homes)
    )
    if X is None:
        found = budgeted_shifts(fitted, 0.0 if budget is None else budget, shift)
    else:
        found = measured_shifts(fitted, routes, every, Source(X, y, sample_weight), shift)

    figures = _figures(every, found, shift, gap)
    of_model = None
    if one is not None:
        forms = {k: one.closed_form(found.sizes[k], k, drift=d) for k, d in found.drifts.items()}
        known = {kind: value for kind, value in forms.items() if value is not None}
        of_model = ModelTransfer(**_figures(one, found, shift, gap), closed_forms=known)
    return TransferCheck(
        **figures,
        shift=shift,
        groups=fitted.compared.titles,
        shifts={kind: sizes.tolist() for kind, sizes in found.sizes.items()},
        broken=found.broken,
        promise=every.parity.promise,
        gap=float(gap),
        tolerated=tolerated,
        model=of_model,
        rows=found.rows,
        alarm=X is not None and (figures["at_least"] is None or figures["at_least"] > gap),
        has_training_rows=found.has_training_rows,
        _every=every,
        _one=one,
    )


def _figures(analysis: RepairedShift, found: Shifts, shift: str, gap: float) -> dict[str, Any]:
    """Those that every model and the given one both have."""
    bounds = {
        kind: analysis.bound(found.sizes[kind], kind, drift=drift)
        for kind, drift in found.drifts.items()
    }
    figures: dict[str, Any] = dict.fromkeys(["observed", "at_least", "allowance"])
    bound = bounds[shift]
    if found.repaired is not None:
        if "variance" in found.broken:
            bounds["variance"] = np.inf
        bound = min(bounds[shift], bounds["tv"]) if shift in found.broken else bounds[shift]
        figures["observed"] = analysis.gap(found.repaired.counts)
        least, allowance = gap_beyond_chance(found.repaired, analysis.parity, analysis.policy)
        if gap + allowance < 1:
            figures |= {"at_least": least, "allowance": allowance}
    return figures | {"source": analysis.gap(), "bound": bound, "bounds": bounds}
