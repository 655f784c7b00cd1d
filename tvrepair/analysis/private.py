"""What a private repair promises: in plain words, and as a certificate."""

import operator
from collections import Counter
from dataclasses import dataclass, replace

from tvrepair.bounds import Certificate, certify_private
from tvrepair.discretize.tally import count_table
from tvrepair.display import Block, Displayed
from tvrepair.fitted.private.repair import FittedPrivate
from tvrepair.measure.certify.people import People, count_people
from tvrepair.table.batches import Source


@dataclass(frozen=True)
class PrivateSummary(Displayed):
    """`bound` is the most disparate impact of any model on any data.

    `moved` is the expected share of rows that move. Under "fewest_moves" it is that of the public
    rows. `targets` counts the cells that an output row can be in.
    """

    mechanism: str
    epsilon: float
    discretizer: str
    cells: int
    targets: int
    bound: float
    moved: float
    columns: list[str]
    kept: list[str]
    seeded: bool

    def blocks(self) -> list[Block]:
        plain = self.mechanism == "randomized_response"
        method = "Randomized response" if plain else "The private kernel that moves the fewest rows"
        blocks: list[Block] = [
            f"{method}, on {self.cells:,} {self.discretizer} cells of {', '.join(self.columns)}, "
            f"at epsilon = {self.epsilon:g}.",
            f"On any rows, no model's expected acceptance rates differ by more than "
            f"{self.bound:.4f} between any two groups.",
            f"{self.moved:.1%} of {'rows' if plain else 'the public rows'} are expected to move to "
            f"another cell. The output uses {self.targets:,} of the cells.",
            "Each release of a row spends epsilon again. Labels and the index are not private.",
        ]
        if self.kept:
            blocks.append(f"Outside both promises, as they pass through: {', '.join(self.kept)}.")
        if self.seeded:
            blocks.append("The draws are seeded, so they are not private. Drop `random_state`.")
        return blocks


def summarize_private(fitted: FittedPrivate) -> PrivateSummary:
    """Nothing in it comes from the private rows."""
    return PrivateSummary(
        mechanism=fitted.mechanism,
        epsilon=fitted.kernel.epsilon,
        discretizer=fitted.cells.kind,
        cells=len(fitted.cells),
        targets=len(fitted.kernel.targets),
        bound=fitted.kernel.contraction,
        moved=fitted.moved,
        columns=[str(name) for name in fitted.roles.features],
        kept=[str(name) for name in fitted.roles.keep],
        seeded=fitted.seed is not None,
    )


def certify_private_rows(
    fitted: FittedPrivate, source: Source, survey_weights: bool, confidence: float
) -> Certificate:
    source = source.matched(fitted.roles, fitted.groups)
    rows = source.fold(lambda batch: Counter(batch.group_names.totals()), operator.add)
    groups = fitted.groups.fitted(rows)
    people = People.of(source) if source.has_ids else None
    tally = count_people(
        lambda people_rows: count_table(people_rows, fitted.cells, groups, None, survey_weights),
        source,
        people,
    )
    found = certify_private(
        tally.counts, fitted.kernel, squares=tally.squares, confidence=confidence
    )
    return replace(people.noted_in(found) if people else found, group_names=groups.names)
