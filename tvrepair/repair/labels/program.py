"""The linear program that says what rate of the label each cell should have.

The ranking is cut into levels, which hold fixed shares `a_b` of the rows and have the mean scores
`l_b`. Cell `c` has the score `e_c`, the share `w_c` of all rows and `W_sc` of population `s`:

    minimize    sum_cb  w_c K_cb (e_c - l_b)^2
    subject to  K >= 0,   sum_b K_cb = 1,   sum_c w_c K_cb = a_b
                ratio * m_b - rho - slack_sb  <=  R_sb + offset_sb  <=  m_b + slack_sb
    where       R_sb = sum_c W_sc sum_{b' > b} K_cb'

`R_sb` is a population's rate at the cut-off above level `b`, and `m_b` is free for each family of
populations. Since the levels' shares are fixed, each cut-off is a known selection rate, at which
any model can be measured, and the program cannot reach parity by giving everyone one score.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression
from scipy.special import logit

from tvrepair.histogram import Floats
from tvrepair.lp import Program, Session, SolverLike
from tvrepair.repair.aim import Aim
from tvrepair.repair.labels.counts import LabelCounts, attention
from tvrepair.repair.populations import Indices

_MOST_LEVELS, _FEWEST_LEVELS, _CONSTRAINTS = 30, 10, 150
_RANK_COST = 0.2  # for a change of rank, so that it is not free where the scores are flat
# An offset can ask for more than any plan gives, so a rate may miss its band at this price.
_MISS_COST = 2.0
# A model smooths away a change that is made at one cut-off alone. So a ratio also holds the others
# within this distance, in log odds of the selection rate, and in part those within twice that.
NEAR = 1.2
_LEAST_STEP = 0.7  # from one level to the next, as a share of what it was
# A model keeps about this share of the gap that its labels close, times the groups' overlap and up
# to a limit. That is in the middle of the ranking, and it keeps less toward the ends.
_KEPT, _MOST_KEPT = 0.55, 0.28
_NEGLIGIBLE = 0.0055  # at rho=0 a rate may stray by two standard errors, up to this
_NOISY = 0.1  # a rate with this standard error may stray by all of it


@dataclass(frozen=True, eq=False)
class LabelPlan:
    """`kernel` (cells, levels) is the optimum, and `cost` its objective. `rates` (populations,
    cut-offs) follow from it, and `targets` are the cells' new mean labels."""

    kernel: Floats
    cost: float
    rates: Floats
    targets: Floats


class LabelProgram:
    """The program for one aim. It is solved again, from the last answer, for each new offset.

    `selection_rates` are its cut-offs, from the lowest score up. `unmoved` is the plan that keeps
    the ranking, and `slack` (populations, cut-offs) is what a rate may miss by for being uncertain.
    """

    def __init__(self, counts: LabelCounts, aim: Aim, solver: SolverLike = "auto") -> None:
        self.counts, self.aim = counts, aim
        order = counts.order
        ends = np.empty(len(order))
        ends[order] = np.cumsum(counts.sizes[order])
        self.selection_rates = rates = _selection_rates(counts, order, aim)
        edges = np.r_[0, 1 - rates, 1]
        below = ((edges - (ends - counts.sizes)[:, None]) / counts.sizes[:, None]).clip(0, 1)
        self._home, self._masses = np.diff(below), np.diff(edges)
        self._ranks = edges[1:] - self._masses / 2
        self.levels = self._means(self._home)
        variance = float(counts.sizes @ (counts.scores - counts.sizes @ counts.scores) ** 2)
        self.costs = counts.sizes[:, None] * (
            (counts.scores[:, None] - self.levels) ** 2 / max(variance, 1e-18)
            + _RANK_COST * ((ends - counts.sizes / 2)[:, None] - self._ranks) ** 2
        )
        self._spreads = 2 * np.sqrt(rates * (1 - rates))  # of a rate, beside that of a half
        self.slack = np.outer(_slack(counts, aim), self._spreads)
        self.unmoved = self._plan(self._home)
        self._scale = 100.0 * len(order)  # solvers want counts, not shares
        self._session = Session(self._program(), solver, presolve=False)

    def allowed(self, rates: Floats, reach: float = NEAR) -> Floats:
        """The program's `rho` for each population and cut-off, for a model that has these `rates`
        before the repair. A ratio closes some share of the gap at its own cut-off, and asks for
        that share at the others within `reach`. With no end to that, so does `rho`."""
        ratio, cuts = self.aim.ratio, self.selection_rates
        if ratio is None:
            gaps = self._misses(rates, 1.0, self.slack).clip(1e-9)[self.counts.families]
            shape = gaps / gaps.max(axis=1, keepdims=True)
            return self.aim.rho * (shape if reach == np.inf else np.ones_like(shape))
        at, sizes = cuts == self.aim.selection_rate, self.counts.errors[:, None] ** -2
        means = self._by_family(np.add, sizes * rates) / self._by_family(np.add, sizes)
        room = (1 - ratio) * means
        spread = self._misses(rates, ratio, self.slack) + room
        kept = (room / spread.clip(1e-9))[:, at].clip(max=1)
        fading = (abs(logit(cuts) - logit(cuts[at])) / reach - 1).clip(0)
        allowed = np.where(at, 0, (kept + (1 - kept) * fading) * spread - room)
        return np.where(fading < 1, allowed, np.inf)[self.counts.families]

    def usual_offset(self, allowed: Floats) -> Floats:
        """The offset of a model that keeps the usual share of the gap that its labels close. The
        more a population overlaps the others, the fainter is what the labels teach about it."""
        shares, sizes = self.counts.shares, self.counts.errors[:, None] ** -2
        others = self._by_family(np.add, sizes * shares)[self.counts.families] - sizes * shares
        overlap = np.minimum(shares, others / others.sum(axis=1, keepdims=True)).sum(axis=1)
        closed = self.unmoved.rates - self.solve(allowed).rates
        return np.outer((_KEPT * overlap).clip(0, _MOST_KEPT), self._spreads**2) * closed

    def solve(self, allowed: Floats, offset: Floats | float = 0.0) -> LabelPlan:
        """The best plan for a model whose rates will be the plan's plus `offset`."""
        upper, lower = (self.slack - offset).ravel(), (-allowed - self.slack - offset).ravel()
        none = np.full(len(upper), np.inf)
        bands = slice(-2 * len(upper), None)
        lower, upper = self._scale * np.r_[-none, lower], self._scale * np.r_[upper, none]
        self._session.set_row_bounds(bands, lower, upper)
        kernel = self._session.solve().primal[: self.costs.size].reshape(self.costs.shape).clip(0)
        plan = self._plan(kernel / kernel.sum(axis=1, keepdims=True))
        return plan if plan.cost > self.unmoved.cost * (1 + 1e-6) else self.unmoved

    def shortfall(self, plan: LabelPlan, rates: Floats) -> Floats:
        """The offset of a model that has these `rates` under this plan. For a ratio only its own
        cut-off counts, or a rigid model would be pulled several ways at once."""
        if self.aim.ratio is None:
            return rates - plan.rates
        at = self.selection_rates == self.aim.selection_rate
        return (rates - plan.rates)[:, at] * self._spreads / self._spreads[at]

    def miss(self, rates: Floats, aim: Aim, allowance: Floats) -> float:
        """How far a model's `rates` are from `aim`, if each population's may stray by its slack
        and its `allowance`. It is negative if they have room to spare."""
        room = self.slack + np.outer(allowance, self._spreads if aim.ratio else 1.0)
        misses = self._misses(rates, aim.ratio or 1.0, room)
        if aim.ratio is not None:
            misses = misses[:, self.selection_rates == aim.selection_rate]
        return float(misses.max() - aim.rho)

    def _misses(self, rates: Floats, ratio: float, room: Floats) -> Floats:
        highest = self._by_family(np.maximum, rates - room)
        return ratio * highest - self._by_family(np.minimum, rates + room)

    def _by_family(self, reduce: np.ufunc, values: Floats) -> Floats:
        return reduce.reduceat(values, np.flatnonzero(np.diff(self.counts.families, prepend=-1)))

    def _program(self) -> Program:
        """The variables are `K`, then `R`, `m` and the misses. Each `R` is the next one up plus
        the level between them, which keeps the matrix sparse."""
        counts, eye, kron = self.counts, sparse.eye_array, sparse.kron
        (cells, levels), populations = self.costs.shape, len(counts.shares)
        cuts = levels - 1
        rates = eye(populations * cuts)
        steps = kron(eye(populations), eye(cuts) - eye(cuts, k=1))
        tops = kron(np.eye(counts.families.max() + 1)[counts.families], eye(cuts), "csr")
        above = eye(cuts, levels, k=1)
        matrix = sparse.block_array(
            [
                [kron(eye(cells), np.ones((1, levels)), "csr"), None, None, None],
                [kron(self._scale * counts.sizes[None], above, "csr"), None, None, None],
                [kron(self._scale * counts.shares, above, "csr"), -steps, None, None],
                [None, rates, -tops, -rates],
                [None, rates, -(self.aim.ratio or 1.0) * tops, rates],
            ]
        )
        size, free = rates.shape[0], rates.shape[0] + tops.shape[1]
        fixed = np.r_[np.ones(cells), self._scale * self._masses[1:], np.zeros(size)]
        bounds = np.r_[fixed, np.zeros(2 * size)]
        cost = np.r_[self._scale * self.costs.ravel(), np.zeros(free), np.full(size, _MISS_COST)]
        lower = np.r_[np.zeros(self.costs.size), np.full(free, -np.inf), np.zeros(size)]
        return Program(cost, matrix, bounds, bounds, lower)

    def _means(self, kernel: Floats) -> Floats:
        """The mean score of the rows at each level, which never falls from one to the next."""
        means = (self.counts.sizes * self.counts.scores) @ kernel / self._masses
        return isotonic_regression(means, weights=self._masses).x

    def _rates(self, kernel: Floats) -> Floats:
        return self.counts.shares @ (1 - np.cumsum(kernel, axis=1)[:, :-1])

    def _plan(self, kernel: Floats) -> LabelPlan:
        """A level's label rate is that of the rows that it now holds, which changes the fewest."""
        scores, rates, means = self.counts.scores, self._rates(kernel), self._means(kernel)
        narrowing = np.ptp(means) / (np.ptp(self.levels) or 1)
        # Levels between which many rows trade places would end up equal, and teach no order.
        steps = np.maximum(np.diff(means), _LEAST_STEP * narrowing * np.diff(self.levels))
        levels = np.r_[0, steps.cumsum()] * np.ptp(means) / (steps.sum() or 1)
        levels += self._masses @ (means - levels)
        # No model can tell a rate of 0.1% from one of 0.2%, and it would rank such rows as before.
        # So the levels are kept a little apart, and the more so the more the plan moves.
        moved = (abs(rates - self._rates(self._home)) / self._spreads).max(axis=1)
        moved, mean = 2 * np.average(moved, weights=self.counts.errors**-2), self._masses @ levels
        low, high = np.minimum([mean, 1 - mean], moved)
        lifted = levels.clip(low * self._ranks, 1 - high * (1 - self._ranks))
        # Cells that stay at their level keep their order within it.
        stays = np.minimum(kernel, self._home).sum(axis=1)
        targets = kernel @ lifted + stays * narrowing * (scores - self._home @ self.levels)
        targets = scores if kernel is self._home else targets.clip(0, 1)
        return LabelPlan(kernel, float((self.costs * kernel).sum()), rates, targets)


def _selection_rates(counts: LabelCounts, order: Indices, aim: Aim) -> Floats:
    """The cut-offs. One is the aim's own."""
    levels = int(np.clip(_CONSTRAINTS // len(counts.shares), _FEWEST_LEVELS, _MOST_LEVELS))
    spent = np.r_[0, np.cumsum(attention(counts.scores, counts.sizes)[order])]
    passed = np.r_[0, np.cumsum(counts.sizes[order])]
    rates = 1 - np.interp(np.arange(1, levels) / levels, spent / spent[-1], passed)
    if aim.ratio is not None and aim.selection_rate is not None:
        rates[abs(rates - aim.selection_rate).argmin()] = aim.selection_rate
    return rates


def _slack(counts: LabelCounts, aim: Aim) -> Floats:
    """How far each population's rate may stray. To level the chance counts of a few rows, or of
    each of many groups, would cost everyone accuracy and do nothing for new rows."""
    errors, compared = counts.errors, np.bincount(counts.families)[counts.families]
    few = errors * (errors / _NOISY) ** 2
    if aim.ratio:
        return few
    many = errors * np.sqrt(np.log(compared / 2))
    return few + many + (np.minimum(2 * errors, _NEGLIGIBLE) - aim.rho).clip(0)
