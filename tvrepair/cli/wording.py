"""Restate the Python parameters in the library's messages as the options of a command."""

import ast
import re
import shlex

from tvrepair.errors import Message

_SAME_NAME = """
    across allowed bins blind bound budget by categorical columns confidence constraint cost cutoff
    date_format decimal deterministic discretizer domain drop encoding epsilon fail_above
    fail_ratio_below formulation gap given group_probabilities groups holdout keep label_shift
    mechanism method min_share missing missing_group names objective pos_label predictions public
    quote ratio reference rho rhos score select selection_rate sensitive separator sheet shift skip
    skip_last solver top weight_kind weights
"""
FLAGS = {name: "--" + name.replace("_", "-") for name in _SAME_NAME.split()} | {
    "y": "--label",
    "sample_weight": "--weight",
    "test_weight": "--weight",
    "row_ids": "--id",
    "test_ids": "--id",
    "random_state": "--seed",
    "leaves": "--size",
    "bands": "--size",
    "people": "--show-rows",
    "header": "--no-header",
}

_NAME = "|".join(FLAGS)
_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_LITERAL = rf"""{_TEXT}|True|False|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|[\[{{](?:{_TEXT}|[^'"])*?[\]}}]+"""
_MENTION = re.compile(
    rf"""
      `(?P<plain>{_NAME})`
    | \b(?P<keyed>{_NAME})\[(?P<key>{_TEXT})\]
    | (?P<tick>`)?\b(?P<set>{_NAME})=(?P<value>{_LITERAL})?(?(tick)`)
    | (?<!\w)(?:{_TEXT})  # a user's own name or value, which stays as it is
    """,
    re.VERBOSE,
)


def _word(value: object) -> str:
    """A value in the syntax that `parameters.py` reads."""
    if isinstance(value, list):
        return ",".join(f'"{item}"' if "," in str(item) else str(item) for item in value)
    if isinstance(value, tuple):
        return "..".join("" if end is None else str(end) for end in value)
    if isinstance(value, dict):
        return " ".join(f"{old}:{_word(new)}" for old, new in value.items())
    return str(value)


def _setting(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "--no-deterministic" if name == "deterministic" and not value else FLAGS[name]
    if isinstance(value, dict):
        words = [
            f"{column}={rule}bins"
            if name == "groups" and isinstance(rule, int)
            else f"{column}={_word(rule)}"
            for column, rule in value.items()
        ]
    elif name == "quote" and not value:
        words = ["none"]
    elif name == "missing" and isinstance(value, list):  # a marker may hold a comma
        words = value
    else:
        words = [_word(value)]
    return " ".join(f"{FLAGS[name]} {shlex.quote(word)}" for word in words)


def _restated(found: re.Match[str]) -> str:
    if found["plain"]:
        return FLAGS[found["plain"]]
    if found["keyed"]:
        return f"{FLAGS[found['keyed']]} {found['key']}"
    if not found["set"]:
        return found[0]
    try:
        return _setting(found["set"], ast.literal_eval(found["value"] or ""))
    except (SyntaxError, ValueError):  # such as nan, or a range
        return f"{FLAGS[found['set']]} {found['value'] or ''}"


def for_shell(message: object) -> str:
    """An error, a warning or a note, with options where it had parameters."""
    text = message.in_shell if isinstance(message, Message) else str(message)
    return _MENTION.sub(_restated, text)
