import numpy as np
import pandas as pd
import pytest

from tvrepair import ScoreRepair

LINE = "repair scored.csv --sensitive race --method scores --score test -o out.csv"


@pytest.fixture
def scored(run):
    random = np.random.default_rng(0)
    group = random.integers(0, 3, 400)
    X = pd.DataFrame({"id": [f"{n:05}" for n in range(400)], "race": np.array(list("abc"))[group]})
    X["test"], X["notes"] = random.normal(70 + 4 * group, 8).round(2), "5'10\""
    X.loc[3, "test"] = np.nan
    X.to_csv("scored.csv", index=False)
    return X


def written():
    return pd.read_csv("out.csv", dtype=str).astype({"test": float})


def test_the_file_has_the_librarys_scores_and_a_saved_model_gives_them_again(run, scored):
    facts = run(f"{LINE} --ratio 0.8 --keep id --save m.tvr --json").facts
    fair = written()
    assert fair.equals(ScoreRepair("race", "test", ratio=0.8, keep=["id"]).fit_transform(scored))
    assert facts["summary"]["untouched"] == pytest.approx((fair.test == scored.test).sum() / 399)
    scored[:5].to_csv("new.csv", index=False)
    run("apply m.tvr new.csv -o out.csv")
    assert written().equals(fair[:5])


def test_the_check_reads_the_gap_that_is_left(run, scored):
    assert run(f"{LINE} --fail-above 0.02").status == 0
    assert run(f"{LINE} --rho 0.1 --fail-above 0.02").status == 3


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{LINE} --rho 0.1 --ratio 0.8", "--rho or --ratio, not both"),
        (f"{LINE} --holdout 0.2", "cannot use --holdout"),
        (LINE.replace("test", "tset"), "Did you mean 'test'"),
        (LINE.replace("test", "notes"), "must be a number"),
        (LINE.replace("--method scores", ""), "--method scores"),
    ],
)
def test_bad_options_are_refused(run, scored, line, words):
    done = run(line)
    assert done.status == 2 and words in done.err
