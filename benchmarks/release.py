"""An earlier version of the package as a peer, in a process of its own."""

import io
import os
import pickle
import subprocess
import sys
import tarfile
from collections.abc import Callable
from pathlib import Path

# Names the folder that holds that version, for the process of each case.
VARIABLE = "TVREPAIR_BENCHMARK_RELEASE"

_SERVER = """
import pickle, sys
from tvrepair import Histogram, solve_repair
from tvrepair.repair.moves import Moves

counts, points, rho = pickle.load(sys.stdin.buffer)
solve_repair(Histogram([[2, 1], [1, 2]]), formulation="flow")  # imports are not timed
print("ready", flush=True)
while sys.stdin.buffer.read(1):
    plan = solve_repair(Histogram(counts, points), rho, moves=Moves("accuracy"))
    print(plan.objective, flush=True)
"""


def unpack(release: str, scratch: str) -> str:
    """The folder that holds the package: `release` itself, or that git revision in `scratch`."""
    if Path(release, "tvrepair").is_dir():
        return str(Path(release).resolve())
    command = ["git", "archive", release, "tvrepair"]
    archive = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(scratch, filter="data")
    return scratch


def accuracy_solver(counts: object, points: object, rho: float) -> Callable[[], float]:
    """A function that has that version solve for objective="accuracy", and gives its optimum."""
    server = subprocess.Popen(
        [sys.executable, "-c", _SERVER],
        cwd=os.environ[VARIABLE],  # `-c` imports from here first
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )

    def ask(message: bytes) -> bytes:
        server.stdin.write(message)
        server.stdin.flush()
        return server.stdout.readline()

    ask(pickle.dumps((counts, points, rho)))
    return lambda: float(ask(b"."))
