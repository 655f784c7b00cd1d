"""Measure a target's shift in the populations that a repair's promise compares."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tvrepair.histogram import Floats
from tvrepair.repair.parity import Parity
from tvrepair.transfer.repaired import Family, families
from tvrepair.transfer.shifts import measure_shift, sampling_noise
from tvrepair.weighted import divide, effective_size

_FALSE_ALARMS = 0.01
_MONTHLY_RISK = 0.05 / 12


@dataclass(frozen=True, eq=False)
class Counted:
    """Counts (groups, cells[, labels]), and the sums of their squared weights if they have any."""

    counts: Floats
    squares: Floats | None = None

    def families(self, parity: Parity) -> Iterator[tuple[Family, Floats]]:
        """Each comparison's counts, and Kish's effective number of rows in each of its groups."""
        squares = families(parity, self.counts if self.squares is None else self.squares)
        for family, more in zip(families(parity, self.counts), squares, strict=True):
            yield family, effective_size(family.masses.sum(axis=1), more.masses.sum(axis=1))


@dataclass(frozen=True, eq=False)
class PopulationShift:
    """For each group, the largest value over its compared populations.

    `noise` is the `tv` that sampling alone gives on average, and `real` says that some population
    moved by more than sampling can explain. `unseen` is the share in cells that the source lacks.
    """

    tv: Floats
    variance: Floats
    unseen: Floats
    noise: Floats
    real: Floats


def _populations(parity: Parity, sample: Counted) -> dict[tuple[int, ...], tuple[Floats, float]]:
    """Each population's counts and Kish's effective number of rows, by group, stratum and label."""
    return {
        (int(group), *family.key): (counts, float(rows))
        for family, sizes in sample.families(parity)
        for group, counts, rows in zip(family.groups, family.masses, sizes, strict=True)
    }


def population_shift(source: Counted, target: Counted, parity: Parity) -> PopulationShift:
    """How far the target's populations are from the source's. A new one is as far as can be."""
    parity = replace(parity, label_shift=None)
    before, after = _populations(parity, source), _populations(parity, target)
    worst = np.zeros((len(source.counts), 5))
    for key, (counts, rows) in after.items():
        values = [1.0, np.inf, 1.0, 0.0, 1.0]
        if key in before:
            old, old_rows = before[key]
            tv, variance = (measure_shift([old], [counts], kind)[0] for kind in ("tv", "variance"))
            pooled = old * (old_rows / old.sum()) + counts * (rows / counts.sum())
            noise = sampling_noise([pooled], old_rows, rows)[0]
            # McDiarmid: one row moves the total variation by at most one over its sample's size.
            margin = np.sqrt(np.log(len(after) / _FALSE_ALARMS) / 2 * (1 / old_rows + 1 / rows))
            unseen = counts[old == 0].sum() / counts.sum()
            values = [tv, variance, unseen, noise, tv > noise + margin]
        worst[key[0]] = np.maximum(worst[key[0]], values)
    return PopulationShift(*worst.T)


def gap_beyond_chance(
    target: Counted, parity: Parity, policy: Floats | None = None
) -> tuple[float, float]:
    """A lower limit for the gap among all rows like the repaired `target`, which fails in under one
    of twenty years of monthly checks, and the least that it takes off any pair's gap. The gap is
    the total variation, or that of one `policy`. Both are NaN if some group is never compared.

    A gap errs by at most the total variation of the sampling errors. On two cells that is
    half-normal, and on more it has a higher mean and a shorter tail.
    """
    from scipy.special import ndtri

    compared = [(family, rows) for family, rows in target.families(parity) if len(rows) > 1]
    if len({group for family, _ in compared for group in family.groups}) < len(target.counts):
        return np.nan, np.nan
    pairs = sum(math.comb(len(family.groups), 2) for family, _ in compared)
    outcomes = 1 if policy is None else policy.shape[1]
    deviations, least, allowance = -ndtri(_MONTHLY_RISK / (2 * pairs * outcomes)), 0.0, 1.0
    for family, rows in compared:
        shares = family.masses / family.masses.sum(axis=1, keepdims=True)
        for at in range(1, len(rows)):
            spread = np.sqrt(1 / rows[at] + 1 / rows[:at]) / 2
            differences, margin = shares[:at] - shares[at], deviations * spread
            if policy is None:
                gaps = abs(differences).sum(axis=1) / 2
                pooled = shares[:at] * rows[:at, None] + shares[at] * rows[at]
                noise = sampling_noise(pooled, rows[:at], rows[at])
                margin += (noise - np.sqrt(2 / np.pi) * spread).clip(0)
            else:
                gaps = abs(differences @ policy[family.cells]).max(axis=1)
            least, allowance = max(least, (gaps - margin).max()), min(allowance, margin.min())
    return float(least), float(allowance)


def population_drift(source: Counted, target: Counted, parity: Parity) -> Floats:
    """Each group's total variation from the source reweighted to the target's base rates."""
    scale = divide(target.counts.sum(axis=1), source.counts.sum(axis=1))
    return population_shift(Counted(source.counts * scale[:, None]), target, parity).tv
