"""What an experiment on transfer gives back, and where any experiment writes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from tvrepair.errors import InputError
from tvrepair.io.atomic import atomic_path, check_writable
from tvrepair.plot.figures import save_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def paths_in(folder: str | PathLike[str], names: Iterable[str]) -> list[Path]:
    """Make `folder`, and check every file first, so that it never holds parts of two runs."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {str(folder)!r}: {error.strerror}.") from None
    paths = [Path(folder, name) for name in names]
    for path in paths:
        check_writable(path)
    return paths


@dataclass(frozen=True, eq=False)
class Experiment:
    """Every measured point as a `table`, a short `summary` of it, and a `figure`."""

    name: str
    table: pd.DataFrame
    summary: pd.DataFrame
    figure: Figure

    def write(self, folder: str | PathLike[str]) -> list[Path]:
        """Write `<name>.csv` and `<name>.png` into `folder`, and return their paths."""
        table, figure = paths_in(folder, [f"{self.name}.csv", f"{self.name}.png"])
        with atomic_path(table) as temporary:
            self.table.to_csv(temporary, index=False, float_format="%.10g")
        save_figure(self.figure, figure)
        return [table, figure]

    def __str__(self) -> str:
        return self.summary.to_string(index=False, float_format="{:.4f}".format)
