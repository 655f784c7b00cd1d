"""What all repairs save, as the format's plain fields, and back. docs/saving.md is the schema.

A decoder raises `ValueError`, `LookupError` or `TypeError` if the fields do not fit together.
"""

from dataclasses import fields, is_dataclass, replace

import numpy as np

from tvrepair.io.archive import Fields
from tvrepair.learn.boosting import Forest
from tvrepair.learn.score import Score
from tvrepair.learn.trees import Tree
from tvrepair.table.columns import Column
from tvrepair.table.forms import Form


def fields_of(record: object, *without: str) -> Fields:
    """A record's fields by name. Those of the records in it are spelled out too."""
    assert is_dataclass(record)
    names = (field.name for field in fields(record) if field.name not in without)
    return {name: as_saved(getattr(record, name)) for name in names}


def as_saved(value: object) -> object:
    """A value with fields in place of our records. A user's record is left, to be refused."""
    if isinstance(value, Forest):
        return _encode_forest(value)
    if isinstance(value, list):
        return list(map(as_saved, value))
    if isinstance(value, dict):
        return {key: as_saved(entry) for key, entry in value.items()}
    is_ours = type(value).__module__.startswith("tvrepair.")
    return fields_of(value) if is_ours and is_dataclass(value) else value


def require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} do not fit together")


def decode_column(form: Fields | None = None, **saved: object) -> Column:
    return Column(form=Form(**form) if form else None, **saved)  # type: ignore[arg-type]


def decode_tree(saved: Fields) -> Tree:
    tree = Tree(**saved)
    arrays = tree.feature, tree.below, tree.above, tree.missing_left, tree.left, tree.right
    require(len({array.shape for array in arrays}) == 1, "tree's arrays")
    splits = np.flatnonzero(tree.left)
    children = np.r_[tree.left[splits], tree.right[splits]]
    # Every node but the root has one parent, which stands before it. So a descent ends.
    has_one_parent = np.array_equal(np.sort(children), np.arange(1, len(tree.left)))
    require(has_one_parent and (children > np.tile(splits, 2)).all(), "tree's nodes")
    require(np.isin(tree.feature[splits], range(len(tree.names))).all(), "tree's inputs")
    return tree


def _encode_forest(forest: Forest) -> Fields:
    """The trees' arrays are joined, since a thousand small members make a slow and large file."""
    if not (trees := forest.trees):
        return fields_of(forest) | {"inputs": {}}
    nodes = [fields_of(tree, "names", "ranks") for tree in trees]
    return fields_of(forest, "trees", "values") | {
        "inputs": {"names": trees[0].names, "ranks": trees[0].ranks},
        "trees": {name: np.concatenate([tree[name] for tree in nodes]) for name in nodes[0]},
        "values": np.concatenate(forest.values),
        "leaves": [tree.size for tree in trees],
    }


def decode_forest(saved: Fields) -> Forest:
    if "leaves" in saved:  # up to format 2, each tree had its own arrays
        leaves = np.array(saved["leaves"][:-1], np.intp)
        arrays = [np.split(joined, np.cumsum(2 * leaves - 1)) for joined in saved["trees"].values()]
        nodes = [dict(zip(saved["trees"], tree, strict=True)) for tree in zip(*arrays, strict=True)]
        saved = saved | {"trees": nodes, "values": np.split(saved["values"], np.cumsum(leaves))}
    trees = [decode_tree(saved["inputs"] | tree) for tree in saved["trees"]]
    sizes = [len(values) for values in saved["values"]]
    require([tree.size for tree in trees] == sizes, "trees and their values")
    return Forest(trees, saved["values"], saved["base"], saved["classes"])


def decode_score(saved: Fields) -> Score:
    if "forests" not in saved:  # up to format 2, cells had one forest
        return Score([], [decode_forest(saved)], 1.0)
    require(saved["forests"], "score and its forests")
    return replace(Score(**saved), forests=list(map(decode_forest, saved["forests"])))
