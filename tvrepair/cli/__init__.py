"""The `tvrepair` command. Commands import the library only when they run, so help is quick."""

from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    from tvrepair.cli.app import app
    from tvrepair.cli.terminal import reporting

    with reporting():
        # On Windows, Typer would turn values such as the marker * into the names of files.
        app(arguments, prog_name="tvrepair", windows_expand_args=False)
