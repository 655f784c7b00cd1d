"""Row by row, what a repair will do."""

import numpy as np
import pandas as pd

from tvrepair.blocks import map_blocks, take
from tvrepair.discretize.cells import Cells
from tvrepair.discretize.options import SCORE
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.fitted.private.repair import FittedPrivate
from tvrepair.table.adapter import Native, Table, as_table
from tvrepair.table.batches import Source
from tvrepair.table.values import Codes, Floats


def explain(fitted: FittedRepair, X: Native) -> pd.DataFrame:
    (batch,) = fitted.matched(Source(as_table(X))).batches()
    sampler, cells, slots = fitted.sampler, fitted.cells, fitted.slots(batch)
    inputs, outside = batch.once(cells.place_inputs)
    before, targets = take(cells.homes, inputs), take(sampler.likeliest, slots)
    told = _explained(cells, batch.table, before, outside, take(sampler.chance, slots))
    told["likeliest"] = _rules(cells, targets)
    if fitted.options.deterministic:
        after = np.where(targets < 0, before, targets).astype(np.int64)
        after[take(sampler.is_drawn, slots)] = -1
        scores = map_blocks(lambda rows: cells.encode(batch.table, rows)[SCORE], len(told))
        told["score"] = np.concatenate(scores)
        told["cell_after"], told["rule_after"] = after, _rules(cells, after)
    return told


def explain_private(fitted: FittedPrivate, X: Native) -> pd.DataFrame:
    table = fitted.roles.match(as_table(X))
    codes, outside = fitted.cells.place(table)
    return _explained(fitted.cells, table, codes, outside, fitted.kernel.move_chance(codes))


def _explained(
    cells: Cells, table: Table, codes: Codes, outside: Codes, chance: Floats
) -> pd.DataFrame:
    """The columns that every repair's `explain` has."""
    inside = np.ones(len(codes), bool)
    inside[outside] = False
    columns = {
        "cell": codes.astype(np.int64),
        "rule": _rules(cells, codes),
        "inside": inside,
        "chance": chance,
    }
    return pd.DataFrame(columns, index=getattr(table.native, "index", None), copy=False)


def _rules(cells: Cells, numbers: Codes) -> pd.Categorical:
    """The rule of each cell, and missing for -1."""
    (used,) = np.bincount(np.add(numbers, 1, dtype=np.intp), minlength=1)[1:].nonzero()
    codes, rules = pd.factorize(pd.Index(cells.rules_of(used), dtype=str))
    table = np.full(len(cells) + 1, -1, np.min_scalar_type(-len(cells) - 1))
    table[used] = codes
    return pd.Categorical.from_codes(take(table, numbers), rules, validate=False)
