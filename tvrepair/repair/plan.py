"""The outcome of a solve: where each group's rows go."""

from dataclasses import dataclass

from scipy import sparse

from tvrepair.histogram import Floats


@dataclass(frozen=True, eq=False, repr=False)
class RepairPlan:
    """One kernel for each group, and what the kernels do to the histogram they were solved for.

    Attributes
    ----------
    kernels : tuple of sparse arrays (cells, outputs)
        `kernels[group][source, target]` is the chance that a row moves from `source` to `target`.
        The outputs are the cells, unless `Moves.homes` makes them coarser. A cell in which the
        group has no mass stays.
    repaired : array (groups, outputs)
        Each group's distribution after the repair.
    change : float
        The weighted total variation between the data before and after: `sum_s w_s TV(P~_s, P_s)`.
    moved : array (groups,)
        The share of each group's rows that move.
    disparity : float
        The largest total variation, after the repair, over the pairs that were constrained.
    rho : float
        The bound that was asked for.
    weights : array (groups,)
        The `w_s`, which sum to one.
    formulation : str
        The method that found the plan.
    objective : float
        The value that was minimized. It is `change`, unless options set another cost.

    Examples
    --------
    >>> from tvrepair import Histogram, solve_repair
    >>> plan = solve_repair(Histogram([[60, 40], [2, 8]]), rho=0)
    >>> plan.kernels[1].toarray().round(6).tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """

    kernels: tuple[sparse.csr_array, ...]
    repaired: Floats
    change: float
    moved: Floats
    disparity: float
    rho: float
    weights: Floats
    formulation: str
    objective: float

    def __repr__(self) -> str:
        groups, cells = self.repaired.shape
        return (
            f"RepairPlan({groups:,} groups, {cells:,} cells, rho={self.rho:g}, "
            f"change={self.change:.6g}, disparity={self.disparity:.6g}, "
            f"formulation={self.formulation!r})"
        )
