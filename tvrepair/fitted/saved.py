"""Fitted repairs as the saved format's plain fields, and back. docs/saving.md is the schema."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, is_dataclass

import numpy as np

from tvrepair.bounds.overlap import Probes
from tvrepair.discretize.bars import Lost
from tvrepair.discretize.boosting import Forest
from tvrepair.discretize.cells import Cells
from tvrepair.discretize.decision import Tree
from tvrepair.discretize.detail import Detail, Kept, Spread
from tvrepair.discretize.options import Options
from tvrepair.discretize.parts import Bins, Part, Pools
from tvrepair.discretize.refinement import Likeness, Refinement
from tvrepair.discretize.rules import ColumnRule
from tvrepair.discretize.score import Scorer
from tvrepair.discretize.tally import Tally
from tvrepair.fitted.base import Fitted
from tvrepair.fitted.private import FittedPrivate
from tvrepair.fitted.repair import FittedRepair
from tvrepair.fitted.swap.metric import Metric, Scale
from tvrepair.fitted.swap.records import Records
from tvrepair.fitted.swap.repair import FittedSwap, Sizes
from tvrepair.fitted.swap.score import Score
from tvrepair.io.archive import Fields, cannot_hold
from tvrepair.repair.parity import Gaps
from tvrepair.repair.plan import RepairPlan
from tvrepair.repair.privacy import PrivateKernel, check_epsilon
from tvrepair.repair.problem import checked_rho
from tvrepair.table.columns import Column
from tvrepair.table.forms import Form
from tvrepair.table.groups import Groups
from tvrepair.table.labels import Labels
from tvrepair.table.roles import Roles
from tvrepair.table.values import Coded

_PARTS: dict[str, type[Bins | Pools | Tree]] = {"bins": Bins, "pools": Pools, "tree": Tree}


def encode(fitted: Fitted) -> Fields:
    """The fields of any kind of fitted repair. `kind` says which."""
    kind, encoder, _ = next(entry for base, entry in _KINDS.items() if isinstance(fitted, base))
    shared = {"kind": kind, "roles": _fields(fitted.roles), "groups": _fields(fitted.groups)}
    return shared | encoder(fitted)


def decode(saved: Fields) -> Fitted:
    """Raises `ValueError`, `LookupError` or `TypeError` if the fields do not fit together."""
    decoder = {kind: decoder for kind, _, decoder in _KINDS.values()}[saved["kind"]]
    return decoder(Roles(**saved["roles"]), Groups(**saved["groups"]), saved)


def _fields(record: object, *without: str) -> Fields:
    assert is_dataclass(record)
    names = (field.name for field in fields(record) if field.name not in without)
    return {name: getattr(record, name) for name in names}


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} do not fit together")


def _encode_repair(fitted: FittedRepair) -> Fields:
    options = _fields(fitted.options, "roles", "groups", "discretizer", "allowed")
    if not isinstance(options["solver"], str):
        options["solver"] = "auto"
    return {
        "cells": _encode_cells(fitted.cells),
        "labels": fitted.labels and _fields(fitted.labels),
        "options": options,
        "tally": _fields(fitted.tally),
        "rewritten": fitted.rewritten,
        "key": fitted.key,
        "plan": _fields(fitted.plan),
        "written": fitted.written and _fields(fitted.written),
        "probes": fitted.probes and _fields(fitted.probes),
        "detail": fitted.detail and _encode_detail(fitted.detail),
    }


def _decode_repair(roles: Roles, groups: Groups, saved: Fields) -> FittedRepair:
    cells = _decode_cells(saved["cells"])
    tally, plan = Tally(**saved["tally"]), RepairPlan(**saved["plan"])
    shape = len(groups.names), len(cells)
    inputs = len(cells.homes)
    _require(tally.rows.shape == tally.counts.shape[:2] == (shape[0], inputs), "counts and cells")
    _require(len(plan.kernels) == shape[0] and plan.repaired.shape == shape, "plan and groups")
    for kernel in plan.kernels:
        is_stochastic = kernel.min() >= 0 and np.allclose(kernel.sum(axis=1), 1)
        _require(kernel.shape == (inputs, shape[1]) and is_stochastic, "kernels and cells")
    probes = Probes(**saved["probes"]) if saved.get("probes") else None
    if probes:
        _require(probes.tried.shape == probes.met.shape == shape[:1], "probes and groups")
    return FittedRepair(
        roles=roles,
        groups=groups,
        cells=cells,
        labels=saved["labels"] and Labels(**saved["labels"]),
        options=Options(roles, groups, cells.kind, **saved["options"]),
        tally=tally,
        rewritten=saved["rewritten"],
        key=saved["key"],
        solution=plan,
        written=saved["written"] and Gaps(**saved["written"]),
        probes=probes,
        detail=_decode_detail(saved["detail"], shape) if saved.get("detail") else None,
    )


def _encode_detail(detail: Detail) -> Fields:
    kept = detail.kept.items()
    return _fields(detail) | {
        "spreads": {name: _fields(spread) for name, spread in detail.spreads.items()},
        "kept": {name: _fields(own) | {"lost": _fields(own.lost)} for name, own in kept},
    }


def _decode_detail(saved: Fields, shape: tuple[int, int]) -> Detail:
    spreads = {name: Spread(**own) for name, own in saved["spreads"].items()}
    kept = {
        name: Kept(**own | {"lost": Lost(**own["lost"])}) for name, own in saved["kept"].items()
    }
    detail = Detail(spreads, kept, saved["mass"], saved["whole"], saved["sampled"])
    sums = [detail.mass, detail.whole, *(own.same for own in kept.values())]
    _require(all(own.shape == shape for own in sums), "original table's counts and cells")
    for name, own in kept.items():
        counts, outputs = spreads[name].counts, spreads[name].outputs
        fits = outputs is not None and outputs.shape == own.common.shape == shape[1:]
        _require(fits and len(counts) == shape[0], "original table's columns and cells")
    return detail


def _encode_private(fitted: FittedPrivate) -> Fields:
    return {
        "cells": _encode_cells(fitted.cells),
        "epsilon": fitted.kernel.epsilon,
        "targets": fitted.kernel.targets,
        "mechanism": fitted.mechanism,
        "moved": fitted.moved,
    }


def _decode_private(roles: Roles, groups: Groups, saved: Fields) -> FittedPrivate:
    cells, targets = _decode_cells(saved["cells"]), saved["targets"]
    _require(0 <= targets.min() <= targets.max() < len(cells), "kernel and cells")
    kernel = PrivateKernel(len(cells), check_epsilon(saved["epsilon"]), targets)
    return FittedPrivate(roles, groups, cells, kernel, saved["mechanism"], saved["moved"])


def _encode_swap(fitted: FittedSwap) -> Fields:
    metric, score = fitted.metric, fitted.score
    return {
        "columns": [_encode_column(column) for column in fitted.records.columns.values()],
        "weight": fitted.records.weight,
        "scales": {name: _fields(scale) for name, scale in metric.scales.items()},
        "coded": metric.coded,
        "prices": metric.prices,
        "score": score and _fields(score) | {"forests": list(map(_encode_forest, score.forests))},
        "rho": fitted.rho,
        "group_rows": fitted.group_rows,
        "sizes": _fields(fitted.sizes),
    }


def _decode_swap(roles: Roles, groups: Groups, saved: Fields) -> FittedSwap:
    columns = {column["name"]: _decode_column(**column) for column in saved["columns"]}
    records, sizes = Records(roles, columns, saved["weight"]), Sizes(**saved["sizes"])
    scales = {name: Scale(**scale) for name, scale in saved["scales"].items()}
    _require(list(columns) == roles.features, "columns and roles")
    _require({*scales, *saved["coded"]} == set(records.moving), "columns and scales")
    _require(all(own.knots.shape == own.quantiles.shape for own in scales.values()), "scales")
    _require(saved["group_rows"].shape == (len(groups.names),), "counts and groups")
    _require(
        sizes.rows.shape == sizes.sitting.shape == (len(sizes.rows), len(sizes.titles)), "counts"
    )
    score = saved["score"]
    return FittedSwap(
        roles=roles,
        groups=groups,
        records=records,
        metric=Metric(scales, saved["coded"], saved["prices"]),
        score=score and Score(**score | {"forests": list(map(_decode_forest, score["forests"]))}),
        rho=checked_rho(saved["rho"]),
        group_rows=saved["group_rows"],
        sizes=sizes,
    )


def _encode_cells(cells: Cells) -> Fields:
    return {
        "kind": cells.kind,
        "columns": [_encode_column(column) for column in cells.columns.values()],
        "parts": [_encode_part(part) for part in cells.parts],
        "keys": cells.keys,
        "scores": {name: _encode_scorer(scorer) for name, scorer in cells.derived.items()},
        "values": {
            name: _fields(values) if isinstance(values, Coded) else values
            for name, values in cells.values.items()
        },
        "given": cells.given,
        "rules": [_fields(rule) for rule in cells.rules],
        "refinement": cells.refinement and _encode_refinement(cells.refinement),
    }


def _decode_cells(saved: Fields) -> Cells:
    cells = Cells(
        kind=saved["kind"],
        columns={column["name"]: _decode_column(**column) for column in saved["columns"]},
        parts=[_decode_part(**part) for part in saved["parts"]],
        keys=saved["keys"],
        derived={name: _decode_scorer(scorer) for name, scorer in saved["scores"].items()},
        values={
            name: Coded(**values) if isinstance(values, dict) else values
            for name, values in saved["values"].items()
        },
        given=saved["given"],
        rules=[ColumnRule(**rule) for rule in saved["rules"]],
        refinement=saved.get("refinement") and _decode_refinement(saved["refinement"]),
    )
    _require(all(len(values) == len(cells) for values in cells.values.values()), "cells and values")
    _require(all((np.diff(keys) > 0).all() for keys in cells.keys.values()), "cells' keys")
    _require(
        cells.refinement is None or cells.refinement.homes[-1] == len(cells) - 1, "input cells"
    )
    for values in cells.values.values():
        if isinstance(values, Coded):
            _require(-1 <= values.codes.min() <= values.codes.max() < len(values.levels), "values")
    return cells


def _encode_column(column: Column) -> Fields:
    return _fields(column) | {"form": column.form and _fields(column.form)}


def _decode_column(form: Fields | None = None, **saved: object) -> Column:
    return Column(form=Form(**form) if form else None, **saved)  # type: ignore[arg-type]


def _encode_refinement(refinement: Refinement) -> Fields:
    likeness = refinement.likeness
    saved = likeness and _fields(likeness) | {"model": _encode_forest(likeness.model)}
    return _fields(refinement) | {"likeness": saved}


def _decode_refinement(saved: Fields) -> Refinement:
    if likeness := saved["likeness"]:
        likeness = Likeness(**likeness | {"model": _decode_forest(likeness["model"])})
    fine = Refinement(**saved | {"likeness": likeness})
    shapes = {array.shape for array in (fine.chains, fine.floors, fine.blocks, fine.scores)}
    _require(len(shapes) == 1 and fine.is_ordered, "input cells")
    return fine


def _encode_part(part: Part) -> Fields:
    for kind, base in _PARTS.items():
        if isinstance(part, base):
            return {"kind": kind, **_fields(part)}
    raise cannot_hold("a discretizer of your own")


def _decode_part(kind: str, **saved: object) -> Part:
    return _decode_tree(saved) if kind == "tree" else _PARTS[kind](**saved)  # type: ignore[arg-type]


def _decode_tree(saved: Fields) -> Tree:
    tree = Tree(**saved)
    arrays = tree.feature, tree.below, tree.above, tree.missing_left, tree.left, tree.right
    _require(len({array.shape for array in arrays}) == 1, "tree's arrays")
    splits = np.flatnonzero(tree.left)
    children = np.r_[tree.left[splits], tree.right[splits]]
    # Every node but the root has one parent, which stands before it. So a descent ends.
    has_one_parent = np.array_equal(np.sort(children), np.arange(1, len(tree.left)))
    _require(has_one_parent and (children > np.tile(splits, 2)).all(), "tree's nodes")
    _require(np.isin(tree.feature[splits], range(len(tree.names))).all(), "tree's inputs")
    return tree


def _encode_scorer(scorer: object) -> Fields:
    if not (isinstance(scorer, Scorer) and isinstance(scorer.model, Forest)):
        raise cannot_hold("a model of your own")
    return {"positive": scorer.positive, **_encode_forest(scorer.model)}


def _decode_scorer(saved: Fields) -> Scorer:
    return Scorer(_decode_forest(saved), saved["positive"])


def _encode_forest(forest: Forest) -> Fields:
    trees = forest.trees
    return _fields(forest) | {
        "inputs": {"names": trees[0].names, "ranks": trees[0].ranks} if trees else {},
        "trees": [_fields(tree, "names", "ranks") for tree in trees],
    }


def _decode_forest(saved: Fields) -> Forest:
    trees = [_decode_tree(saved["inputs"] | tree) for tree in saved["trees"]]
    sizes = [len(values) for values in saved["values"]]
    _require([tree.size for tree in trees] == sizes, "trees and their values")
    return Forest(trees, saved["values"], saved["base"], saved["classes"])


_KINDS: dict[type, tuple[str, Callable[..., Fields], Callable[[Roles, Groups, Fields], Fitted]]] = {
    FittedRepair: ("cells", _encode_repair, _decode_repair),
    FittedPrivate: ("private", _encode_private, _decode_private),
    FittedSwap: ("swap", _encode_swap, _decode_swap),
}
