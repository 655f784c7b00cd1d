import pytest

from tests.public_files import write_fico
from tvrepair.datasets.fico import load_fico
from tvrepair.errors import InputError


def test_people_add_up_to_the_totals(tmp_path):
    table = load_fico(write_fico(tmp_path))
    totals = {"white": 900, "Black": 200, "Hispanic": 150, "Asian": 80}
    assert table.groupby("race")["people"].sum().to_dict() == pytest.approx(totals)
    assert table.loc[table["score"] == 100, "repay_rate"].tolist() == pytest.approx([0.97] * 4)


def test_a_falling_distribution_is_an_error(tmp_path):
    path = write_fico(tmp_path) / "transrisk_cdf_by_race_ssa.csv"
    path.write_text(path.read_text().replace("100.0", "1.0"))
    with pytest.raises(InputError, match="never fall"):
        load_fico(tmp_path)


def test_a_missing_table_is_named(tmp_path):
    with pytest.raises(InputError, match=r"totals\.csv"):
        load_fico(tmp_path)
