"""`tvrepair adult`: the paper's experiment. Nothing heavy may be imported here."""

from pathlib import Path
from typing import Annotated, Any

from tvrepair.cli import options as o
from tvrepair.cli.terminal import Result, status


class _Shipped:
    """Adult in the place of a file, for the options that look up a column's values."""

    def __init__(self) -> None:
        from tvrepair.datasets import load_adult

        self.table = load_adult("all")

    def require(self, columns: list[str]) -> None:
        from tvrepair.table.roles import resolve

        resolve("groups", columns, list(self.table))

    def head(self, columns: list[str]) -> Any:
        import pyarrow as pa

        return pa.Table.from_pandas(self.table[columns].head())


def adult(
    sensitive: Annotated[
        o.Texts, o.column("COLUMNS", "The protected attribute, or several. Default: sex.")
    ] = None,
    columns: Annotated[
        o.Texts,
        o.column("COLUMNS", "What to repair. Default: hours_per_week,education_num.", "--columns"),
    ] = None,
    groups: Annotated[
        o.Texts,
        o.promise("RULE", "Bin a sensitive column (age=25,50) or pool it (race=Rest:Black,Other)."),
    ] = None,
    rho: Annotated[
        float, o.promise("TV", "The most that two groups may differ by.", "--rho")
    ] = 0.1,
    discretizer: Annotated[str, o.cells("NAME", "exact, auto, grid, tree or score.")] = "exact",
    output: Annotated[
        Path, o.general("FOLDER", "Where to write the table and the figures.", "--output", "-o")
    ] = Path("results/adult"),
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Run the paper's experiment on the shipped Adult census data.

    Repairs all 48,842 rows and compares the cost with that of local differential privacy. Writes
    the repaired table and three figures.
    """
    from tvrepair.cli.parameters import group_rules, listed
    from tvrepair.report.experiments.adult import COLUMNS, adult_experiment

    status.stage("Repairing Adult")
    protected, repaired = listed(sensitive) or ["sex"], listed(columns) or list(COLUMNS)
    shipped: Any = _Shipped() if groups else None
    experiment = adult_experiment(
        protected,
        repaired,
        rho,
        groups=group_rules(shipped, groups),
        discretizer=discretizer,
        random_state=seed,
    )
    status.stage("Drawing the figures")
    files = [str(path) for path in experiment.write(output)]
    result = Result()
    result.add(f"Adult: {', '.join(repaired)}, by {' and '.join(protected)}.")
    result.add(str(experiment), **experiment.to_dict())
    wrote = "Wrote these files. The table's label, income, is unchanged and outside the promise."
    result.add("\n  ".join([wrote, *files]), files=files)
    result.show(as_json)
