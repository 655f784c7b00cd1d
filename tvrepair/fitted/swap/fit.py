"""Learn a swap from a table: its columns, their scales and the score."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from tvrepair.errors import InputError, listing, rows, warn
from tvrepair.fitted.swap.census import take_census
from tvrepair.fitted.swap.metric import Metric
from tvrepair.fitted.swap.records import Records
from tvrepair.fitted.swap.repair import FittedSwap, Sizes
from tvrepair.learn.score import Score
from tvrepair.repair.problem import checked_rho
from tvrepair.seeds import seed_of
from tvrepair.table.adapter import Name
from tvrepair.table.batches import Source, is_dask
from tvrepair.table.kinds import warn_of_identifiers
from tvrepair.table.rare import forget_rare
from tvrepair.table.roles import Roles, checked_prices, resolve, resolve_keys
from tvrepair.table.sample import draw_sample

_MOST_ALONE = 0.05  # the share of rows that `given` may leave without another group, unremarked


class SwapFitting:
    """A fit that has drawn its `sample`, which the command looks at before it goes on.

    The parameters are those of `SwapRepair`, and `picks` are those that pick columns. With
    `swaps`, the same table is swapped next.
    """

    def __init__(
        self,
        source: Source,
        swaps: bool = False,
        *,
        rho: float,
        groups: object,
        missing_group: str,
        cost: object,
        pos_label: Hashable,
        random_state: object,
        **picks: object,
    ) -> None:
        self.rho, self.seed, self.pos_label = checked_rho(rho), seed_of(random_state), pos_label
        self.weight = _weight_column(source)
        self.roles = roles = _roles(source, self.weight, **picks)
        if missing_group == "skip":
            raise InputError(
                "missing_group='skip' does not suit a swap: rows that were left out of the deal "
                "would come back unrepaired. Pass missing_group='own', or drop those rows."
            )
        self.prices, declared = _prices(cost, roles), source.groups(roles, groups, missing_group)
        ruled = [] if self.weight is None else [self.weight]
        self.source = source.matched(roles, declared)
        if swaps and is_dask(source.X):
            self.source = self.source.with_columns(roles.keep).held()
        self.sample = draw_sample(self.source, roles, declared, ruled=ruled, large=source.has_y)

    def fitted(self) -> FittedSwap:
        """The swap, with the census for a first call on the same table."""
        roles, sample, rho = self.roles, self.sample, self.rho
        forget_rare(self.source, sample, roles.features)
        records = Records(roles, dict(sample.columns), self.weight)
        warn_of_identifiers(records.columns[name] for name in records.hidden)
        if not records.moving:
            raise InputError(
                f"There is no column to swap: {listing(roles.features)} only identify rows or are "
                "in `given`."
            )
        everyone = (
            self.source.without_sides().matched(roles, sample.groups).with_columns(roles.keep)
        )
        census = take_census(everyone, records, sample.groups, with_keys=rho > 0)
        sizes = replace(Sizes.of(census, rho), giveaways=census.beside.giveaways())
        _check_strata(sizes, roles)
        census.beside.check(records)
        metric, score = Metric.learned(sample, records.moving, self.prices), None
        if sample.labels is not None:
            positive = None if self.pos_label is None else sample.labels.positive(self.pos_label)
            read = sample.varying([name for name in records.moving if name != self.weight])
            score = Score.learned(sample, read, positive)
        group_rows = sizes.rows.sum(axis=0)
        fitted = FittedSwap(roles, sample.groups, records, metric, score, rho, group_rows, sizes)
        fitted.next_census = census
        fitted.start_stream(self.seed)
        return fitted


def _weight_column(source: Source) -> Name | None:
    weight = source.sides["sample_weight"]
    if weight is None:
        return None
    if not isinstance(weight, str) or weight == "__sample_weight__":  # that is a Dask series
        raise InputError(
            "A survey weight travels with its record, so `sample_weight` must name a column of X, "
            "which is then in the output. For weights that count rows, repeat the rows or use "
            "`TVRepair`."
        )
    return resolve("sample_weight", weight, source.names)[0]


def _roles(source: Source, weight: Name | None, **picks: Any) -> Roles:
    """The weight is one of the features, whatever `columns` says."""
    if weight is None:
        return source.roles(**picks)
    for option in ("sensitive", "keep", "given", "categorical"):
        if weight in resolve(option, picks[option], source.names):
            raise InputError(
                f"`{option}` names {weight!r}, but a survey weight is a number that travels with "
                f"its record, and is in the output. Remove it from `{option}`.",
                shell="To leave each weight with its person, pass method='cells'.",
            )
    if picks["columns"] is not None:
        picks["columns"] = [*resolve("columns", picks["columns"], source.names), weight]
    sides = [name for name in source.side_columns if name != weight]
    return Roles.declare(source.names, source.named, sides, blind=False, **picks)


def _prices(cost: object, roles: Roles) -> dict[Name, float]:
    prices = resolve_keys("cost", cost, [*roles.names, *roles.side_columns])
    if stray := [name for name in prices if name not in roles.features or name in roles.given]:
        raise InputError(
            f"`cost` names {listing(stray)}, but only repaired columns can change. Remove it, or "
            "take it out of `given` or `keep`."
        )
    return checked_prices(prices)


def _check_strata(sizes: Sizes, roles: Roles) -> None:
    alone = sizes.alone
    cause = f"share their values of {listing(roles.given)} with no row of another group"
    remedy = "Round or bin those columns, or name fewer in `given`."
    if alone == sizes.rows.sum():
        raise InputError(f"All rows {cause}, so no record could change hands. {remedy}")
    if alone > _MOST_ALONE * sizes.rows.sum():
        warn(f"{rows(alone)} {cause}, and come back unchanged. {remedy}")
