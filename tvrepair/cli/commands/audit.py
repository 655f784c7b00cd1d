"""`tvrepair audit`"""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Printout, progress

selected = partial(o.option, "Who is selected (any of these makes the predictions scores)")


@dataclass(frozen=True)
class AuditedOptions(o.GroupOptions):
    sensitive: Annotated[
        o.Words, o.column("COLUMNS", "The protected attribute; several give a table each.")
    ] = None


@dataclass(frozen=True)
class SelectionOptions:
    select: Annotated[o.Word, selected("END", "high, or low for a risk or a rank.")] = None
    selection_rate: Annotated[
        o.Words, selected("SHARES", "That share of the rows. Several give a table each.")
    ] = None
    top: Annotated[int | None, selected("N", "That many rows.")] = None
    cutoff: Annotated[
        o.Word, selected("SCORE", "At or past that score, or past the 'median' (the default).")
    ] = None


def audit(
    table: o.Table,
    data: AuditedOptions,
    reading: o.ReadingOptions,
    selection: SelectionOptions,
    predictions: Annotated[
        o.Word, o.column("COLUMN", "A model's decisions or scores, to compare between the groups.")
    ] = None,
    by: Annotated[
        o.Word,
        o.column(
            "COLUMN",
            "Add the ratios for each value, or each month of a date. Checks then allow for chance.",
        ),
    ] = None,
    reference: Annotated[
        o.Words, o.promise("GROUP", "The group to compare with. By default, the one selected most.")
    ] = None,
    min_share: Annotated[
        float, o.promise("SHARE", "Leave smaller groups out of the ratios and the checks.")
    ] = 0.0,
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
) -> Printout:
    """Measure how far a table sets the groups apart.

    \b
    tvrepair audit in.csv --sensitive sex --label income
    tvrepair audit out.csv --sensitive sex --sensitive-from in.csv --label income
    tvrepair audit scored.csv --sensitive sex,race --predictions score --selection-rate 0.25
    tvrepair audit in.csv --sensitive sex --predictions hired --by date --fail-ratio-below 0.8
    """
    from tvrepair.analysis.audit import audit as audit_table
    from tvrepair.cli import inputs, outputs
    from tvrepair.cli.parameters import number, table_parameters
    from tvrepair.io.source import FileSource
    from tvrepair.io.views import SideBySide

    outputs.check_paths([table, sensitive_from], [report])
    layout = reading.of_an_output() if sensitive_from else reading
    chances, cutoff = o.listed(data.group_probabilities), selection.cutoff
    rates = [number(word, "--selection-rate") for word in o.listed(selection.selection_rate)]
    with ExitStack() as stack:
        others = [predictions, by, *chances]
        source = groups = stack.enter_context(
            inputs.open_for_fit(table, layout, data, others, not sensitive_from)
        )
        rows: FileSource | SideBySide = source
        if sensitive_from:
            sensitive = o.listed(data.sensitive)
            groups = stack.enter_context(inputs.open_file(sensitive_from, reading, sensitive))
            groups.kinds.update(source.kinds)
            rows = SideBySide(source, groups, sensitive)
        parameters = table_parameters(data, source, groups)
        progress.stage("Auditing")
        found = audit_table(
            rows,
            data.label,
            group_probabilities=chances or None,
            predictions=predictions,
            select=selection.select,
            selection_rate=rates or None,
            top=selection.top,
            cutoff=cutoff if cutoff in (None, "median") else number(str(cutoff), "--cutoff"),
            min_share=min_share,
            reference=o.listed(reference) or None,
            by=by,
            fail_ratio_below=fail_ratio_below,
            fail_above=fail_above,
            confidence=confidence,
            sample_weight=data.weight,
            **parameters,
        )
    printout = Printout()
    printout.add(str(found), rows=source.rows, audit=found.to_dict())
    if found.verdict and found.verdict.asked:
        for key, check in {"check": found.verdict.gap, "ratio_check": found.verdict.ratio}.items():
            if check:
                printout.add(**{key: check})
                printout.failures += [] if check.passed else [check.sentence]
    if report:
        settings = {"table": table.name, "groups from": sensitive_from and sensitive_from.name}
        outputs.write_report(printout, report, found, settings=settings)
    return printout
