"""A repair's options, checked against the table's columns and put in the solver's terms."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from tvrepair.discretize.base import SCORE
from tvrepair.discretize.cells import Cells
from tvrepair.discretize.learn import is_scored
from tvrepair.discretize.parts import joint_codes
from tvrepair.errors import InputError, check_choice, listing
from tvrepair.repair.moves import Moves
from tvrepair.repair.parity import Parity
from tvrepair.table.adapter import Name
from tvrepair.table.batches import Source
from tvrepair.table.groups import Groups
from tvrepair.table.labels import Labels
from tvrepair.table.roles import Layout, resolve, resolve_keys
from tvrepair.table.values import Codes, Floats


@dataclass(frozen=True, eq=False)
class Options:
    """The parameters of `TVRepair` that shape the cells, with columns resolved to their names."""

    layout: Layout
    groups: Groups
    discretizer: Any
    objective: str
    constraint: str
    label_shift: float | None
    pos_label: Any
    categorical: list[Name]
    given: list[Name]
    allowed: dict[Name, Any]
    cost: dict[Name, float]
    survey_weights: bool

    @classmethod
    def of(cls, repair: Any, source: Source) -> Options:
        """Everything that can be refused before a row is read is refused here."""
        parity = Parity(repair.constraint, label_shift=repair.label_shift)
        Moves(repair.objective, repair.blind)
        check_choice("weight_kind", repair.weight_kind, ["survey", "frequency"])
        needs_y = parity.options + ["objective='accuracy'"] * (repair.objective == "accuracy")
        if needs_y and not source.has_y:
            raise InputError(f"{needs_y[0]} needs the labels. Pass `y` to `fit`.")
        if repair.blind and repair.reference is not None:
            raise InputError(
                "blind=True conflicts with `reference`: one kernel for all cannot leave one group "
                "unmoved. Drop one of them."
            )
        names = source.names
        picks = {name: getattr(repair, name) for name in ("sensitive", "columns", "keep", "given")}
        layout = Layout.declare(names, source.named, source.roles, blind=repair.blind, **picks)
        given = resolve("given", repair.given, names)
        scored = is_scored(repair.discretizer)
        if scored and str(SCORE) in [*given, *layout.keep]:
            raise InputError("Score cells write a column named 'score'. Rename yours to keep it.")
        written = [str(SCORE)] if scored else [n for n in layout.features if n not in given]
        return cls(
            layout,
            Groups.declare(layout.sensitive, resolve_keys("groups", repair.groups, names)),
            repair.discretizer,
            repair.objective,
            repair.constraint,
            repair.label_shift,
            repair.pos_label,
            resolve("categorical", repair.categorical, names),
            given,
            _on_written("allowed", repair.allowed, names, written, scored),
            _prices(_on_written("cost", repair.cost, names, written, scored)),
            repair.weight_kind == "survey",
        )

    @property
    def _uses_flow(self) -> bool:
        plain = self.objective == "tv" and self.constraint == "demographic_parity"
        special = self.given or self.allowed or self.cost or self.label_shift is not None
        return bool(not plain or special or self.layout.blind)

    def most_cells(self, groups: int) -> int:
        """The most cells that are chosen unasked. More would slow the solve for little gain."""
        most = (256 if groups <= 4 else 64) if self._uses_flow else (512 if groups <= 12 else 64)
        return 4 * most if self.allowed or (self.given and self.objective == "tv") else most

    def most_exact_cells(self, groups: int) -> int:
        """The same for exact cells, which are worth more time since they keep rows as they are."""
        if self._uses_flow:
            return 1024 if groups <= 4 else 256
        return 2048 if groups <= 12 else 256

    def positive(self, labels: Labels | None) -> int | None:
        """Where the favourable label stands among the classes, if that is known."""
        if labels is None:
            return None
        parity = Parity(self.constraint, label_shift=self.label_shift)
        if parity.needs_labels and labels.classes is None:
            raise InputError(
                f"{parity.options[0]} needs classes, but `y` is real-valued. Bin it, as in "
                "`y > threshold`."
            )
        needed = self.constraint == "equal_opportunity"
        return labels.positive(self.pos_label, parity.options[0] if needed else None)

    def parity(self, cells: Cells, labels: Labels | None) -> Parity:
        return Parity(self.constraint, self.positive(labels), cells.strata, self.label_shift)


def _on_written(
    option: str, value: Any, names: list[Name], written: list[Name], scored: bool
) -> dict[Name, Any]:
    entries = resolve_keys(option, value, [*names, *(n for n in written if n not in names)])
    if stray := [name for name in entries if name not in written]:
        why = (
            "score cells write only 'score'. Use tree or grid cells"
            if scored
            else "only repaired columns can change. Remove it, or take it out of `given` or `keep`"
        )
        raise InputError(f"`{option}` names {listing(stray)}, but {why}.")
    return {SCORE if scored else name: entry for name, entry in entries.items()}


def _prices(cost: dict[Name, Any]) -> dict[Name, float]:
    for name, price in cost.items():
        if isinstance(price, bool) or not isinstance(price, Real) or not 0 < float(price) < np.inf:
            raise InputError(
                f"cost[{name!r}] must be a positive, finite number; got {price!r}. To forbid a "
                "change, use allowed={...: 'fixed'}."
            )
    return {name: float(price) for name, price in cost.items()}


def price_of(cells: Cells, cost: Mapping[Name, float]) -> Callable[[Codes, Codes], Floats]:
    """A move costs as much as the dearest column that it changes. Other columns cost 1."""
    priced = [(joint_codes([cells.encoded[name]], len(cells)), own) for name, own in cost.items()]
    if others := [values for name, values in cells.encoded.items() if name not in cost]:
        priced.append((joint_codes(others, len(cells)), 1.0))
    least = min(price for _, price in priced)

    def price(source: Codes, target: Codes) -> Floats:
        total: Any = least
        for values, own in priced:
            total = np.maximum(total, (values[source] != values[target]) * own)
        return total

    return price


def group_weights(weights: Any, groups: Groups) -> Any:
    """The `weights` option as the solver takes it."""
    if isinstance(weights, str):
        check_choice("weights", weights, ["size", "equal"])
        return weights
    if not hasattr(weights, "items"):
        raise InputError(
            "`weights` must be 'size', 'equal' or a mapping from each group to a weight."
        )
    by_position = {groups.position(name, "weights"): weight for name, weight in weights.items()}
    if lacking := [name for i, name in enumerate(groups.names) if i not in by_position]:
        raise InputError(f"`weights` has no entry for {listing(lacking)}. Give one for each group.")
    return [by_position[position] for position in range(len(groups.names))]
