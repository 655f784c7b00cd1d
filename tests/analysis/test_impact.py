"""Each group's figures against plain counts, SciPy and brute force, with ties, weights, blanks."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency, fisher_exact, ttest_ind

from tests.audits import figures, same
from tvrepair import audit

SEEDS = st.integers(0, 10**6)
RULES = st.sampled_from(
    [{"cutoff": 3}, {"cutoff": "median"}, {"selection_rate": 0.3}, {"top": 17}, {}]
)


def table(seed, rows=150):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"g": random.choice(list("abc"), rows), "h": random.integers(0, 2, rows)})
    X["s"] = (random.integers(0, 6, rows) + (X.g == "a")).mask(random.random(rows) < 0.05)
    X["y"] = (random.random(rows) < X.s / 7).astype(float).mask(random.random(rows) < 0.1)
    return X.assign(w=random.integers(0, 4, rows))


def audited(X, sensitive="g", select="high", **options):
    options = {"predictions": "s", "columns": [], "select": select} | options
    return audit(X, "y" if "y" in X else None, sensitive=sensitive, **options)


def mean(values, weights):
    return np.average(values, weights=weights) if weights.sum() else None


@settings(max_examples=40, deadline=None, derandomize=True)
@given(SEEDS, RULES, st.sampled_from([None, "survey", "frequency"]))
def test_every_figure_is_a_plain_count(seed, rule, kind):
    X = table(seed)
    found = audited(X, **rule, **({"sample_weight": "w", "weight_kind": kind} if kind else {}))
    X = X.loc[X.index.repeat(X.w)].assign(w=1) if kind == "frequency" else X
    X = X[X.w > 0] if kind else X.assign(w=1)
    blank, X = X[X.s.isna()], X.dropna(subset="s").reset_index(drop=True)
    X["d"] = (X.s > np.median(X.s.repeat(X.w))) * 1.0
    if rule.get("cutoff") == 3:
        X["d"] = (X.s >= 3) * 1.0
    elif "cutoff" not in rule and rule:
        unit = X.w * 0 + 1 if "top" in rule else X.w
        places = rule.get("top") or (
            0.3 * unit.sum() if kind == "survey" else int(0.3 * len(X) + 0.5)
        )
        X["d"] = [np.clip((places - unit[s < X.s].sum()) / unit[s == X.s].sum(), 0, 1) for s in X.s]
    (impacts,), groups = found.decisions.impacts, dict(list(X.groupby("g")))
    rates = {name: mean(rows.d, rows.w) for name, rows in groups.items()}
    best = groups[impacts.reference]
    assert rates[impacts.reference] == pytest.approx(max(rates.values()))
    for group in impacts.groups:
        rows, rate = groups[group.name], rates[group.name]
        known = rows.dropna(subset="y")
        expected = {
            "rows": len(rows),
            "unscored": (blank.g == group.name).sum(),
            "rate": rate,
            "ratio": rate / max(rates.values()),
            "shortfall": (max(rates.values()) - rate) * len(rows),
            "true_positive_rate": mean(known.d, known.w * known.y),
            "false_positive_rate": mean(known.d, known.w * (1 - known.y)),
            "precision": mean(known.y, known.w * known.d),
            "accuracy": mean(1 - abs(known.y - known.d), known.w),
        }
        assert {name: getattr(group, name) for name in expected} == pytest.approx(expected)
        assert abs(group.selected - rows.d.sum()) <= 0.5 + 1e-9
        if kind == "survey" or rows is best:
            continue
        spread = np.sqrt(1 / len(rows) + 1 / len(best))
        assert group.mean_difference == pytest.approx(ttest_ind(rows.s, best.s).statistic * spread)
        counts = [[part.d.sum(), (1 - part.d).sum()] for part in (rows, best)]
        squared = chi2_contingency(counts, correction=False).statistic
        assert group.deviations == pytest.approx(-np.sqrt(squared), abs=1e-6)
        if X.d.isin([0, 1]).all():
            assert group.p_value == pytest.approx(fisher_exact(counts).pvalue)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(SEEDS, st.integers(2, 9), st.sampled_from([None, "a"]))
def test_the_range_of_a_tie_covers_every_way_to_fill_the_places(seed, top, reference):
    random = np.random.default_rng(seed)
    groups = ["a", "b", "c", *random.choice(["a", "b", "c", None], 10)]
    X = pd.DataFrame({"g": groups, "s": [2, *random.integers(0, 3, 12)]})
    last = np.sort(X.s)[-top]
    sure, tied = (last < X.s).to_numpy(), np.flatnonzero(last == X.s)
    assume(X.s.nunique() > 1 and (sure[0] or reference is None))
    members, ratios, gaps = pd.get_dummies(X.g).to_numpy(float), [], []
    for filled in combinations(tied, top - sure.sum()):
        rates = (sure | X.index.isin(filled)) @ members / members.sum(axis=0)
        assume(rates.any())
        ratios.append(rates.min() / (rates[0] if reference else rates.max()))
        gaps.append(np.ptp(rates))
    found = audited(X, top=top, missing_group="skip", reference=reference).decisions
    assert found.four_fifths_ratio == pytest.approx(min(ratios))
    assert found.parity_gap == pytest.approx(max(gaps))
    assert found.impacts[0].greatest_ratio >= max(ratios) - 1e-9


@pytest.mark.parametrize(
    ("top", "least", "greatest"), [(30, 0, 0.5), (50, 0.25, 1), (70, 0.75, 0.75)]
)
def test_the_range_of_a_tie_by_hand(top, least, greatest):
    """Twenty of group a are ahead, and then twenty of a and thirty of b are equal."""
    X = pd.DataFrame({"g": np.repeat(["a", "b"], 100)})
    X["s"] = np.repeat([2, 1, 0, 1, 0], [20, 20, 60, 30, 70])
    found = audited(X, top=top)
    (impacts,) = found.decisions.impacts
    assert (impacts.least_ratio, impacts.greatest_ratio) == pytest.approx((least, greatest))
    assert ("lottery" in str(found)) == (least != greatest)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(SEEDS, RULES)
def test_turning_the_scores_or_reordering_the_table_changes_nothing(seed, rule):
    X, options = table(seed), {"sensitive": ["g", "h"], "sample_weight": "w"}
    found = audited(X, **options, **rule)
    shuffled = X.sample(frac=1, random_state=seed)[X.columns[::-1]]
    assert figures(audited(shuffled, **options, **rule)) == same(found)
    turned = rule | {"cutoff": -3} if rule.get("cutoff") == 3 else rule
    negated = audited(X.assign(s=-X.s), select="low", **options, **turned)
    assert figures(negated, ["rule", "cutoff"]) == same(found, ["rule", "cutoff"])
    assert negated.decisions.cutoff == -found.decisions.cutoff


def staff(*groups):
    parts = [pd.DataFrame({"g": g, "s": np.arange(rows) < chosen}) for g, rows, chosen in groups]
    return pd.concat(parts, ignore_index=True)


def test_a_small_group_is_listed_and_is_in_no_ratio_gap_or_check():
    X = staff(("a", 500, 250), ("b", 490, 220), ("c", 10, 10))
    assert not audited(X, select=None).verdict.passed
    found = audited(X, select=None, min_share=0.02, fail_ratio_below=0.8, fail_above=0.06)
    small = found.decisions.impacts[0].groups[2]
    assert (small.rows, small.rate, small.ratio, small.compared) == (10, 1, None, False)
    assert found.verdict.passed and found.verdict.ratio.value == pytest.approx(220 / 490 / 0.5)
    assert not audited(X, select=None, min_share=0.01).verdict.passed
    assert audited(X, select=None, min_share=0.5).decisions.four_fifths_ratio is None


def test_a_reference_sets_the_ratios_of_each_table_that_has_it():
    X = staff(("a", 100, 80), ("b", 100, 40), ("c", 100, 30)).assign(h=np.arange(300) % 2)
    by_g, by_h, both = audited(X, ["g", "h"], None, reference="b").decisions.impacts
    assert [group.ratio for group in by_g.groups] == pytest.approx([2, 1, 0.75])
    assert all(g.low <= g.ratio <= g.high for g in by_g.groups) and both.reference[0] == "a"
    assert "leave `reference` out" in " ".join(by_g.notes) and by_h.least_ratio < 1.01
    for reference in (("b", 1), {"h": 1, "g": "b"}):
        tables = audited(X, ["g", "h"], None, reference=reference).decisions.impacts
        assert [each.reference for each in tables] == ["b", "1", "b, 1"]


def test_a_real_target_gives_each_group_its_error():
    X = table(0).assign(y=lambda X: X.s + np.where(X.g == "a", 0.5, -1.25))
    errors = [group.rmse for group in audited(X).decisions.impacts[0].groups]
    assert errors == pytest.approx([0.5, 1.25, 1.25])
