"""`tvrepair adult`: the paper's experiment."""

from pathlib import Path
from typing import Annotated

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Printout, progress


def adult(
    sensitive: Annotated[
        o.Words, o.column("COLUMNS", "The protected attribute, or several. Default: sex.")
    ] = None,
    columns: Annotated[
        o.Words,
        o.column("COLUMNS", "What to repair. Default: hours_per_week,education_num.", "--columns"),
    ] = None,
    groups: o.Groups = None,
    rho: Annotated[
        float, o.promise("TV", "The most that two groups may differ by.", "--rho")
    ] = 0.1,
    discretizer: Annotated[str, o.cells("NAME", "exact, auto, grid, tree or score.")] = "exact",
    output: Annotated[
        Path, o.general("FOLDER", "Where to write the table and the figures.", "--output", "-o")
    ] = Path("results/adult"),
    seed: o.Seed = 0,
) -> Printout:
    """Run the paper's experiment on the shipped Adult census data.

    Repairs all 48,842 rows and compares the cost with that of local differential privacy. Writes
    the repaired table and three figures.
    """
    import pyarrow as pa

    from tvrepair.cli.parameters import group_rules
    from tvrepair.datasets import load_adult
    from tvrepair.report.experiments.adult import COLUMNS, adult_experiment

    progress.stage("Repairing Adult")
    protected, repaired = o.listed(sensitive) or ["sex"], o.listed(columns) or list(COLUMNS)
    shipped = pa.Table.from_pandas(load_adult("test")) if groups else pa.table({})
    experiment = adult_experiment(
        protected,
        repaired,
        rho,
        groups=group_rules(shipped.schema, groups),
        discretizer=discretizer,
        random_state=seed,
    )
    progress.stage("Drawing the figures")
    files = [str(path) for path in experiment.write(output)]
    printout = Printout()
    printout.add(f"Adult: {', '.join(repaired)}, by {' and '.join(protected)}.")
    printout.add(str(experiment), **experiment.to_dict())
    wrote = "Wrote these files. The table's label, income, is unchanged and outside the promise."
    printout.add("\n  ".join([wrote, *files]), files=files)
    return printout
