"""Learn the repair of a score from a table. The fit holds eight bytes of each row, or sixteen."""

import operator
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import numpy as np

from tvrepair.blocks import map_threads, members, threads_for
from tvrepair.errors import InfeasibleError, InputError, LimitError, check_choice, listing
from tvrepair.fitted.scores.repair import FittedScores, read_scores
from tvrepair.histogram import MAX_GROUPS
from tvrepair.repair.aim import checked_rho_or_ratio
from tvrepair.repair.scores import Quantiles, Stratum
from tvrepair.table.batches import Batch, Source
from tvrepair.table.columns import Column
from tvrepair.table.groups import Groups
from tvrepair.table.roles import Roles, resolve
from tvrepair.table.values import Coded, Floats

# What ties may leave beyond the goal, besides one person in each group.
TIE_SLACK = 0.02
# The most quantiles that are kept of a group and of all, and the fewest of a group that has them.
_MOST_KNOTS, _ALL_KNOTS, _FEWEST_KNOTS = 1 << 15, 1 << 19, 1 << 10

Piece = tuple[Hashable, Hashable, Floats, Floats | None]  # a stratum, a group, scores and weights


def fit_scores(
    source: Source,
    *,
    score: object,
    rho: object,
    ratio: object,
    select: str,
    groups: object,
    missing_group: str,
    **picks: object,
) -> FittedScores:
    """The parameters are those of `ScoreRepair`, and `picks` are those that pick columns."""
    rho, ratio = checked_rho_or_ratio(rho, ratio)
    check_choice("select", select, ["high", "low"])
    if missing_group == "skip":
        raise InputError(
            "missing_group='skip' does not suit a score, which is ranked within its group. Pass "
            "missing_group='own', or drop those rows."
        )
    roles, column = _roles(source, score, **picks)
    declared, sign = source.groups(roles, groups, missing_group), 1.0 if select == "high" else -1.0
    given = Groups(roles.given, categorical=roles.given, missing_group="own")

    def split(batch: Batch) -> list[Piece]:
        scores, names = sign * read_scores(column, batch.table), batch.group_names
        values = _strata(given, batch)
        count = len(names.levels)
        populations = (
            values.codes.astype(np.min_scalar_type(-len(values.levels) * count - 1)) * count
        )
        populations += names.codes
        populations[names.codes < 0] += count  # the last level
        return [
            (
                values.levels[population // count],
                names.levels[population % count],
                scores.take(rows),
                None if batch.weights is None else batch.weights[rows],
            )
            for population, rows in members(populations)
        ]

    found: dict[Hashable, dict[Hashable, list[Piece]]] = defaultdict(lambda: defaultdict(list))
    scored: Counter[Hashable] = Counter()
    missing = 0
    for value, name, scores, weights in source.matched(roles, declared).fold(split, operator.add):
        if (is_blank := np.isnan(scores)).any():
            missing += int(is_blank.sum())
            scores, weights = scores[~is_blank], None if weights is None else weights[~is_blank]
        scored[name] += len(scores)
        if len(scores):
            found[value][name].append((value, name, scores, weights))
    known = declared.fitted(scored)
    if blank := [name for name, count in scored.items() if not count]:
        raise InputError(f"No row of the group {listing(blank)} has a score. Leave the group out.")
    _check_strata(given, found)
    most = int(np.clip(_ALL_KNOTS // sum(map(len, found.values())), _FEWEST_KNOTS, _MOST_KNOTS))
    given, strata = replace(given, names=sorted(found, key=str)), []
    threads = threads_for(scored.total() // len(found))
    for by_group in map(found.__getitem__, given.names):
        present = [at for at, name in enumerate(known.names) if name in by_group]
        pieces = [by_group[known.names[at]] for at in present]
        quantiles = map_threads(partial(_quantiles, most=most), pieces, threads)
        strata.append(Stratum.solved(present, quantiles, rho, ratio or 1.0))
    fitted = FittedScores(roles, known, column, sign, rho, ratio, given, strata, missing)
    _check_ties(fitted)
    return fitted


def _roles(source: Source, score: object, **picks: object) -> tuple[Roles, Column]:
    named = None if score is None else resolve("score", score, source.names)
    taken = [
        *source.side_columns,
        *(n for o in picks for n in resolve(o, picks[o], source.names) if o != "categorical"),
    ]
    names = [name for name in source.names if name not in taken] if named is None else named
    if len(names) != 1 or names[0] in taken:
        raise InputError(
            "`score` must name the one column that holds the score, which has no other role. The "
            f"choice is {listing(name for name in source.names if name not in taken) or 'empty'}."
        )
    return source.roles(columns=names, **picks), Column(names[0], "number")


def _strata(given: Groups, batch: Batch) -> Coded:
    try:
        return given.read(batch.table)
    except (LimitError, InputError):
        raise _too_many_strata(given) from None


def _too_many_strata(given: Groups) -> LimitError:
    return LimitError(
        f"{listing(given.columns)} in `given` has more than the limit of {MAX_GROUPS:,} values. "
        "Round or bin it, or repair each part by itself."
    )


def _check_strata(given: Groups, found: dict[Hashable, dict[Hashable, list[Piece]]]) -> None:
    if len(found) > MAX_GROUPS:
        raise _too_many_strata(given)
    if all(len(by_group) < 2 for by_group in found.values()):
        raise InputError(
            f"No two groups share a value of {listing(given.columns)}, so there is nothing to "
            "compare. Round or bin it, or leave it out of `given`."
        )


def _quantiles(pieces: list[Piece], most: int) -> Quantiles:
    weights = [piece[3] for piece in pieces if piece[3] is not None]
    scores = np.concatenate([piece[2] for piece in pieces])
    return Quantiles.of(scores, np.concatenate(weights) if weights else None, most)


def _check_ties(fitted: FittedScores) -> None:
    """Equal scores in a group stay equal, so many of them can put the goal out of reach."""
    if max(group.ties.max() for s in fitted.strata for group in s.quantiles) <= TIE_SLACK:
        return  # a tie misses by half its share at most
    misses = [stratum.miss(fitted.rho, fitted.ratio or 1.0) for stratum in fitted.strata]
    if max(misses) <= TIE_SLACK:
        return

    def is_met(rho: float) -> bool:
        again = (Stratum.solved(old.groups, old.quantiles, rho, 1.0) for old in fitted.strata)
        return all(stratum.miss(rho, 1.0) <= TIE_SLACK for stratum in again)

    works = next(step / 50 for step in range(int(50 * fitted.rho) + 1, 51) if is_met(step / 50))
    worst = fitted.strata[int(np.argmax(misses))]
    tied = [group.ties for group in worst.quantiles]
    at = int(np.argmax([shares.max() for shares in tied]))
    score = fitted.sign * worst.quantiles[at].scores[tied[at].argmax()]
    title = fitted.groups.titles[worst.groups[at]]
    goal = f"rho={fitted.rho:g}" if fitted.ratio is None else f"ratio={fitted.ratio:g}"
    raise InfeasibleError(
        f"Ties put {goal} out of reach: {tied[at].max():.0%} of the group {title!r} share the "
        f"score {score + 0:g}, and equal scores stay equal. That leaves a gap of "
        f"{worst.gap(worst.outputs):.3f} at some cut-off. Part the ties with a finer score, or ask "
        f"for rho={works:g}.",
        works,
    )
