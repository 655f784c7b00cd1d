"""Write the report: one HTML file that loads nothing and runs nothing."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from tvrepair.io.atomic import atomic_path

if TYPE_CHECKING:
    from jinja2 import Template

    from tvrepair.analysis.audit import Audit
    from tvrepair.analysis.frontier import Frontier
    from tvrepair.analysis.transfer_report import TransferCheck
    from tvrepair.bounds import Certificate
    from tvrepair.estimators.repair import TVRepair


def write_report(
    path: str | os.PathLike[str],
    repair: TVRepair,
    *,
    certificate: Certificate | None = None,
    frontier: Frontier | None = None,
    transfer: TransferCheck | Iterable[TransferCheck] | Mapping[str, TransferCheck] = (),
    audit: Audit | None = None,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Describe a fitted or loaded repair for a reader with no background. No table is needed.

    Parameters
    ----------
    certificate : from `repair.certify`. Without it, the report says that new rows are not covered.
    frontier : from `repair.frontier` or `tvrepair.frontier`
    transfer : results of `repair.check_transfer`. A mapping gives each one a title.
    audit : from `tvrepair.audit`
    settings : further facts to list beside the repair's parameters, such as the input's name
    """
    from tvrepair.report.content import gather

    page = _template().render(gather(repair, certificate, frontier, transfer, audit, settings))
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _points(gap: float) -> str:
    """A gap in percentage points. It is rounded up, so that a bound stays true as it is shown."""
    return f"{math.ceil(gap * 1000 - 1e-3) / 10:.1f}"


def _percent(share: float) -> str:
    return "<0.1%" if 1e-12 < share < 0.0005 else f"{share:.1%}"


@cache
def _template() -> Template:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from tvrepair.display import printable

    def finalize(value: Any) -> Any:
        # Control characters and stray surrogates in a user's text would hide or reorder the rest.
        is_raw = isinstance(value, str) and not hasattr(value, "__html__")
        return printable(value) if is_raw and not value.isprintable() else value

    environment = Environment(
        loader=PackageLoader("tvrepair.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"points": _points, "percent": _percent, "number": "{:,.0f}".format}
    return environment.get_template("report.html")
