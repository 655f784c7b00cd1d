"""Each report's figures, against the command's text and against the file that it wrote."""

import itertools
import math
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn.tree import DecisionTreeClassifier

from tvrepair import FairClassifier, frontier
from tvrepair.cli import main
from tvrepair.report.markup import at_most, points

ASK = "in.csv --sensitive group --label hired --pos-label yes"
LARGE = ["g00", "g01", "g02"]


@pytest.fixture
def table(people, tmp_path, monkeypatch):
    """Three large groups, and a tiny one that is unlike them all."""
    monkeypatch.chdir(tmp_path)
    rows = pd.concat([people(2000, 3), people(12).assign(group="tiny", grade=4)], ignore_index=True)
    rows["job"] = rows.job.fillna("none")
    rows["pay"] = (rows.grade + np.random.default_rng(0).random(len(rows))).round(6)
    rows.to_csv("in.csv", index=False)
    return rows


@pytest.fixture
def run(capsys, report):
    """Run a command with a report. It gives the text, the page and the exit status."""

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(f"{line} --report report.html"))
        out, err = capsys.readouterr()
        assert stop.value.code in (0, 3), err
        return out, report(), stop.value.code

    return run


def gap(values, groups, among=None):
    shares = pd.crosstab(groups, values, normalize="index")
    pairs = itertools.combinations(among or shares.index, 2)
    return max((shares.loc[a] - shares.loc[b]).abs().sum() / 2 for a, b in pairs)


def line_of(text, name):
    """The entries of every row with this name in the text's tables."""
    return re.split(r"\s\s+", "  ".join(re.findall(rf"^  {re.escape(name)}  (.*)", text, re.M)))


def check_changes(text, page, before, after):
    same = before[["grade", "job", "pay"]] == after[["grade", "job", "pay"]]
    for name, share in same.groupby(before.group).mean().mean(axis=1).items():
        assert page.column("Values unchanged")[name] == f"{share:.1%}" in line_of(text, name)
    for name in ("grade", "job"):
        old, new = (gap(rows[name], before.group, LARGE) for rows in (before, after))
        assert {f"{old:.3f}", f"{new:.3f}"} <= set(line_of(text, name))
        assert (
            page.column("Gap, in points")[name] == f"before {100 * old:.1f} after {100 * new:.1f}"
        )
        heading = f"{name} gap between these groups: {100 * old:.1f} points before, {100 * new:.1f}"
        assert heading in page.text
    # The bars are those of the groups that the heading speaks of.
    drawn = re.search(r"<figcaption><b>job</b>.*?</figure>", page.markup, re.S)[0]
    shares = [pd.crosstab(before.group, rows.job, normalize="index") for rows in (before, after)]
    clerks = [
        f"{side.clerk[name] if 'clerk' in side else 0:.1%}" for side in shares for name in LARGE
    ]
    row = re.search(r"<th>clerk</th>.*?</tr>", drawn, re.S)[0]
    assert re.findall(r"</i>([\d.]+%)", row) == clerks and "tiny" not in drawn


@settings(max_examples=200, derandomize=True)
@given(st.floats(0, 1))
def test_a_figure_has_the_digits_of_the_text_and_a_bound_is_never_lowered(share):
    assert int(points(share).replace(".", "")) == int(f"{share:.3f}".replace(".", ""))
    assert -1e-4 <= float(at_most(share)) - 100 * share < 0.1 + 1e-9


def test_a_repair_on_cells_is_described_as_it_was_written(table, run):
    text, page, _ = run(
        f"repair {ASK} --method cells --discretizer tree --size 64 --seed 0 -o out.csv"
    )
    written = pd.read_csv("out.csv", keep_default_na=False)
    cells = written.drop(columns="hired").astype(str).agg("|".join, axis=1)
    large, everyone = gap(cells, table.group, LARGE), gap(cells, table.group)
    assert everyone > large + 0.005 and f"{everyone:.4f}" in text
    assert "as it was written" in page.verdict and "tiny" not in page.verdict
    assert f"g00, g01, g02 is {100 * large:.1f} points" in page.verdict
    assert f"With them, the largest gap is {100 * everyone:.1f} points" in page.text
    assert page.column("Gap in points, as written")["tiny"].endswith(f"after {100 * everyone:.1f}")
    check_changes(text, page, table, written)
    assert all("before" in words for words in page.column("Largest change for the group").values())


def test_the_large_groups_have_a_certificate_of_their_own(table, people, run):
    run(f"repair {ASK} --method cells --drop pay --seed 0 -o out.csv --save model")
    people(3000, 3, seed=1).fillna("none").to_csv("new.csv", index=False)
    _, page, _ = run("certify model new.csv")
    assert "File new.csv" in page.sections["examined"]
    found = re.search(
        r"larger groups is above (\S+) points. With the small ones, nothing", page.text
    )
    # Hoeffding's margin alone, for two groups of 1,000 rows, is over 5 points.
    assert 5 < float(found[1]) < 25


def test_a_certificate_has_one_value_on_the_page_and_in_the_text(table, run):
    table[:-12].to_csv("in.csv", index=False)
    text, page, _ = run(f"repair {ASK} --method cells --holdout 0.4 --seed 0 -o out.csv")
    bound = float(re.search(r"same source, no model's .*? more than (\S+)", text)[1])
    shown = f"{math.ceil(round(1000 * bound, 6)) / 10}"
    assert f"is above {shown} points" in page.text and page.column("Certified")["0.0"] == shown


def test_a_swap_opens_with_one_bound_for_the_large_groups(table, run):
    text, page, _ = run(f"repair {ASK} --method swap --confidence 0.8 --seed 0 -o out.csv")
    bounds = {
        name: math.ceil(round(1000 * float(bound), 6)) / 10
        for name, bound in re.findall(r"^  (\w+) .* at most (\S+)$", text, re.M)
    }
    shown = page.column("Gap to any larger group, in points")
    assert len(bounds) == 3 and all(shown[name] == f"at most {bounds[name]}" for name in bounds)
    large = max(bounds.get(name, 0) for name in LARGE)
    assert re.findall(r"[\d.]+ points", page.verdict) == [f"{large} points"]
    assert f"For them the gap can be up to {bounds['tiny']} points" in page.sections["found"]
    check_changes(text, page, table, pd.read_csv("out.csv", keep_default_na=False))


def test_a_comparison_is_of_the_two_files(table, run):
    (changed := table.assign(grade=table.grade.clip(1, 3))).to_csv("out.csv", index=False)
    text, page, _ = run("compare in.csv out.csv --sensitive group --label hired")
    assert f"{(changed.grade == table.grade).mean():.1%} of rows" in page.verdict
    assert "File in.csv" in page.sections["examined"] and "out.csv" in page.sections["examined"]
    check_changes(text, page, table, changed)
    value = int(page.column("Value")["grade"])
    rate = (changed.hired[changed.grade == value] == "yes").mean()
    assert page.column("Share with the favourable outcome, after")["grade"] == f"{rate:.1%}"
    assert f"{rate:.1%}" in line_of(text, "grade")
    raw = float(re.search(r"and (\S+) on raw rows", text)[1])
    assert f"{100 * raw:.1f} on people as they really are" in page.sections["found"]


def test_a_kept_column_that_gives_the_group_away_stands_beside_the_verdict(table, run):
    table.assign(badge="of " + table.group).to_csv("in.csv", index=False)
    _, page, _ = run(f"repair {ASK} --method swap --keep badge -o out.csv")
    assert re.search("badge.* gives the group away", page.sections["found"])
    assert "verdict caution" in page.markup


def test_a_shift_opens_with_its_own_gap(table, people, run):
    run("repair in.csv --sensitive group --columns grade --method cells --rho 1 -o o.csv --save m")
    new = pd.concat([people(2000, 3, seed=1).assign(pay=0), table[-12:].assign(grade=0)])
    new.to_csv("new.csv", index=False)
    text, page, _ = run("check-transfer m new.csv")
    observed = gap(new.grade.values, new.group.values)
    assert f"{observed:.3f}" in text and "File new.csv" in page.sections["examined"]
    assert re.search(r"[\d.]+ points", page.verdict)[0] == f"{100 * observed:.1f} points"
    assert page.column("Shift, in points")["tiny"] == "100.0"


@pytest.mark.parametrize(("chosen", "limit", "status"), [(60, 0.8, 0), (59, 0.8, 3), (60, 0.9, 3)])
def test_an_audit_has_the_verdict_of_the_shell(table, run, chosen, limit, status):
    offers = np.r_[np.arange(100) < chosen, np.arange(100) < 75].astype(int)
    pd.DataFrame({"sex": ["f"] * 100 + ["m"] * 100, "offer": offers}).to_csv("in.csv", index=False)
    text, page, found = run(
        f"audit in.csv --sensitive sex --predictions offer --fail-ratio-below {limit}"
    )
    assert (
        found == status
        and page.verdict in text
        and page.verdict.startswith("Fails") == bool(status)
    )
    assert ("class=marked" in page.markup) == ("caution" in page.markup) == bool(status)
    assert page.column(f"Below {limit}") == {"f": "yes" if status else "no", "m": "no"}
    assert page.column("Impact ratio")["f"] == f"{chosen / 75:.3f}" in line_of(text, "f")
    assert page.column("People short")["f"] == str(75 - chosen)
    for line in (
        "File in.csv",
        "Groups by sex",
        "Favourable outcome 1",
        "Decisions or scores offer",
    ):
        assert line in page.sections["examined"]


def test_a_weighted_audit_says_so_beside_its_counts(table, run):
    table.assign(offer=(table.pay > 2) * 1, w=1 + 3 * (table.grade < 2)).to_csv(
        "in.csv", index=False
    )
    text, page, _ = run("audit in.csv --sensitive group --predictions offer --weight w")
    assert "Weights w" in page.sections["examined"]
    for name, rows in pd.read_csv("in.csv").groupby("group"):
        rate = np.average(rows.offer, weights=rows.w)
        assert page.column("Rows selected")[name] == f"{rows.offer.sum():,}"
        assert page.column("Weighted share selected")[name] == f"{rate:.1%}"
        assert f"{rate:.3f}" in line_of(text, name)


def test_repaired_labels_are_counted_in_the_file(table, run):
    text, page, _ = run(f"repair {ASK} --method labels --seed 0 -o out.csv")
    old, new = table.hired == "yes", pd.read_csv("out.csv").hired == "yes"
    assert f"{(old != new).mean():.1%} of the labels" in page.verdict
    for title, moved in {"Raised": new & ~old, "Lowered": old & ~new}.items():
        for name, share in moved.groupby(table.group).mean().items():
            assert page.column(title)[name] == f"{share:.1%}" in line_of(text, name)
    assert "No model was trained" in page.text and "Favourable outcome yes" in page.text


@pytest.mark.parametrize("method", ["cells", "swap", "scores --score pay --rho 0.1"])
def test_a_saved_repair_is_reported_on_another_file(table, run, method):
    run(f"repair in.csv --sensitive group --method {method} -o out.csv --save saved")
    table[500:].to_csv("new.csv", index=False)
    text, page, _ = run("apply saved new.csv -o out.csv --confidence 0.8")
    assert "File new.csv" in page.sections["examined"]
    assert re.search(r"\S+% of rows and \S+% of values", text)[0] in page.text
    assert ("fitted" in page.verdict) == (method != "swap") == ("80% confidence" not in page.text)


def test_a_repaired_score_is_measured_in_the_file(table, run):
    text, page, _ = run(
        "repair in.csv --sensitive group --method scores --score pay --rho 0.1 -o out.csv"
    )
    new = pd.read_csv("out.csv").pay
    for scores, words in ((new, "no more than {} points"), (table.pay, "against {} before")):
        pairs = itertools.combinations([part for _, part in scores.groupby(table.group)], 2)
        largest = max(ks_2samp(*pair, method="asymp").statistic for pair in pairs)
        assert (
            words.format(f"{100 * largest:.1f}") in page.sections["found"]
            and f"{largest:.3f}" in text
        )
    for name, share in (new > table.pay).groupby(table.group).mean().items():
        assert page.column("Raised")[name] == f"{share:.1%}" in line_of(text, name)


@pytest.fixture(scope="module")
def lending(people):
    """A model's arguments, and rows with a column that tells the group and not the outcome."""
    rows = people(6000)
    X = rows[["group", "grade"]].assign(job=pd.factorize(rows.job)[0])
    tree = DecisionTreeClassifier(min_samples_leaf=30, random_state=0)
    return (
        X,
        rows.hired,
        {"estimator": tree, "sensitive": "group", "pos_label": "yes", "random_state": 0},
    )


@pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")
def test_a_model_is_shown_as_it_predicts_on_true_labels(lending, report):
    X, y, options = lending
    model = FairClassifier(rho=0.15, **options).fit(X[:4000], y[:4000])
    new, truth = X[4000:], y[4000:]
    found = model.evaluate(new, truth)
    page, text = report(found), str(found)
    old, fair = (
        each.predict(new.drop(columns="group")) for each in (model.baseline_, model.estimator_)
    )
    gaps = [
        np.ptp(pd.Series(each == "yes").groupby(new.group.values).mean()) for each in (old, fair)
    ]
    assert f"is {100 * gaps[1]:.1f} points, against {100 * gaps[0]:.1f} before" in page.verdict
    assert f"from {(old == truth).mean():.1%} to {(fair == truth).mean():.1%}" in page.verdict
    assert (old != fair).any()
    for title, side in {"Gain": fair, "Lose": old}.items():
        moved = pd.Series((old != fair) & (side == "yes")).groupby(new.group.values).mean()
        for name, share in moved.items():
            assert page.column(title)[name] == f"{share:.1%}" in line_of(text, name)
    bound = float(re.search(r"at most (\S+) at every cut-off, with", text)[1])
    assert f"at most {100 * bound:.1f} points at every cut-off" in page.text
    assert "evidence about one model" in page.sections["limits"]
    assert "they set no limit for new people" in report(model).sections["limits"]


def test_the_search_lists_every_alternative_as_the_text_does(lending, report):
    X, y, options = lending
    search = frontier(X, y, rhos=[0.1, 0.2], **options)
    page, text = report(search), str(search)
    for rho, (name, figure) in zip(
        ["no repair", "0.1", "0.2"], page.column("AUC").items(), strict=True
    ):
        assert "{} ({} to {})".format(*figure.replace(" to", "").split()) in line_of(text, rho), (
            name
        )
    together = report(search.repair(0.2), frontier=search)
    assert together.column("AUC") == page.column("AUC")
    usable = search.table[search.table.refused.isna()]
    assert f"largest gap of {100 * usable.largest_gap.min():.1f} points" in page.verdict
