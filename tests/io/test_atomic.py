import os

import pytest

from tvrepair.errors import InputError
from tvrepair.io.atomic import atomic_path


def test_the_target_changes_only_at_the_end_and_keeps_its_permissions(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")
    target.chmod(0o600)
    with atomic_path(target) as temporary:
        temporary.write_text("new")
        assert target.read_text() == "old"
    assert target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize(
    ("failure", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, ""), InputError)]
)
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure, seen):
    target = tmp_path / "out.csv"
    target.write_text("old")
    with pytest.raises(seen), atomic_path(target) as temporary:
        temporary.write_text("half")
        raise failure
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_a_link_is_followed(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    with atomic_path(tmp_path / "link") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"


@pytest.mark.parametrize(
    ("name", "reason"), [(".", "a folder"), ("no/out", "no folder"), ("pipe", "not a regular")]
)
def test_a_target_that_cannot_be_written_is_refused(tmp_path, name, reason):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match=reason), atomic_path(tmp_path / name):
        pass


def test_the_content_is_on_disk_before_it_takes_the_name(tmp_path, monkeypatch):
    target, synced = tmp_path / "out", []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file), target.exists())))
    with atomic_path(target) as temporary:
        temporary.write_text("new")
    order = [(status.st_ino, renamed) for status, renamed in synced]
    assert order == [(target.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
