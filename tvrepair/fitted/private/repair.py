"""A locally private repair, whose cells and kernel owe nothing to the private rows."""

from dataclasses import dataclass, replace

import numpy as np

from tvrepair.discretize.cells import Cells
from tvrepair.discretize.declared import declared_cells
from tvrepair.discretize.fit import fit_cells, sample_for_cells
from tvrepair.discretize.options import CellOptions
from tvrepair.errors import InputError, listing
from tvrepair.fitted.cells.base import FittedOnCells
from tvrepair.repair.privacy import PrivateKernel, private_kernel
from tvrepair.seeds import generator
from tvrepair.table.adapter import Name, Native, Table, as_table
from tvrepair.table.batches import Batch, Source, is_in_parts
from tvrepair.table.groups import Groups
from tvrepair.table.kinds import warn_of_identifiers
from tvrepair.table.roles import Roles, resolve, resolve_keys
from tvrepair.table.values import Codes


@dataclass(eq=False)
class FittedPrivate(FittedOnCells):
    """`moved` is the expected share of rows that move. Without a `seed`, as in a loaded model, the
    draws are the operating system's."""

    kernel: PrivateKernel
    mechanism: str
    moved: float
    seed: int | None = None

    is_private = True

    def draw(self, batch: Batch, seed: int | None) -> Codes:
        if batch.ids is not None:
            raise InputError(
                "PrivateRepair takes no `row_ids`: anyone with the model could repeat a draw that "
                "follows from an id. To give a row the same output twice, store the output."
            )
        if self.seed is None:
            random = None
        elif batch.number:  # the parts of a table may run in any order
            random = generator("private", self.seed, batch.number)
        else:
            random = self.stream
        return self.kernel.draw(self.cells.place(batch.table)[0], random)


def fit_private(
    source: Source,
    *,
    mechanism: str,
    epsilon: float,
    domain: object,
    public: Native,
    public_y: object,
    discretizer: object,
    groups: object,
    seed: int | None,
    **picks: object,
) -> FittedPrivate:
    """The parameters are those of `PrivateRepair`, and `picks` are those that pick columns."""
    declared = resolve_keys("domain", domain, source.names)
    roles = _roles(source, None if domain is None else list(declared), **picks)
    known = None if public is None else _public_table(public, roles)
    if known is None or declared:
        cells = declared_cells({name: declared[name] for name in roles.features})
    else:
        cells = _learned_cells(known, public_y, roles, discretizer)
    try:
        occupied = np.arange(len(cells)) if known is None else cells.place(known)[0]
    except InputError as error:
        raise InputError(f"`public` does not suit the cells. {error}") from None
    if source.in_memory:
        _check_private(source.X, cells, None if known is None else occupied)
    masses = np.bincount(occupied, minlength=len(cells)) / len(occupied)
    kernel = private_kernel(mechanism, masses, epsilon)
    moved = float(masses @ kernel.move_chance())
    # Bins of equal size would be learned from the private rows, so only edges and pools serve.
    declared_groups = Groups.declare(roles, groups)
    return FittedPrivate(roles, declared_groups, cells, kernel, mechanism, moved, seed)


def _roles(source: Source, declared: list[Name] | None, **picks: object) -> Roles:
    if declared is None:
        return source.roles(blind=True, **picks)
    taken = [*source.side_columns]
    for option in ("sensitive", "keep"):
        taken += resolve(option, picks[option], source.names)
    if both := [name for name in declared if name in taken]:
        raise InputError(
            f"`domain` names {listing(both)}, but a column that is sensitive, kept or the label "
            "is not repaired. Remove it from `domain`."
        )
    if picks["columns"] is None:
        picks["columns"] = declared
    roles = source.roles(blind=True, **picks)
    if undeclared := [name for name in roles.features if name not in declared]:
        raise InputError(
            f"`domain` has no values for {listing(undeclared)}, and they are not learned from "
            "the private rows. Declare them, or take them out of `columns`."
        )
    return roles


def _public_table(public: Native, roles: Roles) -> Table:
    """The public rows, with their columns known by the private table's names."""
    if is_in_parts(public):
        raise InputError("`public` must be a table in memory. Pass a sample of it.")
    table = as_table(public)
    if not table.n_rows:
        raise InputError("`public` is empty. Pass some rows, or declare a `domain`.")
    try:
        return replace(roles, keep=[]).match(table, extra=table.names)
    except InputError as error:
        raise InputError(f"`public` must have the columns to repair. {error}") from None


def _learned_cells(public: Table, y: object, roles: Roles, discretizer: object) -> Cells:
    # Public rows need not have the sensitive columns, so the cells are sized for all of them.
    roles = replace(roles, names=public.names, sensitive=[], keep=[], blind=False)
    options = CellOptions(roles, Groups([]), discretizer, weight_kind="frequency")
    source = Source(public, y).matched(roles, options.groups)
    sample = sample_for_cells(source, options)
    warn_of_identifiers(sample.columns.values())
    return fit_cells(source, sample.merged(), options)[0]


def _check_private(table: Table, cells: Cells, public: Codes | None) -> None:
    """Refuse rows that cannot be repaired. `public` holds the public rows' cells."""
    if not table.n_rows:
        raise InputError("The table is empty. Pass some rows.")
    private = cells.place(table)[0]
    if public is not None and np.array_equal(private, public) and private.min() < private.max():
        raise InputError(
            "`public` holds the very rows that are to be made private, so the cells and the kernel "
            "would give them away. Pass other rows that need no protection, or only a `domain`."
        )
