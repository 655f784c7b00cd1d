"""What an experiment on transfer gives back, and where any experiment writes."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from tvrepair.errors import InputError
from tvrepair.io.atomic import atomic_path, check_writable
from tvrepair.plot.figures import save_figure


def write_files(folder: str | PathLike[str], files: dict[str, str | Figure]) -> list[Path]:
    """Write each text or figure under its name. Every path is checked first, so that the folder
    never holds parts of two runs."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {str(folder)!r}: {error.strerror}.") from None
    paths = [Path(folder, name) for name in files]
    for path in paths:
        check_writable(path)
    for path, content in zip(paths, files.values(), strict=True):
        if isinstance(content, Figure):
            save_figure(content, path)
        else:
            with atomic_path(path) as temporary:
                temporary.write_bytes(content.encode())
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
        text = self.table.to_csv(index=False, float_format="%.10g")
        return write_files(folder, {f"{self.name}.csv": text, f"{self.name}.png": self.figure})

    def __str__(self) -> str:
        return self.summary.to_string(index=False, float_format="{:.4f}".format)
