"""Files that a released version wrote. They are never written again: a later one must read them."""

from pathlib import Path

import pandas as pd
import pytest

from tvrepair import TVRepair, load

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["v1-exact", "v1-grid", "v1-tree", "v1-score", "v1-private"])
def test_a_released_file_gives_its_expected_rows(name):
    repair, X = load(HERE / f"{name}.tvr"), pd.read_parquet(HERE / "input.parquet")
    fair = repair.transform(X, X.index if isinstance(repair, TVRepair) else None)
    pd.testing.assert_frame_equal(fair, pd.read_parquet(HERE / f"{name}.parquet"), check_exact=True)
    assert repair.summary().cells == len(repair.representatives())
