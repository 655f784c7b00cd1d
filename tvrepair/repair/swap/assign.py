"""Assignment problems of any size, solved nearly exactly in time close to linear.

Both sides are halved, each at its own median along a shared direction, until the parts are small
enough for SciPy's exact solver. Then the pairs are regrouped by their midpoints and solved again,
which mends pairs that a cut had kept apart and can only lower the cost.
"""

from functools import partial

import numpy as np

from tvrepair.blocks import map_threads
from tvrepair.repair.swap.points import Indices, Points, Singles, sketch

_EXACT = 600  # people who are matched in one piece
# The solver's time for each person grows faster than the leaf, so several rounds on leaves of 160
# come closer to the optimum than one round on leaves of 1,500, and sooner.
_LEAVES = 40, 160
_MOST_ROUNDS = 8
_EFFORT = 10_000_000  # people times leaf times rounds, for as long as the smallest leaf allows

_AXES = 12  # about as many as one round cuts along; further rounds use as many again
_DIRECTION_SAMPLE = 24
_CACHED_POINTS = 1 << 14
_MOST_COSTS = 1 << 18  # entries that one thread holds at a time


def assign(
    people: Points, records: Points, sizes: Indices, random: np.random.Generator, share: float = 1.0
) -> Indices:
    """Each person's record, at close to the least total cost.

    Both sets list several problems one after another, and `sizes` has the people in each. They
    get this `share` of the effort that one table is worth.
    """
    partners = np.arange(len(people))
    if not len(people):
        return partners
    effort = share * _EFFORT / len(people)
    leaf = _EXACT if len(people) <= _EXACT else int(np.clip(effort, *_LEAVES))
    rounds = min(int(effort / leaf), _MOST_ROUNDS) if sizes.max() > leaf else 1
    held, other = sketch(people, records, _AXES * min(max(rounds, 1), 2))
    (order, offered), leaves = _split([held, other], sizes, leaf, random)
    partners[order] = _solve(people, records, order, offered, leaves)
    for _ in range(rounds - 1):
        (order,), leaves = _split([held + other.take(partners, 0)], sizes, leaf, random)
        partners[order] = _solve(people, records, order, partners[order], leaves)
    return partners


def _split(
    sides: list[Singles], sizes: Indices, leaf: int, random: np.random.Generator
) -> tuple[list[Indices], Indices]:
    """Halve every part until none is above `leaf`: each side's new order, and the parts' sizes."""
    orders: list[Indices] = [np.arange(len(side)) for side in sides]
    while sizes.max() > leaf:
        directions = _widest_directions(sides, sizes, random)
        moved = map_threads(partial(_sorted_along, directions, sizes), sides)
        sides = [side for side, _ in moved]
        orders = [order.take(rows) for order, (_, rows) in zip(orders, moved, strict=True)]
        halves = np.where(sizes > leaf, sizes // 2, 0)
        sizes = np.column_stack([halves, sizes - halves]).ravel()
        sizes = sizes[sizes > 0]
    return orders, sizes


def _widest_directions(
    sides: list[Singles], sizes: Indices, random: np.random.Generator
) -> Singles:
    """For each part, two steps of power iteration on a few of its points. It is rough on purpose,
    since each round must cut in other places."""
    starts = np.cumsum(sizes) - sizes
    places = random.random((len(sizes), min(_DIRECTION_SAMPLE, sizes.sum() // len(sizes) // 4 + 2)))
    picks = starts[:, None] + (places * sizes[:, None]).astype(np.intp)
    samples = [side.take(picks, 0) for side in sides]
    sample = np.concatenate([part - part.mean(axis=1, keepdims=True) for part in samples], axis=1)
    directions = random.standard_normal((len(sizes), sample.shape[2], 1), np.float32)
    for _ in range(2):
        directions = sample.mT @ (sample @ directions)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-20
    return directions[:, :, 0]


def _sorted_along(directions: Singles, sizes: Indices, points: Singles) -> tuple[Singles, Indices]:
    """The points with each part sorted along its direction, and the rows that they came from.

    The part, the position and the row share one integer, which sorts several times faster than
    `argsort` would.
    """
    parts, along = np.repeat(np.arange(len(sizes)), sizes), np.empty(len(points), np.float32)
    for start in range(0, len(points), _CACHED_POINTS):
        rows = slice(start, start + _CACHED_POINTS)
        along[rows] = np.einsum("pd,pd->p", points[rows], directions.take(parts[rows], 0))
    along -= along.min()
    row_bits = len(points).bit_length()
    part_shift = 63 - len(sizes).bit_length()
    along *= 2.0 ** (part_shift - row_bits - 1) / max(float(along.max()), 1e-6)
    keys = along.astype(np.int64) << row_bits
    keys |= parts << part_shift
    keys |= np.arange(len(points))
    keys.sort()
    keys &= (1 << row_bits) - 1
    return points.take(keys, 0), keys


def _solve(
    people: Points, records: Points, order: Indices, offered: Indices, sizes: Indices
) -> Indices:
    """`offered`, rearranged within each leaf to suit the people in `order` best."""
    from scipy.optimize import linear_sum_assignment

    chosen = np.empty_like(offered)

    def solve_stack(places: Indices) -> None:
        costs = people.take(order[places]).costs(records.take(offered[places]))
        # A constant off a row or a column leaves the optimum, and saves the solver half its search.
        costs -= costs.mean(axis=1, keepdims=True)
        costs -= costs.min(axis=2, keepdims=True)
        costs -= costs.min(axis=1, keepdims=True)
        columns = [linear_sum_assignment(leaf)[1] for leaf in costs.astype(np.float64)]
        chosen[places] = offered[places[:, :1] + np.array(columns)]

    starts, stacks = np.cumsum(sizes) - sizes, []
    for size in np.unique(sizes):
        places = starts[sizes == size, None] + np.arange(size)
        step = max(1, _MOST_COSTS // size**2)
        stacks += [places[at : at + step] for at in range(0, len(places), step)]
    map_threads(solve_stack, stacks)
    return chosen
