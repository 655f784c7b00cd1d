"""Appendix D's bound on credit scores, where applicants respond strategically to a threshold."""

from os import PathLike

import numpy as np

from tvrepair import transfer
from tvrepair.datasets.fico import load_fico
from tvrepair.errors import InputError, check_choice
from tvrepair.report.experiments.grids import crossed, grid_experiment, grid_table
from tvrepair.report.experiments.result import Experiment


def fico_experiment(
    path: str | PathLike[str], groups: tuple[str, str] = ("white", "Black"), reach: float = 10.0
) -> Experiment:
    """Equal opportunity between two races, when a score can be raised by `reach` points.

    A raised score brings that score's chance of repaying, so this is exactly a covariate shift.
    Each threshold's budget is the shift that it causes, in Appendix D's norm.
    """
    table = load_fico(path).pivot(index="race", columns="score")
    for group in groups:
        check_choice("groups", group, table.index)
    if groups[0] == groups[1]:
        raise InputError(f"Choose two different groups; got {groups[0]!r} twice.")
    people, repay = (table[name].loc[list(groups)].to_numpy() for name in ("people", "repay_rate"))
    scores = table["people"].columns.to_numpy(float)
    thresholds = np.linspace(scores[0], scores[-1], 101)[1:]
    policies = (scores >= thresholds[:, None])[:, None]
    targets = transfer.strategic_response(people, scores, np.c_[thresholds, thresholds], reach)
    budgets = [transfer.measure_shift(people, each, "norm", outcomes=repay) for each in targets]
    exact = [
        transfer.rate_intervals(people, policy, budget, "norm", label=1, outcomes=repay)
        for policy, budget in zip(policies, budgets, strict=True)
    ]
    geometric = transfer.geometric_intervals(people, policies, budgets, outcomes=repay)
    after = [transfer.group_rates(t * repay, p) for t, p in zip(targets, policies, strict=True)]
    grid = grid_table(
        "Equal opportunity, norm budget",
        f"reach {reach:g}",
        thresholds,
        before=transfer.group_rates(people * repay, policies),
        after=np.array(after),
        intervals=list(np.swapaxes(exact, 0, 1)),
        paper=transfer.interval_bound(*map(crossed, geometric)),
    )
    return grid_experiment("fico", "Credit scores (Theorems D.1 and 4.3)", groups, [grid])
