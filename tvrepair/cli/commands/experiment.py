"""`tvrepair experiment`: does fairness survive a shift?"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tvrepair.cli.option_sets import as_command
from tvrepair.cli.options import general
from tvrepair.cli.terminal import Printout

if TYPE_CHECKING:
    from tvrepair.report.experiments.result import Experiment

app = typer.Typer(
    help="Compare bounds on fairness after a shift with what happens. Each command writes a "
    "table and a figure.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Folder = Annotated[
    Path, general("FOLDER", "Where to write the table and the figure.", "--output", "-o")
]
Excerpts = Annotated[
    Path, typer.Argument(metavar="FOLDER", help="ACS excerpts, named like ma2018.csv.")
]
HERE = Path()


def _written(experiment: "Experiment", folder: Path) -> Printout:
    table, figure = experiment.write(folder)
    printout = Printout()
    printout.add(str(experiment), summary=experiment.summary.to_dict("records"))
    printout.add(f"Wrote {table} and {figure}.", table=str(table), figure=str(figure))
    return printout


def strategic(
    reach: Annotated[
        tuple[float, float],
        general("A B", "How far each group can raise a score in [0, 1].", "--reach"),
    ] = (0.2, 0.05),
    output: Folder = HERE,
) -> Printout:
    """Simulate people who move over a threshold."""
    from tvrepair.report.experiments.strategic import strategic_experiment

    return _written(strategic_experiment(reach), output)


def replicator(
    base_rates: Annotated[
        tuple[float, float], general("A B", "Each group's first base rate.", "--base-rates")
    ] = (0.3, 0.6),
    steps: Annotated[int, general("N", "Steps of the dynamics.", "--steps", min=1, max=1000)] = 1,
    output: Folder = HERE,
) -> Printout:
    """Simulate base rates that follow the policy's rewards."""
    from tvrepair.report.experiments.replicator import replicator_experiment

    return _written(replicator_experiment(base_rates, steps), output)


def acs(
    folder: Excerpts,
    bands: Annotated[int, general("N", "Bands of the model's score.", "--bands")] = 30,
    output: Folder = HERE,
) -> Printout:
    """Move an income model between regions and years."""
    from tvrepair.report.experiments.acs import acs_experiment

    return _written(acs_experiment(folder, bands), output)


def fico(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The three FICO tables.")],
    groups: Annotated[
        tuple[str, str], general("A B", "Two of white, Black, Hispanic and Asian.", "--groups")
    ] = ("white", "Black"),
    reach: Annotated[
        float, general("POINTS", "How far a score from 0 to 100 can be raised.", "--reach")
    ] = 10.0,
    output: Folder = HERE,
) -> Printout:
    """Let applicants raise their credit scores."""
    from tvrepair.report.experiments.fico import fico_experiment

    return _written(fico_experiment(folder, groups, reach), output)


def repair(
    folder: Excerpts,
    source: Annotated[
        str | None,
        general("NAME", "The excerpt to fit on, such as ma2018. Default: the largest.", "--source"),
    ] = None,
    rho: Annotated[float, general("TV", "The gap that the repair allows.", "--rho")] = 0.05,
    output: Folder = HERE,
) -> Printout:
    """Repair one region and year, and check on the others."""
    from tvrepair.report.experiments.repair_shift import repair_experiment

    return _written(repair_experiment(folder, source, rho), output)


for _command in (strategic, replicator, acs, fico, repair):
    app.command()(as_command(_command))
