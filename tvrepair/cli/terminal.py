"""What reaches the terminal: results, warnings, errors, progress and the exit status."""

import errno
import json
import math
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TextIO

import typer

from tvrepair.cli.wording import for_shell
from tvrepair.errors import InputError, RepairWarning, SolverError

FAILED, BAD_INPUT, EXCEEDED = 1, 2, 3
QUIET_SECONDS = 1.0  # work that ends sooner than this shows no progress


def printable(text: str, stream: TextIO) -> str:
    """The text with escapes for control characters, and for letters that `stream` cannot show."""
    shown = "".join(
        letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text
    )
    encoding = stream.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


class ProgressLine:
    """One line of progress on standard error, drawn only if that is a terminal."""

    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self._next = time.monotonic() + QUIET_SECONDS
        self._stage, self._drawn = "", 0

    def stage(self, name: str) -> None:
        """Name the work that the rows counted from now on belong to."""
        self._stage = name
        self._draw(f"{name}...")

    def rows(self, work: str, done: int, total: int | None) -> None:
        count = f"{done:,} rows" if total is None else f"{done / total:.0%} of {total:,} rows"
        self._draw(f"{work or self._stage}: {count}")

    def _draw(self, line: str) -> None:
        if time.monotonic() >= self._next and sys.stderr.isatty():
            print("\r" + line.ljust(self._drawn), end="", file=sys.stderr, flush=True)
            self._drawn = len(line)

    def clear(self) -> None:
        if self._drawn:
            print("\r" + " " * self._drawn + "\r", end="", file=sys.stderr, flush=True)
            self._drawn = 0


progress = ProgressLine()
_warned: list[str] = []


def complain(kind: str, message: object) -> None:
    progress.clear()
    print(printable(f"{kind}: {for_shell(message)}", sys.stderr), file=sys.stderr)


@dataclass
class Printout:
    """What a command has to say, gathered as it works."""

    paragraphs: list[str] = field(default_factory=list)
    facts: dict[str, object] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def add(self, *paragraphs: str, **facts: object) -> None:
        self.paragraphs += paragraphs
        self.facts |= facts

    def check(self, name: str, figure: float | None, limit: float | None) -> None:
        """Compare a figure with the most that the user accepts. One that is None or NaN fails."""
        if limit is None:
            return
        value = math.nan if figure is None else figure
        passed = bool(value <= limit + 1e-7)  # a solver meets rho only to its tolerance
        if not self.failures:  # a later pass must not hide a failure
            self.facts["check"] = {"name": name, "value": value, "limit": limit, "passed": passed}
        if math.isnan(value):
            self.failures.append(f"The {name} is undefined: a group has too few rows to compare.")
        elif not passed:
            self.failures.append(f"The {name}, {value:.4f}, is above {limit:g}.")

    def show(self, as_json: bool) -> None:
        """Print the result, as words or as JSON, and exit if the check failed."""
        from tvrepair.display import jsonable

        progress.clear()
        if as_json:
            facts = self.facts | {"warnings": _warned}
            print(json.dumps(jsonable(facts), indent=2), flush=True)
        else:
            # Indented lines are tables of the user's own names and values.
            text = re.sub(
                r"(?m)^\S.*", lambda line: for_shell(line[0]), "\n\n".join(self.paragraphs)
            )
            print(printable(text, sys.stdout), flush=True)
        if self.failures:
            complain("failed", " ".join(self.failures))
            raise typer.Exit(EXCEEDED)


def _show_warning(message: Warning | str, *details: object, **more: object) -> None:
    if for_shell(message) not in _warned:
        _warned.append(for_shell(message))
        complain("warning", message)


@contextmanager
def _exit_on_signals() -> Iterator[None]:
    """Left alone, a polite kill or a closed terminal would leave a half-written temporary file."""
    caught = [s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP")]  # Windows has only one
    # A signal that is ignored, as under nohup, stays so.
    caught = [s for s in caught if signal.getsignal(s) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        caught = []
    for each in caught:
        signal.signal(each, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in caught:
            signal.signal(each, signal.SIG_DFL)


@contextmanager
def reporting() -> Iterator[None]:
    """Turn warnings into plain lines, and the errors that users can cause into one message."""
    progress.start()
    _warned.clear()
    try:
        with _exit_on_signals(), warnings.catch_warnings():
            warnings.simplefilter("always", RepairWarning)
            warnings.showwarning = _show_warning
            yield
    except (InputError, SolverError) as error:
        complain("error", error)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
    except MemoryError:
        complain("error", "Out of memory. Use fewer cells (--size), columns or groups.")
        sys.exit(FAILED)
    except OSError as error:
        full = error.errno == errno.ENOSPC
        advice = " Make room, or set TMPDIR to a folder that has it." if full else ""
        complain("error", f"{error}.{advice}")
        sys.exit(FAILED)
    finally:
        progress.clear()
