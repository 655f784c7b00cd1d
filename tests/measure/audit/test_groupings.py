"""Groups that are known only as probabilities."""

import numpy as np
import pandas as pd
import pytest

from tvrepair import audit
from tvrepair.errors import InputError

OPTIONS = {"group_probabilities": ["p", "q"], "predictions": "offer"}


def proxied(seed, rows=20_000):
    """The probabilities are calibrated, and the true ratio is a half."""
    random = np.random.default_rng(seed)
    p = random.beta(1, 2, rows)
    member = random.random(rows) < p
    offer = random.random(rows) < np.where(member, 0.3, 0.6)
    return pd.DataFrame({"p": p, "q": 1 - p, "offer": offer, "w": random.random(rows)}), member


def test_both_estimates_match_numpy_and_the_check_takes_the_worse():
    X, _ = proxied(0)
    found = audit(X, sample_weight="w", fail_ratio_below=0.7, **OPTIONS)
    weighted, solved = found.decisions.impacts
    means = [np.average(X.offer, weights=X.w * X[name]) for name in "pq"]
    root = np.sqrt(X.w.to_numpy())
    fitted = np.linalg.lstsq(X[["p", "q"]].to_numpy() * root[:, None], X.offer * root)[0]
    assert [group.rate for group in weighted.groups] == pytest.approx(means)
    assert [group.rate for group in solved.groups] == pytest.approx(fitted)
    assert weighted.least_ratio > 0.8 and solved.least_ratio == pytest.approx(0.5, abs=0.05)
    assert found.verdict.ratio.value == solved.least_ratio and not found.verdict.passed
    assert solved.groups[0].selected == pytest.approx(0.3 * solved.groups[0].rows, rel=0.1)
    assert "calibrated" in str(found)


def test_certain_probabilities_give_the_figures_of_known_groups():
    X, member = proxied(1, 500)
    X, y = X.assign(p=member * 1, q=~member * 1), X.w > 0.5
    (known,) = audit(X[["offer"]], y, sensitive=~member, predictions="offer").decisions.impacts
    for table in audit(X, y, **OPTIONS).decisions.impacts:
        for ours, theirs in zip(table.groups, known.groups, strict=True):
            assert vars(ours) | {"name": theirs.name} == pytest.approx(vars(theirs))


def test_the_least_squares_interval_covers_the_true_ratio():
    found = (audit(proxied(seed, 2000)[0], **OPTIONS).decisions for seed in range(100))
    groups = [decisions.impacts[1].groups[0] for decisions in found]
    assert np.mean([group.low <= 0.5 <= group.high for group in groups]) >= 0.92


def test_a_period_of_one_row_has_no_estimate_and_stops_nothing():
    X, _ = proxied(2, 3000)
    first, rest = audit(X, by=X.index.to_numpy() > 0, **OPTIONS).periods
    assert first.ratio is None and not first.alarm and rest.alarm


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"q": 0.2}, {}, "sum to 1"),
        ({"p": 0.5, "q": 0.5}, {}, "apart"),
        ({}, {"sensitive": "w"}, "both"),
    ],
)
def test_bad_probabilities_are_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        audit(proxied(0, 50)[0].assign(**change), **OPTIONS, **options)
