import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tvrepair import (
    FairClassifier,
    FairRegressor,
    SwapRepair,
    TreeDiscretizer,
    TVRepair,
    audit,
    compare,
    load,
)
from tvrepair.errors import InputError, RepairWarning
from tvrepair.report import write_report


@pytest.fixture
def words(report):
    return lambda subject, **parts: report(subject, **parts).text


def test_every_kind_has_the_same_parts_in_the_same_order(every_page, report, kind):
    page = report(path=every_page[kind])
    assert list(page.sections) == ["examined", "found", "cost", "limits", "details"]
    for line in ("File people.csv", "Rows ", "Groups by group", "Weights None", "Date 20"):
        assert line in page.sections["examined"]
    assert page.sections["found"].startswith(f"What was found {page.verdict}")
    assert all(len(part.split()) > 15 for part in page.sections.values())
    assert not re.search(r"`|\bnan\b|\bNone\b(?!:| reads)|\S [,.;](?!\w)|<details", page.text)


def test_without_evidence_it_says_what_is_not_known(people, words):
    text = words(TVRepair("group", rho=0.05, keep=["job"]).fit(people(), "hired"))
    assert "By the repair's plan for the fitted rows" in text and "g01 is 5.0 points" in text
    assert "There is no certificate" in text and "confidence" not in text
    assert "No written rows were measured" in text and "No such shift was checked" in text
    assert "is never changed, and is outside the promise" in text
    assert "kept as they were: job." in text


def test_each_piece_of_evidence_is_shown_and_bounds_round_up(people, words):
    table, test = people(), people(seed=1)
    repair = TVRepair("group", rho=0.05, random_state=0)
    repair.fit_transform(table, "hired")
    certificate, check = repair.certify(test, confidence=0.9), repair.check_transfer(test)
    text = words(
        repair,
        certificate=certificate,
        frontier=repair.frontier([0, 0.123], test, "hired"),
        transfer={"Next year": check, "Planned": repair.check_transfer(budget=0.02)},
        audit=audit(table, "hired", sensitive="group"),
        settings={"input": "people.csv"},
    )
    for pattern, figure in {
        r"with 90% confidence, no model's gap is above (\S+) points": certificate.bound,
        r"could have made the gap at most (\S+) points": check.bound,
        r"Planned: If no group .*? can pass (\S+) points": 0.05 + 2 * 0.02,
    }.items():
        assert -1e-4 <= float(re.search(pattern, text)[1]) - 100 * figure < 0.1
    assert "no certificate" not in text
    for expected in ("12.3", "AUC", "people.csv", f"numpy {np.__version__}"):
        assert expected in text


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"constraint": "equal_opportunity"}, "among people whose true outcome is yes"),
        ({"constraint": "equalized_odds"}, "among people with the same true outcome"),
        ({"given": ["job"]}, "for the same job"),
        ({"label_shift": 0.03}, "less common in a group, by up to 3.0 points"),
        ({"blind": True}, "never on its group"),
        ({"discretizer": "exact"}, "Rows that stay come back untouched"),
        ({"discretizer": "score"}, "comes back only as a score"),
        ({"allowed": {"grade": lambda old, new: abs(new - old) < 4}}, "allowed {'grade':"),
        ({"rho": 1}, "no row needs to move"),
        ({"deterministic": True, "discretizer": "score", "rho": 0.5}, "There is no lottery"),
    ],
)
def test_the_words_follow_the_options(people, words, options, expected):
    repair = TVRepair("group", **{"rho": 0.1, "pos_label": "yes"} | options).fit(people(), "hired")
    test = people(seed=1), "hired"
    text = words(repair, certificate=repair.certify(*test), transfer=repair.check_transfer(*test))
    assert expected in text
    whole = "constraint" not in options and "given" not in options
    assert ("The groups as a whole may be treated" not in text) == whole


@pytest.mark.parametrize("discretizer", ["auto", "grid", "tree", "score"])
def test_a_loaded_model_gives_the_same_report_for_every_kind_of_column(
    people, words, tmp_path, discretizer
):
    table = people().assign(
        pay=lambda t: (t.grade + t.index / 999).where(t.index % 9 > 0),
        day=lambda t: pd.Timestamp("2020-01-01") + pd.to_timedelta(t.grade, "D"),
        level=lambda t: pd.Categorical(t.grade.map("edcba".__getitem__), list("edcba"), True),
        flag=lambda t: t.grade > 2,
        name=lambda t: [f"person {number}" for number in t.index],
        empty=np.nan,
        weight=lambda t: 1 + t.index % 3,
    )
    repair = TVRepair("group", rho=0.05, discretizer=discretizer, pos_label="yes", random_state=0)
    repair.fit(table, "hired", "weight").save(tmp_path / "model")
    text = words(repair)
    assert text == words(load(tmp_path / "model"))
    assert "Weights weight" in text and not re.search(r"\bnan\b|person \d", text)


@pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")
def test_before_is_the_original_table_and_its_losses_are_named(people, words):
    table = people().assign(deaf=lambda t: t.index % 40 == 0, pay=lambda t: t.grade + t.index / 999)
    repair = TVRepair("group", discretizer=TreeDiscretizer(4), random_state=0)
    fair = repair.fit_transform(table, "hired")
    share = table.deaf[table.group == "g00"].mean()
    assert "Made constant: deaf." in (text := words(repair)) and f"{share:.1%}" in text
    found = compare(table, fair, groups=repair.groups_)
    assert f"{found.values_unchanged:.1%} of values" in words(repair, comparison=found)
    old = words(load(Path(__file__).parents[1] / "saved" / "v1-tree.tvr"))
    assert "saved without figures of the original" in old and "Before, as cells" in old


def test_each_attribute_is_promised_by_itself(people, words):
    table, test = (people(seed=seed).assign(old=lambda t: t.index % 3 == 0) for seed in (0, 1))
    repair = TVRepair(["group", "old"], across="each").fit(table, "hired")
    text = words(repair, certificate=repair.certify(test))
    assert "Their combinations are outside the promise" in text
    assert "The test used 3,000 rows" in text and "none helped to fit or choose" in text


def test_a_swap_shows_its_bound_with_its_limits_and_real_rows_only_on_request(people, words):
    table = people().assign(pay=lambda t: t.grade + t.index / 999)
    swap = SwapRepair("group", rho=0.05, random_state=0)
    fair, summary = swap.fit_transform(table, "hired"), swap.summary()
    text = words(swap, comparison=compare(table, fair, sensitive="group"))
    shown = re.search(r"has a gap of at most (\S+) points", text)[1]
    assert 0 <= float(shown) - 100 * summary.bound < 0.1
    assert all(limit.partition("`")[0] in text for limit in summary.limits)
    assert "the given setting" in text and "lawful is for counsel" in text
    assert "No value is lost" in text and "`" not in text
    assert "real rows" not in text and "was not compared" in words(swap)
    found = compare(table, fair, people=1)
    assert found.people[0].before["pay"] in words(found) and "promises nothing" in words(found)
    with pytest.raises(InputError, match="no place for `transfer`"):
        words(swap, transfer=TVRepair("group").fit(table, "hired").check_transfer(budget=0.1))
    with pytest.raises(InputError, match="`comparison` is about other groups"):
        words(swap, comparison=compare(table, fair, sensitive="grade"))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "No model's decisions were examined"),
        ({"fail_above": 0.1}, "Fails."),
        ({"predictions": "nobody"}, "undefined: nobody is selected"),
        ({"predictions": "word"}, "No limit was checked"),
        ({"predictions": "grade", "selection_rate": [0.2, 0.5]}, "have the score at the cut"),
        ({"predictions": "grade", "cutoff": 3, "reference": "g00"}, "compared with g00"),
        ({"predictions": "grade", "cutoff": 3, "min_share": 0.02}, "left out"),
        ({"predictions": "grade", "cutoff": 3}, "few, which has under 100 rows. Among groups"),
        ({"predictions": "grade", "cutoff": 3, "by": "job"}, "Period by period"),
        ({"predictions": "grade", "cutoff": 3, "sensitive": "age"}, "Selected least"),
        ({"predictions": "grade", "cutoff": 3, "sensitive": "job"}, "have no known group here"),
        ({"predictions": "grade", "cutoff": 3, "sensitive": None}, "(least squares)"),
    ],
)
def test_an_audit_is_put_into_words_whatever_it_found(people, report, options, expected):
    table = pd.concat([people(1000), people(8).assign(group="few", grade=0)], ignore_index=True)
    table = table.assign(nobody=0, word=table.job.fillna("none"), age=20 + table.index % 40)
    table = table.assign(p=np.where(table.group == "g00", 0.9, 0.2), q=lambda t: 1 - t.p)
    options = {"sensitive": "group", "missing_group": "skip"} | options
    options["groups"] = {"age": [40]} if options["sensitive"] == "age" else None
    options["group_probabilities"] = None if options["sensitive"] else ["p", "q"]
    found = audit(table, **options)
    page = report(found)
    assert expected in page.text and not re.search(r"\bnan\b|\bNone\b(?!:)", page.text)
    assert found.verdict is None or page.verdict[:20] == found.verdict.sentence[:20]


@pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"ratio": 0.5, "selection_rate": 0.5}, "times as often as the group selected most"),
        ({"rho": 0.5, "constraint": "equalized_odds"}, "among rows with the same label"),
        ({"rho": 0.5, "y": "pay"}, "share of the outcome explained"),
    ],
)
def test_a_models_words_follow_its_aim(people, report, options, expected):
    random, table = np.random.default_rng(0), people().drop(columns="job")
    table = table.assign(skill=random.random(len(table)), hired=lambda t: t.hired == "yes")
    table["hired"] |= table.skill > 0.7
    table["pay"] = table.grade + 9 * table.skill
    X, label = table[["group", "grade", "skill"]], options.get("y", "hired")
    goal = {name: value for name, value in options.items() if name != "y"}
    fair, tree = FairClassifier, DecisionTreeClassifier
    if label == "pay":
        fair, tree = FairRegressor, DecisionTreeRegressor
    model = fair(tree(min_samples_leaf=50), "group", random_state=0, **goal).fit(X, table[label])
    assert expected in report(model).sections["found"]


def test_a_check_of_a_shift_stands_alone(people, report):
    check = TVRepair("group").fit(people(), "hired").check_transfer(budget=0.02)
    page = report(check, settings={"table": "next.csv"})
    assert "Groups g00, g01 File next.csv Date" in page.sections["examined"]
    assert "If no group changes by more than its budget" in page.verdict


def test_an_array_is_reported_by_position(words):
    X = np.random.default_rng(0).integers(3, size=(600, 3))
    assert "Groups by 0 " in words(TVRepair(0).fit(X))


@pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")
def test_a_group_that_was_never_compared_has_no_gap_and_no_limit(people, report):
    table, test = (people(groups=3, seed=seed).eval("site = group == 'g02'") for seed in (0, 1))
    repair = TVRepair("group", given=["site"]).fit(table, "hired")
    page = report(repair, certificate=repair.certify(test))
    assert "not covered: g02." in page.sections["found"] and "g02" not in page.verdict
    assert page.column("Gap in points, as planned")["g02"] == "not compared"
    assert "The certificate rules nothing out" in page.text


def test_weak_results_are_called_weak(people, words):
    table = pd.concat([people(), people(3).assign(group="few")])
    repair = TVRepair("group", discretizer="exact", random_state=0)
    with pytest.warns(RepairWarning):
        repair.fit_transform(table, "hired")
    text = words(repair, certificate=repair.certify(people(seed=1)))
    assert (
        "wider than planned. What widens it: small groups" in text
        and "follow a plan closely: few." in text
    )
    assert (
        "With the small ones, nothing is ruled out" in text and "no held-out rows for 'few'" in text
    )


@pytest.mark.parametrize(("groups", "plots"), [(2, 200), (20, 30)])
def test_a_wide_table_lists_every_column_and_stays_small(tmp_path, groups, plots):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(5000, 200))).add_prefix("c")
    table = table.assign(group=[f"g{n}" for n in random.integers(groups, size=5000)])
    write_report(tmp_path / "r.html", TVRepair("group").fit(table))
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count("<figure>") == plots
    assert all(f"<th>c{column}</th>" in page for column in range(200))
    assert len(page) < 2_000_000


def test_evidence_about_something_else_is_refused_and_the_old_file_stays(people, tmp_path):
    path, test = tmp_path / "r.html", people(groups=3, seed=1)
    path.write_text("old")
    repair = TVRepair("group").fit(people(), "hired")
    other = TVRepair("group").fit(people(groups=3), "hired")
    odds = TVRepair("group", constraint="equalized_odds").fit(people(), "hired")
    for option, value in [
        ("certificate", other.certify(test)),
        ("certificate", odds.certify(people(seed=1), "hired")),
        ("certificate", 0.1),
        ("frontier", other.frontier([0])),
        ("transfer", [other.check_transfer(test)]),
        ("settings", ["x"]),
    ]:
        with pytest.raises(InputError, match=f"`{option}`"):
            write_report(path, repair, **{option: value})
    with pytest.raises(NotFittedError):
        write_report(path, TVRepair("group"))
    with pytest.raises(InputError, match="fitted repair"):
        write_report(path, people())
    with pytest.raises(InputError, match="no folder"):
        write_report(tmp_path / "absent" / "r.html", repair)
    assert path.read_text() == "old"


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, tvrepair.report; print({'numpy', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
