"""Which rows of a table without ids are one person's, as far as their values show it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from tvrepair.hashes import Hashes
from tvrepair.table.adapter import Name
from tvrepair.table.hashes import record_hashes
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, as_coded

_FEWEST_PEOPLE = 20
_MOST_CHANGES = 0.1  # of those that chance would give, between rows of one person
_CROWD = 10  # people, among whom one label does not stand out
_LARGE_SHARE = 0.05


def lasting(key: Codes, groups: Codes, columns: Mapping[Name, Codes]) -> list[Name] | None:
    """The `columns` that stay the same among rows with one `key`, as a year of birth does in a
    panel. None if the key cannot be a person: it seldom repeats, or its rows differ in group."""
    if np.count_nonzero(np.bincount(key) > 1) < _FEWEST_PEOPLE:
        return None
    last = np.empty(key.max() + 1, np.intp)
    last[key] = np.arange(len(key))
    rows = np.flatnonzero(last[key] != np.arange(len(key)))
    partners = last[key[rows]]

    def lasts(codes: Codes) -> bool:
        by_chance = 1 - np.square(np.bincount(codes[rows]) / len(rows)).sum()
        return bool(np.mean(codes[rows] != codes[partners]) < _MOST_CHANGES * by_chance)

    return [name for name, codes in columns.items() if lasts(codes)] if lasts(groups) else None


def personal_columns(sample: Sample, names: list[Name]) -> list[Name] | None:
    """Those of `names` in which a person's rows agree, if people seem to have several rows."""
    ranks = {name: sample.ranks(name) for name in names}
    ids = [name for name in sample.features if sample.columns[name].kind == "identifier"]
    rows = np.arange(len(sample))
    keys = [
        np.unique(as_coded(sample.raw(name, rows)).codes, return_inverse=True)[1] for name in ids
    ]
    for at, key in enumerate([*keys, *ranks.values()]):
        found = lasting(key, sample.group_codes, ranks) or []
        # A column that only tells the group, as a first name does, lasts by itself alone.
        is_personal = len(found) > (at >= len(ids))
        if is_personal and len(np.unique(record_hashes(sample.data, found))) >= _FEWEST_PEOPLE:
            return found
    return None


def in_crowds(sample: Sample, names: list[Name], keys: Hashes) -> NDArray[np.bool_]:
    """Which rows have a record that plainly belongs to many people.

    A count does not show that, since one person may fill any number of rows. So the record's values
    must also be common enough to meet that often by chance, and its rows must differ in group or
    label unless they are a large share of the table.
    """
    assert sample.target is not None
    _, first, records = np.unique(keys, return_index=True, return_inverse=True)
    counts, groups, target = sample.counts, sample.group_codes, sample.target
    total = counts.sum()
    by_chance = np.full(len(first), total)
    for ranks in map(sample.ranks, names):
        by_chance *= np.bincount(ranks, counts)[ranks[first]] / total
    held = np.bincount(records, counts)
    crowds, firsts = np.minimum(held, by_chance), first[records]
    is_mixed = np.bincount(records, (groups != groups[firsts]) | (target != target[firsts])) > 0
    repeats = np.gcd.reduce(np.ceil(held).astype(np.int64))  # a balanced panel's rows for a person
    is_large = crowds >= max(_LARGE_SHARE * total, _CROWD)
    return (is_large | is_mixed & (crowds >= _CROWD * repeats))[records]
