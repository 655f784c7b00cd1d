import pytest

from tests.public_files import write_acs
from tvrepair.datasets.acs import load_acs
from tvrepair.errors import InputError


def test_the_income_task(tmp_path):
    raw = write_acs(tmp_path / "a.csv")
    kept = raw[(raw["AGEP"] > 16) & (raw["PINCP"] > 100)]
    table = load_acs(tmp_path / "a.csv")
    assert table["income"].tolist() == (kept["PINCP"] > 50_000).astype(int).tolist()
    assert table["SEX"].tolist() == kept["SEX"].map({1: "male", 2: "female"}).tolist()
    assert table["MSP"].isna().tolist() == (kept["MSP"] == "N").tolist()
    assert table["MSP"].cat.categories.tolist() == ["1", "2"]
    assert not {"PINCP", "PINCP_DECILE", "POVPIP"} & set(table)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "Cannot read"),
        ("", "Cannot read"),
        ("AGEP,SEX\n30,1\n", "lacks the columns 'PINCP', 'PWGTP'"),
        ("AGEP,SEX,PINCP,PWGTP\n", "no rows"),
        ("AGEP,SEX,PINCP,PWGTP\n30,1,lots,4\n", "'PINCP' must hold numbers"),
    ],
)
def test_another_file_is_an_error(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_acs(tmp_path / "a.csv")
