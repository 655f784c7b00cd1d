"""A repair of a score as the saved format's fields, and back."""

import numpy as np

from tvrepair.fitted.saved import decode_column, fields_of, require
from tvrepair.fitted.scores.repair import FittedScores
from tvrepair.io.archive import Fields
from tvrepair.repair.scores import Quantiles, Stratum
from tvrepair.table.groups import Groups
from tvrepair.table.roles import Roles


def encode_scores(fitted: FittedScores) -> Fields:
    return fields_of(fitted, "roles", "groups")


def decode_scores(roles: Roles, groups: Groups, saved: Fields) -> FittedScores:
    given, strata = Groups(**saved["given"]), []
    for entry in saved["strata"]:
        quantiles = [Quantiles(**fields) for fields in entry["quantiles"]]
        strata.append(Stratum(entry["groups"], quantiles, entry["outputs"]))
        for at, group, outputs in zip(entry["groups"], quantiles, entry["outputs"], strict=True):
            arrays = np.array([group.scores, group.through, outputs])
            require(0 <= at < len(groups.names) and (np.diff(arrays) >= 0).all(), "quantiles")
    require(len(strata) == len(given.names), "quantiles and given values")
    goal = saved["sign"], saved["rho"], saved["ratio"]
    column = decode_column(**saved["score"])
    return FittedScores(roles, groups, column, *goal, given, strata, saved["missing"])
