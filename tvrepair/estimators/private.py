"""The differential-privacy baseline, as an estimator."""

from __future__ import annotations

import operator
from collections import Counter
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from tvrepair.analysis.explanation import explained
from tvrepair.analysis.private_summary import PrivateSummary
from tvrepair.bounds import Certificate, certify_private
from tvrepair.discretize.cells import Cells
from tvrepair.errors import InputError, check_choice, listing
from tvrepair.estimators.base import BaseRepair, seed_of
from tvrepair.fitted.public_cells import (
    declared_cells,
    learned_cells,
    place,
    plain_domain,
    public_table,
)
from tvrepair.fitted.tally import Placed, Tally
from tvrepair.repair.draws import generator
from tvrepair.repair.privacy import MECHANISMS, PrivateKernel, check_epsilon, private_kernel
from tvrepair.table.adapter import Name, Table, as_table
from tvrepair.table.batches import Batch, Source
from tvrepair.table.groups import Groups
from tvrepair.table.roles import Layout, resolve, resolve_keys
from tvrepair.table.values import Codes


class PrivateRepair(BaseRepair):
    """Make each row `epsilon`-locally private. That also bounds every model's disparate impact, by
    `tanh(epsilon / 2)` or less, on any data.

    Privacy needs cells and a kernel that do not depend on the private rows. They come from `domain`
    or `public`, and `fit` takes nothing from `X` but its column names.

    Parameters
    ----------
    sensitive : column or list of columns
        The protected attribute. It is dropped from the output, and only `certify` reads it.
    epsilon : float
        No output is more than `e^epsilon` times likelier for one row than for another.
    domain : mapping, optional
        For each column to repair, every value that it can take. The cells are their combinations,
        any other value is an error, and the other columns are dropped.
    public : table, optional
        Rows that need no protection. They give the cells, unless there is a `domain`, and the
        masses for "fewest_moves".
    public_y : array or column of `public`, optional
        Labels that guide tree and score cells.
    mechanism : "auto", "randomized_response" or "fewest_moves"
        The default is "fewest_moves" if there is `public` data, which it needs.
    discretizer, columns, keep, categorical, groups, weight_kind
        As in `TVRepair`. The discretizer sees only `public`.
    random_state : int, optional
        For experiments only: whoever knows the seed can undo the draws. Without it, they come from
        the operating system's generator.

    Attributes
    ----------
    cells_ : Cells
    kernel_ : PrivateKernel
    """

    _private = True

    def __init__(
        self,
        sensitive: Any = None,
        *,
        epsilon: float = 1.0,
        domain: Any = None,
        public: Any = None,
        public_y: Any = None,
        mechanism: str = "auto",
        discretizer: Any = "auto",
        columns: Any = None,
        keep: Any = None,
        categorical: Any = None,
        groups: Any = None,
        weight_kind: str = "survey",
        random_state: Any = None,
    ) -> None:
        self.sensitive = sensitive
        self.epsilon = epsilon
        self.domain = domain
        self.public = public
        self.public_y = public_y
        self.mechanism = mechanism
        self.discretizer = discretizer
        self.columns = columns
        self.keep = keep
        self.categorical = categorical
        self.groups = groups
        self.weight_kind = weight_kind
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Build the cells and the kernel, and check that a table in memory lies in the domain.

        `y` and `sample_weight` matter only if they name columns of `X`, which are then left out.
        """
        source = Source(X, y, sample_weight)
        mechanism, seed = self._checked_mechanism(), seed_of(self.random_state)
        layout, domain = self._layout(source)
        groups = Groups.declare(layout.sensitive, resolve_keys("groups", self.groups, source.names))
        public = None if self.public is None else public_table(self.public, layout)
        if public is None or domain:
            cells = declared_cells({name: domain[name] for name in layout.features})
        else:
            categorical = resolve("categorical", self.categorical, source.names)
            cells = learned_cells(public, self.public_y, layout, self.discretizer, categorical)

        known = np.arange(len(cells)) if public is None else place(public, cells, "`public`")[0]
        if source.in_memory:
            (batch,) = source.batches()
            _check_private(batch.table, cells, None if public is None else known)
        masses = np.bincount(known, minlength=len(cells)) / len(known)
        kernel = private_kernel(mechanism, masses, self.epsilon)
        moved = float(masses @ kernel.move_chance())
        return self._adopt(layout, groups, cells, kernel, mechanism, moved, seed)

    def _checked_mechanism(self) -> str:
        check_epsilon(self.epsilon)
        check_choice("mechanism", self.mechanism, ["auto", *MECHANISMS])
        check_choice("weight_kind", self.weight_kind, ["survey", "frequency"])
        if self.domain is not None and not (
            isinstance(self.discretizer, str) and self.discretizer == "auto"
        ):
            raise InputError("`discretizer` conflicts with `domain`, which gives the cells itself.")
        if self.public is not None:
            return "fewest_moves" if self.mechanism == "auto" else self.mechanism
        if self.domain is None:
            raise InputError(
                "PrivateRepair does not learn its domain from the private rows, since the cells "
                "would give them away. Declare a `domain`, as in {'education_num': range(1, 17)}, "
                "or pass `public` data."
            )
        if self.mechanism == "fewest_moves":
            raise InputError(
                "mechanism='fewest_moves' must know which cells are common, and does not learn "
                "that from the private rows. Pass `public` data too."
            )
        return "randomized_response"

    def _layout(self, source: Source) -> tuple[Layout, dict[Name, Any]]:
        domain = resolve_keys("domain", self.domain, source.names)
        protected = resolve("sensitive", self.sensitive, source.names)
        kept = resolve("keep", self.keep, source.names)
        if taken := [name for name in domain if name in (*protected, *kept, *source.roles)]:
            raise InputError(
                f"`domain` names {listing(taken)}, but a column that is sensitive, kept or the "
                "label is not repaired. Remove it from `domain`."
            )
        declared = self.columns is None and self.domain is not None
        layout = Layout.declare(
            source.names,
            source.named,
            source.roles,
            sensitive=protected,
            columns=list(domain) if declared else self.columns,
            keep=kept,
            blind=True,
        )
        undeclared = [name for name in layout.features if name not in domain]
        if self.domain is not None and undeclared:
            raise InputError(
                f"`domain` has no values for {listing(undeclared)}, and they are not learned from "
                "the private rows. Declare them, or take them out of `columns`."
            )
        return layout, domain

    def _adopt(
        self,
        layout: Layout,
        groups: Groups,
        cells: Cells,
        kernel: PrivateKernel,
        mechanism: str,
        moved: float,
        seed: int | None = None,
    ) -> Self:
        """Without a `seed`, as in a loaded model, the draws are the operating system's."""
        self.cells_, self.kernel_, self.mechanism_ = cells, kernel, mechanism
        self._groups, self._moved, self._seed = groups, moved, seed
        self._begin(layout, seed)
        return self

    def _state(self) -> Any:
        return {
            "layout": self.layout_,
            "groups": self._groups,
            "cells": self.cells_,
            "epsilon": self.kernel_.epsilon,
            "targets": self.kernel_.targets,
            "mechanism": self.mechanism_,
            "moved": self._moved,
        }

    def _restore(self, state: Any) -> None:
        cells = state["cells"]
        kernel = PrivateKernel(len(cells), check_epsilon(state["epsilon"]), state["targets"])
        layout, groups = state["layout"], state["groups"]
        self._adopt(layout, groups, cells, kernel, state["mechanism"], state["moved"])

    def _parameters(self) -> dict[str, Any]:
        domain = None if self.domain is None else plain_domain(self.domain)
        return super()._parameters() | {"domain": domain, "public": None, "public_y": None}

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and draw a private row for each row of `X`."""
        return self.fit(X, y, sample_weight).transform(X)

    def _draw(self, batch: Batch) -> Codes:
        if batch.row_ids is not None:
            raise InputError(
                "PrivateRepair takes no `row_ids`: anyone with the model could repeat a draw that "
                "follows from an id. To give a row the same output twice, store the output."
            )
        rng = None
        if self._seed is not None:
            # The parts of a table may run in any order, so each has a stream of its own.
            parted = generator("private", self._seed, batch.number) if batch.number else None
            rng = parted or self._runtime.stream
        return self.kernel_.draw(place(batch.table, self.cells_)[0], rng)

    def discretize(self, X: Any) -> Any:
        """`X` with each row replaced by its cell's representative. This is not private."""
        self._check_fitted()
        table = self.layout_.match(as_table(X))
        return self._write(table, place(table, self.cells_)[0])

    def explain(self, X: Any) -> pd.DataFrame:
        """Each row's `cell`, the `rule` of that cell and its `chance` of moving. Not private."""
        self._check_fitted()
        table = self.layout_.match(as_table(X))
        cells, outside = place(table, self.cells_)
        return explained(self.cells_, table, cells, outside, self.kernel_.move_chance(cells))

    def summary(self) -> PrivateSummary:
        """What is promised, in plain words. Print it, show it in a notebook or call `to_dict`."""
        self._check_fitted()
        return PrivateSummary(
            mechanism=self.mechanism_,
            epsilon=self.kernel_.epsilon,
            discretizer=self.cells_.kind,
            cells=len(self.cells_),
            targets=len(self.kernel_.targets),
            bound=self.kernel_.contraction,
            moved=self._moved,
            columns=[str(name) for name in self.layout_.features],
            kept=[str(name) for name in self.layout_.keep],
            seeded=self._seed is not None,
        )

    def certify(
        self, X: Any, y: Any = None, confidence: float = 0.95, *, sample_weight: Any = None
    ) -> Certificate:
        """The bound for new rows and every model, between the groups found in `X`.

        The fit has seen no private row, so any of them serve. The certificate is not private.
        """
        self._check_fitted()
        source = Source(X, y, sample_weight).laid_out(self.layout_)
        rows = source.fold(
            lambda part: Counter(part.group_names(self._groups).totals()), operator.add
        )
        categorical = resolve("categorical", self.categorical, self.layout_.names)
        groups, survey = self._groups.fitted(rows, categorical), self.weight_kind == "survey"

        def count(batch: Batch) -> Tally:
            shape = len(groups.names), len(self.cells_)
            codes = groups.codes(batch.group_names(groups))
            placed = Placed(codes, *place(batch.table, self.cells_), shape)
            return Tally.of(batch, placed, None, survey)

        tally = source.fold(count, operator.add)
        found = certify_private(
            tally.counts, self.kernel_, squares=tally.squares, confidence=confidence
        )
        return replace(found, group_names=groups.names)


def _check_private(table: Table, cells: Cells, public: Codes | None) -> None:
    """Refuse rows that cannot be repaired. `public` holds the public rows' cells."""
    if not table.n_rows:
        raise InputError("The table is empty. Pass some rows.")
    own = place(table, cells)[0]
    if public is not None and np.array_equal(own, public) and own.min() < own.max():
        raise InputError(
            "`public` holds the very rows that are to be made private, so the cells and the kernel "
            "would give them away. Pass other rows that need no protection, or only a `domain`."
        )
