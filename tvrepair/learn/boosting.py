"""A boosted model of the target, kept as plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tvrepair.learn.trees import Tree, binned_inputs
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Encoded
from tvrepair.table.labels import Labels
from tvrepair.table.sample import Sample
from tvrepair.table.values import Floats

_BINS = 254  # with one more for missing values, they fit in a byte
_TREE_COLUMNS = 6  # each tree reads a random half of the columns, but no fewer than these
_GENTLE = 0.6  # of the usual steps and leaves
_MISSING_LEFT, _MET_MISSING = 2, 8  # bits of a split's `decision_type` in LightGBM's model


@dataclass(frozen=True, eq=False)
class Forest:
    """Tree `i` adds `values[i][leaf]` to output `i % len(base)`. With `classes`, the outputs are
    logits: one for two classes, and one for each of more that the sample holds."""

    trees: list[Tree]
    values: list[Floats]
    base: Floats
    classes: bool

    def predict(self, data: Encoded) -> Floats:
        """Array (rows, outputs): probabilities, or the predicted number."""
        from scipy.special import expit, softmax

        raw = np.repeat(self.base[:, None], data.size, axis=1)
        for index, (tree, values) in enumerate(zip(self.trees, self.values, strict=True)):
            if index == 0:  # all the trees read the same inputs
                read = tree.inputs(data)
            raw[index % len(raw)] += values[tree.leaf_numbers].take(tree.ends(read, data.size))
        if not self.classes:
            return raw.T
        return expit(raw.T) if len(raw) == 1 else softmax(raw.T, axis=1)


def boost(
    sample: Sample, names: Sequence[Name], rounds: int, gentle: bool = False, leaves: int = 31
) -> Forest:
    """Fit the sample's target. Trees are small and shrunk, since every fitted row is counted in
    the histogram and a score that knows their labels would not carry over to new rows.
    A `gentle` model's are smaller still, and each reads every column."""
    import lightgbm

    assert sample.labels is not None and sample.target is not None
    has_classes = sample.labels.classes is not None
    if not names or np.ptp(sample.target) == 0:
        outcomes = sample.outcomes if has_classes else sample.target[:, None]
        return Forest([], [], np.average(outcomes, 0, sample.weights), False)
    matrix, as_tree = binned_inputs(sample, names, sample.outcomes, _BINS)
    if has_classes:
        classes, target = np.unique(sample.target, return_inverse=True)
        objective, outputs = ("binary", 1) if len(classes) == 2 else ("multiclass", len(classes))
        mean, scale = 0.0, 1.0
    else:  # LightGBM holds its target in single precision, so it gets a standardized one
        target, objective, outputs = sample.outcomes[:, 0], "l2", 1
        mean = np.average(sample.target, weights=sample.weights)
        scale = np.ptp(sample.target) / np.ptp(target)
    rows = len(sample)
    capacity = _GENTLE if gentle else 1.0
    reach = capacity * np.sqrt(rows)
    rounds = max(10, int(rounds * min(1, 3 / outputs)))
    settings = {
        "objective": objective,
        "num_class": outputs,
        "learning_rate": min(0.4, float(np.clip(reach / 8, 4.5 * capacity, 20)) / rounds),
        "num_leaves": int(np.clip(reach / 7, round(6 * capacity), leaves)),
        "feature_fraction": 1.0 if gentle else float(np.clip(_TREE_COLUMNS / len(names), 0.5, 1)),
        "min_data_in_leaf": int(np.clip(rows // 100, 1, 20)),
        "lambda_l2": 5.0 * min(1, rows / 1000),
        "min_data_in_bin": 1,  # the inputs are bins already
        "enable_bundle": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,  # a forked child would wait for ever on the threads of OpenMP's pool
        "verbosity": -1,
    }
    data = lightgbm.Dataset(matrix, target, weight=sample.weights / sample.weights.mean())
    text = lightgbm.train(settings, data, rounds, keep_training_booster=True).model_to_string()
    trees, values = [], []
    for section in text.partition("end of trees")[0].split("\nTree=")[1:]:
        entries = dict(line.split("=") for line in section.splitlines()[1:] if line)
        *nodes, node_values = _nodes(entries)
        trees.append(as_tree(*nodes))
        values.append(scale * node_values[[node for node, _ in trees[-1].paths]])
    return Forest(trees, values, np.full(outputs, mean), has_classes)


def _nodes(entries: Mapping[str, str]) -> list[Floats]:
    """One tree of LightGBM's text model, as arrays over its splits and then its leaves: the
    arguments of `as_tree`, and each leaf's value."""

    def read(name: str, kind: type = float) -> Floats:
        return np.array(entries[name].split(), kind)

    feature, values = read("split_feature", int), read("leaf_value")
    splits = len(feature)
    # A negative child is the complement of a leaf's number.
    left, right = (
        np.where(child < 0, splits + ~child, child)
        for child in (read("left_child", int), read("right_child", int))
    )
    # Where the fit met no missing value, one follows the greater part of the rows.
    flags, rows = read("decision_type", int), np.r_[read("internal_count"), read("leaf_count")]
    missing_left = np.where(flags & _MET_MISSING, flags & _MISSING_LEFT, rows[left] > rows[right])
    of_splits = feature, read("threshold"), missing_left, left, right
    leaves = np.zeros(len(values), int)
    return [
        *(np.concatenate([field, leaves]) for field in of_splits),
        np.r_[np.zeros(splits), values],
    ]


def boost_groups(sample: Sample, names: Sequence[Name], rounds: int) -> Forest:
    return boost(of_groups(sample), names, rounds)


def of_groups(sample: Sample) -> Sample:
    """The sample with each row's group as its target."""
    labels = Labels(list(range(int(sample.group_codes.max()) + 1)))
    return replace(sample, target=sample.group_codes, labels=labels)
