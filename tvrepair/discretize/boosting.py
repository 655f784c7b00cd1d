"""A boosted model of the target, kept as plain arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tvrepair.discretize.decision import Tree, binned_inputs
from tvrepair.table.adapter import Name
from tvrepair.table.columns import Encoded
from tvrepair.table.labels import Labels
from tvrepair.table.sample import Sample
from tvrepair.table.values import Floats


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
            raw[index % len(raw)] += values.take(tree.leaves(read, data.size))
        if not self.classes:
            return raw.T
        return expit(raw.T) if len(raw) == 1 else softmax(raw.T, axis=1)


def boost(sample: Sample, names: Sequence[Name], rounds: int) -> Forest:
    """Fit the sample's target. Trees are small and shrunk, since every fitted row is counted in
    the histogram and a score that knows their labels would not carry over to new rows."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    assert sample.labels is not None and sample.target is not None
    classes = sample.labels.classes
    matrix, as_tree = binned_inputs(sample, names, sample.outcomes, bins=255)
    outputs = sample.outcomes.shape[1]
    if not names or np.ptp(sample.target) == 0:
        mean = np.average(sample.outcomes if classes else sample.target[:, None], 0, sample.weights)
        return Forest([], [], mean, False)
    rows = len(sample)
    rounds = max(10, int(rounds * min(1, 3 / outputs)))
    model = (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(
        max_iter=rounds,
        learning_rate=min(0.4, float(np.clip(np.sqrt(rows) / 12, 3, 20)) / rounds),
        max_leaf_nodes=int(np.clip(np.sqrt(rows) / 12, 4, 31)),
        min_samples_leaf=int(np.clip(rows // 100, 1, 20)),
        l2_regularization=5.0 * min(1, rows / 1000),
        early_stopping=False,
        random_state=0,
    )
    model.fit(matrix, sample.target, sample_weight=sample.weights / sample.weights.mean())
    base = model._baseline_prediction.ravel()
    trees, values = [], []
    for nodes in (tree.nodes for trees_of_round in model._predictors for tree in trees_of_round):
        fields = "feature_idx", "num_threshold", "missing_go_to_left", "left", "right"
        trees.append(as_tree(*(nodes[field] for field in fields)))
        values.append(nodes["value"][[node for node, _ in trees[-1].paths]])
    return Forest(trees, values, base, classes is not None)


def boost_groups(sample: Sample, names: Sequence[Name], rounds: int) -> Forest:
    """Fit each row's group instead. A blind repair can only act on what the columns tell of it."""
    labels = Labels(list(range(int(sample.group_codes.max()) + 1)))
    return boost(replace(sample, target=sample.group_codes, labels=labels), names, rounds)
