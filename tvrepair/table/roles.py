"""Which column of the user's table plays which role."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa

from tvrepair.errors import InputError, listing, suggestion, warn
from tvrepair.table.adapter import Name, Native, Table


def resolve(option: str, value: Any, names: Sequence[Name]) -> list[Name]:
    """The columns that an option picks, by name or position, one or several."""
    if value is None:
        return []
    single = isinstance(value, str | Integral) or (isinstance(value, tuple) and value in names)
    if not single and not np.iterable(value):
        raise InputError(f"`{option}` must be a column or a list of columns; got {value!r}.")
    found = []
    for item in [value] if single else value:
        if isinstance(item, bool | np.bool_):
            raise InputError(f"`{option}` takes names or positions of columns, not booleans.")
        if item in names:
            found.append(names[names.index(item)])
        elif isinstance(item, Integral) and -len(names) <= int(item) < len(names):
            found.append(names[int(item)])
        elif list(names) == list(range(len(names))):
            raise InputError(
                f"`{option}` names {item!r}, but X has n_features = {len(names)} and no column "
                f"names. Give positions from 0 to {len(names) - 1}, or pass a DataFrame."
            )
        else:
            raise InputError(
                f"`{option}` names {item!r}, which is not a column. {suggestion(item, names)}"
            )
    if not single and len(found) > len(names):
        raise InputError(f"`{option}` must name columns of X, not hold their values.")
    return list(dict.fromkeys(found))


def resolve_keys(option: str, value: object, names: Sequence[Name]) -> dict[Name, Any]:
    """An option that maps columns to settings."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InputError(f"`{option}` must be a mapping whose keys are columns; got {value!r}.")
    return {resolve(option, [key], names)[0]: entry for key, entry in value.items()}


def checked_prices(cost: Mapping[Name, object]) -> dict[Name, float]:
    """The entries of `cost`, as numbers."""
    prices = {}
    for name, price in cost.items():
        if isinstance(price, bool) or not isinstance(price, Real) or not 0 < float(price) < np.inf:
            raise InputError(
                f"cost[{name!r}] must be a positive, finite number; got {price!r}. A column that "
                "must not change belongs in `given`."
            )
        prices[name] = float(price)
    return prices


@dataclass(frozen=True, eq=False)
class Roles:
    """What a repair does with each column.

    Attributes
    ----------
    names : the fitted table's columns, less the `side_columns` that are not kept
    named : whether the table had names for its columns, unlike an array
    sensitive, features, keep : those that give the groups, that are read, and that pass through
    given, categorical : the features that never change, and the columns whose numbers are codes
    side_columns : those that were named as the label, the weight or the id
    blind : whether the sensitive columns are needed only to fit and to measure
    weight : the side column that held the weights, if one did
    """

    names: list[Name]
    named: bool
    sensitive: list[Name]
    features: list[Name]
    keep: list[Name]
    given: list[Name]
    categorical: list[Name]
    side_columns: list[Name]
    blind: bool = False
    weight: Name | None = None

    @classmethod
    def declare(
        cls,
        names: Sequence[Name],
        named: bool,
        side_columns: Collection[Name],
        *,
        sensitive: object,
        columns: object = None,
        keep: object = None,
        given: object = None,
        categorical: object = None,
        blind: bool = False,
        needs_features: bool = True,
    ) -> Roles:
        """Check the options that pick columns."""
        protected, kept = resolve("sensitive", sensitive, names), resolve("keep", keep, names)
        if not protected:
            raise InputError(f"Name the `sensitive` column. {suggestion('', names)}")
        repaired, fixed = resolve("columns", columns, names), resolve("given", given, names)
        taken = {
            "the label, a weight or an id": side_columns,
            "sensitive": protected,
            "in `keep`": kept,
        }
        for option, picked in (("columns", repaired), ("given", fixed)):
            for role, members in taken.items():
                if both := [name for name in picked if name in members]:
                    raise InputError(
                        f"`{option}` names {listing(both)}, which is already {role}. A column can "
                        "have one role; remove it from one of them."
                    )
        if both := [name for name in protected if name in side_columns]:
            raise InputError(
                f"{listing(both)} cannot be both sensitive and the label, a weight or an id."
            )
        if exposed := [name for name in kept if name in protected]:
            warn(f"`keep` carries the sensitive {listing(exposed)} along. No model may read it.")
        wanted = set(names if columns is None else repaired + fixed)
        wanted -= {*side_columns, *protected, *kept}
        if needs_features and not wanted:
            raise InputError(
                "There is no column to repair: all are sensitive, kept or left out by `columns`.",
                python=f"X has n_features = {len(names)}.",
            )
        return cls(
            names=[name for name in names if name not in side_columns or name in kept],
            named=named,
            sensitive=protected,
            features=[name for name in names if name in wanted],
            keep=kept,
            given=fixed,
            categorical=resolve("categorical", categorical, names),
            side_columns=list(side_columns),
            blind=blind,
        )

    @property
    def names_in(self) -> np.ndarray:
        """The names as scikit-learn's `feature_names_in_`."""
        if not (self.named and all(isinstance(name, str) for name in self.names)):
            raise AttributeError("The fitted table's columns were not all named by strings.")
        return np.array(self.names, dtype=object)

    def check_width(self, names: Sequence[Name], named: bool, estimator: str) -> None:
        """Refuse an array of the wrong width, in the words that scikit-learn asks for."""
        may_be_absent = len(self.sensitive) if self.blind else 0
        if not named and len(self.names) - len(names) not in (0, may_be_absent):
            raise InputError(
                f"X has {len(names)} features, but {estimator} is expecting {len(self.names)} "
                "features as input. Pass the columns that it was fitted on."
            )

    def match(self, table: Table, grouped: bool = False, extra: Collection[Name] = ()) -> Table:
        """The table with its columns known by their fitted names, or an error.

        `grouped` asks for the sensitive columns even of a blind repair. Unknown columns are left
        out, and if one is missing, all but the `extra` ones are named as what it may have become.
        """
        if table.names == self.names:
            return table
        optional = self.sensitive if self.blind and not grouped else []
        if not (table.named and self.named):
            for names in (self.names, [name for name in self.names if name not in optional]):
                if len(names) == len(table.names):
                    return table.renamed(names)
            raise InputError(
                f"X has {len(table.names)} features, but the repair is expecting "
                f"{len(self.names)} features as input. Pass the columns that it was fitted on."
            )
        present, known = set(table.names), {*self.names, *self.side_columns, *extra}
        needed = [name for name in self.sensitive if name not in optional]
        needed = list(dict.fromkeys([*needed, *self.features, *self.keep]))
        if missing := [name for name in needed if name not in present]:
            added = [name for name in table.names if name not in known]
            instead = f"; added: {listing(added)}" if added else ""
            raise InputError(
                f"The columns differ from those at fit (missing: {listing(missing)}{instead}). "
                "Pass the fitted columns, in any order."
            )
        return table

    def weights_in(self, X: Native, sample_weight: object) -> object:
        """`sample_weight` or, without one, the fitted column of weights if the table has it."""
        if sample_weight is not None or self.weight is None:
            return sample_weight
        names = (
            X.column_names
            if isinstance(X, pa.Table | pa.RecordBatch)
            else getattr(X, "columns", ())
        )
        return self.weight if self.weight in names else None

    def outputs(self, repaired: Collection[Name]) -> list[Name]:
        """The output's columns: computed ones first, then the rest in the input's order."""
        known = set(self.names)
        computed = [name for name in repaired if name not in known]
        return computed + [name for name in self.names if name in repaired or name in self.keep]
