import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from tests.public_files import write_excerpts, write_fico
from tvrepair.cli.commands.experiment import app

COMMANDS = {
    "strategic": lambda folder: ["--reach", "0.4", "0.1"],
    "replicator": lambda folder: ["--base-rates", "0.2", "0.7", "--steps", "2"],
    "fico": lambda folder: [str(write_fico(folder)), "--groups", "Asian", "Hispanic"],
    "acs": lambda folder: [str(write_excerpts(folder)), "--bands", "6"],
    "repair": lambda folder: [str(write_excerpts(folder)), "--rho", "0.1"],
}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_writes_a_table_and_a_figure(name, tmp_path):
    output = tmp_path / "new" / "folder"
    result = CliRunner().invoke(app, [name, *COMMANDS[name](tmp_path), "-o", str(output), "--json"])
    assert result.exit_code == 0, result.exception
    assert json.loads(result.stdout)["summary"]
    assert "bound" in pd.read_csv(output / f"{name}.csv")
    assert (output / f"{name}.png").read_bytes().startswith(b"\x89PNG")
