"""Rows reach the leaves that a walk of one row at a time gives them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tvrepair.learn.trees import Tree

VALUES = np.array([-np.inf, *range(9), np.inf, np.nan])


def random_tree(random, leaves, inputs, lopsided):
    left, right = np.zeros((2, 2 * leaves - 1), np.intp)
    open_nodes = [0]
    for child in range(1, len(left), 2):
        node = open_nodes.pop(-1 if lopsided else random.integers(len(open_nodes)))
        left[node], right[node] = random.permutation([child, child + 1])
        open_nodes += [child, child + 1]
    below = random.integers(8, size=len(left)).astype(float)
    feature, missing_left = random.integers(inputs, size=len(left)), random.random(len(left)) < 0.5
    names = list(range(inputs))
    return Tree(names, [None] * inputs, feature, below, below + 1, missing_left, left, right)


def walked(tree, row):
    node = 0
    while tree.left[node]:
        value = row[tree.feature[node]]
        goes_left = tree.missing_left[node] if np.isnan(value) else value <= tree.below[node]
        node = tree.left[node] if goes_left else tree.right[node]
    return node


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    leaves=st.sampled_from([1, 2, 32, 33, 128, 129, 300]),
    rows=st.sampled_from([1, 2, 150]),
    lopsided=st.booleans(),
    gappy=st.booleans(),
)
def test_every_row_ends_where_a_walk_does(seed, leaves, rows, lopsided, gappy):
    random = np.random.default_rng(seed)
    tree = random_tree(random, leaves, 20, lopsided)
    columns = random.choice(VALUES if gappy else VALUES[:-1], (20, rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tvrepair.learn.trees._CACHED_ROWS", 64)
        ends = tree.ends(columns.__getitem__, rows)
    assert ends.tolist() == [walked(tree, row) for row in columns.T]
