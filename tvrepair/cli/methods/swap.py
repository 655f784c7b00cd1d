"""`--method swap`"""

from tvrepair.cli import outputs
from tvrepair.cli.methods.base import FileFit
from tvrepair.cli.options import FitOptions, MoveOptions, TableOptions
from tvrepair.estimators.swap import SwapRepair


class SwapFit(FileFit):
    name, title = "swap", "a swap"
    # A swap only leaves the id out of the records.
    takes = frozenset(
        {
            *SwapRepair().get_params(),
            "label",
            "weight",
            "row_id",
            "confidence",
            "seed",
            "fail_above",
        }
    )

    @classmethod
    def unusable(cls, data: TableOptions, moves: MoveOptions, options: FitOptions) -> list[str]:
        skips = ["--missing-group skip"] if data.missing_group == "skip" else []
        return super().unusable(data, moves, options) + skips

    def fit(self) -> None:
        swap = self.estimator(SwapRepair, rho=self.options.rho or 0.0)
        self.repair = swap.fit(self.source, self.data.label, self.data.weight)

    def describe(self) -> None:
        options = self.options
        outputs.describe_promise(self.printout, self.repair, options.confidence, options.fail_above)
        self.printout.add(rows=self.source.rows)
