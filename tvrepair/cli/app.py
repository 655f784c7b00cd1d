"""The list of commands."""

from typing import Annotated

import typer

import tvrepair
from tvrepair.cli.commands import (
    adult,
    apply,
    audit,
    certify,
    check_transfer,
    compare,
    experiment,
    fit,
    frontier,
    private,
    repair,
)
from tvrepair.cli.option_sets import Sectioned, as_command

app = typer.Typer(
    help="""Repair a table so that models treat protected groups alike, or audit it.

    \b
    tvrepair audit in.csv --sensitive sex --label income
    tvrepair repair in.csv --sensitive sex --label income --method labels -o out.csv""",
    epilog="Exit status: 0 for success, 1 if a solver failed, 2 for bad input, and 3 if a figure "
    "fails its check, as with --fail-above.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"tvrepair {tvrepair.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


for _command in (
    audit.audit,
    repair.repair,
    compare.compare,
    fit.fit,
    apply.apply,
    certify.certify,
    frontier.frontier,
    check_transfer.check_transfer,
    private.private,
    adult.adult,
):
    app.command(cls=Sectioned)(as_command(_command))
app.add_typer(experiment.app, name="experiment")
