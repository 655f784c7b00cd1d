"""`tvrepair audit`"""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Printout, progress
from tvrepair.errors import InputError

if TYPE_CHECKING:
    from tvrepair.analysis.audit import Audit


def audit(
    table: o.Table,
    data: o.TableOptions,
    reading: o.ReadingOptions,
    predictions: Annotated[
        o.Word, o.column("COLUMN", "A model's decisions or scores, to compare between the groups.")
    ] = None,
    selection_rate: Annotated[
        float | None,
        o.promise("SHARE", "The share of the highest scores that is selected. By default, half."),
    ] = None,
    confidence: Annotated[float, o.general("P", "That of the impact ratios' intervals.")] = 0.95,
    sensitive_from: Annotated[
        Path | None,
        o.column(
            "FILE",
            "Take the sensitive columns from this table of the same rows. TABLE is "
            " then read as `repair` writes it.",
        ),
    ] = None,
    fail_above: Annotated[
        float | None, o.limit_on("the TV (with --predictions, the decisions' gap)")
    ] = None,
    fail_ratio_below: Annotated[
        float | None,
        o.general("R", "Exit with status 3 if the least impact ratio is below this.", min=0, max=1),
    ] = None,
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Measure how far a table sets the groups apart.

    \b
    tvrepair audit in.csv --sensitive sex --label income
    tvrepair audit out.csv --sensitive sex --sensitive-from in.csv --label income
    tvrepair audit scored.csv --sensitive sex,race --predictions score --selection-rate 0.25
    """
    from tvrepair.analysis.audit import audit as audit_table
    from tvrepair.cli import inputs, outputs
    from tvrepair.cli.parameters import table_parameters
    from tvrepair.io.source import FileSource
    from tvrepair.io.views import SideBySide

    outputs.check_paths([table, sensitive_from], [report])
    own_reading = reading.of_an_output() if sensitive_from else reading
    with ExitStack() as stack:
        source = groups = stack.enter_context(
            inputs.open_for_fit(table, own_reading, data, [predictions], not sensitive_from)
        )
        rows: FileSource | SideBySide = source
        if sensitive_from:
            sensitive = o.listed(data.sensitive)
            groups = stack.enter_context(inputs.open_file(sensitive_from, reading, sensitive))
            groups.kinds.update(source.kinds)
            rows = SideBySide(source, groups, sensitive)
        progress.stage("Auditing")
        found = audit_table(
            rows,
            data.label,
            predictions=predictions,
            selection_rate=selection_rate,
            confidence=confidence,
            sample_weight=data.weight,
            **table_parameters(data, source, groups),
        )
    printout = Printout()
    printout.add(str(found), rows=source.rows, audit=found.to_dict())
    if fail_above is not None:
        printout.check(*_largest_gap(found, data.constraint), fail_above)
    if fail_ratio_below is not None:
        _check_ratio(printout, found, fail_ratio_below)
    if report:
        outputs.write_report(printout, report, found)
    printout.show(as_json)


def _largest_gap(found: "Audit", constraint: str) -> tuple[str, float]:
    """The figure that a limit is about, and its name."""
    if found.decisions:
        name = constraint.replace("-", "_").removeprefix("demographic_") + "_gap"
        if (gap := getattr(found.decisions, name)) is None:
            raise InputError(
                f"--fail-above needs the {name.replace('_', ' ')}. "
                "Name the favourable outcome with --pos-label."
            )
        return name.replace("_", " "), gap
    # Columns can give the group away together where no cell shows it. A ROC curve is never more
    # than the TV above the diagonal, so an AUC is at most 1 - (1 - TV)^2 / 2.
    implied = 1 - math.sqrt(2 * (1 - (found.adversary_auc or 0.5)))
    return (
        ("TV that the adversary's AUC implies", implied) if implied > found.tv else ("TV", found.tv)
    )


def _check_ratio(printout: Printout, found: "Audit", limit: float) -> None:
    if not found.decisions or (ratio := found.decisions.four_fifths_ratio) is None:
        raise InputError(
            "--fail-ratio-below needs --predictions with a favourable outcome, which --pos-label "
            "names, and some rows that get it."
        )
    passed = ratio >= limit - 1e-12  # 0.6 / 0.75 rounds to just below 0.8
    printout.add(
        ratio_check={"name": "impact ratio", "value": ratio, "limit": limit, "passed": passed}
    )
    if not passed:
        printout.failures.append(f"The least impact ratio, {ratio:.4f}, is below {limit:g}.")
