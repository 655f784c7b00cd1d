"""`tvrepair certify`"""

from typing import Annotated

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Printout, progress
from tvrepair.errors import InputError


def certify(
    model: o.Model,
    table: o.Table,
    reading: o.ReadingOptions,
    label: o.FittedLabel = None,
    weight: o.FittedWeight = None,
    row_id: o.PersonId = None,
    confidence: o.Confidence = 0.95,
    fail_above: Annotated[float | None, o.limit_on("the certified bound")] = None,
    report: o.Report = None,
) -> Printout:
    """Bound every model's gap on new rows, from rows that the fit has not seen.

    \b
    tvrepair certify model.tvr test.csv --fail-above 0.1
    """
    from tvrepair.cli import inputs, outputs

    outputs.check_paths([model, table], [report])
    repair, printout = inputs.load_for(model, "certify", "A certificate"), Printout()
    is_private = repair.fitted_.is_private
    if is_private and (report or row_id):
        raise InputError("The certificate of a private repair takes no --report or --id.")
    source, label, weight = inputs.open_for_model(
        repair, table, reading, label, weight, row_id=row_id
    )
    if is_private or not repair.parity_.needs_labels:
        label = None
    ids = {"row_ids": row_id} if row_id else {}
    with source:
        progress.stage("Certifying")
        certificate = repair.certify(source, label, confidence, sample_weight=weight, **ids)
    printout.add(str(certificate), rows=source.rows, certificate=certificate.to_dict())
    printout.check("certified bound", certificate.bound_for_all, fail_above)
    if report:
        settings = {"table": table.name, "model": model.name}
        outputs.write_report(printout, report, repair, certificate=certificate, settings=settings)
    return printout
