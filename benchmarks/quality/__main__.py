"""Accuracy, fairness and detail kept on real data, beside fairlearn, AIF360 and aequitas."""

import argparse
import pkgutil
import re
import sys
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from joblib import Parallel, delayed, parallel_config

from benchmarks import peers
from benchmarks.quality.measures import measure
from benchmarks.quality.methods import METHODS, ODDS, PARITY, UNREPAIRED, Method
from benchmarks.quality.tables import tables
from benchmarks.quality.tasks import HEADLINE_TASK, TASKS, load_task

# These get every method and measure. The other tasks get the main methods and the boosted model.
FULL_TASKS = (HEADLINE_TASK, "acs-national-sex", "compas-race", "german-age")
SLOW_TASKS = (HEADLINE_TASK, "compas-race")
SEEDS, USUAL_SEEDS = {HEADLINE_TASK: 5, "compas-race": 3, "german-age": 3}, 2
KEY = ["constraint", "task", "method", "seed"]


class Run(NamedTuple):
    constraint: str
    task: str
    method: Method
    seed: int

    @property
    def key(self) -> tuple[str, str, str, int]:
        return self.constraint, self.task, self.method.name, self.seed


def planned(task: str, constraint: str, method: Method, seeds: int | None) -> Iterator[Run]:
    if not (method.main or task in FULL_TASKS) or (method.slow and task not in SLOW_TASKS):
        return
    count = seeds or SEEDS.get(task, USUAL_SEEDS)
    # Adult has one split, so there a further seed only repeats a method's own draws.
    if task.startswith("adult") and (method is UNREPAIRED or not method.main or constraint == ODDS):
        count = 1
    for seed in range(count):
        yield Run(constraint, task, method, seed)


def result_of(run: Run, folder: Path | None) -> dict[str, object]:
    warnings.simplefilter("ignore")
    if run.method.needs == "aif360":
        peers.aif360()  # its import is slow, and no part of a method's time
    task, full = load_task(run.task, folder), run.task in FULL_TASKS
    figures = measure(task, run.constraint, run.method, run.seed, full)
    return dict(zip(KEY, run.key, strict=True)) | figures


def parsed(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    add = parser.add_argument
    add("tasks", nargs="*", help=f"of {', '.join(TASKS)}; by default all at hand")
    add("--data", type=Path, help="the folder with acs/, compas/ and german/")
    add("--constraint", choices=METHODS, help=f"by default {PARITY}, and both on {HEADLINE_TASK}")
    add("--seeds", type=int, help="runs of each method; by default 2 to 5, by the task")
    add("--methods", default="", help="only the methods whose name has this pattern")
    add(
        "--add",
        action="append",
        default=[],
        metavar="MODULE:FUNCTION",
        help="a method of your own: function(train, y, test, seed) returns the two tables repaired",
    )
    add("--jobs", type=int, default=-1, help="processes; by default one for each core")
    add(
        "-o", "--output", type=Path, default=Path("results/quality.csv"), help="every run's figures"
    )
    add("--resume", action="store_true", help="do only the runs that the output does not have")
    add("--tables", type=Path, metavar="FOLDER", help="write the Markdown tables here")
    options = parser.parse_args(arguments)
    at_hand = [name for name in TASKS if options.data or name.startswith("adult")]
    if unknown := set(options.tasks) - set(at_hand):
        parser.error(f"{', '.join(unknown)}: choose from {', '.join(at_hand)}, or give --data")
    options.tasks = options.tasks or at_hand
    try:
        options.add = [Method(name, pkgutil.resolve_name(name), main=True) for name in options.add]
    except (ImportError, AttributeError, ValueError) as error:
        parser.error(f"--add takes MODULE:FUNCTION, from this folder or PYTHONPATH: {error}")
    return options


def all_runs(options: argparse.Namespace) -> list[Run]:
    runs = []
    for task in options.tasks:
        usual = [PARITY, ODDS] if task == HEADLINE_TASK else [PARITY]
        for constraint in [options.constraint] if options.constraint else usual:
            chosen = [m for m in METHODS[constraint] if re.search(options.methods, m.name)]
            for method in chosen + options.add:
                runs += planned(task, constraint, method, options.seeds)
    absent = {run.method.needs for run in runs if not find_spec(run.method.needs)}
    if absent:
        print(f"Left out, since not installed: {', '.join(sorted(absent))}", file=sys.stderr)
    return [run for run in runs if run.method.needs not in absent]


def main(arguments: list[str] | None = None) -> None:
    options = parsed(arguments)
    if not (runs := all_runs(options)):
        sys.exit("No method matches --methods on these tasks.")
    results = []
    if options.resume and options.output.exists():
        results = pd.read_csv(options.output).to_dict("records")
    done = {tuple(result[name] for name in KEY) for result in results}
    work = [delayed(result_of)(run, options.data) for run in runs if run.key not in done]
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with parallel_config("loky", inner_max_num_threads=1):
        finished = Parallel(options.jobs, return_as="generator_unordered", batch_size=1)(work)
        for count, result in enumerate(finished, 1):
            print(f"{count}/{len(work)}", *(result[name] for name in KEY), file=sys.stderr)
            results.append(result)
            pd.DataFrame(results).to_csv(options.output, index=False)
    in_order = pd.DataFrame([run.key for run in runs], columns=KEY).merge(pd.DataFrame(results))
    for name, table in tables(in_order).items():
        print(f"{name}\n\n{table}")
        if options.tables:
            options.tables.mkdir(parents=True, exist_ok=True)
            (options.tables / name).write_text(table, encoding="utf-8")


if __name__ == "__main__":
    main()
