"""Time one case: both sides in one process, in turns, and then check their answers."""

import gc
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.case import Case

_ROUNDS = 5
_ROUNDS_SECONDS = 1  # a side stops repeating once it has used this much...
_FIRST_SECONDS = 4  # ...or this much, if it has run only once
_SHORT = 0.02  # quicker calls are timed in loops of about this length


def _resident_mb(field: str) -> float:
    status = Path("/proc/self/status")
    return (
        int(re.search(rf"{field}:\s+(\d+)", status.read_text())[1]) / 1024 if status.exists() else 0
    )


class Side:
    """One side's best time, its last answer, and the process's memory during its last run."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self.work, self.answer = work, None
        self.best, self.used, self.runs = float("inf"), 0.0, 0
        self.peak_mb = self.added_mb = 0.0

    def run(self) -> None:
        loops = max(1, int(_SHORT / self.best))
        self.answer = None
        gc.collect()
        if Path("/proc/self/clear_refs").exists():
            Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        before, start = _resident_mb("VmRSS"), time.perf_counter()
        for _ in range(loops):
            self.answer = self.work()
        seconds = time.perf_counter() - start
        self.best, self.used, self.runs = (
            min(self.best, seconds / loops),
            self.used + seconds,
            self.runs + 1,
        )
        self.peak_mb = _resident_mb("VmHWM")
        self.added_mb = self.peak_mb - before

    @property
    def wants_more(self) -> bool:
        # The first run can pay for memory that the process has never touched.
        return self.runs < _ROUNDS and self.used < (
            _ROUNDS_SECONDS if self.runs > 1 else _FIRST_SECONDS
        )


def measure(case: Case, theirs: float | None = None) -> dict[str, Any]:
    """The case's figures, with the peer's time if it is known. A peer that was stopped is still
    running, so the caller must exit."""
    contest = case.setup()
    ours, peer = Side(contest.ours), Side(contest.peer)
    ours.run()
    peak_mb, stopped = ours.peak_mb, False  # read before the peer has left anything in memory
    if case.peer_seconds:
        while ours.wants_more:
            ours.run()
        thread = threading.Thread(target=peer.run, daemon=True)
        thread.start()
        thread.join(case.peer_seconds)
        stopped = thread.is_alive()
    theirs = case.peer_seconds if stopped else theirs
    sides = [ours] if theirs else [peer, ours]
    while waiting := [side for side in sides if side.wants_more]:
        for side in waiting:
            side.run()
    contest.check(ours.answer, None if theirs else peer.answer)
    theirs = theirs or peer.best
    return {
        "ours": ours.best,
        "theirs": theirs,
        "ratio": theirs / ours.best,
        "stopped": stopped,
        "peak_mb": peak_mb,
        "added_mb": ours.added_mb,
    }
