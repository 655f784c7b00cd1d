import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tvrepair
from tvrepair.cli import terminal
from tvrepair.cli.wording import FLAGS, for_shell
from tvrepair.errors import InputError

AUDIT = "audit in.csv --sensitive sex --drop id"


def test_help_imports_nothing_heavy():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tvrepair", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in shown.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "scipy", "sklearn", "rich", "matplotlib"}
    assert "check-transfer" in shown.stdout


def test_version(run):
    assert run("--version") == (0, f"tvrepair {tvrepair.__version__}\n", "")


def test_repair_has_an_option_for_each_of_the_librarys_parameters(run):
    shown = run("repair --help").out.split()
    for name in tvrepair.TVRepair().get_params():
        assert for_shell(f"`{name}`") in shown


def test_every_restated_parameter_is_an_option_of_some_command(run):
    commands = ("repair", "audit", "frontier", "check-transfer", "private")
    shown = {word for command in commands for word in run(f"{command} --help").out.split()}
    assert set(FLAGS.values()) <= shown


@pytest.mark.parametrize(
    ("message", "restated"),
    [
        ("Pass `y` or `pos_label`.", "Pass --label or --pos-label."),
        ("Try solver='highs' at rho=0.", "Try --solver highs at --rho 0."),
        ("allowed['a b'] is wrong", "--allowed 'a b' is wrong"),
        ("as in groups={'age': [25, 50]}", "as in --groups age=25,50"),
        ("groups={'age': 4}.", "--groups age=4bins."),
        ("groups={'a b': {'Rest': ['x', 'y']}}", "--groups 'a b=Rest:x,y'"),
        ("allowed={'pay': (-5, None)} or `blind=True`", "--allowed pay=-5.. or --blind"),
        ("missing=['$(ls)', '1,2']", "--missing '$(ls)' --missing 1,2"),
        ("categorical=['a,b'], quote=''", """--categorical '"a,b"', --quote none"""),
        ("header=False, rho=nan", "--no-header, --rho nan"),
        (InputError("Bad `y`.", python="Cast it.", shell="Edit it."), "Bad --label. Edit it."),
        ("The group's '`y` rho=1' needs `groups`", "The group's '`y` rho=1' needs --groups"),
    ],
)
def test_parameters_become_options_and_users_text_stays(message, restated):
    assert for_shell(message) == restated


def test_users_text_cannot_drive_the_terminal(run, staff):
    staff.replace({"M": "\x1b[2J[bold]M"}).to_csv("in.csv", index=False)
    shown = run(AUDIT).out
    assert "\x1b" not in shown
    assert r"\x1b[2J[bold]M" in shown


def test_letters_that_the_terminal_lacks_are_escaped():
    with open(os.devnull, "w", encoding="ascii") as stream:
        assert terminal.printable("Köln", stream) == r"K\xf6ln"


def test_progress_is_drawn_on_a_terminal_only(run, staff, monkeypatch):
    monkeypatch.setattr(terminal, "QUIET_SECONDS", 0)
    assert run(AUDIT).err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = run(AUDIT).err
    assert "\rReading: 1,200 rows" in shown
    assert "\rAuditing: 100% of 1,200 rows" in shown


@pytest.mark.parametrize(("sent", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 129)])
def test_an_interrupted_run_leaves_the_old_file(run, staff, monkeypatch, sent, status):
    if signal.getsignal(signal.Signals[sent]) == signal.SIG_IGN:
        pytest.skip("the tests were started with this signal ignored")

    def interrupted(*arguments):
        assert any(name.startswith(".tvrepair-") for name in os.listdir())
        signal.raise_signal(signal.Signals[sent])

    monkeypatch.setattr("os.fsync", interrupted)
    Path("out.csv").write_text("old")
    assert run("repair in.csv --sensitive sex -o out.csv").status == status
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["in.csv", "new.csv", "out.csv"]


def test_a_full_temporary_folder_gives_one_message(run, staff, monkeypatch):
    if not os.path.exists("/dev/full"):
        pytest.skip("needs a device that is always full")
    monkeypatch.setattr("tvrepair.io.spool.IN_MEMORY", 100)
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: open("/dev/full", "rb+"))  # noqa: SIM115
    ran = run(AUDIT)
    [line] = ran.err.splitlines()
    assert ran.status in (1, 2)
    assert "TMPDIR" in line
