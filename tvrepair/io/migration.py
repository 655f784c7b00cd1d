"""Read saved format 1, which stored records under the names of its release's classes."""

from collections.abc import Callable
from typing import Any

from tvrepair.discretize.options import Computed

Fields = dict[str, Any]

_PARTS = {"Bins": "bins", "Pools": "pools"}
_DISCRETIZERS = {"GridDiscretizer": "grid", "TreeDiscretizer": "tree", "ScoreDiscretizer": "score"}


def from_version_1(document: object, decode_tag: Callable[[str, Any], object]) -> Fields:
    """The content of a format 1 document, as format 2 has it."""

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return [decode(entry) for entry in value]
        if not isinstance(value, dict):
            return value
        if "record" not in value:
            ((tag, parts),) = value.items()
            return decode_tag(tag, decode(parts))
        name = value["record"]
        record = {key: decode(stored) for key, stored in value["fields"].items()}
        if name == "Added":
            return Computed(record["title"])
        if name == "Leaves":
            return {"kind": "tree", **record["inputs"], **record["tree"]}
        kind = (_PARTS | _DISCRETIZERS).get(name)
        return {"kind": kind, **record} if kind else record

    content = decode(document)
    parameters, state = content["parameters"], content["state"]
    if content["estimator"] == "PrivateRepair":
        fit = {key: state[key] for key in ("epsilon", "targets", "mechanism", "moved")}
        fit |= {"kind": "private", **_table(state, parameters)}
    else:
        fit = _repair(state, parameters)
        parameters["deterministic"] = False  # a later parameter, which now has another default
    return {"parameters": parameters, "container": content["output"], "fit": fit}


def _repair(state: Fields, parameters: Fields) -> Fields:
    model = state["model"]
    problem = model["problem"]
    counted, parity = problem["counted"], problem["parity"]
    positive = parity["positive"]
    options = {key: parameters[key] for key in ("weights", "reference", "solver", "formulation")}
    options |= {
        "objective": problem["objective"],
        "constraint": parity["constraint"],
        "label_shift": parity["label_shift"],
        "pos_label": None if positive is None else counted["labels"]["classes"][positive],
        "cost": problem["cost"],
        "weight_kind": "survey" if problem["survey_weights"] else "frequency",
    }
    return {
        "kind": "cells",
        **_table(counted, parameters),
        "labels": counted["labels"],
        "options": options,
        "tally": counted["tally"],
        "rewritten": counted["rewritten"],
        "key": model["key"],
        "plan": model["plan"],
        "written": state["written"],
    }


def _table(old: Fields, parameters: Fields) -> Fields:
    """The roles, the groups and the cells."""
    roles, cells = old["layout"], old["cells"]
    side_columns, combinations = roles.pop("roles"), cells.pop("combinations")
    named = parameters["categorical"]
    named = named if isinstance(named, list | tuple | set) else [named]
    categorical = [name for at, name in enumerate(roles["names"]) if name in named or at in named]
    roles |= {"given": cells["given"], "categorical": categorical, "side_columns": side_columns}
    # The label, the weight and the id stood in that order.
    after_label = side_columns[1:] if old.get("labels", True) else side_columns
    roles["weight"] = next(iter(after_label), None)
    scores = cells.pop("derived")
    cells |= {
        "columns": list(cells["columns"].values()),
        "keys": dict(zip(combinations["stops"], combinations["keys"], strict=True)),
        "scores": {
            name: score["model"] | {"positive": score["positive"]} for name, score in scores.items()
        },
    }
    return {"roles": roles, "groups": old["groups"] | {"categorical": categorical}, "cells": cells}
