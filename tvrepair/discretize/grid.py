"""Cells from a product of per-column bins."""

from collections.abc import Mapping, Sequence
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np

from tvrepair.discretize.options import CellOptions, Discretizer, check_count
from tvrepair.discretize.parts import Bins, Part, Pools, open_ended
from tvrepair.discretize.sizing import MOST_ERROR, finest
from tvrepair.errors import InputError, suggestion
from tvrepair.learn.binning import cut
from tvrepair.table.adapter import Name
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes

MAX_BINS = 100_000
_MOST_CHOSEN_BINS = 256


class GridDiscretizer(Discretizer):
    """The occupied cells of a product of per-column bins. It suits a few columns.

    Bins hold near equal shares of the rows, and a value that fills a bin gets one to itself.
    Where a column has more categories than bins, the rarest are pooled.

    Parameters
    ----------
    bins : int or mapping, optional
        The most bins for every column, or a mapping from columns to a number of bins or to a list
        of edges (a value equal to an edge lies above it). Columns without a size get the finest
        one that the table supports.

    Examples
    --------
    >>> from tvrepair import TVRepair
    >>> from tvrepair.datasets import load_adult
    >>> X = load_adult("test")[["sex", "age", "education_num", "income"]]
    >>> grid = GridDiscretizer({"age": [30, 50], "education_num": 2})
    >>> len(TVRepair("sex", discretizer=grid).fit(X, "income").cells_)
    6
    """

    kind = "grid"

    def __init__(self, bins: int | Mapping[Name, int | Sequence[Any]] | None = None) -> None:
        self.bins = bins

    def split(
        self, sample: Sample, names: list[Name], options: CellOptions, forced: Codes | None
    ) -> list[Part]:
        sizes, names = self._sizes(sample), sample.varying(names)
        fixed = {name: binned(sample, name, sizes[name]) for name in names if name in sizes}
        open_names = [name for name in names if name not in sizes]
        if not open_names:
            return list(fixed.values())

        @cache
        def part_of(name: Name, bins: int | None) -> tuple[Part, Codes]:
            part = fixed[name] if bins is None else binned(sample, name, bins)
            return part, part.codes(sample.data)

        def parts_at(size: int) -> list[tuple[Part, Codes]]:
            """Each step gives one more bin to a column in turn, so the cells grow gradually."""
            rounds, extra = divmod(size, len(open_names))
            bins = {name: 1 + rounds + (i < extra) for i, name in enumerate(open_names)}
            return [part_of(name, bins.get(name)) for name in names]

        def codes_at(size: int) -> list[Codes]:
            return [codes for _, codes in parts_at(size)]

        widest = max(int(sample.ranks(name).max()) + 1 for name in open_names)
        most = len(open_names) * (min(widest, _MOST_CHOSEN_BINS) - 1)
        size = finest(codes_at, most, MOST_ERROR, sample, options, forced)
        return [part for part, _ in parts_at(size)]

    def _sizes(self, sample: Sample) -> dict[Name, Any]:
        if not isinstance(self.bins, Mapping):
            check_count("bins", self.bins, MAX_BINS)
            return {} if self.bins is None else dict.fromkeys(sample.features, self.bins)
        for name, size in self.bins.items():
            if name not in sample.features:
                raise InputError(
                    f"`bins` names {name!r}, which is not repaired. "
                    f"{suggestion(name, sample.features)}"
                )
            if np.ndim(size) == 0:
                check_count(f"bins[{name!r}]", size, MAX_BINS)
            elif sample.columns[name].is_category:
                raise InputError(f"Column {name!r} has no order, so give it a number of bins.")
        return {name: size for name, size in self.bins.items() if size is not None}


def binned(sample: Sample, name: Name, size: Any) -> Part:
    """One column in at most `size` bins, or cut at the edges that `size` lists."""
    column, (values, mass, _) = sample.columns[name], sample.distinct(name)
    if not column.is_category:
        if isinstance(size, Integral):
            return open_ended(sample, name, cut(mass, int(size)))
        edges = np.unique([column.number(edge) for edge in size])
        whole = (np.r_[values, edges] == np.floor(np.r_[values, edges])).all()
        below = edges - 1 if whole else np.nextafter(edges, -np.inf)
        return Bins(name, np.r_[-np.inf, edges], np.r_[below, np.inf])
    heaviest = values[np.argsort(-mass, kind="stable")]
    alone = np.sort(heaviest if len(values) <= size else heaviest[: size - 1])
    pools = np.full(len(column.categories) + 1, len(alone))
    pools[alone] = np.arange(len(alone))
    return Pools(name, pools)
