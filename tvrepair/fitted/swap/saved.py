"""A fitted swap as the saved format's fields, and back."""

from tvrepair.fitted.saved import decode_column, decode_score, fields_of, require
from tvrepair.fitted.swap.metric import Metric
from tvrepair.fitted.swap.records import Records
from tvrepair.fitted.swap.repair import FittedSwap, Sizes
from tvrepair.io.archive import Fields
from tvrepair.learn.scale import Scale
from tvrepair.repair.problem import checked_rho
from tvrepair.table.groups import Groups
from tvrepair.table.roles import Roles


def encode_swap(fitted: FittedSwap) -> Fields:
    metric, score = fitted.metric, fitted.score
    return {
        "columns": [fields_of(column) for column in fitted.records.columns.values()],
        "weight": fitted.records.weight,
        "scales": {name: fields_of(scale) for name, scale in metric.scales.items()},
        "coded": metric.coded,
        "prices": metric.prices,
        "score": score and fields_of(score),
        "rho": fitted.rho,
        "group_rows": fitted.group_rows,
        "sizes": fields_of(fitted.sizes),
        "revision": fitted.revision,
    }


def decode_swap(roles: Roles, groups: Groups, saved: Fields) -> FittedSwap:
    columns = {column["name"]: decode_column(**column) for column in saved["columns"]}
    records, sizes = Records(roles, columns, saved["weight"]), Sizes(**saved["sizes"])
    scales = {name: Scale(**scale) for name, scale in saved["scales"].items()}
    require(list(columns) == roles.features, "columns and roles")
    require({*scales, *saved["coded"]} == set(records.moving), "columns and scales")
    require(all(scale.knots.shape == scale.quantiles.shape for scale in scales.values()), "scales")
    require(saved["group_rows"].shape == (len(groups.names),), "counts and groups")
    require(
        sizes.rows.shape == sizes.sitting.shape == (len(sizes.rows), len(sizes.titles)), "counts"
    )
    return FittedSwap(
        roles=roles,
        groups=groups,
        records=records,
        metric=Metric(scales, saved["coded"], saved["prices"]),
        score=saved["score"] and decode_score(saved["score"]),
        rho=checked_rho(saved["rho"]),
        group_rows=saved["group_rows"],
        sizes=sizes,
        revision=saved.get("revision", 1),
    )
