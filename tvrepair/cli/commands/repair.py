"""`tvrepair repair`"""

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Printout


def repair(
    table: o.Table,
    data: o.GroupOptions,
    options: o.FitOptions,
    moves: o.MoveOptions,
    output: o.Output,
    reading: o.ReadingOptions,
    report: o.Report = None,
    show_rows: o.ShowRows = 0,
    save: o.Save = None,
    output_separator: o.OutputSeparator = None,
    shuffle: o.Shuffle = False,
) -> Printout:
    """Write a repaired copy of a table, and show what that changed.

    The output holds the repaired columns and the label. The sensitive columns are left out, and
    so is the id unless you --keep it. A swap writes each weight with its record. With --method
    labels it is the whole table, and only its labels differ.

    \b
    tvrepair repair in.csv --sensitive sex --label income --rho 0.05 --seed 0 \\
        -o out.csv --report report.html
    """
    from tvrepair.cli import inputs, outputs
    from tvrepair.cli.methods.choice import fit_file

    outputs.check_paths([table], [output, report, save])
    table_file = outputs.TableFile(output, output_separator, shuffle, options.seed)
    others = [*o.listed(options.keep), *o.listed(data.group_probabilities), options.row_id]
    with inputs.open_for_fit(table, reading, data, others) as source:
        fit = fit_file(source, data, moves, options, saves=save is not None)
        fit.write(table_file, show_rows)
        table_file.describe(fit.printout)
        if save:
            outputs.save_model(fit.printout, save, fit.repair)
        if report:
            fit.report(report, table)
    return fit.printout
