"""The options that several commands share. Nothing heavy may be imported here."""

import csv
import unicodedata
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from tvrepair.errors import InputError

Word = str | None
Words = list[str] | None


def tidy(word: str) -> str:
    """A name or value in the form in which files are read."""
    return unicodedata.normalize("NFC", word.strip())


def listed(words: Words) -> list[str]:
    """The items of a repeated option. Commas separate them, unless in double quotes."""
    rows = csv.reader((word.replace("\n", " ") for word in words or ()), skipinitialspace=True)
    return [tidy(item) for row in rows for item in row if item.strip()]


def character(word: Word) -> Word:
    """A character that may be typed by its name."""
    return word and {"tab": "\t", "\\t": "\t", "space": " ", "none": ""}.get(word, word)


def option(section: str | None, metavar: str | None, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=section, **more)


general = partial(option, None)
column = partial(option, "Columns (repeat an option, or separate names with commas)")
promise = partial(option, "The promise")
moves = partial(option, "Who moves, and where")
cells = partial(option, "Cells")
reading = partial(option, "Reading the file (found from the file unless given)")

Table = Annotated[
    Path,
    typer.Argument(
        metavar="TABLE",
        help="CSV or TSV (compressed or not), Parquet or a folder of it, Excel, ODS, Stata, SPSS, "
        "SAS or ARFF.",
    ),
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `tvrepair fit` saved.")]
Json = Annotated[bool, general(None, "Print the result as JSON.", "--json")]
Rho = Annotated[
    float | None,
    promise("TV", "The most that two groups may differ by, from 0 (the default) to 1.", "--rho"),
]
Bound = Annotated[
    float | None,
    promise(
        "TV",
        "Instead of --rho: choose rho and the cells so that the certificate from --holdout is "
        "likely to be within this.",
        "--bound",
    ),
]
Seed = Annotated[
    int | None, general("N", "Give the same output every time.", "--seed", min=0, max=2**32 - 1)
]
Output = Annotated[
    Path,
    general(
        "FILE", "The table to write: .csv, .tsv (or .gz), .parquet or .xlsx.", "--output", "-o"
    ),
]
OutputSeparator = Annotated[
    Word, general("CHAR", "Separate the output's fields with this.", "--output-separator")
]
Label = Annotated[
    Word, column("COLUMN", "The outcome. It guides the cells and is never changed.", "--label")
]
Weight = Annotated[Word, column("COLUMN", "Each row's survey or frequency weight.", "--weight")]
Id = Annotated[
    Word,
    column(
        "COLUMN",
        "Each person's id. On cells, a row's outcome then depends on no other row. To write it, "
        "--keep it too.",
        "--id",
    ),
]
Keep = Annotated[
    Words, column("COLUMNS", "Columns to carry along unchanged, outside the promise.", "--keep")
]
PersonId = Annotated[
    Word, column("COLUMN", "Each row's person, if some have several rows. They count once.", "--id")
]
Drop = Annotated[Words, column("COLUMNS", "Columns to leave out.", "--drop")]
Categorical = Annotated[
    Words, column("COLUMNS", "Columns whose numbers are really codes.", "--categorical")
]
Groups = Annotated[
    Words,
    promise(
        "RULE",
        "Bin a sensitive column at edges (age=25,50) or into equal parts (age=4bins), or pool "
        "its values (race=Other:Asian,Black).",
        "--groups",
    ),
]
ShowRows = Annotated[
    int,
    general(
        "N",
        "Show so many real rows before and after, in the report too.",
        "--show-rows",
        min=0,
        max=100,
    ),
]
Shuffle = Annotated[
    bool,
    general(None, "Write the rows in a random order, which then tells nothing.", "--shuffle"),
]
Save = Annotated[Path | None, general("FILE", "Save the model too, for `apply`.", "--save")]
FittedLabel = Annotated[
    Word, column("COLUMN", "By default the fitted label; '' for none.", "--label")
]
FittedWeight = Annotated[
    Word, column("COLUMN", "By default the fitted weight; '' for none.", "--weight")
]
Holdout = Annotated[
    float | None,
    general("SHARE", "Keep this share of the rows out of the fit, and certify on it.", "--holdout"),
]
Confidence = Annotated[float, general("P", "The confidence of the certificate.", "--confidence")]
Report = Annotated[Path | None, general("FILE", "Write an HTML report.", "--report")]


def limit_on(figure: str) -> Any:
    return general(
        "TV", f"Exit with status 3 if {figure} is above this.", "--fail-above", min=0, max=1
    )


@dataclass(frozen=True)
class ReadingOptions:
    sheet: Annotated[Word, reading("NAME", "The sheet of a workbook.")] = None
    encoding: Annotated[str, reading("CODEC", "Any Python codec, such as cp1252.")] = "utf-8"
    separator: Annotated[
        Word, reading("CHAR", "Between fields: a character, 'tab' or 'space'.")
    ] = None
    quote: Annotated[Word, reading("CHAR", "Around fields: a character or 'none'.")] = None
    decimal: Annotated[Word, reading("MARK", "The decimal mark: '.' or ','.")] = None
    date_format: Annotated[Word, reading("FORMAT", "Such as '%d/%m/%Y'.")] = None
    missing: Annotated[
        Words, reading("TEXT", "A value that means missing, in any column. Repeat for more.")
    ] = None
    names: Annotated[Words, reading("COLUMNS", "Column names, for a file with no header.")] = None
    no_header: Annotated[
        bool, reading(None, "Call the columns column_1, column_2 and so on.", "--no-header")
    ] = False
    skip: Annotated[int | None, reading("N", "Lines above the table.", min=0)] = None
    skip_last: Annotated[int | None, reading("N", "Rows to leave out at the end.", min=0)] = None

    def of_an_output(self) -> "ReadingOptions":
        """For a table that we wrote, which keeps the input's spellings but not its layout."""
        return ReadingOptions(
            decimal=self.decimal, date_format=self.date_format, missing=self.missing
        )


@dataclass(frozen=True)
class TableOptions:
    """Which groups are compared, on which columns and cells."""

    sensitive: Annotated[
        list[str], column("COLUMNS", "The protected attribute; several give their intersections.")
    ]
    label: Label = None
    columns: Annotated[
        Words,
        column("COLUMNS", "The columns to use. By default, all with no other role.", "--columns"),
    ] = None
    drop: Drop = None
    categorical: Categorical = None
    weight: Weight = None
    weight_kind: Annotated[str, column("KIND", "survey, or frequency if a weight counts rows.")] = (
        "survey"
    )
    groups: Groups = None
    missing_group: Annotated[
        str,
        promise(
            "NAME",
            "Rows with no group: error, own (a group of their own) or skip "
            "(in an audit or a blind repair).",
        ),
    ] = "error"
    constraint: Annotated[
        str, promise("NAME", "demographic_parity, equal_opportunity or equalized_odds.")
    ] = "demographic_parity"
    pos_label: Annotated[Word, promise("VALUE", "The favourable value of the label.")] = None
    given: Annotated[
        Words, promise("COLUMNS", "Columns that never change. Groups are compared within them.")
    ] = None
    discretizer: Annotated[str, cells("NAME", "auto, exact, grid, tree or score.")] = "auto"
    size: Annotated[
        int | None, cells("N", "The most bins a column (grid), leaves (tree) or bands (score).")
    ] = None
    bins: Annotated[
        Words, cells("RULE", "One column's bins in a grid: a number (age=4) or edges (age=25,50).")
    ] = None


@dataclass(frozen=True)
class GroupOptions(TableOptions):
    """For a command whose groups may be known only as probabilities."""

    sensitive: Annotated[
        Words, column("COLUMNS", "The protected attribute; several give their intersections.")
    ] = None  # type: ignore[assignment]
    group_probabilities: Annotated[
        Words, column("COLUMNS", "Instead of --sensitive: each group's probability.")
    ] = None

    def __post_init__(self) -> None:
        if not (self.sensitive or self.group_probabilities):
            raise InputError("Name the groups, with --sensitive or --group-probabilities.")


@dataclass(frozen=True)
class MoveOptions:
    """How the repair may move rows."""

    objective: Annotated[
        str,
        moves(
            "NAME",
            "accuracy keeps the most about the label; tv moves the fewest rows. auto is accuracy "
            "if there is a label and the cells are not exact.",
        ),
    ] = "auto"
    weights: Annotated[
        Words,
        moves("RULE", "How much each group's change counts: size (the default), equal or GROUP=W."),
    ] = None
    reference: Annotated[Word, moves("GROUP", "A group that is never moved.")] = None
    blind: Annotated[
        bool,
        moves(None, "Treat all groups alike, so `apply` needs no sensitive column.", "--blind"),
    ] = False
    deterministic: Annotated[
        bool | None,
        moves(
            None,
            "Give equal rows equal outputs, or draw lots. With a label, the default draws none "
            "where it can do without.",
            "--deterministic/--no-deterministic",
            show_default=False,
        ),
    ] = None
    across: Annotated[
        str,
        promise(
            "NAME", "With several sensitive columns: their intersections, or each by itself (each)."
        ),
    ] = "intersections"
    allowed: Annotated[
        Words,
        moves(
            "RULE",
            "How a column may change: age=fixed, pay=up, pay=down, hours=5, hours=-5..10, or "
            "the moves from one value, as in grade=B:A,C.",
        ),
    ] = None
    cost: Annotated[Words, moves("RULE", "The price of changing a column, as in age=10.")] = None
    label_shift: Annotated[
        float | None, promise("SHIFT", "Hold even if each group's base rate shifts by this much.")
    ] = None
    solver: Annotated[str, moves("NAME", "auto, highs, scipy, cvxpy or cvxpy:SOLVER.")] = "auto"
    formulation: Annotated[str, moves("NAME", "auto, kernel, marginal, layer or flow.")] = "auto"


@dataclass(frozen=True)
class FitOptions:
    """How close the groups must come, how that is shown, and which columns stand aside."""

    keep: Keep = None
    row_id: Id = None
    method: Annotated[
        str,
        general(
            "NAME",
            "swap keeps every record of the table. cells make a model that serves single rows. "
            "labels changes only the labels, for training your own model. "
            "scores repairs one --score and keeps each group's order. "
            "auto swaps, unless exact cells suit the table or an option needs cells.",
        ),
    ] = "auto"
    score: Annotated[Word, column("COLUMN", "For --method scores: the score to repair.")] = None
    select: Annotated[
        str, promise("END", "For --method scores: high or low ones are selected.")
    ] = "high"
    rho: Rho = None
    bound: Bound = None
    ratio: Annotated[
        float | None,
        promise(
            "R",
            "The least impact ratio, such as 0.8: at --selection-rate, or for scores at every "
            "rate. Cells need --holdout.",
        ),
    ] = None
    selection_rate: Annotated[
        float | None, promise("SHARE", "For --ratio: the least share of rows that a model accepts.")
    ] = None
    holdout: Holdout = None
    confidence: Confidence = 0.95
    seed: Seed = None
    fail_above: Annotated[
        float | None,
        limit_on("the certified bound (without --holdout, the TV reached or a swap's bound)"),
    ] = None

    def __post_init__(self) -> None:
        if self.method == "scores":  # its ratio holds at every rate
            return
        if self.score or self.select != "high":
            raise InputError("--score and --select are for --method scores. Pass that too.")
        for option, goal in (("--bound", self.bound), ("--ratio", self.ratio)):
            is_searched = goal is not None and self.method != "labels"
            if is_searched and (self.rho is not None or not self.holdout):
                raise InputError(
                    f"{option} chooses rho from held-out rows. Pass --holdout and no --rho."
                )
        if (self.ratio is None) != (self.selection_rate is None):
            raise InputError(
                "An impact ratio holds at a rate. Pass --ratio and --selection-rate together."
            )
