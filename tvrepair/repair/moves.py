"""Which moves between cells a repair may make, and what each one costs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tvrepair.errors import InputError, check_choice
from tvrepair.histogram import Floats, Histogram
from tvrepair.repair.populations import Indices, gather

OBJECTIVES = ("tv", "accuracy")

# What objective="accuracy" charges for any move, as a share of the mean squared difference between
# two random rows' outcomes. Without it nearly every row would take a small step, for no gain.
MOVE_CHARGE = 0.01

MoveRule = Callable[[Indices, Indices], ArrayLike]


@dataclass(frozen=True, eq=False)
class Moves:
    """The moves that a repair may make, and their costs.

    Parameters
    ----------
    objective : "tv" or "accuracy"
        A moved row costs 1, or the squared change of its cell's outcomes plus a small charge.
        Among plans of equal cost, the one that moves rows the shortest way is chosen.
    blind : bool
        Use one kernel for all groups.
    outcomes : array (cells, dimensions), optional
        Each cell's label distribution or scaled mean. The default is from the histogram's labels.
    allowed, price : callable(source, target), optional
        They take broadcastable arrays of output cells. `allowed` says which moves may be made, and
        `price` multiplies their cost by a positive number. Staying is always allowed and free.
    homes : int array (cells,), optional
        To read fine cells and write coarse ones: the output in which each cell's rows are if they
        stay. Kernels then have the shape (cells, outputs), and an output has the mean outcomes and
        point of its cells. By default each cell is an output.
    """

    objective: str = "tv"
    blind: bool = False
    outcomes: Floats | None = None
    allowed: MoveRule | None = None
    price: MoveRule | None = None
    homes: Indices | None = None

    def __post_init__(self) -> None:
        check_choice("objective", self.objective, OBJECTIVES)
        if not isinstance(self.blind, bool | np.bool_):
            raise InputError(f"`blind` must be True or False; got {self.blind!r}.")
        for name, rule in (("allowed", self.allowed), ("price", self.price)):
            if rule is not None and not callable(rule):
                raise InputError(f"`{name}` must be a function of (source, target) cell indices.")
        if self.homes is not None:
            homes = np.asarray(self.homes)
            numbered = homes.ndim == 1 and homes.dtype.kind in "iu" and len(homes) > 0
            if not numbered or homes.min() != 0 or len(np.unique(homes)) != homes.max() + 1:
                raise InputError("`homes` must number the outputs from 0, and skip none.")
            object.__setattr__(self, "homes", homes.astype(np.intp, copy=False))

    @property
    def is_plain(self) -> bool:
        """Whether each group may make every move, and all cost the same."""
        ruled = self.allowed is not None or self.price is not None
        return self.objective == "tv" and not self.blind and not ruled and self.homes is None

    def cell_homes(self, histogram: Histogram) -> Indices:
        """The output in which each cell's rows are if they stay."""
        if self.homes is None:
            return np.arange(histogram.n_cells)
        if len(self.homes) != histogram.n_cells:
            raise InputError(
                f"`homes` has {len(self.homes):,} entries for {histogram.n_cells:,} cells. Give "
                "one for each cell."
            )
        return self.homes

    def cell_outcomes(self, histogram: Histogram) -> Floats:
        """Array (cells, dimensions): what objective="accuracy" keeps close."""
        if self.outcomes is not None:
            outcomes = np.asarray(self.outcomes, dtype=np.float64)
            outcomes = outcomes[:, None] if outcomes.ndim == 1 else outcomes
            cells = histogram.n_cells
            if outcomes.ndim != 2 or len(outcomes) != cells or not np.isfinite(outcomes).all():
                raise InputError(
                    f"`outcomes` must be finite numbers of shape ({cells}, dimensions); got the "
                    f"shape {outcomes.shape}."
                )
            return outcomes
        if not histogram.has_labels:
            raise InputError(
                "objective='accuracy' needs labels. Pass `y`, counts of shape (groups, cells, "
                "labels) or the cells' `outcomes`."
            )
        pooled = histogram.counts.sum(axis=0)
        pooled[~pooled.any(axis=1)] = pooled.sum(axis=0)
        return pooled / pooled.sum(axis=1, keepdims=True)

    def permits(self, source: Indices, target: Indices) -> NDArray[np.bool_]:
        """Whether `allowed` lets each move be made."""
        if self.allowed is None:
            return np.broadcast_to(True, np.broadcast_shapes(source.shape, target.shape))
        return _ask("allowed", self.allowed, source, target).astype(bool) | (source == target)

    def prices(self, source: Indices, target: Indices, lawful: ArrayLike = True) -> Floats:
        """What multiplies each move's cost. Only the prices of `lawful` moves are read."""
        if self.price is None:
            return np.broadcast_to(1.0, np.broadcast_shapes(source.shape, target.shape))
        is_read = np.logical_and(lawful, source != target)
        prices = np.where(is_read, _ask("price", self.price, source, target), 1.0)
        if not ((prices > 0) & (prices < np.inf)).all():
            raise InputError(
                "The `cost` (`price`) of every move must be positive and finite. To forbid a "
                "move, use `allowed`."
            )
        return prices


def means_by(targets: Indices, values: Floats, masses: Floats) -> Floats:
    """The mean of the rows of `values` that share each target. Where none has mass, all count."""
    masses = np.where(np.bincount(targets, masses)[targets] > 0, masses, 1)
    shares = masses / np.bincount(targets, masses)[targets]
    return gather((values.T * shares).T[None], targets)[0]


def _ask(name: str, rule: MoveRule, source: Indices, target: Indices) -> NDArray:
    shape = np.broadcast_shapes(source.shape, target.shape)
    answer = np.asarray(rule(source, target))
    try:
        return np.broadcast_to(answer, shape)
    except ValueError:
        raise InputError(
            f"`{name}` must return one value for each (source, target), in the shape {shape}; "
            f"got {answer.shape}."
        ) from None
