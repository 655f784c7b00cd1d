"""`--method scores`"""

from tvrepair.cli.methods.base import FileFit
from tvrepair.cli.outputs import TableFile
from tvrepair.errors import InputError
from tvrepair.estimators.scores import ScoreRepair


class ScoresFit(FileFit):
    name, title = "scores", "a repair of a score"
    takes = frozenset({*ScoreRepair().get_params(), "confidence", "fail_above"})

    def fit(self) -> None:
        options = self.options
        goal = {"rho": options.rho, "ratio": options.ratio, "select": options.select}
        repair = self.estimator(ScoreRepair, score=options.score, **goal)
        self.repair = repair.fit(self.source, self.data.label, self.data.weight)

    def write(self, table_file: TableFile, show_rows: int) -> None:
        if show_rows:
            raise InputError("--method scores takes no --show-rows. Use `tvrepair compare`.")
        table_file.write(self.repair, self.source, keep=[self.data.label])
        self.describe()

    def describe(self) -> None:
        summary = self.repair.summary(self.options.confidence)
        self.printout.add(str(summary), rows=self.source.rows, summary=summary.to_dict())
        self.printout.check("largest gap over all cut-offs", summary.gap_after, self.limit)
