"""Whatever is saved loads, and whatever is edited does not."""

import datetime as dt
import io
import uuid
import zipfile
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tvrepair.errors import InputError
from tvrepair.io.archive import read_archive, write_archive


def round_trip(value, folder):
    write_archive(folder / "saved", {"value": value})
    return read_archive(folder / "saved", lambda content: content["value"])


@pytest.mark.parametrize(
    "value",
    [
        dt.datetime(1, 1, 1),
        dt.datetime(1900, 1, 1, tzinfo=ZoneInfo("Europe/Amsterdam")),  # an offset with seconds
        pd.Timestamp(np.datetime64("12000-01-01", "s")),
        pd.Timestamp("2020-01-01 00:00:00.000000001", tz="America/New_York"),
        dt.timedelta(days=200_000, microseconds=1),
        pd.Timedelta(-1),
        dt.time(8, 30, 1, 5),
        Decimal("1.10"),
        uuid.UUID(int=7),
        2**70,
        {"$array": "0.npy"},
        {1: "a", ("b", 2): None},
        pd.Interval(0, 1.5),
    ],
    ids=repr,
)
def test_a_value_comes_back_equal(value, tmp_path):
    assert round_trip(value, tmp_path) == value


@given(st.datetimes() | st.timedeltas(dt.timedelta(-(10**7)), dt.timedelta(10**7)) | st.dates())
def test_any_time_comes_back_equal(tmp_path_factory, value):
    assert round_trip(value, tmp_path_factory.getbasetemp()) == value


@pytest.mark.parametrize("member", ["0.npy", "model.json", "sha256"])
def test_an_edit_of_any_member_is_refused(member, tmp_path):
    write_archive(tmp_path / "saved", {"counts": np.arange(3), "rho": 0.1})
    with zipfile.ZipFile(tmp_path / "saved") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    np.save(other := io.BytesIO(), np.arange(3)[::-1])
    edits = {
        "0.npy": other.getvalue(),
        "model.json": members["model.json"].replace(b": 0.1", b": 0.2"),
    }
    with zipfile.ZipFile(tmp_path / "saved", "w") as archive:
        for name, content in (members | {member: edits.get(member, b"")}).items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match=r"damaged.*checksum"):
        read_archive(tmp_path / "saved", dict)
