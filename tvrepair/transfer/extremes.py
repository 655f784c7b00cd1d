"""The distribution within a budget that gives a score its highest mean. No solver is needed.

Cells are the last axis, and all leading axes are solved at once. Each `budget` has a last axis of
length one.
"""

from collections.abc import Callable

import numpy as np

from tvrepair.errors import SolverError
from tvrepair.histogram import Floats
from tvrepair.weighted import divide

Maximizer = Callable[[Floats], Floats]

_MOST_ROUNDS = 200


def _total(values: Floats) -> Floats:
    return values.sum(axis=-1, keepdims=True)


def within_tv(score: Floats, source: Floats, budget: Floats) -> Floats:
    """Maximize `score . q` subject to `TV(q, source) <= budget`.

    The mass of the lowest scores goes to the cells of the highest, in proportion to what they hold
    (evenly, if they hold nothing).
    """
    best = score == score.max(axis=-1, keepdims=True)
    order = np.argsort(score, axis=-1)
    spare = np.take_along_axis(np.where(best, 0, source), order, axis=-1)
    taken = np.empty_like(spare)
    np.put_along_axis(taken, order, (budget - spare.cumsum(axis=-1) + spare).clip(0, spare), -1)
    room = best * source
    room = np.where(_total(room) > 0, room, best)
    return source - taken + room * (_total(taken) / _total(room))


def within_ellipsoid(score: Floats, source: Floats, freedom: Floats, budget: Floats) -> Floats:
    """Maximize `score . q` over distributions with `sum (q - source)^2 / freedom <= budget`.

    A cell of no freedom must have no mass, and gets none. Without `q >= 0` the answer is a step
    along `freedom * (score - its mean)`. A cell that this step makes negative is empty at the
    optimum, since the true step is no shorter and a cell's mass is concave in the step's length. So
    empty those cells and solve again. Each round usually halves the cells in question.
    """
    top = np.where(freedom > 0, score, -np.inf).max(axis=-1, keepdims=True)
    score = score - top  # cells tied at the top now have no spread at all, rounding included
    price = source * divide(source, freedom)
    kept = np.ones(score.shape)
    while True:
        free, emptied = freedom * kept, 1 - kept
        total = _total(free)
        direction = score - np.vecdot(free, score)[..., None] / total
        # Uneven masses leave an error in the first mean, which a long step would magnify.
        direction -= np.vecdot(free, direction)[..., None] / total
        step = free * direction
        released = np.vecdot(emptied, source)[..., None]
        left = budget - np.vecdot(emptied, price)[..., None] - released**2 / total
        length = divide(np.sqrt(left.clip(0)), np.sqrt(np.vecdot(step, direction))[..., None])
        target = source * kept + free * (released / total) + step * length
        negative = target < 0
        if not negative.any():
            return target
        kept[negative] = 0


def highest_ratio(maximize: Maximizer, score: Floats, weights: Floats, source: Floats) -> Floats:
    """The target with the highest `sum q weights score / sum q weights`, by Dinkelbach's method.

    `maximize` gives the best target for a linear score. A target beats the ratio `r` exactly when
    `weights * (score - r)` has a positive mean on it.
    """

    def ratio(target: Floats) -> Floats:
        mass = target * weights
        return divide(_total(mass * score), _total(mass), -np.inf)

    best, value = source, ratio(source)
    for _ in range(_MOST_ROUNDS):
        target = maximize(weights * (score - value))
        reached = ratio(target)
        better = reached > value + 1e-13
        best, value = np.where(better, target, best), np.where(better, reached, value)
        if not better.any():
            return best
    raise SolverError("The worst true-positive rate did not converge. Merge the smallest cells.")
