"""`SwapRepair`, against the pre-processors that also keep a table's detail, and against itself."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.case import Case, Contest
from benchmarks.peers import GROUP
from benchmarks.suites.files import duckdb_copy, run_command, write_file
from benchmarks.tables import census, numeric
from tvrepair import SwapRepair

IMPACT_REMOVER = "AIF360 DisparateImpactRemover"
ADULT_TRAINING_ROWS = 32_561


def _swap(X: pd.DataFrame) -> pd.DataFrame:
    return SwapRepair(GROUP, random_state=0).fit_transform(X)


def _check(X: pd.DataFrame, fair: pd.DataFrame, column: str = "x0") -> None:
    """The records are the input's, and the groups pass a column's median equally often."""
    hashes = (pd.util.hash_pandas_object(table[fair.columns], index=False) for table in (X, fair))
    assert np.array_equal(*map(np.sort, hashes)) and len(fair.columns) == len(X.columns) - 1
    above = (fair[column] > X[column].median()).groupby(X[GROUP])
    assert (abs(above.mean() - above.obj.mean()) < 2.5 / np.sqrt(above.size())).all()


def _against(X: pd.DataFrame, peer: Callable[[], object]) -> Contest:
    return Contest(partial(_swap, X), peer, lambda fair, _: _check(X, fair))


def _against_remover(rows: int) -> Contest:
    from fairlearn.preprocessing import CorrelationRemover

    X = numeric(rows, 12)[0]
    return _against(X, partial(CorrelationRemover(sensitive_feature_ids=[GROUP]).fit_transform, X))


def _impact_remover(*tables: pd.DataFrame) -> Callable[[], object]:
    """Its input is encoded here, outside its time."""
    data = [peers.dataset(peers.one_hot(X), np.zeros(len(X))) for X in tables]
    remover = peers.aif360().DisparateImpactRemover(sensitive_attribute=GROUP)
    return lambda: [remover.fit_transform(own) for own in data]


def _against_impact_remover(rows: int) -> Contest:
    X = numeric(rows, 12)[0]
    return _against(X, _impact_remover(X))


def _adult(step: int) -> Contest:
    X = census()[0]
    train, test = X[:ADULT_TRAINING_ROWS:step], X[ADULT_TRAINING_ROWS::step]

    def ours() -> list[pd.DataFrame]:
        swap = SwapRepair(GROUP, random_state=0)
        return [swap.fit_transform(train), swap.transform(test)]

    def check(outputs: list[pd.DataFrame], _: object) -> None:
        for table, fair in zip((train, test), outputs, strict=True):
            _check(table, fair, "hours_per_week")
            unchanged = fair.astype(str).fillna("") == table[fair.columns].astype(str).fillna("")
            assert step > 1 or unchanged.mean(axis=None) >= 0.85

    return Contest(ours, _impact_remover(train, test), check)


def _against_exact(rows: int) -> Contest:
    """The peer matches the same people to the same records, at the squared change in quantile."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    X = numeric(rows, 12)[0]

    def moves(fair: pd.DataFrame) -> list[np.ndarray]:
        moved = (fair.x0 != X.x0) & (X[GROUP] == 0)
        return [table[fair.columns].rank(pct=True)[moved].to_numpy() for table in (X, fair)]

    people, records = moves(_swap(X))

    def exact() -> float:
        costs = cdist(people, records, "sqeuclidean")
        return costs[linear_sum_assignment(costs)].sum()

    def check(fair: pd.DataFrame, least: float) -> None:
        ratio = np.square(np.subtract(*moves(fair))).sum() / least
        assert 1 - 1e-9 <= ratio <= 1.15, ratio

    return Contest(partial(_swap, X), exact, check)


def _against_plain(rows: int, columns: int = 12, groups: int = 2, categories: int = 0) -> Contest:
    X = numeric(rows, columns, groups)[0]
    if categories:
        codes = np.random.default_rng(0).integers(categories, size=rows)
        X["x1"] = pd.Categorical.from_codes(codes, [f"town {code}" for code in range(categories)])
    return _against(X, partial(_swap, numeric(rows, 12)[0]))


def _against_a_tenth(rows: int) -> Contest:
    return _against(numeric(rows, 12)[0], partial(_swap, numeric(rows // 10, 12)[0]))


def _by_command(source: Path, output: Path) -> None:
    roles = "--sensitive", "sex", "--label", "income", "--keep", "sex"
    run_command("repair", source, *roles, "--method", "swap", "--seed", 0, "-o", output)


def _write_text(part: pd.DataFrame, folder: Path, partition_info: dict | None = None) -> pd.Series:
    """By Arrow, as in the command. pandas' own writer takes longer than the whole command does."""
    import pyarrow.csv

    table = pyarrow.Table.from_pandas(part, preserve_index=False)
    pyarrow.csv.write_csv(table, folder / f"{partition_info['number']}.csv")
    return pd.Series([True])


def _by_dask(source: Path, output: Path) -> float:
    """Returns this process's share of the CPU time, which includes the scheduler's."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:

        def spent() -> np.ndarray:
            return np.array([time.process_time(), sum(client.run(time.process_time).values())])

        before, is_text = spent(), source.suffix == ".csv"
        if is_text:
            X = dd.read_csv(source, blocksize="32MB", engine="pyarrow", dtype_backend="pyarrow")
        else:
            X = dd.read_parquet(source, split_row_groups=True)
        fair = SwapRepair("sex", random_state=0).fit_transform(X, "income")
        fair = fair.assign(sex=X.sex, income=X.income)
        if is_text:
            output.mkdir(exist_ok=True)
            fair.map_partitions(_write_text, output, meta=(None, bool)).compute()
        else:
            fair.to_parquet(output, write_index=False)
        here, workers = spent() - before
    return here / (here + workers)


def _check_file(source: Path, output: Path, rows: int) -> None:
    import duckdb

    def ask(question: str, path: Path) -> list[tuple]:
        return duckdb.execute(question.format(f"'{path}'")).fetchall()

    records = "SELECT count(*), sum(hash(hours, occupation, pay, joined)) FROM {}"
    rates = "SELECT avg((hours > 40)::int) FROM {} GROUP BY sex"
    assert ask(records, output) == ask(records, source)
    assert np.ptp(ask(rates, output)) < 4 / np.sqrt(rows) < np.ptp(ask(rates, source))


def _sorted_file(rows: int, suffix: str, through_dask: bool) -> Contest:
    """The command against DuckDB's copy, or Dask against the command."""
    folder = tempfile.TemporaryDirectory()
    source, output, copy = (Path(folder.name, name + suffix) for name in ("in", "out", "copy"))
    parts, command = Path(folder.name, "parts"), partial(_by_command, source, output)
    write_file(source, rows, by_group=True)

    def check_command(_: None, copied: int) -> None:
        with folder:
            _check_file(source, output, copied)

    def check_dask(share: float, _: None) -> None:
        with folder:
            _check_file(source, parts / f"*{suffix}", rows)
        print(f"The calling process took {share:.0%} of the CPU time.", file=sys.stderr)
        assert share < 0.2 or rows < 2_000_000, share

    if through_dask:
        return Contest(partial(_by_dask, source, parts), command, check_dask)
    return Contest(command, partial(duckdb_copy, source, copy), check_command)


def cases(quick: bool) -> Iterator[Case]:
    rows = 3_000 if quick else 1_000_000
    plain = f"SwapRepair, {rows:,} rows by 12 numeric columns"
    yield Case(plain, "fairlearn CorrelationRemover", partial(_against_remover, rows), 1 / 8)
    yield Case(plain, IMPACT_REMOVER, partial(_against_impact_remover, rows), 20, peer_seconds=120)
    yield Case(
        "SwapRepair, both splits of Adult", IMPACT_REMOVER, partial(_adult, 40 if quick else 1), 3
    )
    matched = 3_000 if quick else 10_000
    yield Case(
        f"SwapRepair, {matched:,} rows, within 1.15 times the least cost",
        "SciPy's exact assignment",
        partial(_against_exact, matched),
    )
    for name, most, shape in (
        ("50 groups", 4, {"groups": 50}),
        ("200 columns", 20, {"columns": 200}),
        (f"a column of {rows // 100:,} categories", 2, {"categories": rows // 100}),
    ):
        yield Case(
            f"SwapRepair, {rows:,} rows, {name}",
            "itself on 2 groups and 12 numeric columns",
            partial(_against_plain, rows, **shape),
            1 / most,
        )
    for size in (rows,) if quick else (100_000, 1_000_000, 10_000_000):
        yield Case(
            f"SwapRepair, {size:,} rows by 12 numeric columns",
            "itself on a tenth of the rows",
            partial(_against_a_tenth, size),
            1 / 12,
            series="SwapRepair",
            size=size,
        )
    against = "DuckDB's copy of the file"
    for size in (rows,) if quick else (2_000_000, 20_000_000):
        yield Case(
            f"tvrepair repair by swap, CSV sorted by group, {size:,} rows by 12 columns",
            against,
            partial(_sorted_file, size, ".csv", through_dask=False),
            1 / 10 if size == 20_000_000 else None,
            memory_mb=2_000,
            series="tvrepair repair by swap, CSV",
            size=size,
        )
    for title, suffix in (("CSV", ".csv"), ("Parquet", ".parquet")):
        yield Case(
            f"SwapRepair, Dask on two local workers, {title} sorted by group, {size:,} rows",
            "the command on the same file",
            partial(_sorted_file, size, suffix, through_dask=True),
            1 / 1.5,
        )
