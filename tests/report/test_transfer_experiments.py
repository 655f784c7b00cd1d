import pytest

from tests.public_files import write_acs, write_excerpts, write_fico
from tvrepair.errors import InputError
from tvrepair.report.experiments.acs import acs_experiment
from tvrepair.report.experiments.fico import fico_experiment
from tvrepair.report.experiments.repair_shift import repair_experiment
from tvrepair.report.experiments.replicator import replicator_experiment
from tvrepair.report.experiments.strategic import strategic_experiment

GRIDS = {
    "strategic": lambda folder: strategic_experiment(),
    "replicator": lambda folder: replicator_experiment(steps=3),
    "fico": lambda folder: fico_experiment(write_fico(folder)),
    "acs": lambda folder: acs_experiment(write_excerpts(folder), bands=8),
}


@pytest.mark.parametrize("name", GRIDS)
def test_no_point_lies_above_its_bound(name, tmp_path):
    experiment = GRIDS[name](tmp_path)
    table = experiment.table
    assert (table["realized"] <= table["exact"] + table["drift"] + 1e-9).all()
    assert (table["exact"] + table["drift"] <= table["bound"] + 1e-9).all()
    assert (table["realized"] > table["source"] + 0.01).any()
    assert experiment.summary["points"].sum() == len(table)
    assert not experiment.summary["above bound"].any()


def test_acs_compares_regions_within_a_year_and_years_within_a_region(tmp_path):
    table = acs_experiment(write_excerpts(tmp_path), bands=5).table
    kinds = table.groupby(table["setting"].str.split(":").str[0])["comparison"].agg(set)
    assert kinds.to_dict() == {
        "Regions": {"east 2018 to west 2018", "west 2018 to east 2018"},
        "Years": {"east 2018 to east 2019"},
    }


def test_new_support_is_counted_as_unbounded(tmp_path):
    experiment = acs_experiment(write_excerpts(tmp_path), bands=120)
    assert experiment.summary["unbounded"].iloc[0] > 0
    assert not experiment.table.isna().any(axis=None)


def test_the_repair_is_checked_on_every_other_file(tmp_path):
    table = repair_experiment(write_excerpts(tmp_path), "east2018").table
    assert table["target"].tolist() == ["east2019", "west2018"]
    assert (table["observed"] <= table["bound"]).all()
    assert (table["model_observed"] <= table[["observed", "model_bound"]].min(axis=1) + 1e-9).all()


def test_bad_input_names_its_cause(tmp_path):
    write_acs(tmp_path / "east2018.csv")
    with pytest.raises(InputError, match="two or more ACS excerpts"):
        acs_experiment(tmp_path)
    write_acs(tmp_path / "west2019.csv")
    with pytest.raises(InputError, match="share a region or a year"):
        acs_experiment(tmp_path)
    with pytest.raises(InputError, match="Did you mean 'east2018'"):
        repair_experiment(tmp_path, "east18")
    with pytest.raises(InputError, match="Did you mean 'Black'"):
        fico_experiment(write_fico(tmp_path), ("white", "black"))
    with pytest.raises(InputError, match="reach"):
        strategic_experiment((0.7, 0))
