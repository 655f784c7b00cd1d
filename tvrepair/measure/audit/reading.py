"""What an audit was given: which column plays which part, and how each is read."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tvrepair.discretize.options import CellOptions
from tvrepair.errors import InputError, check_choice, listing
from tvrepair.measure.audit.entries import Entries, Reader, as_periods, present, read_entries
from tvrepair.measure.audit.selection import Rule
from tvrepair.measure.audit.side_values import read_side, with_groups, with_side
from tvrepair.measure.predictions import Model, gives_scores, predicted
from tvrepair.repair.parity import Parity
from tvrepair.table.adapter import Native, Table
from tvrepair.table.batches import Batch, Source
from tvrepair.table.groups import Groups, numbers_to_bin
from tvrepair.table.probabilities import probability_columns, read_probabilities
from tvrepair.table.roles import resolve
from tvrepair.table.values import Values, as_coded, meaning

_ROLES = ("columns", "given", "categorical")
_OF_CELLS = ("constraint", "pos_label", "discretizer", "weight_kind")
_OPTIONS = (*_ROLES, "groups", "missing_group", *_OF_CELLS)


class Reading:
    """The arguments of `audit`, checked against the table's columns.

    Attributes
    ----------
    names : the label, the predictions, the weight and `by`, where they have names
    has_columns : whether there are columns with no other role, which may give the group away
    decides : whether there are decisions: a model's, the predictions, or else a lone label
    """

    def __init__(
        self,
        X: Native,
        y: object,
        sample_weight: object,
        sensitive: object,
        group_probabilities: object,
        model: Model,
        predictions: object,
        by: object,
        options: dict[str, Any],
    ) -> None:
        if unknown := [name for name in options if name not in _OPTIONS]:
            raise InputError(
                f"`audit` does not take {listing(unknown)}; it takes {listing(_OPTIONS)}."
            )
        if model is not None and predictions is not None:
            raise InputError("Pass `model` or `predictions`, not both.")
        sides = {"label": y, "predictions": predictions, "weight": sample_weight, "by": by}
        names = {what: getattr(side, "name", side) for what, side in sides.items()}
        self.names: dict[str, Any] = {
            what: name if isinstance(name, str) else None for what, name in names.items()
        }
        X, sensitive = with_groups(X, sensitive)
        X, self._predictions = with_side(X, predictions, "predictions")
        X, self._by = with_side(X, by, "by")
        source, self._model = Source(X, y, sample_weight), model
        for what, side in (("predictions", self._predictions), ("by", self._by)):
            if isinstance(side, str):
                source.side_columns += resolve(what, side, source.names)
        self._has_chances = group_probabilities is not None
        if self._has_chances:
            sensitive = probability_columns(group_probabilities, sensitive, source.names)
            if options.get("groups") is not None:
                raise InputError(
                    "`groups` pools a sensitive column. Add up the probabilities instead."
                )
        picks = {name: options.get(name) for name in _ROLES}
        roles = source.roles(sensitive=sensitive, needs_features=False, **picks)
        groups = source.groups(roles, options.get("groups"), options.get("missing_group", "error"))
        of_cells = {name: options[name] for name in _OF_CELLS if name in options}
        self.options = CellOptions(roles, groups, **of_cells)
        check_choice("weight_kind", self.options.weight_kind, ["survey", "frequency"])
        if Parity(self.options.constraint).needs_labels and y is None:
            raise InputError(
                f"constraint={self.options.constraint!r} compares rows by label. Pass `y` too."
            )
        self.has_columns = len(roles.features) > len(roles.given) and not self._has_chances
        self._label_decides = model is None and predictions is None and not self.has_columns
        if self._label_decides and (y is None or self.options.by_label):
            raise InputError("There is nothing to compare between the groups. Pass `predictions`.")
        self.decides = model is not None or predictions is not None or self._label_decides
        self._source = source.matched(roles, None if self._has_chances else groups)
        name = self.names["label" if self._label_decides else "predictions"]
        self.said = "the prediction" if name is None else repr(name)

    def entries(self, rule: Rule) -> tuple[Entries, Groups]:
        """The table's entries, and the groups found in them."""
        source, groups, roles = self._source, self.options.groups, self.options.roles
        readers: dict[Hashable, Reader] = {}

        def add(role: Hashable, read: Any, *arguments: object) -> None:
            readers[role] = lambda batch: read(batch.table, *arguments)

        if self._has_chances:
            add("chances", read_probabilities, groups.columns)
        else:
            readers["group"] = lambda batch: batch.group_names
            for name in groups.columns if len(groups.columns) > 1 else ():
                add(("attribute", name), replace(groups, columns=[name]).read)
        for name in groups.cuts:
            add(("number", name), lambda table, name: numbers_to_bin(name, table.read(name)), name)
        for name in roles.given if self.decides else ():
            add(("given", name), Table.read, name)
        if source.has_y:
            readers["label"] = lambda batch: batch.target  # type: ignore[assignment, return-value]
        if self._by is not None:
            codes = self.names["by"] in roles.categorical
            add("period", lambda table: as_periods(read_side(table, self._by, "by"), codes))
        if self._predictions is not None:
            add("predicted", read_side, self._predictions, "predictions")
        if self._model is not None:
            add("predicted", self._predicted, rule)
            source = source.with_columns(roles.names)
        else:
            # The groups may come from another file, and this one must then be read for something.
            some = [] if source.side_columns else roles.features[:1]
            source = source.narrowed([*roles.sensitive, *roles.given, *some])
        # Merged rows would lose their own probabilities, or the weights that fill `top` places.
        merges = not (self._has_chances or (rule.top and source.sides["sample_weight"] is not None))
        entries = read_entries(source, readers, self.options.survey_weights, merges)
        if self._has_chances:
            return entries, groups
        totals = as_coded(entries.values["group"]).totals(entries.rows)
        if groups.missing_group == "skip":
            totals.pop(None, None)
        return entries, groups.fitted(totals)

    def _predicted(self, table: Table, rule: Rule) -> Values:
        model, roles, pos_label = self._model, self.options.roles, self.options.pos_label
        names = list(getattr(model, "feature_names_in_", []))
        if not names or not set(names) <= set(table.names):
            reads_all = getattr(model, "n_features_in_", None) == len(roles.names)
            others = [name for name in roles.names if name not in roles.sensitive]
            names = roles.names if reads_all else roles.features or others
        if rule.select == "low" and len(getattr(model, "classes_", ())) == 2:
            pos_label = model.classes_[1]  # the score that a user would pass as `predictions`
        return predicted(model, table.select(names), table.n_rows, rule != Rule(), pos_label)

    def decided(self, entries: Entries) -> Entries:
        """The entries with their decisions as the predictions, if the label holds those."""
        if not self._label_decides:
            return entries
        values = {"predicted" if role == "label" else role: v for role, v in entries.values.items()}
        return replace(entries, values=values)

    def is_unclear(self, rule: Rule, leaning: int) -> bool:
        """Whether nothing says which end of the scores is selected. `leaning` is what the label
        says, and high scores are refused if it is against them."""
        if rule.select:
            return False
        if leaning < 0:
            raise InputError(
                f"The rows where {self.said} is high have the favourable label less often, so it "
                "looks like a risk or a rank. Pass select='low', or select='high' if those rows "
                "are the selected ones. Check `pos_label` too."
            )
        if gives_scores(self._model):
            return False
        if not self._source.has_y and meaning(self.options.pos_label) not in (None, 1):
            raise InputError(
                "`pos_label` names a class, and does not turn scores round. Pass select='low' if "
                "the lowest are selected, or else select='high'."
            )
        return not leaning

    def for_cells(self, entries: Entries, small: set[Hashable]) -> tuple[Source, CellOptions]:
        """The rows and options from which cells are made, without the `small` groups. The label
        is read only if it is needed, and then only the rows that have one count."""
        options = self.options
        reads_label = options.by_label or (options.is_scored and self._source.has_y)
        has_blanks = reads_label and not present(entries.values["label"]).all()
        return self._source.changed(partial(_for_cells, reads_label, has_blanks, small)), options


def _for_cells(reads_label: bool, has_blanks: bool, small: set[Hashable], batch: Batch) -> Batch:
    if has_blanks and batch.target is not None:
        batch = batch.subset(np.flatnonzero(present(batch.target)))
    if small:
        batch = batch.subset(np.flatnonzero(~batch.group_names.map(small.__contains__, bool)))
    return batch if reads_label else replace(batch, target=None)
