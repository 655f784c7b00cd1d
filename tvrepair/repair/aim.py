"""What a label repair aims for: a largest gap at every cut-off, or a ratio at one."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

from tvrepair.errors import InputError, checked_share
from tvrepair.repair.problem import checked_rho


@dataclass(frozen=True)
class Aim:
    """Either the groups' rates differ by at most `rho` at every cut-off, or the lowest is at least
    `ratio` times the highest when the best `selection_rate` of the rows are selected."""

    rho: float = 0.0
    ratio: float | None = None
    selection_rate: float | None = None

    @classmethod
    def of(cls, rho: object, ratio: object, selection_rate: float | None) -> Self:
        """The options, checked."""
        aim = cls(*checked_rho_or_ratio(rho, ratio), checked_rate(selection_rate))
        if aim.ratio is not None and aim.selection_rate is None:
            raise InputError(
                "A ratio depends on how many are selected, so `ratio` needs that share too, as in "
                "selection_rate=0.7."
            )
        return aim

    def __str__(self) -> str:
        if self.ratio is None or self.selection_rate is None:
            words = f"a gap of at most {self.rho:g}" if self.rho else "equal selection rates"
            return f"{words} at every cut-off"
        rate = 100 * self.selection_rate
        return f"a ratio of at least {self.ratio:g} when {rate:g}% are selected"


def checked_rho_or_ratio(rho: object, ratio: object) -> tuple[float, float | None]:
    if ratio is None:
        return 0.0 if rho is None else checked_rho(rho), None
    if rho is not None:
        raise InputError(
            "Pass `rho` or `ratio`, not both: `rho` limits the gap between the groups' rates, and "
            "`ratio` the lowest rate over the highest."
        )
    if isinstance(ratio, bool) or not isinstance(ratio, Real) or not 0 < float(ratio) <= 1:
        raise InputError(f"`ratio` must be above 0 and at most 1, such as 0.8; got {ratio!r}.")
    return 0.0, float(ratio)


def checked_rate(rate: object) -> float | None:
    return None if rate is None else checked_share(rate, "selection_rate")
