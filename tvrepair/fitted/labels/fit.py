"""Learn from a sample all that a label repair needs for any aim."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tvrepair.bounds.members import Members
from tvrepair.errors import warn
from tvrepair.fitted.labels.cells import LabelCells, fit_label_cells
from tvrepair.fitted.labels.reading import Observed, Reading, table_of
from tvrepair.fitted.labels.repair import LabelTally, draws
from tvrepair.hashes import mix
from tvrepair.histogram import count_codes, pairwise_tv
from tvrepair.repair.labels.changes import ClassChanges, NumberChanges, turned
from tvrepair.repair.labels.counts import LabelCounts, calibrated, smoothed
from tvrepair.repair.labels.program import LabelPlan
from tvrepair.repair.populations import kernel_to
from tvrepair.seeds import generator
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats

_TEACHING = 0.4  # of a long table's sample
_REVEALED = 0.98  # the TV between two groups' clusters
_FEW_ROWS = 1_000


@dataclass(frozen=True, eq=False)
class LabelSample:
    """The sampled rows, as `observed`, each one's cell in `homes`, and their `counts`."""

    reading: Reading
    sample: Sample
    cells: LabelCells
    observed: Observed
    homes: Codes
    counts: LabelCounts

    @classmethod
    def of(cls, reading: Reading, sample: Sample) -> LabelSample:
        teaching, sample = _parted(sample)
        assert sample.target is not None
        rows = sample.group_codes, sample.target, sample.weights, sample.ids
        observed = reading.observe(table_of(sample), *rows)
        members, weights = observed.compared, sample.weights / sample.weights.sum()
        if left_out := sorted(set(range(len(reading.titles))) - set(members.groups.tolist())):
            warn(
                f"The repair does nothing for {', '.join(reading.titles[at] for at in left_out)}: "
                f"it compares {reading.parity().promise}, and finds no such rows to compare."
            )
        cells, homes, chains, scores = fit_label_cells(reading, teaching, sample)
        _warn_if_revealed(observed.whole, chains)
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
        return cls(reading, sample, cells, observed, homes, counts)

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


def _warn_if_revealed(groups: Members, chains: Codes) -> None:
    shares = (groups.shares @ kernel_to(chains, chains.max() + 1)).toarray()[groups.sizes >= 100]
    if groups.shares.min() >= 0 and len(shares) > 1 and pairwise_tv(shares).max() > _REVEALED:
        warn(
            "The other columns give the group away almost exactly, as age does an age band. A "
            "model will use them as it would the group. If it may not, drop them."
        )


def _parted(sample: Sample) -> tuple[Sample, Sample]:
    """The rows that teach the scores, and those that are counted. Few rows of a long table are
    sampled, so one model of a part of them is out of fold for nearly all, and far cheaper."""
    if sample.table_rows < 2 * len(sample):
        return sample, sample
    numbers = generator("parts", 0).random(len(sample))
    teaches = (numbers if sample.ids is None else mix(sample.ids) / 2.0**64) < _TEACHING
    is_small = np.bincount(sample.group_codes) < _FEW_ROWS  # such a group is in both parts

    def part(is_in: np.ndarray, share: float) -> Sample:
        kept = sample.subset(np.flatnonzero(is_in | is_small[sample.group_codes]))
        shares = np.where(is_small, 1, share)
        weights = kept.weights / shares[kept.group_codes]
        return replace(kept, weights=weights, stands_for=kept.stands_for / shares)

    return part(teaches, _TEACHING), part(~teaches, 1 - _TEACHING)
