"""The bound for new rows and every model, from held-out rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from tvrepair.display import Block, Displayed, jsonable, rounded_up
from tvrepair.errors import InputError, checked_share, listing
from tvrepair.histogram import Floats, Histogram
from tvrepair.repair.parity import Parity
from tvrepair.repair.populations import Gaps, Kernels, Populations, push, stratum_sums
from tvrepair.weighted import effective_size


@dataclass(frozen=True, eq=False)
class Certificate(Displayed):
    """With probability `confidence`, no constrained pair's total variation is above `bound`.

    `observed` is the worst total variation on the held-out rows. `gaps` has it for every pair, and
    `margins` has each pair's allowance for sampling. `rows` is each group's count of held-out rows
    (the effective count, under survey weights). `lacking` lists each (group, label) that has no
    held-out row, with label -1 for a whole group; any such makes the bound 1. `people` is
    there if rows were counted by person, and `rows` is then the effective count of people.
    """

    bound: float
    observed: float
    confidence: float
    approximate: bool
    gaps: Gaps
    margins: Floats
    rows: Floats
    promise: str
    lacking: Sequence[tuple[int, int]] = ()
    group_names: Sequence[object] | None = None
    label_names: Sequence[object] | None = None
    stratum_names: Sequence[str] | None = None
    people: int | None = None

    @property
    def conditions(self) -> str:
        """What the bound needs, in plain words."""
        drawn = "each held-out row is a different person (if not, pass `row_ids`), drawn"
        if self.people is not None:
            drawn = f"the {self.people:,} held-out people, each counted once, were drawn"
        return (
            "This is in expectation over any draws of the repair, for models that read only the "
            f"repaired columns. It needs that {drawn} at random from that source, and that none "
            "helped to fit or choose the repair."
        )

    def allowing_for(self, share: float, planned: float) -> Certificate:
        """The certificate if this share of the rows may be fitted ones, which show only the
        `planned` total variation. A quarter of a margin is to spare, and goes to that first."""
        if not share or self.bound == 1:
            return self
        hidden = share * (self.gaps.tv - planned).clip(0)
        margins = np.maximum(self.margins, 0.75 * self.margins + hidden)
        return replace(self, margins=margins, bound=min(float((self.gaps.tv + margins).max()), 1.0))

    @property
    def bound_for_all(self) -> float | None:
        """The bound, or None if some group was never compared with another."""
        return None if self.lacking or self.gaps.uncompared(len(self.rows)) else self.bound

    def _name(self, group: int) -> object:
        return int(group) if self.group_names is None else self.group_names[group]

    def _names(self, entries: Sequence[tuple[int, int]]) -> str:
        return listing(self._name(group) for group in sorted({group for group, _ in entries}))

    def _side(self, group: int, pair: int) -> str:
        whole = self.gaps.label[pair] < 0 and self.gaps.stratum[pair] < 0
        if not whole:
            return repr(self._name(group))
        unit = "rows" if self.people is None else "people"
        worth = "worth " if self.approximate else ""
        return f"{self._name(group)!r} ({worth}{self.rows[group]:,.0f} {unit})"

    def _among(self, pair: int) -> str:
        label, stratum, words = int(self.gaps.label[pair]), int(self.gaps.stratum[pair]), ""
        if label >= 0:
            shown = self.label_names[label] if self.label_names else label
            words += f", among rows with the label {shown!r}"
        if stratum >= 0:
            names = self.stratum_names
            words += f", where {names[stratum]}" if names else f", in stratum {stratum}"
        return words

    def to_dict(self) -> dict[str, object]:
        facts = ("bound", "observed", "confidence", "approximate", "promise", "people")
        fields = {name: getattr(self, name) for name in facts}
        groups = [{"name": self._name(group), "rows": rows} for group, rows in enumerate(self.rows)]
        return jsonable(fields | {"conditions": self.conditions, "groups": groups})

    def blocks(self) -> list[Block]:
        lines: list[Block] = [
            f"With {100 * self.confidence:g}% confidence, on new rows from the same source, no "
            f"model's acceptance rates differ by more than {rounded_up(self.bound, 4)} between "
            f"{self.promise}.",
            f"The held-out rows show a total variation of {self.observed:.4f}.",
        ]
        if self.lacking:
            what = "rows" if self.lacking[0][1] < 0 else "rows with a label that is compared"
            lines.append(f"Nothing is known: no held-out {what} for {self._names(self.lacking)}.")
        elif not len(self.margins):
            lines.append("Nothing is known: no two groups share a value of the given columns.")
        else:
            pair = int(np.argmax(self.gaps.tv + self.margins))
            first = self._side(self.gaps.first[pair], pair)
            second = self._side(self.gaps.second[pair], pair)
            lines.append(
                f"The bound is set by groups {first} and {second}{self._among(pair)}: "
                f"{self.gaps.tv[pair]:.4f} observed, plus {self.margins[pair]:.4f} for sampling."
            )
        if self.gaps.absent and not self.lacking:
            lines.append(
                f"Not covered: {self._names(self.gaps.absent)}, within the values of the given "
                "columns where they have no held-out rows."
            )
        if self.approximate:
            cause = "the survey weights" if self.people is None else "people of unequal weight"
            lines.append(f"The margin is approximate, as it uses the effective size of {cause}.")
        return [*lines, self.conditions]


def certify(
    counts: ArrayLike,
    kernels: Kernels | None,
    *,
    parity: Parity = Parity(),  # noqa: B008 (it is frozen)
    squares: ArrayLike | None = None,
    base_rates: ArrayLike | None = None,
    confidence: float = 0.95,
) -> Certificate:
    """Bound the total variation of new rows after the repair. For all `m` pairs at once,

        true TV <= held-out TV + sqrt(ln(m / (1 - confidence)) / 2 * (1 / n_s + 1 / n_t))

    The true TV is attained on one fixed set of cells, and Hoeffding's inequality covers the
    difference on that set, so no term grows with the number of cells.

    Parameters
    ----------
    counts : array (groups, cells) or (groups, cells, labels)
        Held-out rows, which neither the cells nor the kernels have seen.
    kernels : one (cells, outputs) kernel per group, or None for rows as they are
    squares : array like `counts`, optional
        The sums of squared survey weights. Without them, `counts` are counts of rows.
    base_rates : array (groups, labels), optional
        The centre of the `label_shift` box. The default is the held-out rates.
    """
    confidence = checked_share(confidence, "confidence")
    held_out = Histogram(counts)
    squared = held_out if squares is None else Histogram(squares)
    if squared.counts.shape != held_out.counts.shape:
        raise InputError(
            f"`squares` must have the shape of `counts`, {held_out.counts.shape}; got "
            f"{squared.counts.shape}."
        )
    counts, squared_counts = held_out.counts, squared.counts
    if kernels is not None:
        counts, squared_counts = push(counts, kernels), push(squared_counts, kernels)
    populations = parity.populations(counts, base_rates)
    gaps, square_parts = populations.gaps(), parity.pooled(parity.parts(squared_counts))
    sizes, square_sizes = parity.pooled(held_out.sizes), parity.pooled(squared.sizes)
    margins = _margins(populations, square_parts, parity, 1 - confidence)
    known = len(margins) and not populations.lacking
    return Certificate(
        bound=min(float((gaps.tv + margins).max()), 1.0) if known else 1.0,
        observed=gaps.worst,
        confidence=confidence,
        approximate=squares is not None,
        gaps=gaps,
        margins=margins,
        rows=effective_size(sizes, square_sizes),
        promise=parity.promise,
        lacking=tuple(populations.lacking),
    )


def _margins(populations: Populations, squares: Floats, parity: Parity, risk: float) -> Floats:
    first, second = populations.pairs
    pairs = max(len(first), 1)
    if parity.strata is not None and parity.label_shift is not None:
        # A stratum's share of each class is itself estimated, so a rate there is a ratio. Its
        # numerator runs over all of the group's rows, and each side needs an inequality of its own.
        spread = np.sqrt((populations.mix**2 * squares.sum(axis=2)[populations.group]).sum(axis=1))
        return np.sqrt(np.log(2 * pairs / risk) / 2) * (spread[first] + spread[second])
    strata, sums = stratum_sums(squares, parity.strata)
    population_sums = sums[np.searchsorted(strata, populations.stratum), populations.group]
    inverse_size = (populations.mix**2 * population_sums).sum(axis=1)
    return np.sqrt(np.log(pairs / risk) / 2 * (inverse_size[first] + inverse_size[second]))
