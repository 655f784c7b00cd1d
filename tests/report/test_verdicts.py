"""What a page tells its reader first, against figures that are counted here."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from tvrepair import FairClassifier, LabelRepair, ScoreRepair, TVRepair, audit, frontier

pytestmark = pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")


def offers(**groups):
    """Each group's rows, and how many of them are selected."""
    rows = [(name, int(at < chosen)) for name, (n, chosen) in groups.items() for at in range(n)]
    return audit(pd.DataFrame(rows, columns=["g", "offer"]), sensitive="g", predictions="offer")


def test_an_audit_compares_large_groups_with_each_other_and_names_a_tiny_reference(report):
    found = report(offers(a=(1000, 300), b=(500, 300), c=(20, 16))).sections["found"]
    assert "100 rows or more, 30.0% of a and 60.0% of b are selected" in found
    assert "ratio of 0.500" in found and "c, which has only 20 rows" in found
    assert "could be chance: b." in found


def test_an_audit_with_one_large_group_does_not_speak_of_large_groups(report):
    found = report(offers(a=(1000, 800), b=(50, 10))).sections["found"]
    assert "Here, 20.0% of b and 80.0% of a" in found
    assert "or more" not in found and "only" not in found and "could be chance" not in found


def test_an_audit_gives_its_gaps_in_points(report):
    assert "Parity gap 30.0 points" in report(offers(a=(100, 30), b=(100, 60))).text


@pytest.mark.parametrize(("tied", "word"), [(False, "met"), (True, "missed")])
def test_a_score_opens_with_its_ratio_and_the_law(report, tied, word):
    group = np.repeat([0, 1], 2000)
    score = np.random.default_rng(0).normal(group)
    table = pd.DataFrame({"g": group, "s": score.clip(max=2.7) if tied else score})
    page = report(ScoreRepair("g", score="s", ratio=0.8).fit(table))
    assert f"{word}:" in page.verdict and "points" not in page.verdict
    assert ("verdict caution" in page.markup) == tied
    assert f"ratio of {min(page.column('Ratio after').values())}" in page.verdict
    assert "forbidden for employment tests" in page.sections["found"]


def test_a_gap_at_the_limit_that_could_be_chance_is_inconclusive(people, report):
    repair, new = TVRepair("group", rho=0.05).fit(people(), "hired"), people(400, seed=1)
    seen = repair.check_transfer(new).observed
    for limit, word in {seen - 0.001: "Inconclusive:", seen + 0.01: "No alarm:"}.items():
        check = repair.check_transfer(new, gap=limit)
        assert not check.alarm
        assert report(check).verdict.startswith(word) and str(check).startswith(word)


def test_a_lottery_is_mentioned_only_if_there_is_one(people, report):
    for options in ({"deterministic": True, "discretizer": "score"}, {"deterministic": False}):
        repair = TVRepair("group", rho=0.1, **options).fit(people(), "hired")
        certificate = repair.certify(people(seed=1))
        page = report(repair, certificate=certificate)
        assert ("lottery" in page.sections["limits"]) != options["deterministic"]
        assert f"that gap is {100 * certificate.observed:.1f} points" in page.sections["found"]


@pytest.fixture
def hiring(people):
    rows = pd.concat([people(), people(60).assign(group="few")], ignore_index=True)
    goal = {"sensitive": "group", "pos_label": "yes", "random_state": 0}
    return rows[["group", "grade"]], rows.hired, goal


def test_a_model_with_no_changed_label_says_so(hiring, report):
    X, y, goal = hiring
    verdict = report(FairClassifier(DecisionTreeClassifier(), rho=0.9, **goal).fit(X, y)).verdict
    assert verdict.startswith("No label was changed")
    assert "against" not in verdict and "In return" not in verdict


def test_a_first_figure_that_counts_a_tiny_group_names_it(hiring, report):
    X, y, goal = hiring
    cells = TVRepair("group").fit(X)
    for subject, parts in [
        (LabelRepair(**goal).fit(X, y), {}),
        (ScoreRepair("group", score="grade").fit(X.assign(grade=X.grade + X.index / 1e4)), {}),
        (frontier(X, y, estimator=DecisionTreeClassifier(), rhos=[0.3], **goal), {}),
        (cells, {"transfer": cells.check_transfer(X)}),
    ]:
        assert (
            "can set the figures on this page: few." in report(subject, **parts).sections["found"]
        )
