"""What a label repair aims for: a largest gap at every cut-off, or a ratio at one."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

from tvrepair.errors import InputError
from tvrepair.repair.problem import checked_rho


@dataclass(frozen=True)
class Goal:
    """Either the groups' rates differ by at most `rho` at every cut-off, or the lowest is at least
    `ratio` times the highest when the best `selection_rate` of the rows are selected."""

    rho: float = 0.0
    ratio: float | None = None
    selection_rate: float | None = None

    @classmethod
    def of(cls, rho: float | None, ratio: float | None, selection_rate: float | None) -> Goal:
        """The options, checked."""
        rate = checked_rate(selection_rate)
        if ratio is None:
            return cls(0.0 if rho is None else checked_rho(rho), None, rate)
        if isinstance(ratio, bool) or not isinstance(ratio, Real) or not 0 < ratio <= 1:
            raise InputError(f"`ratio` must be above 0 and at most 1, such as 0.8; got {ratio!r}.")
        if rho:
            raise InputError("`rho` and `ratio` are two ways to state the goal. Give one of them.")
        if rate is None:
            raise InputError(
                "A ratio depends on how many are selected, so `ratio` needs that share too, as in "
                "selection_rate=0.7."
            )
        return cls(0.0, float(ratio), rate)

    def __str__(self) -> str:
        if self.ratio is None or self.selection_rate is None:
            return f"a gap of at most {self.rho:g} at every cut-off"
        return (
            f"a ratio of at least {self.ratio:g} when {100 * self.selection_rate:g}% are selected"
        )


def checked_rate(rate: object) -> float | None:
    if rate is None:
        return None
    if not isinstance(rate, Real) or not 0 < float(rate) < 1:
        raise InputError(f"`selection_rate` must be a share between 0 and 1; got {rate!r}.")
    return float(rate)
