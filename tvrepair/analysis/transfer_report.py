"""What `check_transfer` found."""

from __future__ import annotations

from dataclasses import dataclass, field, fields

import numpy as np

from tvrepair.analysis.held_out import TRAINING_ROWS
from tvrepair.display import Block, Displayed, jsonable
from tvrepair.errors import InputError
from tvrepair.transfer import RepairedShift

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

    `source`, `observed`, `bound` and `bounds` are as in `TransferCheck`, but each bound is the
    model's exact worst case. `closed_forms` are those of Chen et al., where they have one.
    """

    source: float
    observed: float | None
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
    has_training_rows : whether the target's rows were recognized as those of the fit
    """

    source: float
    observed: float | None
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

    def to_dict(self) -> dict[str, object]:
        """The figures, ready for JSON. An infinite one becomes null."""
        return {f.name: jsonable(getattr(self, f.name)) for f in fields(self) if f.repr}

    def blocks(self) -> list[Block]:
        lines: list[Block] = [
            f"The gap is the total variation between {self.promise}.",
            f"On the fitted rows it is {self.source:.3f} after the repair.",
        ]
        if self.observed is not None:
            lines.append(
                f"On the target it is {self.observed:.3f}. The measured shift allows any model a "
                f"gap of at most {self.bound:.3f}."
            )
            lines += [self._shift_table(_COLUMNS), "Each kind of shift gives its own bound."]
            lines += [self._bound_table(), *self.broken.values()]
        elif any(self.shifts[self.shift]):
            lines.append(
                f"Within these budgets for the {_KINDS[self.shift]}, no model's gap can pass "
                f"{self.bound:.3f}."
            )
            lines += [self._shift_table({self.shift: "budget"}), *self.broken.values()]
        if self.model is not None:
            seen = self.model.observed
            lines.append(
                f"The given model's gap is {self.model.source:.3f} on the fitted rows"
                + ("" if seen is None else f" and {seen:.3f} on the target")
                + f". This shift allows it at most {self.model.bound:.3f}."
            )
        lines += [self._tolerance_line(), self.conditions]
        return [*lines, TRAINING_ROWS] if self.has_training_rows else lines

    @property
    def conditions(self) -> str:
        """What the bounds need, in plain words."""
        shift = (
            "A shift is measured from the fitted rows, so a budget must cover their sampling error."
        )
        if self.observed is not None:
            shift = "These figures are for the target's own rows; `certify` bounds further ones."
        return (
            f"{shift} Gaps are in expectation over the repair's draws, for models that read only "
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
