"""Which column of the user's table plays which role."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from tvrepair.errors import InputError, RepairWarning, listing, suggestion
from tvrepair.table.adapter import Name, Table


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


def resolve_keys(option: str, value: Any, names: Sequence[Name]) -> dict[Name, Any]:
    """An option that maps columns to settings."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InputError(f"`{option}` must be a mapping whose keys are columns; got {value!r}.")
    return {resolve(option, [key], names)[0]: entry for key, entry in value.items()}


@dataclass(frozen=True, eq=False)
class Layout:
    """`names` are the fitted table's columns, less those that were `roles` such as the label.

    `features` are read by the repair and `keep` pass through. `blind` says that the `sensitive`
    columns are not needed after the fit.
    """

    names: list[Name]
    named: bool
    sensitive: list[Name]
    features: list[Name]
    keep: list[Name]
    roles: list[Name]
    blind: bool = False

    @classmethod
    def declare(
        cls,
        names: Sequence[Name],
        named: bool,
        roles: Collection[Name],
        *,
        sensitive: Any,
        columns: Any = None,
        keep: Any = None,
        given: Any = None,
        blind: bool = False,
    ) -> Layout:
        """Check the options that pick columns."""
        protected, kept = resolve("sensitive", sensitive, names), resolve("keep", keep, names)
        if not protected:
            raise InputError(f"Name the `sensitive` column. {suggestion('', names)}")
        taken = {"the label, a weight or an id": roles, "sensitive": protected, "in `keep`": kept}
        chosen = {
            "columns": resolve("columns", columns, names),
            "given": resolve("given", given, names),
        }
        for option, picked in chosen.items():
            for role, members in taken.items():
                if both := [name for name in picked if name in members]:
                    raise InputError(
                        f"`{option}` names {listing(both)}, which is already {role}. A column can "
                        "have one role; remove it from one of them."
                    )
        if both := [name for name in protected if name in roles]:
            raise InputError(
                f"{listing(both)} cannot be both sensitive and the label, a weight or an id."
            )
        if exposed := [name for name in kept if name in protected]:
            message = (
                f"`keep` carries the sensitive {listing(exposed)} along. No model may read it."
            )
            warnings.warn(message, RepairWarning, stacklevel=2)
        wanted = set(names if columns is None else chosen["columns"] + chosen["given"])
        wanted -= {*roles, *protected, *kept}
        if not wanted:
            raise InputError(
                f"There is no column to repair: X has n_features = {len(names)}, and all are "
                "sensitive, kept or left out by `columns`."
            )
        features = [name for name in names if name in wanted]
        own = [name for name in names if name not in roles or name in kept]
        return cls(own, named, protected, features, kept, list(roles), blind)

    def match(
        self,
        table: Table,
        grouped: bool = False,
        extra: Collection[Name] = (),
        owner: str = "the repair",
    ) -> Table:
        """The table with its columns known by their fitted names, or an error.

        `grouped` asks for the sensitive columns even of a blind repair. `extra` columns may be
        there too.
        """
        if table.names == self.names:
            return table
        optional = self.sensitive if self.blind and not grouped else []
        if not (table.named and self.named):
            for names in (self.names, [name for name in self.names if name not in optional]):
                if len(names) == len(table.names):
                    return table.renamed(names)
            raise InputError(
                f"X has {len(table.names)} features, but {owner} is expecting "
                f"{len(self.names)} features as input. Pass the columns that it was fitted on."
            )
        present, known = set(table.names), {*self.names, *self.roles, *extra}
        needed = [*self.sensitive, *self.features, *self.keep]
        missing = [
            name
            for name in dict.fromkeys(needed)
            if name not in present and (name not in optional or name in self.keep)
        ]
        added = [name for name in table.names if name not in known]
        if missing or added:
            faults = [f"missing: {listing(missing)}"] * bool(missing)
            faults += [f"added: {listing(added)}"] * bool(added)
            raise InputError(
                f"The columns differ from those at fit ({'; '.join(faults)}). Pass the fitted "
                "columns, in any order."
            )
        return table

    def outputs(self, repaired: Collection[Name]) -> list[Name]:
        """The output's columns: computed ones first, then the rest in the input's order."""
        computed = [name for name in repaired if name not in self._known]
        return computed + [name for name in self.names if name in repaired or name in self.keep]

    @cached_property
    def _known(self) -> set[Name]:
        return set(self.names)
