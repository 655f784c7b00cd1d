"""Write the report: one HTML file that loads nothing and runs nothing."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sized
from typing import TYPE_CHECKING

from tvrepair.io.atomic import atomic_path

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

    from tvrepair.analysis.audit import Audit
    from tvrepair.analysis.comparison import Comparison
    from tvrepair.analysis.frontier import Frontier
    from tvrepair.analysis.model_frontier import ModelFrontier
    from tvrepair.analysis.transfer_report import TransferCheck
    from tvrepair.bounds import Certificate
    from tvrepair.display import Displayed


def write_report(
    path: str | os.PathLike[str],
    repair: BaseEstimator | Displayed,
    *,
    certificate: Certificate | None = None,
    frontier: Frontier | ModelFrontier | None = None,
    transfer: TransferCheck | Iterable[TransferCheck] | Mapping[str, TransferCheck] = (),
    audit: Audit | None = None,
    comparison: Comparison | None = None,
    confidence: float | None = None,
    settings: Mapping[str, object] | None = None,
) -> None:
    """Describe a model, a repair or a measurement for a reader with no statistics.

    Parameters
    ----------
    repair : the subject: a fitted or loaded repair, a fair model, its `evaluate` or `frontier`, or
        a result of `audit`, `compare` or `check_transfer`
    certificate : from `TVRepair.certify`. Without it, new rows are said not to be covered.
    frontier : from `TVRepair.frontier` or `tvrepair.frontier`
    transfer : results of `TVRepair.check_transfer`. A mapping gives each one a title. With no
        certificate, frontier or comparison, the page is about them.
    audit : from `tvrepair.audit`
    comparison : from `tvrepair.compare`. The report shows real rows only if it has `people`.
    confidence : that of the bound of a swap or a repaired score, by default 0.95
    settings : facts to list under "What was examined", such as `{"table": "people.csv"}`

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
    from tvrepair.report.markup import environment

    evidence: dict[str, object] = {
        "certificate": certificate,
        "frontier": frontier,
        "transfer": None if isinstance(transfer, Sized) and not len(transfer) else transfer,
        "audit": audit,
        "comparison": comparison,
        "confidence": confidence,
    }
    given = {option: value for option, value in evidence.items() if value is not None}
    name, facts = gather(repair, given, settings)
    page = environment().get_template(name).render(facts)
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
