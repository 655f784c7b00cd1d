"""Run the parts of a benchmark, each of which yields the rows of one table."""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib

from benchmarks.quality.tables import markdown
from benchmarks.quality.tasks import TASKS, Split, load_task, split_of

Rows = Iterator[list[str]]


@dataclass(frozen=True)
class Bench:
    """Where the data is, which tasks to run, and where the peers' predictions are kept."""

    data: Path
    chosen: list[str] | None = None
    cache: Path | None = None

    def tasks(self, usual: list[str]) -> list[str]:
        return self.chosen or usual

    def split(self, task: str, seed: int = 0) -> Split:
        return split_of(task, self.data, seed)

    def is_official(self, task: str) -> bool:
        return bool(load_task(task, self.data).official)

    def peer(self, method: Callable[[Split, int], Any], task: str, seed: int = 0) -> Any:
        """A peer's result, which no change to this package can alter."""
        if self.cache is None:
            return method(self.split(task, seed), seed)
        path = self.cache / f"{task}-{seed}-{method.__name__}.joblib"
        if not path.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            joblib.dump(method(self.split(task, seed), seed), path)
        return joblib.load(path)


def run(
    prefix: str, parts: list[Callable[[Bench], Rows]], about: str, arguments: list[str] | None
) -> None:
    """Print each chosen part's table, and write it as `prefix-part.md`."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(
        description=about, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="+", choices=list(named))
    add("--data", type=Path, default=Path(), help="the folder with acs/, compas/ and german/")
    add("--tasks", nargs="+", choices=list(TASKS), help="only these, in a table of several tasks")
    add("--cache", type=Path, help="a folder that keeps the peers' predictions between runs")
    add("--tables", type=Path, help="a folder for the Markdown tables")
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore")
    for name in options.parts:
        rows = []
        for row in named[name](Bench(options.data, options.tasks, options.cache)):
            print(*row, sep="; ", file=sys.stderr)  # a part can take minutes
            rows.append(row)
        table = markdown(rows)
        print(table, flush=True)
        if options.tables:
            options.tables.mkdir(parents=True, exist_ok=True)
            (options.tables / f"{prefix}-{name}.md").write_text(table, encoding="utf-8")
