"""Learn from a sample all that a label repair needs for any goal."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tvrepair.errors import warn
from tvrepair.fitted.labels.cells import LabelCells, fit_label_cells
from tvrepair.fitted.labels.reading import Observed, Reading
from tvrepair.fitted.labels.repair import LabelTally, draws
from tvrepair.histogram import count_codes
from tvrepair.repair.labels.changes import ClassChanges, NumberChanges, turned
from tvrepair.repair.labels.counts import LabelCounts, calibrated, smoothed
from tvrepair.repair.labels.program import LabelPlan
from tvrepair.repair.populations import kernel_to
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats


@dataclass(frozen=True, eq=False)
class Counted:
    """The sampled rows, as `observed`, each one's cell in `homes`, and their `counts`."""

    reading: Reading
    cells: LabelCells
    observed: Observed
    homes: Codes
    counts: LabelCounts

    @classmethod
    def of(cls, reading: Reading, sample: Sample) -> Counted:
        assert sample.target is not None
        rows = sample.data.table, sample.group_codes, sample.target, sample.weights, sample.ids
        observed = reading.observe(*rows)
        members, weights = observed.compared, sample.weights / sample.weights.sum()
        if left_out := sorted(set(range(len(reading.titles))) - set(members.groups.tolist())):
            warn(
                f"The repair does nothing for {', '.join(reading.titles[at] for at in left_out)}: "
                f"it compares {reading.parity().promise}, and finds no such rows to compare."
            )
        cells, homes, chains, scores = fit_label_cells(reading, sample, observed)
        sizes = count_codes((len(cells),), [homes], weights)
        outcomes = (observed.outcomes - observed.outcomes.min()) / np.ptp(observed.outcomes)
        scores, labels = (np.bincount(homes, weights * each) / sizes for each in (scores, outcomes))
        shares = (members.shares @ kernel_to(homes, len(cells))).toarray()
        chains = chains[np.unique(homes, return_index=True)[1]]
        lengths = [family.stop - family.start for family in members.families]
        counts = LabelCounts(
            scores=calibrated(scores, labels, sizes),
            sizes=sizes,
            order=np.argsort(scores, kind="stable"),
            shares=smoothed(shares, sizes, chains, count_codes(sizes.shape, [homes])),
            families=np.arange(len(lengths)).repeat(lengths),
            errors=0.5 / np.sqrt(members.sizes),
        )
        return cls(reading, cells, observed, homes, counts)

    def changes(self, plan: LabelPlan) -> ClassChanges | NumberChanges:
        """What carries out a plan. The last cell is for rows that lie in no other."""
        up, down = np.pad(turned(self.counts.scores, plan.targets), [(0, 0), (0, 1)])
        labels, classes = self.observed.labels, self.reading.labels.classes
        if classes is None or self.reading.positive is None:
            return NumberChanges(up, down, labels.min(), labels.max(), not (labels % 1).any())
        counts = count_codes((len(up), len(classes)), [self.homes, labels], self.observed.weights)
        return ClassChanges(up, down, counts, self.reading.positive)

    def relabelled(self, plan: LabelPlan, seed: int) -> Codes | Floats:
        """The sample's new labels. They are the table's, if the sample is all of it."""
        return self.changes(plan).apply(self.homes, self.observed.labels, draws(seed, 0))

    def tally(self, labels: Codes | Floats) -> LabelTally:
        rows, after = self.observed, self.reading.outcomes(labels)
        return LabelTally.of(rows.groups, self.reading, rows.outcomes, after, rows.weights)
