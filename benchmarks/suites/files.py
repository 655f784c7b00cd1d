"""The command line on files, against DuckDB's copy of the same file."""

import contextlib
import io
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.case import Case, Contest

RHO = 0.05
CHUNK = 250_000


def _table(start: int, rows: int):
    """Twelve columns like a census extract's: words, counts, amounts, a date and a label."""
    import pyarrow as pa

    random = np.random.default_rng(start)
    male = random.random(rows) < 0.6

    def words(stem: str, count: int, lean: float = 0.0):
        codes = ((random.random(rows) ** (1 + lean * male)) * count).astype(int)
        return pa.array([f"{stem}-{code}" for code in range(count)]).take(codes)

    hours = random.normal(36 + 6 * male, 11).clip(1, 99).astype(int)
    school = random.integers(1, 17, rows)
    return pa.table(
        {
            "age": random.integers(17, 91, rows),
            "sex": pa.array(["Female", "Male"]).take(male.astype(int)),
            "sector": words("sector", 8),
            "occupation": words("occupation", 40, 0.6),
            "region": words("region", 50),
            "status": words("status", 6, 0.4),
            "school": school,
            "hours": hours,
            "pay": random.lognormal(10 + 0.2 * male, 0.7).round(2),
            "savings": np.where(random.random(rows) < 0.9, 0, random.integers(1, 99_999, rows)),
            "joined": pa.array(random.integers(10_000, 20_000, rows).astype("datetime64[D]")),
            "income": (hours / 12 + school / 4 + random.normal(size=rows) > 6).astype(int),
        }
    )


def write_file(path: Path, rows: int, by_group: bool = False) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv
    import pyarrow.parquet

    schema = _table(0, 1).schema
    with pa.output_stream(path) as file:
        if path.suffix == ".parquet":
            writer = pa.parquet.ParquetWriter(file, schema)
        else:
            options = pa.csv.WriteOptions(
                delimiter="\t" if ".tsv" in path.suffixes else ",", quoting_style="none"
            )
            writer = pa.csv.CSVWriter(file, schema, write_options=options)
        with writer:
            for sexes in [["Female"], ["Male"]] if by_group else [["Female", "Male"]]:
                for start in range(0, rows, CHUNK):
                    table = _table(start, min(CHUNK, rows - start))
                    writer.write_table(table.filter(pc.field("sex").isin(sexes)))


def run_command(*arguments: object) -> dict:
    """Run a command in this process, so that its memory is the one that the runner watches."""
    from tvrepair.cli import main

    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            main([*map(str, arguments), "--json"])
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(f"tvrepair exited with status {stop.code}") from None
    return json.loads(printed.getvalue())


def duckdb_copy(source: Path, copy: Path) -> int:
    import duckdb

    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        return connection.execute(f"COPY (FROM '{source}') TO '{copy}'").fetchone()[0]


def _written_tv(source: Path, output: Path) -> tuple[float, int]:
    """The total variation between the sexes in the output, and its rows, counted by DuckDB."""
    import duckdb

    return duckdb.execute(
        f"""
        WITH counts AS (
            SELECT o.* EXCLUDE (income),
                count_if(s.sex = 'Male') AS men, count_if(s.sex = 'Female') AS women
            FROM '{source}' s POSITIONAL JOIN '{output}' o GROUP BY ALL
        ), totals AS (SELECT sum(men) AS all_men, sum(women) AS all_women FROM counts)
        SELECT sum(abs(men / all_men - women / all_women)) / 2, sum(men + women)
        FROM counts, totals
        """
    ).fetchone()


def _contest(command: str, suffix: str, rows: int, *more: str) -> Contest:
    folder = tempfile.TemporaryDirectory()
    source, output, copy, model = (
        Path(folder.name, name) for name in (f"in.{suffix}", f"out.{suffix}", f"copy.{suffix}", "m")
    )
    write_file(source, rows)
    question = ["--sensitive", "sex", "--label", "income"]
    method = [*question, "--rho", RHO, "--seed", 0]
    if command in ("apply", "certify", "check-transfer"):
        write_file(training := source.with_name("training.csv"), min(rows + 1, 100_001))
        run_command("fit", training, *method, "-o", model)
    arguments = {
        "repair": [source, *method, "--method", "cells", "-o", output],
        "fit": [source, *method, "-o", model],
        "apply": [model, source, "--label", "income", "-o", output],
        "audit": [source, *question],
        "frontier": [source, *question],
    }.get(command, [model, source])

    def check(result: dict, copied: int) -> None:
        with folder:
            assert result["rows"] == copied == rows, (result["rows"], copied)
            if command in ("repair", "apply"):
                tv, written = _written_tv(source, output)
                assert written == rows
                # A model from other rows is off by the sampling error of both tables.
                assert tv <= RHO + (0.02 if command == "repair" else 0.15), tv

    return Contest(
        lambda: run_command(command, *arguments, *more), partial(duckdb_copy, source, copy), check
    )


def _one_column(method: str, suffix: str, rows: int) -> Contest:
    """A repair that replaces the label or the score, and copies every other column."""
    import duckdb

    folder = tempfile.TemporaryDirectory()
    source, output, copy = (Path(folder.name, f"{name}.{suffix}") for name in ("in", "out", "copy"))
    write_file(source, rows)
    column, option = ("income", "--label") if method == "labels" else ("pay", "--score")
    arguments = [source, "--method", method, "--sensitive", "sex", option, column, "--seed", 0]
    if method == "scores":
        arguments += ["--keep", ",".join(set(_table(0, 1).column_names) - {column, "sex"})]

    def check(_: dict, copied: int) -> None:
        with folder:
            (before, after, written, same) = duckdb.execute(
                f"""
                SELECT corr(s.{column}, (s.sex = 'Male')::int),
                    corr(o.{column}, (s.sex = 'Male')::int), count(o.age), count_if(s.age = o.age)
                FROM '{source}' s POSITIONAL JOIN '{output}' o
                """
            ).fetchone()
        assert written == same == copied == rows, (written, same, copied)
        assert abs(after) < abs(before) / 2, (before, after)

    ours = partial(run_command, "repair", *arguments, "-o", output)
    return Contest(ours, partial(duckdb_copy, source, copy), check)


def _start_up() -> Contest:
    def python(*arguments: str) -> str:
        return subprocess.run(
            [sys.executable, *arguments], check=True, capture_output=True, text=True
        ).stdout

    def check(shown: str, _: str) -> None:
        assert "check-transfer" in shown

    return Contest(
        partial(python, "-m", "tvrepair", "--help"), partial(python, "-c", "import pandas"), check
    )


def cases(quick: bool) -> Iterator[Case]:
    against = "DuckDB's copy of the file"
    yield Case("tvrepair --help", "import pandas", _start_up, target=1.0)
    for rows in (4_000,) if quick else (200_000, 2_000_000, 20_000_000):
        yield Case(
            f"tvrepair repair, CSV, {rows:,} rows by 12 columns",
            against,
            partial(_contest, "repair", "csv", rows),
            target={2_000_000: 1 / 2.5, 20_000_000: 0.25}.get(rows),
            memory_mb=2_000,
            series="tvrepair repair, CSV",
            size=rows,
        )
    sizes = (4_000,) if quick else (2_000_000, 20_000_000)
    for method, suffix, rows in product(("labels", "scores"), ("csv", "parquet"), sizes):
        series = f"tvrepair repair --method {method}, .{suffix}"
        yield Case(
            f"{series}, {rows:,} rows",
            against,
            partial(_one_column, method, suffix, rows),
            target=0.25 if rows == 20_000_000 else None,
            memory_mb=2_000,
            series=series,
            size=rows,
        )
    rows = 4_000 if quick else 2_000_000
    for command, suffix, *more in (
        ("repair", "tsv.gz"),
        ("repair", "parquet"),
        ("repair", "csv", "--holdout", "0.2"),
        *((name, "csv") for name in ("audit", "fit", "apply", "certify", "frontier")),
        ("check-transfer", "csv"),
    ):
        yield Case(
            f"tvrepair {' '.join([command, *more])}, .{suffix}, {rows:,} rows",
            against,
            partial(_contest, command, suffix, rows, *more),
            target=1 / 3 if suffix == "parquet" else None,
            memory_mb=2_000,
        )
