"""How a label repair reads a table: its roles, its groups, its labels and what is compared."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tvrepair.bounds.members import Members
from tvrepair.errors import InputError, check_choice, listing
from tvrepair.repair.parity import Parity
from tvrepair.table.adapter import Name, Native, Table, as_table, check_order
from tvrepair.table.batches import Batch, Source
from tvrepair.table.columns import Column, Encoded
from tvrepair.table.groups import Groups, split_by_attribute
from tvrepair.table.hashes import record_hashes
from tvrepair.table.labels import Labels
from tvrepair.table.probabilities import probability_columns, read_probabilities
from tvrepair.table.roles import Roles
from tvrepair.table.row_ids import Ids
from tvrepair.table.sample import Sample, draw_sample
from tvrepair.table.values import Codes, Floats

_APART = object()  # stands for a sensitive column that is not in the table


@dataclass(frozen=True, eq=False)
class Observed:
    """Rows with their true labels, as a model or a repair is measured on them.

    Attributes
    ----------
    groups : each row's code, or its probabilities (rows, groups)
    labels, outcomes : each row's class, and 1 if that is the favourable one; or both its number
    compared, whole : the populations of the promise, and the groups undivided
    """

    groups: Codes | Floats
    labels: Codes | Floats
    outcomes: Floats
    weights: Floats
    compared: Members
    whole: Members


@dataclass(frozen=True, eq=False)
class Reading:
    """If `groups` has no columns, the sensitive ones in `roles` hold the groups' probabilities. If
    `roles` has none, the groups come apart from the table. `given` are typed as at the fit, and
    `label` is the name of `y`, if it has one."""

    roles: Roles
    groups: Groups
    labels: Labels
    positive: int | None
    constraint: str
    by_attribute: bool
    given: dict[Name, Column]
    label: str | None
    guessed: bool

    @cached_property
    def _attributes(self) -> tuple[Codes | None, Groups]:
        return split_by_attribute(self.groups) if self.by_attribute else (None, self.groups)

    @property
    def titles(self) -> list[str]:
        """The groups that are compared."""
        if not self.groups.columns:
            return list(map(str, self.roles.sensitive))
        return self._attributes[1].titles

    @property
    def favourable(self) -> Hashable:
        """The favourable label, or None for a real-valued one."""
        return None if self.positive is None else (self.labels.classes or [])[self.positive]

    @property
    def subject(self) -> dict[str, Any]:
        """What every result says of the table."""
        return {
            "sensitive": list(map(str, self.groups.columns or self.roles.sensitive)),
            "columns": list(map(str, self.roles.features)),
            "label": self.label,
            "guessed": self.guessed,
            "favourable": self.favourable,
            "promise": self.parity().promise,
            "estimated": not self.groups.columns,
        }

    def parity(self, strata: int = 1) -> Parity:
        numbers = np.arange(strata) if self.given else None
        return Parity(self.constraint, 1, numbers, None, self._attributes[0])

    def matched(self, source: Source, sensitive_features: Native = None) -> Source:
        """A source whose batches name each row's group."""
        return _grouped(source, self.roles, self.groups, sensitive_features)

    def features(self, table: Table) -> Native:
        """The table without its sensitive columns, and otherwise untouched."""
        names = self.roles.features
        return table.native if table.names == names else table.select(names)

    def group_values(self, table: Table, codes: Codes) -> Codes | Floats:
        return codes if self.groups.columns else read_probabilities(table, self.roles.sensitive)

    def outcomes(self, labels: Codes | Floats) -> Floats:
        return (labels if self.positive is None else labels == self.positive).astype(np.float64)

    def strata(self, table: Table) -> Ids:
        """A number for each row's values of the given columns."""
        return record_hashes(Encoded(table, self.given), list(self.given))

    def observe(
        self, table: Table, codes: Codes, labels: Codes | Floats, weights: Floats, ids: Ids | None
    ) -> Observed:
        groups, outcomes = self.group_values(table, codes), self.outcomes(labels)
        strata = np.unique(self.strata(table), return_inverse=True)[1]
        people = np.arange(len(codes)) if ids is None else np.unique(ids, return_inverse=True)[1]
        none, parity = np.zeros(len(codes), np.intp), self.parity(strata.max() + 1)
        plain = Parity(attributes=parity.attributes)
        compared = whole = Members.of(plain, groups, none, none, weights, people)
        if parity.options:
            parts = outcomes.astype(np.intp) if parity.needs_labels else none
            compared = Members.of(parity, groups, strata, parts, weights, people)
        return Observed(groups, labels, outcomes, weights, compared, whole)

    def observe_batch(self, batch: Batch) -> Observed:
        if batch.target is None or not batch.table.n_rows:
            raise InputError(
                "A model is measured on rows with their true labels. Pass `X` and `y`."
            )
        weights = np.ones(batch.table.n_rows) if batch.weights is None else batch.weights
        labels, codes = self.labels.encode(batch.target), batch.group_codes(self.groups)
        return self.observe(batch.table, codes, labels, weights, batch.ids)


def read_sample(
    source: Source,
    sensitive_features: Native,
    is_real: bool | None,
    *,
    sensitive: object,
    group_probabilities: object,
    groups: object,
    missing_group: str,
    across: str,
    given: object,
    categorical: object,
    constraint: str,
    pos_label: Hashable,
    ratio: object,
    **others: object,
) -> tuple[Reading, Sample]:
    """Check the options, and read the table once. `is_real` is None if the labels decide."""
    check_choice("across", across, ["intersections", "each"])
    needs_labels = Parity(constraint).needs_labels
    if not source.has_y:
        raise InputError(
            "A label repair requires y to be passed, but the target y is None.",
            shell="Name the column of labels with `y`.",
        )
    if sum(way is not None for way in (sensitive, group_probabilities, sensitive_features)) != 1:
        raise InputError(
            "Name the groups in one way: `sensitive` for their column, or `group_probabilities` "
            "for a column for each.",
            python="For groups that are not a column, pass `sensitive_features` to `fit`.",
        )
    picks: dict[str, Any] = {"given": given, "categorical": categorical, "blind": True}
    if sensitive_features is not None:
        names = [*source.names, _APART]
        roles = Roles.declare(names, source.named, source.side_columns, sensitive=[_APART], **picks)
        roles = replace(roles, names=roles.names[:-1], sensitive=[])
        apart = Source(_as_table(sensitive_features, source))
        only = Roles(apart.names, apart.named, apart.names, [], [], [], [], [])
        declared = apart.groups(only, groups, missing_group)
    elif sensitive is not None:
        roles = source.roles(sensitive=sensitive, **picks)
        declared = source.groups(roles, groups, missing_group)
    else:
        columns = probability_columns(group_probabilities, None, source.names)
        if groups is not None:
            raise InputError("`groups` pools a sensitive column. Add up the probabilities instead.")
        roles, declared = source.roles(sensitive=columns, **picks), Groups([])
    read = roles if declared.columns else replace(roles, features=roles.features + roles.sensitive)
    source = _grouped(source, roles, declared, sensitive_features)
    sample = _with_labels(draw_sample(source, read, declared, large=True), is_real)
    assert sample.labels is not None
    labels, classes = sample.labels, sample.labels.classes
    if classes is None and needs_labels:
        raise InputError(
            f"constraint={constraint!r} compares rows with the same label, but `y` is real-valued. "
            "Use constraint='demographic_parity'."
        )
    # With two classes and nothing that favours one, it does not matter which is called favourable.
    matters = len(classes or []) > 2 or ratio is not None or constraint == "equal_opportunity"
    positive = labels.positive(pos_label, "This repair" if classes and matters else None)
    guessed = bool(classes) and positive is None
    positive = 1 if guessed else positive
    by_attribute = across == "each" and len(declared.columns) > 1
    typed = {name: sample.columns[name] for name in roles.given}
    y = source.sides["y"]
    name = y if isinstance(y, str) else getattr(y, "name", None)
    fields = roles, sample.groups, labels, positive, constraint, by_attribute, typed
    return Reading(*fields, None if name is None else str(name), guessed), sample


def table_of(sample: Sample) -> Table:
    return sample.data.table.subset(sample.features, sample.data.rows)


def _with_labels(sample: Sample, is_real: bool | None) -> Sample:
    """The sample, with labels of the kind that is wanted."""
    assert sample.labels is not None and sample.target is not None
    classes = sample.labels.classes
    if classes is not None and len(classes) < 2:
        raise InputError(
            f"`y` has only one class, {listing(classes)}, so there is nothing to learn. Pass rows "
            "of both outcomes."
        )
    if is_real is False and classes is None:
        raise InputError(
            "Unknown label type: `y` is continuous, and a classifier needs classes. Use "
            "`FairRegressor`, or pass the classes as text."
        )
    if not is_real or classes is None:
        return sample
    numbers = Labels(None).encode(np.array(classes, object))
    return replace(sample, labels=Labels(None), target=numbers[sample.target])


def _grouped(source: Source, roles: Roles, groups: Groups, sensitive_features: Native) -> Source:
    if bool(roles.sensitive) == (sensitive_features is not None):
        raise InputError(
            "Pass the groups as they were passed to `fit`: as columns of X, or else as "
            "`sensitive_features`."
        )
    if roles.sensitive:
        return source.matched(roles, groups)
    table = _as_table(sensitive_features, source)
    if len(table.names) != len(groups.columns):
        raise InputError(
            f"`sensitive_features` must have {len(groups.columns)} columns, as at fit."
        )
    named, skips = groups.read(table.renamed(groups.columns)), groups.missing_group == "skip"
    return source.matched(roles, None).changed(lambda b: replace(b, groups=named, skips=skips))


def _as_table(features: Native, source: Source) -> Table:
    if not source.in_memory:
        raise InputError("For a table in parts, name the groups' column in `sensitive`.")
    check_order(source.X, features, "sensitive_features")
    if hasattr(features, "to_frame"):
        features = features.to_frame()
    elif not hasattr(features, "columns") and np.ndim(features) == 1:
        features = np.asarray(features, object)[:, None]
    table = as_table(features)
    if table.n_rows != source.X.n_rows:
        raise InputError(
            f"`sensitive_features` has {table.n_rows:,} rows, but X has {source.X.n_rows:,}."
        )
    return table
