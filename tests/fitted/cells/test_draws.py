import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tests.tables import people, written_tv
from tvrepair import TVRepair


@pytest.fixture(scope="module")
def fitted():
    # The table and the repair share a seed, as they often do, and the draws must not follow it.
    X, y = people(10_000, seed=0)
    return TVRepair("sex", rho=0.05, random_state=0).fit(X), X, y


def halves():
    """A repair under which a row of group 0 moves from 0 to 1 with chance one half."""
    X = pd.DataFrame({"g": [0] * 100 + [1] * 200, "x": [0] * 100 + [0, 1] * 100})
    return TVRepair("g", random_state=0).fit(X), X


def test_ten_thousand_one_row_calls_follow_the_law_of_one_batch(fitted):
    repair, X, _ = fitted
    rows = {key: own.iloc[:1] for key, own in X.groupby(list(X))}
    singly = [repair.transform(rows[key]).to_numpy()[0] for key in X.itertuples(index=False)]
    singly = pd.DataFrame(singly, columns=["hours", "school"])
    both = pd.concat([singly, repair.transform(X)])
    assert written_tv(both, np.repeat([0, 1], len(X))) < 0.012
    assert written_tv(singly, X.sex) < 0.05 + 0.02


def test_batches_of_a_hundred_keep_the_promise(fitted):
    repair, X, _ = fitted
    fair = pd.concat(repair.transform(X.iloc[i : i + 100]) for i in range(0, len(X), 100))
    assert written_tv(fair, X.sex) < 0.05 + 0.015


def test_which_rows_move_is_unrelated_to_their_place():
    repair, X = halves()
    moves = sum(repair.transform(X.iloc[:10]).x.to_numpy() for _ in range(1000))
    assert moves.sum() == 5000
    assert abs(moves - 500).max() < 4.5 * np.sqrt(1000) / 2


def test_a_table_sorted_by_label_moves_each_label_alike(fitted):
    repair, X, y = fitted
    order = np.argsort(y, kind="stable")
    X, y = X.iloc[order], np.asarray(y)[order]
    moved = (repair.transform(X) != X[["hours", "school"]]).any(axis=1).to_numpy()
    chance = repair.explain(X).chance.to_numpy()
    for label in (0, 1):
        own = y == label
        spread = np.sqrt((chance * (1 - chance))[own].sum())
        assert abs(moved[own].sum() - chance[own].sum()) < 4 * spread


def test_a_seed_repeats_large_batches_but_not_small_ones():
    repair, X = halves()
    assert repair.transform(X.iloc[:64]).equals(repair.transform(X.iloc[:64]))
    assert repair.transform(X).equals(TVRepair("g", random_state=0).fit_transform(X))
    assert not repair.transform(X.iloc[:63]).equals(repair.transform(X.iloc[:63]))
    unseeded = TVRepair("g").fit(X)
    assert not unseeded.transform(X).equals(unseeded.transform(X))


def _forty_calls(repair, row):
    return [repair.transform(row).x.item() for _ in range(40)]


def test_copies_start_from_fresh_entropy():
    repair, X = halves()
    copies = (
        pickle.loads(pickle.dumps(repair)),
        pickle.loads(pickle.dumps(repair)),
        copy.deepcopy(repair),
    )
    assert len({tuple(_forty_calls(own, X.iloc[:1])) for own in copies}) == 3


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_worker_starts_from_fresh_entropy():
    repair, X = halves()
    context = multiprocessing.get_context("fork")
    queue = context.SimpleQueue()
    worker = context.Process(target=lambda: queue.put(_forty_calls(repair, X.iloc[:1])))
    worker.start()
    worker.join(60)
    assert queue.get() != _forty_calls(repair, X.iloc[:1])


@pytest.mark.parametrize(
    "make", [lambda n: np.arange(n), lambda n: np.array([f"p{i}" for i in range(n)])]
)
def test_row_ids_fix_each_outcome_in_any_batch_and_order(fitted, make):
    repair, X, _ = fitted
    ids = make(len(X))
    whole = repair.transform(X, row_ids=ids)
    assert written_tv(whole, X.sex) < 0.05 + 0.02
    for rows in (np.random.default_rng(0).permutation(len(X))[:500], [7], np.arange(10)):
        assert repair.transform(X.iloc[rows], row_ids=ids[rows]).equals(whole.iloc[rows])
    assert repair.transform(X.assign(id=ids), row_ids="id").equals(whole)


def test_ids_mean_the_same_as_integers_floats_and_text(fitted):
    repair, X, _ = fitted
    ids = np.arange(len(X)) - 5
    assert repair.transform(X, row_ids=ids).equals(repair.transform(X, row_ids=ids * 1.0))
    assert repair.transform(X, row_ids=ids).equals(repair.transform(X, row_ids=ids.astype(str)))
    with pytest.raises(ValueError, match="missing in 1 row"):
        repair.transform(X, row_ids=np.where(ids == 0, np.nan, ids))


def test_fits_in_threads_equal_fits_in_sequence():
    def run(seed):
        return TVRepair("sex", rho=0.02, random_state=seed).fit_transform(people(seed=seed)[0])

    with ThreadPoolExecutor(4) as pool:
        for seed, threaded in enumerate(pool.map(run, range(8))):
            assert threaded.equals(run(seed))


def test_ids_that_are_nearly_all_the_same_are_warned_of(fitted):
    repair, X, _ = fitted
    with pytest.warns(UserWarning, match="only a few different values"):
        repair.transform(X, row_ids=X.school)


def test_decimal_ids_that_differ_only_in_their_fraction_draw_apart():
    repair, X = halves()
    fair = repair.transform(X[:100], row_ids=[Decimal(7) + Decimal(i) / 100 for i in range(100)])
    assert 30 < fair.x.sum() < 70
