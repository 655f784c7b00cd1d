"""Choose `rho` for a `TVRepair`: see what each value costs, or meet a bound on new rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from tvrepair.analysis.frontier import Frontier, trace
from tvrepair.analysis.held_out import split_rows
from tvrepair.analysis.meet_bound import Choice, choose
from tvrepair.errors import InputError
from tvrepair.estimators.repair import TVRepair, holding
from tvrepair.fitted.repair import FittedRepair, checked_options
from tvrepair.seeds import seed_of
from tvrepair.table.adapter import Native
from tvrepair.table.batches import Source


def frontier(
    X: Native,
    y: object = None,
    *,
    sensitive: object,
    rhos: Sequence[float] | None = None,
    holdout: float | None = 0.25,
    X_test: Native = None,
    y_test: object = None,
    sample_weight: object = None,
    test_weight: object = None,
    confidence: float = 0.95,
    **options: Any,
) -> Frontier[TVRepair]:
    """Change, accuracy and bound against `rho`, from one discretization.

    Parameters
    ----------
    rhos : sequence, optional
        By default, 11 values from 0 to the table's own TV.
    holdout : float or None
        The share of rows kept out of the fit, for the accuracy and the bound, unless `X_test` is
        given. With None every row is fitted, and there is no bound.
    **options
        Any parameter of `TVRepair`.
    """
    repair, source = TVRepair(sensitive, **options), Source(X, y, sample_weight)
    checked = checked_options(source, **repair.get_params(deep=False))
    seed = seed_of(repair.random_state)
    held = None if X_test is None else Source(X_test, y_test, test_weight)
    if held is None and holdout:
        source, held = split_rows(source, checked, holdout, seed or 0)
    counted = FittedRepair.counted(source.matched(checked.roles, checked.groups), checked, seed)
    return trace(counted, rhos, held, confidence, partial(holding, repair))


def meet_bound(
    X: Native,
    y: object,
    X_test: Native,
    y_test: object = None,
    *,
    sensitive: object,
    bound: float,
    confidence: float = 0.95,
    sample_weight: object = None,
    test_weight: object = None,
    **options: Any,
) -> Choice[TVRepair]:
    """Find the repair that gives up least while its certificate should still be within `bound`.

    Half of the held-out rows choose among sizes of cells and values of `rho`: the most accurate
    that passes, or without labels the finest and then the least changed. The other half certify
    that one choice. `options` are any parameters of `TVRepair` but `rho`; `y` may be None.
    """
    if "rho" in options:
        raise InputError("`meet_bound` chooses `rho`. Leave it out.")
    repair, source = TVRepair(sensitive, **options), Source(X, y, sample_weight)
    checked = checked_options(source, **repair.get_params(deep=False))
    seed = seed_of(repair.random_state)

    def as_repair(fitted: FittedRepair) -> TVRepair:
        return holding(repair, fitted).set_params(discretizer=fitted.options.discretizer)

    held = Source(X_test, y_test, test_weight)
    return choose(source, held, checked, bound, confidence, seed, as_repair)
