"""Restate the library's messages, which name Python parameters, for someone at a shell."""

import re

_SAME_NAME = (
    "sensitive rho objective constraint discretizer weights reference columns keep categorical "
    "groups pos_label blind given allowed cost label_shift weight_kind solver formulation bins "
    "confidence holdout predictions bound rhos budget shift gap epsilon domain public mechanism"
)
FLAGS = {name: "--" + name.replace("_", "-") for name in _SAME_NAME.split()} | {
    "y": "--label",
    "sample_weight": "--weight",
    "row_ids": "--id",
    "random_state": "--seed",
    "leaves": "--size",
    "bands": "--size",
}

# Examples in Python's syntax, and remedies that only Python offers.
PHRASES = {
    "as in {'Other': ['A', 'B']}": "as in COLUMN=Other:A,B",
    "as in {'a': ['b']}, or make it an ordered categorical": "as in COLUMN=a:b",
    "as in (-5, 10)": "as in -5..10",
    "such as (-10, 10)": "such as -10..10",
    "allowed={...: 'fixed'}": "--allowed COLUMN=fixed",
    "Bin it, as in `y > threshold`": "Add a column of classes to the file",
    "Pass `y` to `fit`": "Name their column with `y`",
    "Pass it, give ScoreDiscretizer a fitted `model`, or": "Pass it, or",
    "Drop that column from X, or leave it out with `columns`": "Leave it out with --drop",
    "out with `columns`": "out with --drop",
    "X has n_features = ": "the columns number ",
    "a target `X`": "a table",
    "Bin it with `groups`, as in": "Bin it, as in",
    "Pass labels in the same form": "Spell them alike, or pass --label '' to do without them",
    "blind=True": "--blind",
}

_NAME = "|".join(FLAGS)
_MENTION = re.compile(
    rf"""
      groups=\{{'(?P<binned>.*?)':\ \[25,\ 50\]\}}
    | `(?P<plain>{_NAME})`
    | \b(?P<keyed>{_NAME})\[(?P<key>'.*?')\]
    | \b(?P<set>{_NAME})=(?:'(?P<word>\w+)')?
    | (?<!\w)'[^']*'  # a user's own name or value, which stays as it is
    """,
    re.VERBOSE,
)


def _restated(found: re.Match[str]) -> str:
    if found["binned"]:
        return f"--groups '{found['binned']}=25,50'"
    if found["plain"]:
        return FLAGS[found["plain"]]
    if found["keyed"]:
        return f"{FLAGS[found['keyed']]} {found['key']}"
    return f"{FLAGS[found['set']]} {found['word'] or ''}" if found["set"] else found[0]


def for_shell(message: str) -> str:
    """The message with options where it had parameters."""
    for phrase, plain in PHRASES.items():
        message = message.replace(phrase, plain)
    return _MENTION.sub(_restated, message)
