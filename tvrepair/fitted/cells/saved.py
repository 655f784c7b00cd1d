"""A repair on cells as the saved format's fields, and back."""

import numpy as np

from tvrepair.bounds.overlap import Probes
from tvrepair.discretize.tally import Tally
from tvrepair.fitted.cells.options import RepairOptions
from tvrepair.fitted.cells.original import OriginalTable, Spread
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.fitted.cells.saved_cells import decode_cells, encode_cells
from tvrepair.fitted.saved import as_saved, fields_of, require
from tvrepair.io.archive import Fields
from tvrepair.plot.bars import Lost
from tvrepair.repair.parity import Gaps
from tvrepair.repair.plan import RepairPlan
from tvrepair.table.groups import Groups
from tvrepair.table.labels import Labels
from tvrepair.table.roles import Roles


def encode_repair(fitted: FittedRepair) -> Fields:
    options = fields_of(fitted.options, "roles", "groups", "discretizer", "allowed")
    if not isinstance(options["solver"], str):
        options["solver"] = "auto"
    return fields_of(fitted, "roles", "groups", "cells", "options", "solution", "original") | {
        "cells": encode_cells(fitted.cells),
        "options": options,
        "plan": fields_of(fitted.plan),
        "detail": as_saved(fitted.original),
    }


def decode_repair(roles: Roles, groups: Groups, saved: Fields) -> FittedRepair:
    cells = decode_cells(saved["cells"])
    tally, plan = Tally(**saved["tally"]), RepairPlan(**saved["plan"])
    shape = len(groups.names), len(cells)
    inputs = len(cells.homes)
    require(tally.rows.shape == tally.counts.shape[:2] == (shape[0], inputs), "counts and cells")
    require(len(plan.kernels) == shape[0] and plan.repaired.shape == shape, "plan and groups")
    for kernel in plan.kernels:
        is_stochastic = kernel.min() >= 0 and np.allclose(kernel.sum(axis=1), 1)
        require(kernel.shape == (inputs, shape[1]) and is_stochastic, "kernels and cells")
    probes = Probes(**saved["probes"]) if saved.get("probes") else None
    if probes:
        require(probes.tried.shape == probes.met.shape == shape[:1], "probes and groups")
    return FittedRepair(
        roles=roles,
        groups=groups,
        cells=cells,
        labels=saved["labels"] and Labels(**saved["labels"]),
        options=RepairOptions(roles, groups, cells.kind, **saved["options"]),
        tally=tally,
        rewritten=saved["rewritten"],
        key=saved["key"],
        solution=plan,
        written=saved["written"] and Gaps(**saved["written"]),
        probes=probes,
        original=_decode_original(saved["detail"], shape) if saved.get("detail") else None,
    )


def _decode_original(saved: Fields, shape: tuple[int, int]) -> OriginalTable:
    if "kept" in saved:  # format 2
        saved["lost"] = {name: entry["lost"] for name, entry in saved["kept"].items()}
    spreads = {name: Spread(**entry) for name, entry in saved["spreads"].items()}
    for spread in spreads.values():
        fits = spread.outputs is None or spread.outputs.shape == shape[1:]
        require(fits and len(spread.counts) == shape[0], "original table's columns and cells")
    lost = {name: Lost(**entry) for name, entry in saved["lost"].items()}
    return OriginalTable(spreads, lost, saved["sampled"])
