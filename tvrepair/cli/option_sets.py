"""Let commands share sets of options, and show those sets as sections of their help."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from typer.core import TyperCommand

from tvrepair.cli.letter_case import respelled
from tvrepair.cli.options import Json
from tvrepair.cli.terminal import Printout
from tvrepair.errors import UnknownColumnError


def as_command(command: Callable[..., Printout]) -> Callable[..., None]:
    """The function as Typer needs it. Each parameter that is a dataclass is replaced by its fields,
    and what it returns is shown, in words or with --json."""
    sets = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            sets[name] = parameter.annotation
            flat += inspect.signature(parameter.annotation).parameters.values()  # type: ignore[arg-type]
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def run(as_json: bool, **values: Any) -> None:
        for name, kind in sets.items():
            values[name] = kind(**{f.name: values.pop(f.name) for f in dataclasses.fields(kind)})  # type: ignore[operator]
        command(**values).show(as_json)

    keyword = inspect.Parameter.KEYWORD_ONLY
    flat = [parameter.replace(kind=keyword) for parameter in flat]
    flat.append(inspect.Parameter("as_json", keyword, default=False, annotation=Json))
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


class Sectioned(TyperCommand):
    """Plain help with headings. Typer's own headings need Rich, which is slow to import."""

    def invoke(self, ctx: Any) -> Any:
        """Start again if options name columns in another letter case than the header does."""
        tried = []
        while True:
            try:
                return super().invoke(ctx)
            except UnknownColumnError as error:
                tried.append(ctx.params)
                ctx.params = respelled(self.params, ctx.params, error.columns)
                if ctx.params in tried:
                    raise

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
            if record := parameter.get_help_record(ctx):
                heading = getattr(parameter, "rich_help_panel", None) or usual
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records, col_max=26)
