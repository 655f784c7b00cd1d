import json

import numpy as np
import pandas as pd
import pytest

from tvrepair.cli import main
from tvrepair.datasets import load_adult


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["adult", *map(str, arguments)])
    return stopped.value.code


def test_the_default_run_repairs_hours_and_education_by_sex(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run() == 0
    printed, folder = capsys.readouterr().out, tmp_path / "results" / "adult"
    for words in ("48,842 rows", "949 exact cells", "5.1% of rows move", "Randomized response"):
        assert words in printed
    assert "--weights" not in printed
    assert [path.read_bytes()[:4] for path in folder.glob("figure*")] == [b"\x89PNG"] * 3

    adult, written = load_adult("all"), pd.read_csv(folder / "repaired.csv")
    assert list(written) == ["education_num", "hours_per_week", "income"]
    assert written["income"].equals(adult["income"])
    changed = (written != adult[list(written)]).any(axis=1)
    assert changed.mean() == pytest.approx(0.051, abs=0.001)
    cells = [written["education_num"], written["hours_per_week"]]
    shares = pd.crosstab(cells, adult["sex"], normalize="columns")
    assert np.abs(shares["Female"] - shares["Male"]).sum() / 2 <= 0.11


def test_options_choose_columns_groups_and_rho(tmp_path, capsys):
    groups = ["--groups", "age=30,50", "--groups", "race=Rest:Other,Amer-Indian-Eskimo"]
    options = ["--sensitive", "race,age", "--columns", "workclass", "--rho", 0.03, *groups]
    assert run(*options, "-o", tmp_path, "--json") == 0
    summary = json.loads(capsys.readouterr().out)["summary"]
    assert summary["tv_planned"] == pytest.approx(0.03)
    assert len(summary["groups"]) == 12
    assert list(pd.read_csv(tmp_path / "repaired.csv")) == ["workclass", "income"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--sensitive", "Sex"], "Did you mean 'sex'?"),
        (["--columns", "income"], "already the label"),
        (["--groups", "agee=30"], "Did you mean 'age'?"),
        (["--rho", "2"], "--rho"),
        (["-o", "file/folder"], "Cannot make the folder"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    assert run(*arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert not (tmp_path / "results").exists()
