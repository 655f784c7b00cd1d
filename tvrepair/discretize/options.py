"""What the cells are for, checked against the table's columns."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from tvrepair.discretize.parts import Part
from tvrepair.errors import InputError, check_choice, listing
from tvrepair.table.adapter import Name
from tvrepair.table.batches import Source
from tvrepair.table.groups import Groups
from tvrepair.table.labels import Labels
from tvrepair.table.roles import Roles, checked_prices, resolve_keys
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes

AUTO = "auto"
MAX_DETERMINISTIC_CELLS = 5_000
_ROLES = ("sensitive", "columns", "keep", "given", "categorical", "blind")


class Computed(NamedTuple):
    """The name of a column that we compute. It never collides with one of the user's."""

    title: str

    def __str__(self) -> str:
        return self.title


SCORE = Computed("score")


class Discretizer(BaseEstimator):
    """Settings for one way of making cells. `fit_cells` does the fitting."""

    kind: str

    def split(
        self, sample: Sample, names: list[Name], options: CellOptions, forced: Codes | None
    ) -> list[Part]:
        """Parts that cut up the columns in `names`. `forced` numbers the sampled rows by the
        splits that `given` and `allowed` add, if there are any."""
        raise NotImplementedError


def check_count(option: str, value: object, most: int) -> None:
    """Refuse a size that is neither None nor a whole number in range."""
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most
    ):
        raise InputError(
            f"`{option}` must be a whole number from 1 to {most:,}, or None to have it chosen; "
            f"got {value!r}."
        )


@dataclass(frozen=True, eq=False)
class CellOptions:
    """What the cells depend on: the columns by name, the groups and the promise.

    An `objective` or `deterministic` of "auto" is accuracy without lots, except on exact cells.
    """

    roles: Roles
    groups: Groups
    discretizer: Any = "auto"
    objective: str = "tv"
    constraint: str = "demographic_parity"
    label_shift: float | None = None
    pos_label: Hashable = None
    allowed: dict[Name, object] = field(default_factory=dict)
    cost: dict[Name, float] = field(default_factory=dict)
    weight_kind: str = "survey"
    deterministic: bool | str = False
    across: str = "intersections"

    @classmethod
    def checked(cls, source: Source, **parameters: Any) -> Self:
        """Whatever is wrong with the columns that the parameters name is refused here, before a
        row is read."""
        roles = source.roles(
            **{name: parameters.pop(name) for name in _ROLES if name in parameters}
        )
        rules, missing = parameters.pop("groups", None), parameters.pop("missing_group", "error")
        options = cls(roles, source.groups(roles, rules, missing), **parameters)
        check_choice("weight_kind", options.weight_kind, ["survey", "frequency"])
        check_choice("across", options.across, ["intersections", "each"])
        if not isinstance(chosen := options.deterministic, bool | np.bool_) and chosen != AUTO:
            raise InputError(f"`deterministic` must be True, False or 'auto'; got {chosen!r}.")
        if options.is_scored and str(SCORE) in [*roles.given, *roles.keep]:
            raise InputError("Score cells write a column named 'score'. Rename yours to keep it.")
        return replace(
            options,
            allowed=options._by_written_column("allowed", options.allowed),
            cost=checked_prices(options._by_written_column("cost", options.cost)),
        )

    def _by_written_column(self, option: str, value: object) -> dict[Name, Any]:
        roles = self.roles
        if self.is_scored:
            entries = resolve_keys(option, value, [*roles.names, str(SCORE)])
            written = [str(SCORE)]
            why = "score cells write only 'score'. Use tree or grid cells"
        else:
            entries = resolve_keys(option, value, [*roles.names, *roles.side_columns])
            written = [name for name in roles.features if name not in roles.given]
            why = "only repaired columns can change. Remove it, or take it out of `given` or `keep`"
        if stray := [name for name in entries if name not in written]:
            raise InputError(f"`{option}` names {listing(stray)}, but {why}.")
        return {SCORE if self.is_scored else name: entry for name, entry in entries.items()}

    def plainly(self) -> Self:
        """With the fewest moves, and lots, wherever the choice was left open."""
        return replace(
            self,
            objective="tv" if self.objective == AUTO else self.objective,
            deterministic=self.deterministic != AUTO and self.deterministic,
        )

    def on_cells(self, kind: str, count: int) -> Self:
        """The options for these cells. Exact ones hold equal rows, which only lots can part."""
        return self.plainly() if kind == "exact" or count > MAX_DETERMINISTIC_CELLS else self

    @property
    def kind(self) -> str:
        """The name of the discretizer, or "custom" for one of the user's own."""
        if isinstance(self.discretizer, str):
            return self.discretizer
        return self.discretizer.kind if isinstance(self.discretizer, Discretizer) else "custom"

    @property
    def is_scored(self) -> bool:
        return self.kind == "score"

    @property
    def survey_weights(self) -> bool:
        return self.weight_kind == "survey"

    @property
    def for_accuracy(self) -> bool:
        return self.objective != "tv"

    @property
    def by_label(self) -> bool:
        """Whether groups are compared among their rows with one label, rather than whole."""
        return self.constraint != "demographic_parity"

    @property
    def by_attribute(self) -> bool:
        """Whether several sensitive columns are compared each by itself."""
        return self.across == "each" and len(self.roles.sensitive) > 1

    def refines(self, kind: str) -> bool:
        """Whether a repair on cells of this kind reads finer cells than it writes."""
        return bool(self.deterministic or (self.roles.blind and kind in ("score", "tree")))

    @property
    def uses_flow(self) -> bool:
        """Whether the solve needs the flow formulation, which is slow on many cells."""
        ruled = self.roles.given or self.allowed or self.cost or self.label_shift is not None
        return bool(
            self.for_accuracy or self.by_label or self.roles.blind or self.by_attribute or ruled
        )

    def positive(self, labels: Labels | None) -> int | None:
        """Where the favourable label stands among the classes, if that is known."""
        if labels is None:
            return None
        option = f"constraint={self.constraint!r}"
        if labels.classes is None and (self.by_label or self.label_shift is not None):
            raise InputError(
                f"{option if self.by_label else '`label_shift`'} needs classes, but `y` is "
                "real-valued.",
                python="Bin it, as in `y > threshold`.",
                shell="Add a column of classes to the file.",
            )
        needed = self.constraint == "equal_opportunity"
        return labels.positive(self.pos_label, option if needed else None)
