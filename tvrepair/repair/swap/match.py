"""Give each person one of the records that were dealt to their group, at least cost.

The promise rests on the deal alone, so everything here is free to be approximate.
"""

import numpy as np
from numpy.typing import NDArray

from tvrepair.hashes import mix
from tvrepair.repair.swap.assign import assign
from tvrepair.repair.swap.deal import Deal
from tvrepair.repair.swap.points import Indices, Points, Singles


def match(
    deal: Deal,
    points: Points,
    scores: Singles | None,
    random: np.random.Generator,
    share: float = 1.0,
) -> Indices:
    """The row whose record each row gets. All the rows of `deal` have given up their own, and
    they are this `share` of all such rows in the table.

    `scores` is an array (rows, outputs). A person then also pays for the distance between their
    rank in their group and the record's rank among those dealt to it.
    """
    # Each group of each stratum is one problem.
    first_problem = deal.strata.astype(np.intp) * deal.n_groups
    owned, dealt = first_problem + deal.groups, first_problem + deal.dealt
    people, records = np.argsort(owned, kind="stable"), np.argsort(dealt, kind="stable")
    if deal.n_groups == 2:  # one group's match is the other's, backwards
        people, records = people[deal.groups[people] == 0], records[deal.dealt[records] == 0]
    problems, keys = owned[people], points.keys()
    partners = _equal_partners(keys[people], keys[records], problems)
    waiting = np.flatnonzero(partners < 0)
    free = np.delete(np.arange(len(records)), partners[partners >= 0])
    held, other = points.take(people[waiting]), points.take(records[free])
    if scores is not None:
        ranks = _shared_ranks(scores[people[waiting]], scores[records[free]], problems[waiting])
        held, other = held.extended(ranks[0]), other.extended(ranks[1])
    sizes = np.unique(problems[waiting], return_counts=True)[1]
    partners[waiting] = free[assign(held, other, sizes, random, share)]
    donors = np.empty(len(points), np.intp)
    donors[people] = records[partners]
    if deal.n_groups == 2:
        donors[records[partners]] = people
    return donors


def _equal_partners(
    people: NDArray[np.uint64], records: NDArray[np.uint64], problems: Indices
) -> Indices:
    """For as many people as possible a record of their problem with their own key, and else -1."""
    salt = mix(problems.astype(np.uint64))
    people, records = people + salt, records + salt
    held_order, other_order = np.argsort(people), np.argsort(records)
    held, other = people[held_order], records[other_order]
    # The n-th person with a key asks for the n-th record with it.
    asked = other.searchsorted(held) + np.arange(len(held)) - held.searchsorted(held)
    offered = other_order.take(asked, mode="clip")
    found = (asked < len(other)) & (records[offered] == held)
    found &= problems[offered] == problems[held_order]
    partners = np.full(len(people), -1)
    partners[held_order[found]] = offered[found]
    return partners


def _shared_ranks(people: Singles, records: Singles, problems: Indices) -> tuple[Singles, Singles]:
    """Each side's ranks within its problem, measured in the two sides' mean score at that rank.

    So ranks are far apart only where the score tells them apart. Among the many people whom a
    model is sure to refuse, the match is free to keep their values instead.
    """
    held, other = np.empty_like(people), np.empty_like(records)
    for output in range(people.shape[1]):
        first = np.lexsort((people[:, output], problems))
        second = np.lexsort((records[:, output], problems))
        middle = (people[first, output] + records[second, output]) / 2
        held[first, output] = other[second, output] = middle
    return held, other
