"""The parameters of a repair on cells, checked before a row is read."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from tvrepair.discretize.options import AUTO, CellOptions
from tvrepair.errors import InputError, check_choice
from tvrepair.lp import SolverLike
from tvrepair.repair.formulations.optimum import FORMULATIONS
from tvrepair.repair.moves import OBJECTIVES, Moves
from tvrepair.repair.parity import Parity
from tvrepair.repair.problem import checked_rho
from tvrepair.seeds import seed_of
from tvrepair.table.batches import Source


@dataclass(frozen=True, eq=False)
class RepairOptions(CellOptions):
    """The parameters of `TVRepair` but for `rho` and `random_state`."""

    weights: str | Mapping[Hashable, float] = "size"
    reference: Hashable = None
    solver: SolverLike = "auto"
    formulation: str = "auto"


def checked_options(
    source: Source, rho: float = 0.0, random_state: object = None, **parameters: object
) -> RepairOptions:
    """Refuse, before a row is read, any parameter of `TVRepair` that would be refused later."""
    checked_rho(rho)
    seed_of(random_state)
    options = RepairOptions.checked(source, **parameters)
    parity = Parity(options.constraint, label_shift=options.label_shift)
    check_choice("objective", options.objective, [AUTO, *OBJECTIVES])
    Moves(blind=options.roles.blind)
    if not source.has_y or options.formulation in FORMULATIONS:  # those solve only for "tv"
        options = options.plainly()
    if not source.has_y and (parity.needs_labels or options.for_accuracy):
        option = parity.label_option if parity.needs_labels else "objective='accuracy'"
        raise InputError(
            f"{option} needs the labels.",
            python="Pass `y` to `fit`.",
            shell="Name their column with `y`.",
        )
    if options.roles.blind and options.reference is not None:
        raise InputError(
            "blind=True conflicts with `reference`: one kernel for all cannot leave one group "
            "unmoved. Drop one of them."
        )
    if options.groups.missing_group == "skip" and not options.roles.blind:
        raise InputError(
            "missing_group='skip' needs blind=True: a repair that reads the group has no kernel "
            "for a row without one. Use missing_group='own' to make those rows a group."
        )
    return options
