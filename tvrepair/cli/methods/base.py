"""What `repair` and `fit` ask of a method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from tvrepair.analysis.comparison import Comparison
from tvrepair.cli import outputs
from tvrepair.cli.options import FitOptions, MoveOptions, TableOptions, listed
from tvrepair.cli.parameters import repair_parameters
from tvrepair.cli.terminal import Printout
from tvrepair.io.source import FileSource


@dataclass
class FileFit(ABC):
    """One fit to an open file. `fit` sets `repair`.

    `name` is the value of --method. The method is refused any option that is not in `takes`, but
    for those that every method has.
    """

    source: FileSource
    data: TableOptions
    moves: MoveOptions
    options: FitOptions
    printout: Printout = field(default_factory=Printout)
    repair: Any = None
    comparison: Comparison | None = None

    name: ClassVar[str]
    title: ClassVar[str]
    takes: ClassVar[frozenset[str]]
    has_model: ClassVar[bool] = True  # one to save, and to apply to new rows
    draws_by_id: ClassVar[bool] = False

    @classmethod
    def unusable(cls, data: TableOptions, moves: MoveOptions, options: FitOptions) -> list[str]:
        """The options that are set, and that this method cannot use."""
        known = cls.takes | {"method", "drop", "label", "weight", "seed"}
        return [
            "--" + option.name.replace("row_id", "id").replace("_", "-")
            for chosen in (data, moves, options)
            for option in fields(chosen)
            if option.name not in known and getattr(chosen, option.name) != option.default
        ]

    @cached_property
    def limit(self) -> float | None:
        """The largest gap that the user accepts."""
        return self.options.fail_above

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The options under the library's names."""
        options, keep = self.options, listed(self.options.keep)
        found = repair_parameters(self.data, self.moves, self.source, options.row_id, keep)
        return found | {"keep": keep or None, "random_state": options.seed}

    def estimator(self, kind: Any, **more: object) -> Any:
        """An estimator of this kind, with those of the parameters that it has."""
        known = kind().get_params()
        return kind(
            **{name: value for name, value in self.parameters.items() if name in known} | more
        )

    @abstractmethod
    def fit(self) -> None: ...

    @abstractmethod
    def describe(self) -> None:
        """Add the summary, and check the figure that the user's limit is about."""

    def write(self, table_file: outputs.TableFile, show_rows: int) -> None:
        """Write the repaired table, and say what was done and what that changed."""
        repair, source, label, weight = self.repair, self.source, self.data.label, self.data.weight
        row_id = self.options.row_id if self.draws_by_id else None
        comparer = outputs.comparer(repair, source, label, weight, show_rows)
        table_file.write(repair, source, label, weight, row_id, comparer=comparer, measure=True)
        self.comparison = comparer.result()
        self.describe()
        table_file.check_carried(self.printout, repair, source, self.limit, label)
        self.printout.add(str(self.comparison), comparison=self.comparison.to_dict())

    def evidence(self) -> dict[str, object]:
        """Further arguments of `write_report`."""
        return {"confidence": self.options.confidence} if "confidence" in self.takes else {}

    def report(self, path: Path, table: Path) -> None:
        data, holdout = self.data, self.options.holdout
        settings = {"table": table.name, "label": data.label, "weight": data.weight}
        if holdout:
            settings["held-out rows"] = f"{100 * holdout:g}%, kept out of the fit to test it on"
        outputs.write_report(
            self.printout,
            path,
            self.repair,
            comparison=self.comparison,
            settings=settings,
            **self.evidence(),
        )
