"""Measure a target's shift in the populations that a repair's promise compares."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tvrepair.histogram import Floats
from tvrepair.repair.parity import Parity
from tvrepair.transfer.repaired import families
from tvrepair.transfer.shifts import divide, measure_shift, sampling_noise
from tvrepair.weighted import effective_size

_FALSE_ALARMS = 0.01
_MONTHLY_RISK = 0.05 / 12


@dataclass(frozen=True, eq=False)
class Counted:
    """Counts (groups, cells[, labels]), and the sums of their squared weights if they have any."""

    counts: Floats
    squares: Floats | None = None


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
    squares = sample.counts if sample.squares is None else sample.squares
    return {
        (int(group), *family.key): (counts, float(effective_size(counts.sum(), total)))
        for family, more in zip(
            families(parity, sample.counts), families(parity, squares), strict=True
        )
        for group, counts, total in zip(
            family.groups, family.masses, more.masses.sum(axis=1), strict=True
        )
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
    of twenty years of monthly checks, and that limit if these rows showed a gap of 1. The gap is
    the total variation, or that of one `policy`. Both are NaN if some group is never compared.

    A gap errs by at most the total variation of the sampling errors. On two cells that is
    half-normal, and on more it has a higher mean and a shorter tail.
    """
    from scipy.special import ndtri

    squares = target.counts if target.squares is None else target.squares
    both = zip(families(parity, target.counts), families(parity, squares), strict=True)
    compared = [(family, more) for family, more in both if len(family.groups) > 1]
    if len({group for family, _ in compared for group in family.groups}) < len(target.counts):
        return np.nan, np.nan
    pairs = sum(math.comb(len(family.groups), 2) for family, _ in compared)
    outcomes = 1 if policy is None else policy.shape[1]
    deviations, least, reach = -ndtri(_MONTHLY_RISK / (2 * pairs * outcomes)), 0.0, 0.0
    for family, more in compared:
        mass = family.masses.sum(axis=1)
        shares, rows = family.masses / mass[:, None], effective_size(mass, more.masses.sum(axis=1))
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
            least, reach = max(least, (gaps - margin).max()), max(reach, 1 - margin.min())
    return float(least), float(reach)


def population_drift(source: Counted, target: Counted, parity: Parity) -> Floats:
    """Each group's total variation from the source reweighted to the target's base rates."""
    scale = divide(target.counts.sum(axis=1), source.counts.sum(axis=1))
    return population_shift(Counted(source.counts * scale[:, None]), target, parity).tv
