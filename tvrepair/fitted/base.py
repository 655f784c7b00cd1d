"""The one path from batches in to batches out, for memory, files and Dask."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np

from tvrepair.seeds import generator
from tvrepair.table.adapter import Name, Native
from tvrepair.table.batches import Source
from tvrepair.table.columns import Column
from tvrepair.table.groups import Groups
from tvrepair.table.labels import Labels
from tvrepair.table.roles import Roles


@dataclass(eq=False)
class Fitted(ABC):
    """What a fit has learned. A `seed` makes the output repeatable."""

    roles: Roles
    groups: Groups

    is_private: ClassVar[bool] = False  # its output may owe nothing else to the rows
    is_per_table: ClassVar[bool] = False  # its promise is made anew for each table that it repairs

    def __post_init__(self) -> None:
        self._process: int | None = None

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def start_stream(self, seed: int | None) -> None:
        self._stream, self._process = generator("stream", seed), os.getpid()

    @property
    def stream(self) -> np.random.Generator:
        """Random numbers that advance from call to call.

        A copy that was pickled, loaded or forked starts them from fresh entropy. Otherwise every
        worker of a service would give its first request the same random number.
        """
        if self._process != os.getpid():
            self.start_stream(None)
        return self._stream

    def matched(self, source: Source, measure: bool = False) -> Source:
        """A source as this repair reads it. To `measure` its output, it needs every row's group."""
        groups = self.groups if measure or not self.roles.blind else None
        return source.matched(self.roles, groups).with_columns(self.roles.keep)

    @property
    @abstractmethod
    def columns(self) -> dict[Name, Column]:
        """What is known of each column that it reads."""

    @property
    def fitted_labels(self) -> Labels | None:
        """The labels, if it keeps them."""
        return None

    @property
    def label_column(self) -> Name | None:
        """The column that `y` named, if it named one."""
        return next((name for name in self.roles.side_columns if name != self.roles.weight), None)

    @property
    def written_weight(self) -> Name | None:
        """The column of weights, if the output has one of its own."""
        return None

    @property
    def disclosure(self) -> str:
        """What a saved file gives away of the table beyond counts and models, if anything."""
        return ""

    def forget_order(self) -> None:  # noqa: B027
        """Learn that the rows which it last wrote were then shuffled."""

    @property
    @abstractmethod
    def outputs(self) -> list[Name]:
        """The columns that it writes, in their order."""

    @abstractmethod
    def repaired(self, source: Source, seed: int | None, measure: bool = False) -> Iterator[Native]:
        """A repaired table for each batch of a matched source, in the batch's container. With
        `measure`, the repair then knows how far apart it wrote the groups."""

    @abstractmethod
    def repaired_lazily(self, source: Source, seed: int | None) -> Native:
        """The same for a Dask table, as a Dask table."""
