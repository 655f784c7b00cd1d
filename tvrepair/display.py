"""Results as plain text, and as HTML for notebooks. Users' names and values stay text in both."""

import re
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from html import escape
from typing import Any

import numpy as np

Grid = Sequence[Sequence[str]]  # a heading row, then the others
Block = str | Grid


def printable(text: str) -> str:
    """The text with control characters spelled out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def as_html(sentence: str) -> str:
    """A sentence with its backticked parameters set as code. All else stays text."""
    return re.sub(r"`([a-z_]+)`", r"<code>\1</code>", escape(printable(sentence)))


def percent(share: float) -> str:
    """A share, which is never rounded to none or to all."""
    if 1e-12 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 1e-12 < 1 - share <= 0.0005 else f"{share:.1%}"


def rounded_up(bound: float, digits: int = 3) -> str:
    """A bound, which stays true as it is shown. Any other figure is rounded to the nearest."""
    return f"{np.ceil(bound * 10**digits - 1e-3) / 10**digits + 0:.{digits}f}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def quantity(value: float | None) -> str:
    """A mean or the like, to four figures, with no exponent at everyday sizes."""
    if value is None:
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def jsonable(value: Any) -> Any:
    """Only what JSON has: NaN becomes null, and unknown types become their text. A pandas
    table becomes its rows, and a dataclass the fields that its `repr` shows."""
    if is_dataclass(value):
        return {f.name: jsonable(getattr(value, f.name)) for f in fields(value) if f.repr}
    if hasattr(value, "itertuples"):
        return jsonable(value.to_dict("records"))
    if isinstance(value, dict):
        return {str(key): jsonable(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return jsonable(value.tolist())
    if isinstance(value, list | tuple):
        return [jsonable(entry) for entry in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


class Displayed:
    """A dataclass that describes itself in `blocks`: sentences and small tables."""

    def blocks(self) -> list[Block]:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """The figures, ready for JSON. An infinite one becomes null."""
        return jsonable(self)

    def __str__(self) -> str:
        return "\n".join(
            printable(block) if isinstance(block, str) else _aligned(block)
            for block in self.blocks()
        ).rstrip("\n")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # IPython stops at the first class with a `__repr__`, and every dataclass has its own.
        cls._repr_pretty_ = lambda self, printer, cycle: printer.text(str(self))  # type: ignore[attr-defined]

    def _repr_html_(self) -> str:
        parts = []
        for block in self.blocks():
            if isinstance(block, str):
                parts.append(f"<p>{as_html(block)}</p>")
                continue
            rows = (
                "".join(f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in row)
                for tag, row in zip(["th", *["td"] * len(block)], block, strict=False)
            )
            parts.append(f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>")
        # These classes keep a notebook from reading dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _aligned(grid: Grid) -> str:
    rows = [[printable(cell) for cell in row] for row in grid]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n" + "".join(f"  {line}\n" for line in lines)
