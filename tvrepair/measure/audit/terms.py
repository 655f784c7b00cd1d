"""What an audit holds the decisions to."""

from dataclasses import dataclass
from numbers import Real

from tvrepair.errors import InputError, checked_share

FOUR_FIFTHS = 0.8


@dataclass(frozen=True)
class Terms:
    """The parameters of `audit` with these names, and its number of `selections`."""

    confidence: float
    constraint: str
    min_share: float
    fail_ratio_below: float | None
    fail_above: float | None
    selections: int

    def __post_init__(self) -> None:
        checked_share(self.confidence, "confidence")
        for name in ("min_share", "fail_ratio_below", "fail_above"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise InputError(f"`{name}` must be a number from 0 to 1; got {value!r}.")

    @property
    def ratio_limit(self) -> float:
        return FOUR_FIFTHS if self.fail_ratio_below is None else self.fail_ratio_below

    @property
    def checks_ratio(self) -> bool:
        return self.fail_ratio_below is not None or self.fail_above is None

    @property
    def risk(self) -> float:
        """The chance of a false alarm that the periods of one selection share, in each check."""
        checks = self.checks_ratio + (self.fail_above is not None)
        return (1 - self.confidence) / checks / self.selections
