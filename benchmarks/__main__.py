"""Measure speed and memory beside the peers, and check that the answers agree."""

import argparse
import json
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
import warnings
from dataclasses import fields
from importlib import import_module
from pathlib import Path

from benchmarks import release, results, suites
from benchmarks.case import Case
from benchmarks.measure import measure

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]
TABLES = Path("docs/tables/speed")


def cases_of(suite: str, quick: bool) -> list[Case]:
    return list(import_module(f"benchmarks.suites.{suite}").cases(quick))


def check_quickly(cases: list[Case]) -> None:
    for case in cases:
        print(case.name, flush=True)
        contest = case.setup()
        contest.check(contest.ours(), contest.peer())


def in_new_process(
    suite: str, number: int, case: Case, done_rows: list[results.Row]
) -> results.Row:
    command = [sys.executable, "-m", "benchmarks", suite, "--case", str(number)]
    timed = {row["same_peer"]: row["theirs"] for row in done_rows if "error" not in row}
    if case.same_peer and case.same_peer in timed:
        command += ["--theirs", str(timed[case.same_peer])]
    done = subprocess.run(command, capture_output=True, text=True)
    row = {field.name: getattr(case, field.name) for field in fields(case) if field.name != "setup"}
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        return row | {"error": (done.stderr.strip().splitlines() or ["killed"])[-1]}
    return row | json.loads(done.stdout.splitlines()[-1])


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; by default all")
    parser.add_argument("--quick", action="store_true", help="only check answers, on tiny inputs")
    parser.add_argument("--targets", action="store_true", help="only the cases that have a target")
    parser.add_argument(
        "--docs", action="store_true", help=f"the docs' cases; their rows are replaced in {TABLES}"
    )
    parser.add_argument(
        "--release", help="version 0.1.0, as a folder or a git revision, for a peer"
    )
    parser.add_argument("--match", default="", help="only cases with this pattern in name or peer")
    parser.add_argument("--list", action="store_true", help="only name the chosen cases")
    parser.add_argument("-o", "--output", type=Path, default=Path("results/benchmarks"))
    parser.add_argument("--case", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--theirs", type=float, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite {', '.join(unknown)}; choose from {', '.join(SUITES)}")
    warnings.simplefilter("ignore")
    if options.case is not None:
        case = cases_of(options.suites[0], False)[options.case]
        print(json.dumps(measure(case, options.theirs)), flush=True)
        os._exit(0)  # a peer that was stopped may still be running

    with tempfile.TemporaryDirectory() as scratch:
        if options.release:
            os.environ[release.VARIABLE] = release.unpack(options.release, scratch)
        else:
            print("Without --release, the case against version 0.1.0 is left out.")
        return run(options)


def run(options: argparse.Namespace) -> int:
    status = 0
    for suite in options.suites or SUITES:
        cases = cases_of(suite, options.quick)
        chosen = {
            number: case
            for number, case in enumerate(cases)
            if re.search(options.match, f"{case.name} | {case.against}")
            and (case.target or case.memory_mb or not options.targets)
            and (case.is_in_docs or not options.docs)
        }
        if options.list or not chosen:
            for case in chosen.values():
                print(f"{suite}: {case.name} | {case.against}")
            continue
        if options.quick:
            check_quickly(list(chosen.values()))
            continue
        print(f"\n## {suite}\n\n{results.HEADING}")
        rows = []
        for number, case in chosen.items():
            rows.append(in_new_process(suite, number, case, rows))
            print(results.line(rows[-1]), flush=True)
        print(f"\n{results.growth(rows)}")
        options.output.mkdir(parents=True, exist_ok=True)
        table = [results.HEADING, *map(results.line, rows), "", results.growth(rows), ""]
        (options.output / f"{suite}.md").write_text("\n".join(table), encoding="utf-8")
        (options.output / f"{suite}.json").write_text(json.dumps(rows, indent=1))
        results.plot(rows, options.output / f"{suite}.png")
        status |= any(map(results.misses, rows)) or bool(results.steep(rows))
        if options.docs:
            TABLES.mkdir(parents=True, exist_ok=True)
            path = TABLES / f"{suite}.md"
            before = path.read_text("utf-8") if path.exists() else ""
            path.write_text(results.for_docs(rows, cases, before), encoding="utf-8")
    return status


if __name__ == "__main__":
    sys.exit(main())
