"""`--method labels`"""

from tvrepair.cli import outputs
from tvrepair.cli.methods.base import FileFit
from tvrepair.cli.options import GroupOptions, listed
from tvrepair.errors import InputError, listing
from tvrepair.estimators.labels import LabelRepair
from tvrepair.io.views import SomeColumns


class LabelsFit(FileFit):
    name, title = "labels", "a repair of the labels"
    takes = frozenset({*LabelRepair().get_params(), "row_id", "keep", "columns"})
    has_model = False
    data: GroupOptions

    @property
    def _of_groups(self) -> list[str]:
        return listed(self.data.sensitive) + listed(self.data.group_probabilities)

    @property
    def _rows(self) -> tuple[SomeColumns, str, str | None, str | None]:
        """The table less what is only carried along, and its sides."""
        data, options = self.data, self.options
        if data.label is None:
            raise InputError("--method labels changes the labels. Name their column with --label.")
        needed = {*self._of_groups, *listed(data.given), data.label, data.weight}
        carried = set(listed(options.keep)) - needed - {options.row_id}
        rows = SomeColumns(self.source, set(self.source.columns) - carried)
        return rows, data.label, data.weight, options.row_id

    def fit(self) -> None:
        aim = {name: getattr(self.options, name) for name in ("rho", "ratio", "selection_rate")}
        chances = listed(self.data.group_probabilities) or None
        repair = self.estimator(LabelRepair, group_probabilities=chances, **aim)
        self.repair = repair.fit(*self._rows)

    def describe(self) -> None:
        summary = self.repair.summary()
        self.printout.add(str(summary), summary=summary.to_dict())

    def write(self, table_file: outputs.TableFile, show_rows: int) -> None:
        if show_rows:
            raise InputError("--method labels changes no feature. Leave out --show-rows.")
        others = [name for name in self.source.columns if name != self.data.label]
        table_file.put(self.source, self.repair.resample_batches(*self._rows), others)
        self.describe()
        self.printout.add(
            f"The output still has the sensitive {listing(self._of_groups)}, so that "
            "a model can be measured. No model may read it."
        )
