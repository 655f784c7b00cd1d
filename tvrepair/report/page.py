"""Write the report: one HTML file that loads nothing and runs nothing."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from tvrepair.io.atomic import atomic_path

if TYPE_CHECKING:
    from jinja2 import Environment

    from tvrepair.analysis.audit import Audit
    from tvrepair.analysis.comparison import Comparison
    from tvrepair.analysis.frontier import Frontier
    from tvrepair.analysis.transfer_report import TransferCheck
    from tvrepair.bounds import Certificate
    from tvrepair.estimators.repair import TVRepair
    from tvrepair.estimators.swap import SwapRepair


def write_report(
    path: str | os.PathLike[str],
    repair: TVRepair | SwapRepair | Comparison | Audit,
    *,
    certificate: Certificate | None = None,
    frontier: Frontier | None = None,
    transfer: TransferCheck | Iterable[TransferCheck] | Mapping[str, TransferCheck] = (),
    audit: Audit | None = None,
    comparison: Comparison | None = None,
    settings: Mapping[str, object] | None = None,
) -> None:
    """Describe a repair, a comparison or an audit for a reader with no background.

    Parameters
    ----------
    repair : a fitted or loaded `TVRepair` or `SwapRepair`, or a result of `compare` or `audit`
    certificate : from `TVRepair.certify`. Without it, new rows are said not to be covered.
    frontier : from `TVRepair.frontier` or `tvrepair.frontier`
    transfer : results of `TVRepair.check_transfer`. A mapping gives each one a title.
    audit : from `tvrepair.audit`
    comparison : from `tvrepair.compare`. The report shows real rows only if it has `people`.
    settings : further facts to list beside the repair's parameters, such as the input's name

    Examples
    --------
    >>> import pandas as pd, pathlib, tempfile, tvrepair
    >>> X = pd.DataFrame({"sex": ["f", "m"] * 50, "hours": range(100)})
    >>> swap = tvrepair.SwapRepair("sex", random_state=0)
    >>> comparison = tvrepair.compare(X, swap.fit_transform(X), sensitive="sex")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(path := pathlib.Path(folder, "report.html"), swap, comparison=comparison)
    ...     "No value is lost" in path.read_text("utf-8")
    True
    """
    from tvrepair.report.content import gather

    name, facts = gather(repair, certificate, frontier, transfer, audit, comparison, settings)
    page = _environment().get_template(name).render(facts)
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _points(gap: float) -> str:
    """A gap in percentage points. It is rounded up, so that a bound stays true as it is shown."""
    return f"{math.ceil(gap * 1000 - 1e-3) / 10:.1f}"


@cache
def _environment() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from tvrepair.display import as_html, percent, printable, quantity

    def finalize(value: object) -> object:
        # Control characters and stray surrogates in a user's text would hide or reorder the rest.
        if isinstance(value, str) and not hasattr(value, "__html__") and not value.isprintable():
            return printable(value)
        return value

    environment = Environment(
        loader=PackageLoader("tvrepair.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "as_html": as_html,
        "points": _points,
        "percent": percent,
        "quantity": quantity,
        "number": "{:,.0f}".format,
    }
    return environment
