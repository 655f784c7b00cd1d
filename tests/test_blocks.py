import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tvrepair.blocks import members, ranked

KINDS = st.sampled_from([np.int8, np.uint8, np.int64, np.uint64, np.float64])
CLOSE = st.builds(
    lambda steps, start: np.array(steps, np.asarray(start).dtype) + start,
    st.lists(st.integers(0, 20)),
    st.sampled_from([0, -7, 0.1, 0.5, 2**62, np.uint64(2**63 + 1), 2.0**53, np.int8(-128)]),
)


@settings(max_examples=300)
@given(CLOSE | arrays(KINDS, st.integers(0, 80)))
def test_counting_ranks_values_as_sorting_does(values):
    (distinct, ranks), expected = ranked(values), np.unique(values, return_inverse=True)
    np.testing.assert_array_equal(distinct, expected[0], strict=True)
    np.testing.assert_array_equal(ranks, expected[1])


@given(st.lists(st.integers(-2, 3)) | st.lists(st.integers(-2, 9)))
def test_members_are_the_rows_of_each_code_whether_codes_are_few_or_many(codes):
    found = [(code, rows.tolist()) for code, rows in members(np.array(codes, np.int8))]
    used = sorted(code for code in set(codes) if code >= 0)
    assert found == [(code, [at for at, own in enumerate(codes) if own == code]) for code in used]
