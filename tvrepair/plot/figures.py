"""One look for every plot, with no pyplot and no global state."""

from __future__ import annotations

import io
import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tvrepair.errors import InputError, listing
from tvrepair.io.atomic import atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
GREY = "#6B6B6B"


def colour(index: int) -> str:
    """The colour of series number `index`."""
    return PALETTE[index % len(PALETTE)]


def plain(value: object, most: int = 60) -> str:
    """A user's value as a label of at most `most` characters, drawn as it is written."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(value))
    if len(text) > most:
        text = text[: most - 1] + "…"
    # A legend drops a label that starts with an underscore, and a pair of $ starts mathtext.
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def _png(figure: Figure) -> bytes:
    figure.savefig(picture := io.BytesIO(), format="png")
    return picture.getvalue()


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, as `pyplot.subplots` gives them. `size` is in inches."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=size or (1 + 4.2 * columns, 0.4 + 3.2 * rows), layout="constrained")
    # Without pyplot, a notebook would show only the figure's name.
    figure._repr_png_ = partial(_png, figure)  # type: ignore[attr-defined]
    axes = figure.subplots(rows, columns, **options)
    for panel in figure.axes:
        panel.set_prop_cycle(color=PALETTE)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#E6E6E6", linewidth=0.6)
        panel.set_axisbelow(True)
    return figure, axes


def save_figure(figure: Figure, path: str | os.PathLike[str], *, dpi: int = 150) -> None:
    """Write `figure` atomically, in the format that the suffix of `path` names."""
    kind = Path(path).suffix.lstrip(".").lower()
    if kind not in figure.canvas.get_supported_filetypes():
        raise InputError(
            f"{os.fspath(path)!r} does not name a picture format. End it with one of "
            f"{listing(['.png', '.svg', '.pdf'])}."
        )
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format=kind, dpi=dpi)
