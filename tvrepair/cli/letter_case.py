"""Match the columns that options name to a header in another letter case."""

from typing import Any

from tvrepair.cli.options import listed, tidy

_RULES = ("groups", "bins", "allowed", "cost", "domain")  # each is COLUMN=RULE


def respelled(options: list[Any], values: dict[str, Any], columns: list[str]) -> dict[str, Any]:
    """The options' values with each column spelled as in `columns`, unless two would match."""

    def header(name: str) -> str:
        alike = [column for column in columns if column.casefold() == tidy(name).casefold()]
        return alike[0] if len(alike) == 1 else name

    def rule(word: str) -> str:
        name, equals, rest = word.partition("=")
        return header(name) + equals + rest

    values = dict(values)
    for option in options:
        if not (given := values.get(option.name)) or option.name == "names":
            continue
        if option.metavar == "COLUMN":
            values[option.name] = header(given)
        elif option.metavar == "COLUMNS":
            values[option.name] = ['"' + header(n).replace('"', '""') + '"' for n in listed(given)]
        elif option.name in _RULES:
            values[option.name] = list(map(rule, given))
    return values
