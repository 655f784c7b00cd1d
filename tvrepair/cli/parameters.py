"""From words typed at a shell to the library's parameters."""

import csv
import json
import re
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa

from tvrepair.cli.options import MoveOptions, TableOptions, Word, Words, listed, tidy
from tvrepair.discretize import GridDiscretizer
from tvrepair.discretize.fit import DISCRETIZERS
from tvrepair.errors import InputError, UnknownColumnError, check_choice, suggestion
from tvrepair.io.source import FileSource
from tvrepair.table.groups import Groups


def number(word: str, option: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise InputError(f"{option} needs a number where it has {word!r}.") from None


def rules(words: Words, option: str, example: str) -> Iterator[tuple[str, str]]:
    """Each COLUMN=RULE of a repeated option."""
    for word in words or ():
        name, equals, rule = word.partition("=")
        if not (name and equals and rule):
            raise InputError(f"{option} takes rules such as {example}; got {word!r}.")
        yield tidy(name), tidy(rule)


def _typed(schema: pa.Schema, column: str, word: str) -> object:
    """`word` in the column's type. One that does not fit stays text, for the library to refuse."""
    kind = schema.field(column).type
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    text = pa.array([tidy(word)])
    with suppress(pa.ArrowException):
        return text.cast(kind)[0].as_py()
    with suppress(pa.ArrowException):
        return text.cast(pa.float64())[0].as_py()
    return tidy(word)


def _value(source: FileSource, column: str, word: str) -> object:
    return _typed(source.head([column]).schema, column, word)


def group_rules(schema: pa.Schema, words: Words) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for column, rule in rules(words, "--groups", "age=25,50, age=4bins or race=Other:Asian,Black"):
        if column not in schema.names:
            hint = suggestion(column, schema.names)
            cause = f"--groups names {column!r}, which is not a sensitive column."
            raise UnknownColumnError(f"{cause} {hint}", schema.names)
        pool, colon, members = rule.partition(":")
        if column in found and not (colon and isinstance(found[column], dict)):
            raise InputError(f"--groups gives {column!r} two rules. Bin it once, or pool it.")
        if colon:
            values = [_typed(schema, column, word) for word in listed([members])]
            found.setdefault(column, {}).setdefault(pool, []).extend(values)
        elif equal := re.fullmatch(r"(\d+) ?bins", rule):  # a bare number is an edge
            found[column] = int(equal[1])
        else:
            found[column] = [number(edge, "--groups") for edge in listed([rule])]
    return found


def _group(source: FileSource, word: str, parameters: dict[str, Any]) -> object:
    """A group's name. With several sensitive columns it is their values, separated by commas."""
    columns = parameters["sensitive"]
    parts = listed([word]) if len(columns) > 1 else [tidy(word)]
    if len(parts) != len(columns):
        return word
    values = []
    for column, part in zip(columns, parts, strict=True):
        rule = (parameters["groups"] or {}).get(column, {})
        is_label = not isinstance(rule, dict) or part in rule
        values.append(part if is_label else _value(source, column, part))
    return tuple(values) if len(values) > 1 else values[0]


def budgets(words: Words, groups: Groups) -> float | dict[Hashable, float] | None:
    """One amount for all of a fitted repair's groups, or one for each."""
    if not words or (len(words) == 1 and "=" not in words[0]):
        return number(words[0], "--budget") if words else None
    named = dict(zip(groups.titles, groups.names, strict=True))
    found = {}
    for word, _, amount in (word.rpartition("=") for word in words):
        title = word if word in named else ", ".join(listed([word]))
        if title not in named:
            raise InputError(f"--budget names {word!r}, not a group. {suggestion(word, named)}")
        found[named[title]] = number(amount, "--budget")
    return found


def domains(words: Words) -> dict[Hashable, Iterable]:
    """Each column's declared values. They are numbers only if every one is written as one."""
    found: dict[Hashable, Iterable] = {}
    for column, rule in rules(words, "--domain", "years=1..16 or grade=A,B,C"):
        if column in found:
            raise InputError(f"--domain gives {column!r} two rules. List its values in one.")
        if ends := re.fullmatch(r"(-?\d+)\.\.(-?\d+)", rule):
            found[column] = range(int(ends[1]), int(ends[2]) + 1)
            continue
        items = [item.strip() for item in next(csv.reader([rule], skipinitialspace=True))]
        numeric = all(re.fullmatch(r"(-?(0|[1-9]\d*)(\.\d+)?)?", item) for item in items)
        found[column] = [(json.loads(i) if numeric else i) if i else None for i in items]
    return found


def sized_discretizer(name: str, size: int | None) -> object:
    check_choice("discretizer", name, ["auto", "exact", *DISCRETIZERS])
    if size is None:
        return name
    if name not in DISCRETIZERS:
        raise InputError("--size needs --discretizer grid, tree or score.")
    return DISCRETIZERS[name](size)


def _discretizer(source: FileSource, data: TableOptions) -> object:
    if not data.bins:
        return sized_discretizer(data.discretizer, data.size)
    if data.discretizer not in ("auto", "grid") or data.size is not None:
        raise InputError("--bins sizes a grid by column. Leave out --size and --discretizer.")
    bins: dict[str, Any] = {}
    for column, rule in rules(data.bins, "--bins", "age=4 or age=25,50"):
        edges = [_value(source, column, edge) for edge in listed([rule])]
        bins[column] = int(rule) if rule.isdecimal() else edges
    return GridDiscretizer(bins)


def _allowed(source: FileSource, words: Words) -> dict[str, object]:
    found: dict[str, Any] = {}
    for column, rule in rules(words, "--allowed", "age=fixed, hours=-5..10 or grade=B:A,C"):
        source.require([column])
        old, colon, new = rule.partition(":")
        if column in found and not (colon and isinstance(found[column], dict)):
            raise InputError(f"--allowed gives {column!r} two rules. Choose one.")
        if colon:
            targets = [_value(source, column, word) for word in listed([new])]
            moves = found.setdefault(column, {})
            moves.setdefault(_value(source, column, old), []).extend(targets)
        elif ".." in rule:
            ends = rule.split("..", 1)
            found[column] = tuple(number(end, "--allowed") if end else None for end in ends)
        else:
            found[column] = rule if rule.isalpha() else number(rule, "--allowed")
    return found


def table_parameters(
    data: TableOptions, source: FileSource, groups_source: FileSource | None = None
) -> dict[str, Any]:
    """The parameters that `audit` and `TVRepair` share. `source` has only the columns in use."""
    favourable: object = data.pos_label
    if data.pos_label is not None and data.label is not None:
        favourable = _value(source, data.label, data.pos_label)
    sensitive = listed(data.sensitive)
    categorical = listed(data.categorical)
    of_groups = pa.schema([])  # groups that are known only as probabilities have no column
    if sensitive:
        of_groups = (groups_source or source).head(list(dict.fromkeys(sensitive))).schema
    return {
        "sensitive": sensitive or None,
        "columns": listed(data.columns) or None,
        "categorical": [n for n in categorical if n in source.columns or n in sensitive] or None,
        "weight_kind": data.weight_kind,
        "groups": group_rules(of_groups, data.groups) or None,
        "missing_group": data.missing_group,
        "constraint": data.constraint.replace("-", "_"),
        "pos_label": favourable,
        "given": listed(data.given) or None,
        "discretizer": _discretizer(source, data),
    }


def repair_parameters(
    data: TableOptions,
    moves: MoveOptions,
    source: FileSource,
    row_id: Word = None,
    keep: Collection[str] = (),
) -> dict[str, Any]:
    """The parameters of `TVRepair` but for `rho`, `keep` and `random_state`."""
    found = table_parameters(data, source)
    if row_id:
        source.kinds.setdefault(row_id, "ids")
        taken = {*listed(data.sensitive), *keep, data.label, data.weight, row_id}
        found["columns"] = found["columns"] or [n for n in source.columns if n not in taken]
    weights: str | dict[object, float] = (moves.weights or ["size"])[0]
    if len(moves.weights or ()) > 1 or "=" in weights:
        # A binned group's own name can hold the sign, as in >=25.
        pairs = (word.rpartition("=") for word in moves.weights or ())
        weights = {_group(source, name, found): number(w, "--weights") for name, _, w in pairs}
    elif weights in source.columns:
        raise InputError(f"--weights is about groups. For a column, pass --weight {weights!r}.")
    prices = list(rules(moves.cost, "--cost", "age=10"))
    source.require(column for column, _ in prices)
    restated = {
        "weights": weights,
        "reference": moves.reference and _group(source, moves.reference, found),
        "deterministic": "auto" if moves.deterministic is None else moves.deterministic,
        "allowed": _allowed(source, moves.allowed) or None,
        "cost": {column: number(price, "--cost") for column, price in prices} or None,
    }
    return found | vars(moves) | restated
