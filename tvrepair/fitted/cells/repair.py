"""A repair on cells, as data: a table's counts and the plan, and how rows pass through them."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from tvrepair.blocks import take
from tvrepair.bounds.overlap import Probes
from tvrepair.discretize.options import AUTO
from tvrepair.discretize.tally import Tally, count_rows
from tvrepair.errors import InputError, rows, warn
from tvrepair.fitted.cells.base import FittedOnCells
from tvrepair.fitted.cells.options import RepairOptions
from tvrepair.fitted.cells.original import OriginalTable
from tvrepair.histogram import Histogram
from tvrepair.repair.deterministic import Slices, solve_deterministic
from tvrepair.repair.draws import Moved, Sampler
from tvrepair.repair.kernels import borrow
from tvrepair.repair.moves import Moves
from tvrepair.repair.parity import Gaps, LackingLabelError, Parity
from tvrepair.repair.plan import RepairPlan
from tvrepair.repair.populations import Kernels, kernel_to
from tvrepair.repair.problem import checked_problem
from tvrepair.repair.solve import solve_problem
from tvrepair.seeds import generator
from tvrepair.table.adapter import Name
from tvrepair.table.batches import Batch, Source
from tvrepair.table.groups import Groups, split_by_attribute, warn_of_new_combinations
from tvrepair.table.labels import Labels
from tvrepair.table.row_ids import warn_of_few_ids
from tvrepair.table.values import Codes, Floats

# Equal batches smaller than this are usually different people, so they must not get equal draws.
REPEATABLE_ROWS = 64
WRITTEN_SLACK = 0.02  # how far above `rho` whole rows may leave the groups without a warning
_NO_ROWS = np.empty(0, np.intp)


@dataclass(eq=False)
class FittedRepair(FittedOnCells):
    """All that `TVRepair` learns.

    Attributes
    ----------
    tally : the fitted table on the input cells
    rewritten : the share of its rows that differ from their cell's representative
    key : what makes the draws for `row_ids` this repair's own
    written : the gaps between the rows last written and measured
    probes : what recognizes the fitted rows in another table; None where a row stood for many
    original : the original table in brief; None for exact cells, and from saved format 1
    """

    labels: Labels | None
    options: RepairOptions
    tally: Tally
    rewritten: float
    key: int
    solution: RepairPlan | None = None
    written: Gaps | None = None
    probes: Probes | None = None
    original: OriginalTable | None = None

    def solved(self, rhos: Sequence[float]) -> list[FittedRepair]:
        """The repair at each of `rhos`, on these cells."""
        options, groups = self.options, self.groups
        reference = options.reference
        reference = None if reference is None else groups.position(reference, "reference")
        weights = groups.weights(options.weights)

        def solve(histogram: Histogram, moves: Moves, rhos: Sequence[float]) -> list[RepairPlan]:
            problem = checked_problem(histogram, weights, reference, self.parity, moves)
            plans = solve_problem(problem, rhos, options.solver, options.formulation)
            return [borrow(plan, problem) for plan in plans]

        try:
            if options.deterministic and (fine := self.cells.refinement):
                or_lots = options.deterministic == AUTO
                # So few rows could not follow lots to within `rho`, nor draw them repeatably.
                is_tiny = or_lots and self.tally.sizes.sum() < REPEATABLE_ROWS
                slices = Slices(fine.blocks, fine.scores, self.is_monotone, is_tiny)
                whole = checked_problem(self.histogram, weights, reference, self.parity, self.moves)
                plans = solve_deterministic(whole, rhos, slices, solve, or_lots)
            else:
                plans = solve(self.histogram, self.moves, rhos)
        except LackingLabelError as error:
            raise InputError(
                f"The group {self.compared.names[error.group]!r} has no row with the label "
                f"{self.classes[error.label]!r}, which {self.parity.label_option} needs. Pool "
                "the group with `groups`, or leave its rows out."
            ) from None
        return [replace(self, solution=plan, written=None) for plan in plans]

    @property
    def plan(self) -> RepairPlan:
        assert self.solution is not None, "call `solved` first"
        return self.solution

    @property
    def fitted_labels(self) -> Labels | None:
        return self.labels

    @property
    def label_column(self) -> Name | None:
        return super().label_column if self.labels else None  # or else that column holds ids

    @property
    def disclosure(self) -> str:
        is_exact = self.cells.kind == "exact"
        return (
            "Its cells are exact, so it holds each distinct row of the table." if is_exact else ""
        )

    @property
    def classes(self) -> list[object]:
        """The labels, if they are classes."""
        return (self.labels.classes or []) if self.labels else []

    @property
    def emptied(self) -> list[Name]:
        return self.cells.emptied(self.plan.repaired.sum(axis=0) > 0)

    @property
    def is_monotone(self) -> bool:
        """Whether a plan without lots keeps the order of the scores within a group. Rates can be
        levelled for both labels only by pooling most bands then, so that must be asked for."""
        options = self.options
        levels_both = options.constraint == "equalized_odds" or options.label_shift is not None
        is_ranked = self.cells.kind == "score" and not (self.roles.blind or self.cells.chances)
        return is_ranked and not (levels_both and options.deterministic == AUTO)

    @cached_property
    def histogram(self) -> Histogram:
        return Histogram(self.tally.counts, self.cells.input_points)

    @cached_property
    def unmoved(self) -> Kernels:
        """The kernels that leave every row in its cell."""
        return [kernel_to(self.cells.homes, len(self.cells))] * len(self.groups.names)

    @cached_property
    def compared(self) -> Groups:
        """The groups that the promise compares: under across="each", each attribute's values."""
        return split_by_attribute(self.groups)[1] if self.options.by_attribute else self.groups

    def pooled(self, tally: Tally) -> Tally:
        """A tally by `compared` group."""
        if not self.options.by_attribute:
            return tally
        return tally.pooled(self.parity.members(len(self.groups.names)))

    @cached_property
    def parity(self) -> Parity:
        options = self.options
        positive = options.positive(self.labels)
        attributes = split_by_attribute(self.groups)[0] if options.by_attribute else None
        strata = self.cells.strata
        return Parity(options.constraint, positive, strata, options.label_shift, attributes)

    @cached_property
    def moves(self) -> Moves:
        cells, options = self.cells, self.options
        cost = {name: price for name, price in options.cost.items() if name not in cells.hidden}
        moves = Moves(
            "accuracy" if options.for_accuracy else "tv",
            self.roles.blind,
            self.tally.scaled_means() if options.for_accuracy else None,
            cells.allows if cells.restricts_moves else None,
            cells.prices(cost) if cost else None,
        )
        if cells.refinement is None:
            return moves
        if options.for_accuracy:
            masses = self.histogram.cell_counts.sum(axis=0)
            outcomes = cells.refinement.smoothed(moves.cell_outcomes(self.histogram), masses)
            moves = replace(moves, outcomes=outcomes)
        return replace(moves, homes=cells.homes)

    @property
    def base_rates(self) -> Floats | None:
        """Array (compared groups, labels): where the box of `label_shift` is centred."""
        if self.parity.label_shift is None:
            return None
        totals = self.parity.pooled(self.histogram.counts.sum(axis=1))
        return totals / totals.sum(axis=1, keepdims=True)

    @cached_property
    def sampler(self) -> Sampler:
        """After the groups' slots it has one for each stratum, if it takes new combinations."""
        kernels = list(self.plan.kernels)
        homes = np.tile(self.cells.homes.astype(np.intp), len(kernels))
        if self._takes_new_combinations:
            pooled, strata = self.histogram.sizes @ self.plan.repaired, self._strata
            pooled /= np.bincount(strata, pooled)[strata]
            kernels.append(sparse.csr_array((pooled, (strata, np.arange(len(strata))))))
            homes = np.pad(homes, (0, self.cells.n_strata), constant_values=-1)
        return Sampler(kernels, homes)

    @cached_property
    def draws_lots(self) -> bool:
        """Whether two equal rows of a fitted group can get different outputs."""
        return bool(self.sampler.is_drawn[: self.histogram.cell_counts.size].any())

    @property
    def _strata(self) -> Codes:
        strata = self.cells.strata
        return np.zeros(len(self.cells), np.intp) if strata is None else strata

    @property
    def _takes_new_combinations(self) -> bool:
        """Whether a row whose combination of sensitive values is new can be drawn from all groups'
        repaired rows. That is within `rho` of every group, but it is a lot that knows nothing of
        the row's label or of the rules."""
        if len(self.groups.columns) < 2:
            return False
        ruled = self.parity.needs_labels or self.cells.restricts_moves
        return not (ruled or self.options.plainly().deterministic or self.roles.blind)

    def flows(self) -> tuple[Codes, Codes, Codes, Floats]:
        """The moves of the fitted rows: each one's compared group, its cells before and after, and
        the weight that takes it."""
        sampler, size = self.sampler, len(self.cells)
        fitted = sampler.sources < self.histogram.cell_counts.size
        groups, inputs = np.divmod(sampler.sources[fitted], len(self.cells.homes))
        mass = self.histogram.cell_counts[groups, inputs] * sampler.shares[fitted]
        arcs, compared = np.nonzero(self.parity.members(len(self.groups.names)).T[groups])
        keys = (compared * size + self.cells.homes[inputs[arcs]]) * size + sampler.targets[arcs]
        keys, moves = np.unique(keys, return_inverse=True)
        compared, ends = np.divmod(keys, size**2)
        return compared, *np.divmod(ends, size), np.bincount(moves, mass[arcs])

    def slots(self, batch: Batch) -> Codes:
        """Each row's slot in the sampler. Without groups, as under `blind`, all use the first
        group's kernel."""
        cells, outside = batch.once(self.cells.place_inputs)
        kind = np.dtype(np.uint16 if self.sampler.still < 1 << 16 else np.int64)
        slots = cells.astype(kind)
        if batch.groups is not None:
            lenient = self.roles.blind or self._takes_new_combinations
            groups = batch.group_codes(self.groups, lenient)
            slots += np.maximum(groups, 0).astype(kind) * kind.type(len(self.cells.homes))
            if self._takes_new_combinations and len(new := np.flatnonzero(groups < 0)):
                warn_of_new_combinations(
                    batch.group_names[new].totals(),
                    "Their outputs are drawn from the repaired rows of all groups, which keeps the "
                    "promise but not their own values.",
                )
                strata = self._strata[self.cells.homes[cells[new]]]
                slots[new] = self.histogram.cell_counts.size + strata
        if len(outside) and self.cells.restricts_moves:
            # A row that only joined its cell stays there if a move could break a rule for its own
            # values.
            owners, arcs = self.sampler.arcs(slots[outside])
            data = self.cells.encode(batch.table, outside)
            lawful = self.cells.permits(data, owners, self.sampler.targets[arcs])
            slots[outside[owners[~lawful]]] = self.sampler.still
        return slots

    def draw(self, batch: Batch, seed: int | None) -> Codes:
        cells = take(self.cells.homes, batch.once(self.cells.place_inputs)[0])
        slots, sampler = self.slots(batch), self.sampler
        if self.options.deterministic and not take(sampler.is_drawn, slots).any():
            targets = take(sampler.likeliest, slots)
            return np.where(targets < 0, cells, targets).astype(cells.dtype)
        moving, targets = self._moved(batch, slots, seed)
        cells[moving] = targets
        return cells

    def _moved(self, batch: Batch, slots: Codes, seed: int | None) -> Moved:
        if batch.ids is not None:
            warn_of_few_ids(batch.ids)
            return self.sampler.keyed(slots, batch.ids, self.key)
        random = self.stream
        if seed is not None and (len(slots) >= REPEATABLE_ROWS or batch.number):
            random = generator("batch", seed, batch.number, len(slots), zlib.crc32(slots.data))
        # A row that does not count may lack a label.
        by_label = self.parity.needs_labels and batch.counted is None
        if not by_label or self.labels is None or batch.target is None:
            return self.sampler.balanced(slots, random)
        # The label changes no row's law. It only lets each compared population follow the plan.
        labels, moving, targets = self.labels.encode(batch.target), [], []
        for members in (np.flatnonzero(labels == label) for label in range(len(self.classes))):
            among, outputs = self.sampler.balanced(slots[members], random)
            moving.append(members[among])
            targets.append(outputs)
        return np.concatenate(moving), np.concatenate(targets)

    def drawn(
        self, source: Source, seed: int | None, measure: bool = False
    ) -> Iterator[tuple[Batch, Codes]]:
        labels, total = self.labels if self.parity.needs_labels else None, None
        if measure:  # a file's batches are then placed side by side, ahead of their draws
            source = source.changed(self._placed)
        for batch, cells in super().drawn(source, seed, measure):
            yield batch, cells
            if measure:
                cells = cells if batch.counted is None else cells[batch.counted]
                counts = self._tally(
                    batch.weighted(), cells, _NO_ROWS, len(self.cells), labels
                ).counts
                total = counts if total is None else total + counts
        if total is not None:
            self.written = self.parity.gaps(total, base_rates=self.base_rates)
            has_more = total.sum() > self.histogram.sizes.sum() * (1 + 1e-9)
            self._warn_if_apart(self.written, source.sides["row_ids"] is not None, has_more)

    def _placed(self, batch: Batch) -> Batch:
        batch.once(self.cells.place_inputs)
        return batch

    def _warn_if_apart(self, written: Gaps, is_keyed: bool, has_unfitted_rows: bool) -> None:
        if written.worst <= self.plan.rho + WRITTEN_SLACK:
            return
        pair = int(np.argmax(written.tv))
        tally = self.pooled(self.tally)
        group = min(written.first[pair], written.second[pair], key=tally.sizes.__getitem__)
        within = " within each population that is compared" if self.parity.options else ""
        cause = f"too few to follow the plan over {len(self.cells):,} cells{within}"
        if has_unfitted_rows:
            cause += ", since the rows that were held out add their sampling noise"
        text = (
            f"The rows written have a TV of {written.worst:.3f}, above rho = {self.plan.rho:g}. "
            f"The group {self.compared.names[group]!r} has {rows(tally.rows[group].sum())}, "
            f"{cause}. Pool it with `groups`, use fewer cells, or add rows."
        )
        if is_keyed and self.draws_lots:
            text += " Draws by `row_ids` are not balanced; without ids the rows come closer."
        warn(text)

    def _tally(
        self, batch: Batch, cells: Codes, outside: Codes, size: int, labels: Labels | None
    ) -> Tally:
        survey = self.options.survey_weights
        return count_rows(batch, cells, outside, size, self.groups, labels, survey)

    def comparable(self, source: Source) -> Source:
        """The matched source, without rows whose combination of sensitive values is new."""

        def known(batch: Batch) -> Batch:
            batch = batch.weighted()
            if not len(new := self.groups.new_combinations(batch.group_names)):
                return batch
            warn_of_new_combinations(
                batch.group_names[new].totals(), "These figures leave them out."
            )
            return batch.subset(np.delete(np.arange(batch.table.n_rows), new))

        source = source.matched(self.roles, self.groups)
        return source.changed(known) if len(self.groups.columns) > 1 else source

    def count(self, source: Source) -> tuple[Tally, Tally]:
        """Any table as it is, on the input cells, and in expectation after the repair."""

        def work(batch: Batch) -> list[Tally]:
            """The rows that follow their kernel, and those that must stay in their cell."""
            stays = np.empty(0, bool)
            if self.cells.restricts_moves:
                stays = self.slots(batch) == self.sampler.still
            staying = batch.subset(np.flatnonzero(stays))
            moving = batch.subset(np.flatnonzero(~stays)) if stays.any() else batch
            place, size = self.cells.place_inputs, len(self.cells.homes)
            return [
                self._tally(part, *part.once(place), size, self.labels)
                for part in (moving, staying)
            ]

        moving, staying = self.comparable(source).fold(
            work, lambda a, b: [a[0] + b[0], a[1] + b[1]]
        )
        return moving + staying, moving.through(self.plan.kernels) + staying.through(self.unmoved)
