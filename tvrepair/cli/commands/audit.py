"""`tvrepair audit`"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Printout, progress


def audit(
    table: o.Table,
    data: o.TableOptions,
    reading: o.ReadingOptions,
    predictions: Annotated[
        o.Word, o.column("COLUMN", "A model's decisions, to compare between the groups.")
    ] = None,
    sensitive_from: Annotated[
        Path | None,
        o.column("FILE", "Take the sensitive columns from this table of the same rows."),
    ] = None,
    fail_above: Annotated[
        float | None, o.limit_on("the TV (with --predictions, the decisions' gap)")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Measure how far a table sets the groups apart.

    \b
    tvrepair audit in.csv --sensitive sex --label income
    tvrepair audit out.csv --sensitive sex --sensitive-from in.csv --label income
    """
    from tvrepair.analysis.audit import audit as audit_table
    from tvrepair.cli import inputs
    from tvrepair.cli.parameters import table_parameters
    from tvrepair.io.source import FileSource
    from tvrepair.io.views import SideBySide

    with ExitStack() as stack:
        source = groups = stack.enter_context(
            inputs.open_for_fit(table, reading, data, [predictions], not sensitive_from)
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
            sample_weight=data.weight,
            **table_parameters(data, source, groups),
        )
    printout = Printout()
    printout.add(str(found), rows=source.rows, audit=found.to_dict())
    if found.decisions:
        gap = data.constraint.replace("-", "_").removeprefix("demographic_") + "_gap"
        printout.check(gap.replace("_", " "), getattr(found.decisions, gap), fail_above)
    else:
        printout.check("TV", found.tv, fail_above)
    printout.show(as_json)
