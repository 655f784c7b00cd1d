"""`--method swap`"""

from functools import cached_property

from tvrepair.cli import outputs
from tvrepair.cli.methods.base import FileFit
from tvrepair.cli.options import FitOptions, MoveOptions, TableOptions, listed
from tvrepair.estimators.swap import SwapRepair
from tvrepair.fitted.swap.fit import SwapFitting
from tvrepair.table.batches import Source


class SwapFit(FileFit):
    name, title = "swap", "a swap"
    # A swap only leaves the id out of the records.
    takes = frozenset({*SwapRepair().get_params(), "row_id", "confidence", "fail_above"})

    @classmethod
    def unusable(cls, data: TableOptions, moves: MoveOptions, options: FitOptions) -> list[str]:
        skips = ["--missing-group skip"] if data.missing_group == "skip" else []
        return super().unusable(data, moves, options) + skips

    @cached_property
    def fitting(self) -> SwapFitting:
        data, keep = self.data, listed(self.options.keep)
        outputs.only_carry(self.source, keep, [data.label, data.weight, *listed(data.sensitive)])
        self.repair = self.estimator(SwapRepair, rho=self.options.rho or 0.0)
        return SwapFitting(Source(self.source, data.label, data.weight), **self.repair.get_params())

    def fit(self) -> None:
        fitted = self.fitting.fitted()
        self.repair.fitted_ = fitted

    def describe(self) -> None:
        outputs.describe_promise(self.printout, self.repair, self.options.confidence, self.limit)
        self.printout.add(rows=self.source.rows)
