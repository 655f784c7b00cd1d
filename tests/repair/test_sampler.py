import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from tvrepair.repair.draws import Sampler


def draw(sampler, slots, cells, random):
    (rows, targets), outputs = sampler.balanced(slots, random), slots % cells
    outputs[rows] = targets
    return outputs


@given(st.integers(0, 10_000), st.sampled_from([2, 50, 5_000, 300_000]))
def test_the_count_on_every_arc_is_within_one_row_of_the_plan(seed, rows):
    random = np.random.default_rng(seed)
    kernels = random.dirichlet(np.full(5, 0.3), (2, 5))
    slots = random.integers(0, 10, rows)
    outputs = draw(
        Sampler([sparse.csr_array(kernel) for kernel in kernels], np.arange(10) % 5),
        slots,
        5,
        random,
    )
    counts = np.bincount(slots * 5 + outputs, minlength=50).reshape(10, 5)
    assert abs(counts - counts.sum(axis=1, keepdims=True) * kernels.reshape(10, 5)).max() < 1 + 1e-6


def test_each_row_has_its_kernels_law_wherever_it_stands():
    kernel = np.array([[0.7, 0.1, 0.2], [0, 1, 0], [0.95, 0, 0.05]])
    sampler, slots = (
        Sampler([sparse.csr_array(kernel)], np.arange(3)),
        np.array([0, 2, 0, 1, 0, 2, 0]),
    )
    random = np.random.default_rng(0)
    seen = sum(np.eye(3)[draw(sampler, slots, 3, random)] for _ in range(3000)) / 3000
    assert abs(seen - kernel[slots]).max() < 0.03
