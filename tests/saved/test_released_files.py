"""Files that a released version wrote. They are never written again: a later one must read them."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tvrepair import TVRepair, load
from tvrepair.errors import InputError

HERE = Path(__file__).parent
ROWS = HERE / "rows"  # what each file gave when it was saved
CERTIFICATES = json.loads((HERE / "certificates.json").read_text())


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", CERTIFICATES)
def test_a_released_file_gives_its_rows_and_its_certificate(name, saved_again, tmp_path):
    repair, X = load(HERE / f"{name}.tvr"), pd.read_parquet(HERE / "input.parquet")
    if saved_again:
        repair.save(tmp_path / "model")
        repair = load(tmp_path / "model")
    fair = repair.transform(X, X.index if isinstance(repair, TVRepair) else None)
    pd.testing.assert_frame_equal(fair, pd.read_parquet(ROWS / f"{name}.parquet"), check_exact=True)
    assert repair.summary().cells == len(repair.representatives())
    found = repair.certify(X, np.arange(len(X)) % 2)
    figures = {"bound": found.bound, "observed": found.observed, "margin": found.margins.max()}
    assert figures == pytest.approx(CERTIFICATES[name], abs=1e-12)


@pytest.mark.parametrize("name", ["v1-exact", "v1-grid", "v1-score"])
def test_a_released_file_solves_again_to_the_same_optimum(name):
    repair = load(HERE / f"{name}.tvr")
    again = repair.with_rho(repair.rho).plan_
    assert again.objective == pytest.approx(repair.plan_.objective, abs=1e-6)


def test_a_format_without_a_checksum_is_still_checked_for_its_shapes(tmp_path):
    """With any one array cut short, the file is refused or gives the rows that it gave."""
    X, refused = pd.read_parquet(HERE / "input.parquet"), 0
    expected = pd.read_parquet(ROWS / "v1-tree.parquet")
    with zipfile.ZipFile(shutil.copy(HERE / "v1-tree.tvr", tmp_path)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for name in (name for name in members if name.endswith(".npy")):
        np.save(short := io.BytesIO(), np.load(io.BytesIO(members[name]))[:-1])
        with zipfile.ZipFile(tmp_path / "edited", "w") as archive:
            for own, content in (members | {name: short.getvalue()}).items():
                archive.writestr(own, content)
        try:
            repair = load(tmp_path / "edited")
        except InputError:
            refused += 1
        else:
            assert repair.transform(X, X.index).equals(expected), name
    assert refused > 20


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_released_swap_gives_its_rows(saved_again, tmp_path):
    swap, X = load(HERE / "v2-swap.tvr"), pd.read_parquet(HERE / "input.parquet")
    if saved_again:
        swap.save(tmp_path / "model")
        swap = load(tmp_path / "model")
    pd.testing.assert_frame_equal(swap.transform(X), pd.read_parquet(ROWS / "v2-swap.parquet"))
    assert sum(group.rows for group in swap.summary().groups) == 400
