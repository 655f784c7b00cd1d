"""Hold some people out of a fit, in the same way for memory, files and Dask."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

from tvrepair.discretize.options import CellOptions
from tvrepair.errors import InputError, checked_share, rows
from tvrepair.hashes import mix
from tvrepair.seeds import generator
from tvrepair.table.adapter import Name
from tvrepair.table.batches import Batch, Source
from tvrepair.table.values import Codes, as_coded

Kind = tuple[str, ...]  # a group, and a value of each `given` column


def split(
    source: Source, options: CellOptions, share: float, seed: int | None, purpose: str = "holdout"
) -> tuple[Source, Source]:
    """The rows to fit, and those held out. A second split of either needs another `purpose`.

    With ids, a coin holds each person out with the chance `share`. Without, that share of each
    group is drawn. Someone of every group and `given` value stays, since the fit must know all.
    """
    share, given = checked_share(share, "holdout"), options.roles.given
    source = source.matched(options.roles, options.groups)

    def sizes_and_first_ids(batch: Batch) -> dict[int, dict[Kind, tuple[int, int]]]:
        ids, kinds = batch.ids, _rows_by_kind(batch, given).items()
        found = {
            kind: (len(members), 0 if ids is None else int(ids[members[0]]))
            for kind, members in kinds
        }
        return {batch.number: found}

    batches = source.fold(sizes_and_first_ids, lambda one, other: one | other)
    seen: Counter[Kind] = Counter()
    starts: dict[tuple[int, Kind], int] = {}  # each kind's rows in earlier batches
    first_ids: dict[Kind, int] = {}
    for number in sorted(batches):
        for kind, (size, first_id) in batches[number].items():
            starts[number, kind] = seen[kind]
            seen[kind] += size
            first_ids.setdefault(kind, first_id)
    key = int(generator(purpose, seed).integers(1 << 63))
    always_fitted = np.array(list(first_ids.values()), np.uint64)

    def drawn(batch: Batch) -> Codes:
        held, random = np.zeros(batch.table.n_rows, bool), generator("side", key, batch.number)
        for kind, members in sorted(_rows_by_kind(batch, given).items()):
            start = starts[batch.number, kind]
            count = int(share * (start + len(members))) - int(share * start)
            held[members[random.choice(len(members), count, replace=False, shuffle=False)]] = True
        return held

    def side(is_held_out: bool, batch: Batch) -> Batch:
        batch = batch.weighted()
        if batch.ids is None:
            held = drawn(batch)
        else:
            held = mix(mix(batch.ids) + np.uint64(key)) < share * 2.0**64
            held &= ~np.isin(batch.ids, always_fitted)
        held &= batch.group_names.map(lambda name: name is not None, bool)  # the fit reports these
        return batch.subset(np.flatnonzero(held == is_held_out))

    held_out = source.changed(partial(side, True))
    if not any(batch.table.n_rows for batch in held_out.batches()):
        raise InputError(
            f"A share of {share:g} holds out none of the {rows(seen.total())}. Pass more people, "
            "or raise `holdout`."
        )
    return source.changed(partial(side, False)), held_out


def _rows_by_kind(batch: Batch, given: list[Name]) -> dict[Kind, Codes]:
    columns = {}
    for at, values in enumerate([batch.group_names, *map(batch.table.read, given)]):
        coded = as_coded(values)
        # Partitions can differ in whether they hold 1 or 1.0.
        texts = [str(level).removesuffix(".0") for level in coded.levels]
        columns[at] = pd.Categorical(texts)[coded.codes]
    return pd.DataFrame(columns).groupby(list(columns), observed=True).indices
