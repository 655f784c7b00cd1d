"""A check passes only on a figure that was measured, on the selection that the user meant."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tests.audits import figures, same
from tvrepair import audit
from tvrepair.errors import InputError


@pytest.fixture(scope="module")
def claims():
    """The young have the higher risks of a claim, and the lowest risks get the discount."""
    random = np.random.default_rng(7)
    young = random.random(3000) < 0.4
    risk = random.beta(2 + young, 5)
    X = pd.DataFrame({"age": np.where(young, "young", "old"), "risk": risk})
    return X.assign(claim=(random.random(3000) < risk) * 1)


def ratio_of(chosen, groups):
    rates = chosen.groupby(groups).mean()
    return pytest.approx(rates.min() / rates.max())


def offers(**groups):
    parts = [
        pd.DataFrame({"g": name, "offer": np.arange(rows) < chosen})
        for name, (chosen, rows) in groups.items()
    ]
    return pd.concat(parts, ignore_index=True)


def test_a_risk_is_refused_until_its_low_end_is_selected_and_both_routes_agree(claims):
    options = {"sensitive": "age", "pos_label": 0, "selection_rate": 0.2}
    with pytest.raises(InputError, match="select='low'"):
        audit(claims, "claim", predictions="risk", **options)
    with pytest.raises(InputError, match="select='low'"):
        audit(claims[["age", "risk"]], predictions="risk", **options)
    model = LogisticRegression().fit(claims[["risk"]], claims.claim)
    for route in (
        {"predictions": "risk", "select": "low"},
        {"model": model},
        {"model": model, "select": "low"},
    ):
        found = audit(claims, "claim", columns=[], **options, **route)
        assert found.decisions.four_fifths_ratio == ratio_of(claims.risk.rank() <= 600, claims.age)
        assert str(found).startswith("Selected: the 20% of rows")
    assert "wrong way round" in str(
        audit(claims, "claim", predictions="risk", select="high", **options)
    )


def test_with_no_label_a_verdict_must_hold_for_either_end(claims):
    X, options = claims[["age", "risk"]], {"sensitive": "age", "predictions": "risk", "top": 2550}
    low, high = (audit(X, select=end, **options).verdict.ratio.value for end in ("low", "high"))
    with pytest.raises(InputError, match="depends on which end"):
        audit(X, fail_ratio_below=(low + high) / 2, **options)
    assert audit(X, fail_ratio_below=min(low, high), **options).verdict.passed is True
    assert audit(X, fail_ratio_below=0.99, **options).verdict.passed is False
    noise = np.random.default_rng(0).integers(0, 2, 3000)
    with pytest.raises(InputError, match="depends on which end"):
        audit(X, noise, fail_ratio_below=(low + high) / 2, **options)


def test_every_rate_of_a_list_is_checked(claims):
    options = {"sensitive": "age", "predictions": "risk", "select": "low"}
    found = audit(claims[["age", "risk"]], selection_rate=[0.95, 0.1], **options)
    assert found.decisions.four_fifths_ratio > 0.8 and not found.verdict.passed
    assert found.verdict.ratio.value == ratio_of(claims.risk.rank() <= 300, claims.age)


def test_the_table_of_one_attribute_is_checked_when_the_intersections_pass():
    known = [offers(f=(20, 40), m=(20, 40)).assign(site=site) for site in "xy"]
    X = pd.concat([*known, offers(f=(0, 80), m=(80, 80))], ignore_index=True)
    options = {"missing_group": "skip", "fail_ratio_below": 0.8, "fail_above": 0.1}
    found = audit(X, sensitive=["g", "site"], predictions="offer", **options)
    assert found.decisions.impacts[-1].least_ratio == 1
    assert (found.verdict.ratio.value, found.verdict.gap.value) == pytest.approx((1 / 3, 0.5))


@pytest.mark.parametrize(("chosen", "passed"), [(6000, True), (5999, False)])
def test_exactly_four_fifths_passes(chosen, passed):
    found = audit(offers(f=(chosen, 10_000), m=(75, 100)), "offer", sensitive="g")
    assert found.verdict.passed is passed and found.decisions.impacts[0].groups[0].below != passed
    assert ("0.800," in found.verdict.sentence) == passed


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        (offers(f=(0, 50), m=(0, 50)), {}, "nobody is selected"),
        (offers(f=(9, 50), m=(0, 50)), {"reference": "m"}, "in the reference"),
        (offers(f=(9, 50), m=(9, 50)).assign(offer=lambda X: X.offer.where(X.g == "m")), {}, "'f'"),
        (offers(f=(9, 50), m=(9, 50)), {"cutoff": 2, "select": "high"}, "nobody is selected"),
    ],
)
def test_an_undefined_ratio_is_shown_so_and_passes_no_limit(X, options, cause):
    found = audit(X, sensitive="g", predictions="offer", fail_ratio_below=0, **options)
    assert found.decisions.four_fifths_ratio is None and found.verdict.passed is False
    assert cause in found.verdict.sentence and "nan" not in str(found)


@pytest.mark.parametrize("constraint", ["equal_opportunity", "equalized_odds"])
@pytest.mark.parametrize("predictions", ["offer", None])
def test_a_group_with_no_favourable_label_has_no_gap(constraint, predictions):
    X = offers(f=(20, 60), m=(20, 60))
    y = (X.g == "m") & (X.index % 2 == 0)
    found = audit(X, y, sensitive="g", predictions=predictions, constraint=constraint, fail_above=1)
    assert (found.verdict.passed, found.verdict.gap.value) == (False, None)


@pytest.mark.parametrize("predictions", ["offer", None])
def test_a_group_alone_in_its_stratum_has_no_gap(predictions):
    X = offers(a=(20, 60), b=(20, 60), c=(0, 60)).assign(site=lambda X: X.g == "c")
    found = audit(X, sensitive="g", predictions=predictions, given="site", fail_above=1)
    assert found.verdict.passed is False


def test_the_declined_count_in_the_rates_and_leave_the_error_rates_undefined(claims):
    accepted = claims.risk < 0.3
    y = (1 - claims.claim).where(accepted)
    options = {"sensitive": "age", "predictions": accepted, "constraint": "equal_opportunity"}
    found = audit(claims[["age", "risk"]], y, fail_above=0.1, **options)
    assert found.decisions.four_fifths_ratio == ratio_of(accepted, claims.age)
    assert (found.decisions.unlabelled, found.verdict.passed) == ((~accepted).sum(), False)
    old = found.decisions.impacts[0].groups[0]
    assert old.true_positive_rate is None
    assert old.precision == pytest.approx(y[claims.age == "old"].mean())


def test_whole_ratings_are_cut_strictly_past_their_median():
    X = pd.DataFrame({"g": list("ab") * 5, "stars": [1, 2, 3, 3, 3, 3, 3, 4, 5, 5]})
    for select, rates in {"high": [0.2, 0.4], "low": [0.2, 0.2]}.items():
        found = audit(X, sensitive="g", predictions="stars", cutoff="median", select=select)
        assert found.decisions.rates == rates


def test_a_cutoff_is_read_in_the_precision_of_the_scores():
    X = pd.DataFrame({"g": list("ab") * 2, "s": np.float32([0.7, 0.7, 0.1, 0.9])})
    found = audit(X, sensitive="g", predictions="s", select="high", cutoff=0.7)
    assert found.decisions.rates == [0.5, 1]


def test_a_stray_value_never_changes_what_the_predictions_are(claims):
    options, stray = {"sensitive": "age", "columns": []}, claims.index == 5
    found = audit(claims, "claim", predictions=claims.claim.mask(stray, 9), **options).decisions
    assert found.cutoff is None and found.accuracy == pytest.approx(1 - 1 / 3000)
    with pytest.raises(InputError, match="whole numbers"):
        audit(claims, "claim", predictions=claims.claim.mask(stray, 0.5), **options)


def test_groups_and_decisions_are_enough_and_the_audit_says_what_it_examined():
    X = offers(f=(10, 40), m=(30, 60)).assign(w=2.0)
    found = audit(X, sensitive="g", predictions="offer", sample_weight="w")
    assert (found.decisions.rates, found.tv, found.favourable) == ([0.25, 0.5], None, True)
    assert (found.sensitive, found.predictions, found.weight) == (["g"], "offer", "w")
    assert "weighted by 'w'" in str(found) and "repair" not in str(found)
    assert figures(audit(X, "offer", sensitive="g", sample_weight="w").decisions) == same(
        found.decisions
    )


@pytest.mark.parametrize("side", ["y", "sensitive", "predictions", "by", "sample_weight"])
def test_a_series_in_another_order_is_refused_and_one_in_the_same_order_is_not(claims, side):
    X = claims.sort_values("risk")
    sides = {"y": X.claim, "sensitive": X.age, "predictions": X.risk, "by": X.claim}
    sides["sample_weight"] = X.risk
    assert audit(X[["risk"]], columns=[], **sides).decisions.auc > 0.65
    with pytest.raises(InputError, match=rf"{side}\.loc\[X.index\]"):
        audit(X[["risk"]], **sides | {side: sides[side].sort_index()})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": "up"}, "not known"),
        ({"top": 5, "cutoff": 0.5}, "only one"),
        ({"top": 2.5}, "whole number"),
        ({"top": 3000}, "all 3,000 rows"),
        ({"cutoff": "mean"}, "a score or 'median'"),
        ({"cutoff": np.nan}, "a score or 'median'"),
        ({"selection_rate": []}, "strictly between"),
        ({"min_share": 2}, "from 0 to 1"),
        ({"fail_ratio_below": np.nan}, "from 0 to 1"),
        ({"reference": "yuong"}, "Did you mean 'young'"),
        ({"reference": ["old", "young"]}, "one value for each"),
        ({"by": "risk"}, "past the limit"),
        ({"predictions": np.full(3000, np.nan)}, "every row"),
        ({"predictions": "claim", "by": "risk", "pos_label": 2}, "not a label"),
        ({"predictions": np.arange(3000) % 3, "by": "claim"}, "`pos_label`"),
        ({"predictions": None}, "Pass `predictions`"),
    ],
)
def test_bad_options_are_refused(claims, options, message):
    with pytest.raises(InputError, match=message):
        audit(claims, **{"sensitive": "age", "predictions": "risk", "columns": []} | options)
