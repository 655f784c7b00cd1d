"""What a suite declares. The runner does the measuring."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Contest:
    """The same work done by us and by a peer, or by a floor such as one sort.

    `check` gets both answers and raises if ours is wrong or the two disagree.
    """

    ours: Callable[[], Any]
    peer: Callable[[], Any]
    check: Callable[[Any, Any], None]


@dataclass(frozen=True)
class Case:
    """One row of the results. It runs in a process of its own, where `setup` builds the data."""

    name: str
    against: str
    setup: Callable[[], Contest]
    target: float | None = None  # the least peer time / our time; 0.25 means "at most 4x the floor"
    memory_mb: float | None = None  # the most that the process may hold while we run
    peer_seconds: float | None = None  # the peer is stopped here, and counted at this time
    same_peer: str | None = None  # cases with one name here time their peer's same work once
    series: str | None = None  # cases of one series form one line in the growth plot...
    axis: str = "rows"  # ...against this quantity...
    size: float | None = None  # ...at this value
    shown: bool = False  # the docs show it, although it has no target

    @property
    def is_in_docs(self) -> bool:
        """Whether `--docs` runs it: it has a target, is shown, or is a middle step of growth."""
        grows = self.series and self.axis == "rows" and 100_000 <= self.size <= 2_000_000
        return bool(self.target or self.memory_mb or self.shown or grows)
