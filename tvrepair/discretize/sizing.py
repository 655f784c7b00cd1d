"""How fine the cells may be before a histogram stops saying anything about new rows."""

from collections.abc import Callable, Sequence

import numpy as np

from tvrepair.discretize.options import CellOptions
from tvrepair.discretize.parts import joint_codes, number_combinations
from tvrepair.histogram import count_codes
from tvrepair.table.groups import split_by_attribute
from tvrepair.table.sample import Sample
from tvrepair.table.values import Codes, Floats
from tvrepair.weighted import effective_size

MOST_ERROR = 0.05
FEWEST_CELLS = 8
# No useful cells suit a group's few rows in a rare `given` value, so those do not set the size.
_THIN = 500


def sampling_error(counts: Floats, sizes: Floats, doubt: Floats | float = 0.0) -> float:
    """The largest expected TV between a population and a sample of its (effective) size.

    `counts` is (populations, cells). `doubt` is added to every share.
    """
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    spread = np.sqrt((shares + np.reshape(doubt, (-1, 1))) * (1 - shares).clip(0)).sum(axis=1)
    return float((spread[sizes > 0] / np.sqrt(2 * np.pi * sizes[sizes > 0])).max(initial=0))


def most_cells(options: CellOptions, groups: int, exact: bool = False) -> int:
    """The most cells that are chosen unasked. More would slow the solve for little gain. Exact
    cells are worth more time, since they keep rows as they are."""
    most = 64 if groups > (4 if options.uses_flow else 12) else 256 if options.uses_flow else 512
    ruled = options.allowed or (options.roles.given and not options.for_accuracy)
    return 4 * most if exact or ruled else most


def population_sizes(sample: Sample, populations: Codes) -> tuple[Floats, Floats]:
    """Each population's effective size in the whole table, and the doubt of its sampled shares."""
    sizes: Floats = np.bincount(populations, sample.weights)
    if sample.squares is not None:
        sizes = effective_size(sizes, np.bincount(populations, sample.squares))
    is_sampled = np.bincount(populations, sample.stands_for[sample.group_codes] > 1) > 0
    # Square roots of sampled counts run low; three eighths of a row makes up for that.
    return sizes, is_sampled * 0.375 / np.bincount(populations, sample.copies).clip(1)


def total_size(sample: Sample) -> float:
    """The whole table's effective size."""
    return float(population_sizes(sample, np.zeros(len(sample), np.intp))[0][0])


def limiting_groups(sample: Sample, options: CellOptions) -> Codes:
    """For each group, the compared group that limits the cells: itself, or its value of the
    attribute that has the rarest value."""
    if not options.by_attribute:
        return np.arange(len(sample.groups.names))
    sizes, _ = population_sizes(sample, sample.group_codes)
    attributes, _ = split_by_attribute(sample.groups)
    return min(attributes.T, key=lambda values: np.bincount(values, sizes).min())


def compared_populations(sample: Sample, options: CellOptions) -> tuple[Codes, Floats, Floats]:
    """Each sampled row's population, with `population_sizes`. Cells suit each population that the
    promise compares, unless accuracy needs the detail."""
    keys = [sample.data[name] for name in options.roles.given]
    if options.by_label:
        keys.append(np.asarray(sample.target))
    groups = limiting_groups(sample, options)[sample.group_codes]
    if options.for_accuracy or not keys:
        return groups, *population_sizes(sample, groups)
    populations = joint_codes([groups, *keys], len(sample))
    sizes, doubt = population_sizes(sample, populations)
    if options.roles.given and sizes.max() > _THIN:
        sizes = np.where(sizes < _THIN, 0, sizes)
    # `transform` cannot balance its draws within labels, which adds noise.
    return populations, sizes / 2 if options.by_label else sizes, doubt


def finest(
    codes_at: Callable[[int], list[Codes]],
    most: int,
    error: float,
    sample: Sample,
    options: CellOptions,
    forced: Codes | None,
) -> int:
    """The largest size up to `most` within the sampling `error`, or else the least that gives
    enough cells. `codes_at(size)` are the sampled rows' codes in each part."""
    populations, sizes, doubt = compared_populations(sample, options)
    cap = most_cells(options, len(sample.groups.names))

    def is_within(size: int) -> bool:
        codes = codes_at(size) if forced is None else [*codes_at(size), forced]
        count, cells = _cells(codes)
        if count > cap:
            return False
        counts = count_codes((len(sizes), count), [populations, cells], sample.weights)
        return sampling_error(counts, sizes, doubt) <= error

    fewest = FEWEST_CELLS if forced is None else FEWEST_CELLS // 2
    least = 1
    while least < most and _cells(codes_at(least))[0] < fewest:
        least += 1
    while least < most:
        middle = (least + most + 1) // 2
        if is_within(middle):
            least = middle
        else:
            most = middle - 1
    return least


def room(error: float, sample: Sample, options: CellOptions) -> int:
    """A generous guess at the most cells that could be within `error`."""
    _, sizes, _ = compared_populations(sample, options)
    even = 2 * np.pi * error**2 * sizes[sizes > 0].min()
    return int(np.clip(3 * even, 2 * FEWEST_CELLS, most_cells(options, len(sample.groups.names))))


def _cells(codes: Sequence[Codes]) -> tuple[int, Codes]:
    """How many cells these codes make, and each row's."""
    keys, cells = number_combinations(codes, [int(code.max()) + 1 for code in codes])
    return len(keys[len(codes)]), cells
