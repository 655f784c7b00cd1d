"""Cells as the saved format's fields, and back."""

from typing import Any

import numpy as np

from tvrepair.discretize.cells import Cells
from tvrepair.discretize.parts import Bins, Part, Pools
from tvrepair.discretize.refinement import Refinement
from tvrepair.discretize.rules import ColumnRule
from tvrepair.discretize.score import Scorer
from tvrepair.fitted.saved import decode_column, decode_score, decode_tree, fields_of, require
from tvrepair.io.archive import Fields, cannot_hold
from tvrepair.learn.clusters import GroupClusters
from tvrepair.learn.score import Score
from tvrepair.learn.trees import Tree
from tvrepair.table.adapter import Name
from tvrepair.table.values import Coded, Values

_PARTS: dict[str, type[Bins | Pools | Tree]] = {"bins": Bins, "pools": Pools, "tree": Tree}


def encode_cells(cells: Cells) -> Fields:
    return fields_of(cells, "columns", "parts", "derived", "refinement") | {
        "columns": [fields_of(column) for column in cells.columns.values()],
        "parts": [_encode_part(part) for part in cells.parts],
        "scores": {name: _encode_scorer(scorer) for name, scorer in cells.derived.items()},
        "refinement": cells.refinement and _encode_refinement(cells.refinement),
    }


def decode_cells(saved: Fields) -> Cells:
    cells = Cells(
        kind=saved["kind"],
        columns={column["name"]: decode_column(**column) for column in saved["columns"]},
        parts=[_decode_part(**part) for part in saved["parts"]],
        keys=saved["keys"],
        derived={name: _decode_scorer(scorer) for name, scorer in saved["scores"].items()},
        values=_decode_values(saved["values"]),
        spares=_decode_values(saved.get("spares", {})),
        chances=saved.get("chances", {}),
        given=saved["given"],
        rules=[ColumnRule(**rule) for rule in saved["rules"]],
        refinement=saved.get("refinement") and _decode_refinement(saved["refinement"]),
    )
    columns = cells.values | cells.written(cells.spares)
    require(all(len(values) == len(cells) for values in columns.values()), "cells and values")
    require(all((np.diff(keys) > 0).all() for keys in cells.keys.values()), "cells' keys")
    require(cells.refinement is None or cells.refinement.homes[-1] == len(cells) - 1, "input cells")
    for values in columns.values():
        if isinstance(values, Coded):
            require(-1 <= values.codes.min() <= values.codes.max() < len(values.levels), "values")
    return cells


def _decode_values(saved: dict[Name, Any]) -> dict[Name, Values]:
    return {name: Coded(**v) if isinstance(v, dict) else v for name, v in saved.items()}


def _encode_refinement(refinement: Refinement) -> Fields:
    saved = fields_of(refinement)
    saved["likeness"] = saved.pop("clusters")
    return saved


def _decode_refinement(saved: Fields) -> Refinement:
    if clusters := saved["likeness"]:
        clusters = GroupClusters(**clusters | {"model": decode_score(clusters["model"])})
    fine = Refinement(clusters, *(saved[name] for name in ("chains", "floors", "blocks", "scores")))
    shapes = {array.shape for array in (fine.chains, fine.floors, fine.blocks, fine.scores)}
    require(len(shapes) == 1 and fine.is_ordered, "input cells")
    return fine


def _encode_part(part: Part) -> Fields:
    for kind, base in _PARTS.items():
        if isinstance(part, base):
            return {"kind": kind, **fields_of(part)}
    raise cannot_hold("a discretizer of your own")


def _decode_part(kind: str, **saved: object) -> Part:
    return decode_tree(saved) if kind == "tree" else _PARTS[kind](**saved)  # type: ignore[arg-type]


def _encode_scorer(scorer: object) -> Fields:
    if not (isinstance(scorer, Scorer) and isinstance(scorer.model, Score)):
        raise cannot_hold("a model of your own")
    return {"positive": scorer.positive, **fields_of(scorer.model)}


def _decode_scorer(saved: Fields) -> Scorer:
    positive = saved.pop("positive")
    return Scorer(decode_score(saved), positive)
