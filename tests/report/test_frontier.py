from typing import get_args

import pytest
from numpy.testing import assert_allclose

from tvrepair import TVRepair
from tvrepair.analysis.frontier import Frontier
from tvrepair.analysis.meet_bound import Choice


@pytest.mark.parametrize(("label", "score"), [(None, None), ("hired", "auc"), ("pay", "r2")])
@pytest.mark.parametrize("held_out", [False, True])
def test_each_line_is_a_column_of_the_table_in_order_of_rho(people, label, score, held_out):
    table, test = (people(seed=seed).eval("pay = grade + index / 1000") for seed in (0, 1))
    repair = TVRepair("group", columns=["grade", "job"]).fit(table, label)
    frontier = repair.frontier([0.2, 0, 0.1], *([test, label] if held_out else []))
    names = ["disparity", *["observed", "bound"] * held_out, "moved", *[score] * bool(score)]
    if "impact_ratio" in frontier.table:
        names.append("impact_ratio")
    axes = frontier.plot().axes
    lines = [line for panel in axes for line in panel.lines if line.get_marker() == "o"]
    for line, name in zip(lines, names, strict=True):
        assert_allclose(line.get_xydata(), frontier.table.loc[[1, 2, 0], ["rho", name]])


@pytest.mark.parametrize("result", [Frontier, Choice])
def test_a_result_names_its_repair_in_an_annotation(result):
    assert get_args(result[TVRepair]) == (TVRepair,)
