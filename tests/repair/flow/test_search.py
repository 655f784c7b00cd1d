import warnings
from itertools import combinations, product

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tvrepair import Histogram
from tvrepair.errors import InfeasibleError, InputError, LimitError, RepairWarning
from tvrepair.repair.flow import network
from tvrepair.repair.flow import program as flow_program
from tvrepair.repair.flow import search as flow
from tvrepair.repair.moves import MOVE_CHARGE, Moves
from tvrepair.repair.parity import LackingLabelError, Parity
from tvrepair.repair.solve import solve_frontier, solve_repair

OPTIONS = [
    "accuracy",
    "equal_opportunity",
    "equalized_odds",
    "blind",
    "strata",
    "allowed",
    "price",
    "label_shift",
    "reference",
    "weights",
    "homes",
    "each",
]
CONFLICTS = [
    {"blind", "reference"},
    {"equal_opportunity", "equalized_odds"},
    {"equal_opportunity", "label_shift"},
    {"equalized_odds", "label_shift"},
]
SHIFT = 0.04


def is_sensible(options):
    return not any(conflict <= set(options) for conflict in CONFLICTS)


def tv(first, second):
    return np.abs(first - second).sum() / 2


class Problem:
    """A random problem under some options: as arguments, and as a dense model of its own."""

    def __init__(self, options=(), seed=0, groups=3, cells=7, labels=2):
        rng = np.random.default_rng(seed)
        self.options, self.cells = set(options), cells
        groups = max(groups, 4) if "each" in options else groups
        self.attributes = np.column_stack(np.divmod(np.arange(groups), 2))
        self.outputs = outputs = cells * 2 // 3 if "homes" in options else cells
        self.homes = np.arange(cells) % outputs
        self.stay = np.eye(outputs)[self.homes]
        self.counts = rng.integers(1, 30, (groups, cells, labels)).astype(float) ** 1.5
        self.counts[1, 2] = 0
        self.points = rng.normal(size=(cells, 2))
        self.strata = np.arange(outputs) % 2 * 5 * ("strata" in options)
        self.allowed = (rng.random((outputs, outputs)) < 0.5) | ("allowed" not in options)
        self.price = rng.uniform(0.5, 5, (outputs, outputs)) ** ("price" in options)
        sizes = self.counts.sum(axis=(1, 2))
        self.weights = (
            rng.dirichlet(np.ones(groups)) if "weights" in options else sizes / sizes.sum()
        )
        self.reference = 1 if "reference" in options else None
        self.constraint = next((o for o in options if o.startswith("equal")), "demographic_parity")

    def solve(self, *rhos, solver="auto"):
        has = self.options.__contains__
        return solve_frontier(
            Histogram(self.counts, self.points),
            rhos,
            weights=self.weights,
            reference=self.reference,
            solver=solver,
            formulation="flow",
            parity=Parity(
                self.constraint,
                1,
                self.strata if has("strata") else None,
                SHIFT if has("label_shift") else None,
                self.attributes if has("each") else None,
            ),
            moves=Moves(
                "accuracy" if has("accuracy") else "tv",
                has("blind"),
                allowed=(lambda a, b: self.allowed[a, b]) if has("allowed") else None,
                price=(lambda a, b: self.price[a, b]) if has("price") else None,
                homes=self.homes if has("homes") else None,
            ),
        )

    def versions(self, counts, label):
        """Some groups' masses over cells, in each form that must be fair."""
        if label is not None:
            return [counts[:, :, label]]
        if "label_shift" not in self.options:
            return [counts.sum(axis=2)]
        # With two or three classes, a corner gives SHIFT to one class and takes it from another.
        totals, unit = counts.sum(axis=(0, 1)), np.eye(counts.shape[2])
        steps = [up - down for up, down in product(unit, unit) if (up != down).any()]
        return [counts / totals @ (totals / totals.sum() + SHIFT * step) for step in steps]

    def pairs(self):
        """The groups on each side of every comparison."""
        columns = self.attributes.T if "each" in self.options else [np.arange(len(self.counts))]
        for values in columns:
            yield from combinations([np.flatnonzero(values == v) for v in set(values)], 2)

    def differences(self, kernels):
        def repaired(masses, groups):
            return sum(
                own @ kernels[g] for own, g in zip(masses / masses.sum(), groups, strict=True)
            )

        labels = {"equal_opportunity": [1], "equalized_odds": range(self.counts.shape[2])}
        for label, stratum in product(labels.get(self.constraint, [None]), set(self.strata)):
            inside = self.strata[self.homes] == stratum
            for s, t in self.pairs():
                both = self.versions(self.counts[s], label), self.versions(self.counts[t], label)
                for a, b in product(*both):
                    if (a * inside).any() and (b * inside).any():
                        yield repaired(a * inside, s) - repaired(b * inside, t)

    @property
    def forbidden(self):
        lawful = self.allowed & (self.strata[:, None] == self.strata)
        return ~lawful[self.homes] & (self.stay == 0)

    def total(self, kernels, costs):
        masses = self.counts.sum(axis=2) / self.counts.sum(axis=(1, 2))[:, None]
        each = zip(self.weights, masses, kernels, strict=True)
        return sum(cp.sum(cp.multiply(w * q[:, None] * costs, k)) for w, q, k in each)

    def cost(self, kernels):
        costs = np.ones((self.cells, self.outputs))
        if "accuracy" in self.options:
            rates = self.counts.sum(axis=0) / self.counts.sum(axis=(0, 2))[:, None]
            squares = ((rates[:, None] - rates) ** 2).sum(axis=2)
            shares = self.counts.sum(axis=(0, 2)) / self.counts.sum()
            written = self.stay.T @ self.counts.sum(axis=0)
            costs = ((rates[:, None] - written / written.sum(axis=1)[:, None]) ** 2).sum(axis=2)
            costs += MOVE_CHARGE * shares @ squares @ shares
        return self.total(kernels, costs * self.price[self.homes] * (1 - self.stay))

    def distance(self, kernels):
        return self.total(kernels, ((self.points[:, None] - self.points) ** 2).sum(axis=2))

    def dense(self, rho):
        shape = (self.cells, self.outputs)
        kernels = [
            cp.Variable(shape, bounds=[np.zeros(shape), 1.0 - self.forbidden]) for _ in self.counts
        ]
        if "blind" in self.options:
            kernels = [kernels[0]] * len(kernels)
        rules = [cp.sum(kernel, axis=1) == 1 for kernel in kernels]
        if self.reference is not None:
            rules.append(kernels[self.reference] == self.stay)
        differences = cp.vstack(list(self.differences(kernels)))
        return kernels, [*rules, cp.sum(cp.abs(differences), axis=1) <= 2 * rho]

    def check(self, rho, solver="auto"):
        """The plan is lawful and optimal, or else the error has the smallest feasible rho."""
        try:
            (plan,) = self.solve(rho, solver=solver)
        except InfeasibleError as error:
            least = cp.Variable()
            assert error.smallest_rho == pytest.approx(
                minimum(least, self.dense(least)[1]), abs=1e-6
            )
            assert error.smallest_rho > rho
            rho = error.smallest_rho + 0.01
            (plan,) = self.solve(rho, solver=solver)
        variables, rules = self.dense(rho)
        assert plan.objective == pytest.approx(minimum(self.cost(variables), rules), abs=1e-7)

        kernels = [kernel.toarray() for kernel in plan.kernels]
        worst = max(np.abs(each).sum() / 2 for each in self.differences(kernels))
        assert worst <= rho + 1e-7
        assert plan.disparity == pytest.approx(worst, abs=1e-9)
        assert plan.objective == pytest.approx(self.cost(kernels).value, abs=1e-9)
        for kernel in kernels:
            assert kernel.min() >= 0 and not kernel[self.forbidden].any()
            np.testing.assert_allclose(kernel.sum(axis=1), 1, atol=1e-11)
        return plan


def minimum(objective, rules):
    problem = cp.Problem(cp.Minimize(1e3 * objective), rules)
    problem.solve("HIGHS")
    assert problem.status == "optimal"
    return problem.value / 1e3


@pytest.mark.parametrize(
    "options",
    [each for size in (0, 1, 2) for each in combinations(OPTIONS, size) if is_sensible(each)],
    ids="+".join,
)
def test_each_option_and_pair_matches_a_dense_model(options):
    problem = Problem(options, seed=len("".join(options)))
    assert problem.check(0.05).objective > 0
    if "label_shift" not in options:
        problem.check(0.0)


@given(
    st.sets(st.sampled_from(OPTIONS), min_size=3).filter(is_sensible),
    st.integers(0, 1000),
    st.integers(2, 4),
    st.floats(SHIFT, 0.3),
)
def test_larger_sets_of_options_match_too(options, seed, groups, rho):
    Problem(sorted(options), seed, groups, cells=6).check(rho)


@pytest.mark.parametrize("solver", ["highs", "highs:ipm", "scipy", "cvxpy", "cvxpy:CLARABEL"])
@pytest.mark.parametrize(
    ("options", "rho"),
    [
        (["accuracy", "equalized_odds"], 0.0),
        (["blind", "strata"], 0.03),
        (["allowed", "price"], 0.0),
        (["reference", "equalized_odds"], 0.0),
    ],
)
def test_every_back_end_finds_the_optimum(solver, options, rho):
    Problem(options, cells=10).check(rho, solver)


@pytest.mark.parametrize("options", [["label_shift"], ["equalized_odds", "accuracy"]])
def test_three_classes(options):
    Problem(options, groups=2, labels=3).check(0.05)


@pytest.mark.parametrize("options", [["accuracy"], ["reference", "allowed", "strata"]])
def test_pairs_that_join_late_give_the_same_optimum(options, monkeypatch):
    monkeypatch.setattr(flow, "FEW_ROWS", 0)
    Problem(options, groups=9, cells=6).check(0.08)


@pytest.mark.parametrize("option", ["weights", "blind", "strata", "equalized_odds", "each"])
def test_a_start_from_fewer_cells_gives_the_same_optimum(option, monkeypatch):
    monkeypatch.setattr(flow, "FEW_CELLS", 3)
    problem = Problem(["accuracy", option], cells=15)
    problem.check(0.03)
    problem.check(0.0)


def test_finer_inputs_make_a_blind_repair_cheaper():
    counts = np.array([[30, 0, 10, 10], [0, 10, 20, 20]])
    coarse = solve(counts.reshape(2, 2, 2).sum(axis=2), 0.0, moves=Moves(blind=True))
    fine = solve(counts, 0.0, moves=Moves(blind=True, homes=[0, 0, 1, 1]))
    # The first cell holds one group only, so moving 20 of its rows is enough.
    assert fine.kernels[0].shape == (4, 2)
    assert (coarse.objective, fine.objective) == pytest.approx((0.4, 0.2))
    assert fine.moved == pytest.approx([0.4, 0]) and fine.change == pytest.approx(0.2)


def test_a_crowded_blind_program_has_the_same_optimum():
    Problem(["accuracy", "blind", "homes"], groups=12, cells=12).check(0.05)


def test_pricing_in_several_blocks_gives_the_same_optimum(monkeypatch):
    monkeypatch.setattr(network, "BLOCK", 1)
    Problem(["accuracy", "strata", "allowed"], groups=2, cells=40).check(0.02)


@pytest.mark.parametrize("options", [[], ["blind"], ["equalized_odds"]])
def test_among_the_fewest_moves_the_shortest_are_chosen(options):
    problem = Problem(options, cells=10)
    (plan,) = problem.solve(0.03)
    variables, rules = problem.dense(0.03)
    fewest = problem.cost(variables) <= plan.objective + 1e-10
    found = problem.distance([kernel.toarray() for kernel in plan.kernels]).value
    assert found == pytest.approx(minimum(problem.distance(variables), [*rules, fewest]), rel=1e-3)


def test_the_plan_reports_both_rows_moved_and_the_joint_tv():
    problem = Problem(["accuracy"])
    (plan,) = problem.solve(0.0)
    joints = problem.counts / problem.counts.sum(axis=(1, 2), keepdims=True)
    after = [kernel.T @ joint for kernel, joint in zip(plan.kernels, joints, strict=True)]
    changes = [tv(*both) for both in zip(after, joints, strict=True)]
    stayed = [k.diagonal() @ j.sum(axis=1) for k, j in zip(plan.kernels, joints, strict=True)]
    assert plan.change == pytest.approx(problem.weights @ changes)
    np.testing.assert_allclose(plan.moved, 1 - np.array(stayed), atol=1e-12)
    np.testing.assert_allclose(plan.repaired, np.sum(after, axis=2))
    assert plan.change < problem.weights @ plan.moved - 0.01


def test_several_rhos_share_one_program_and_keep_their_order(monkeypatch):
    problem, rhos = Problem(["accuracy", "equal_opportunity"], cells=12), [0.1, 0.9, 0.02, 0.1, 0.2]
    alone = [problem.solve(rho)[0].objective for rho in rhos]
    sessions, real = [], flow_program.Session
    monkeypatch.setattr(
        flow_program, "Session", lambda *a, **k: sessions.append(a) or real(*a, **k)
    )
    plans = problem.solve(*rhos)
    assert [plan.rho for plan in plans] == rhos
    assert [plan.objective for plan in plans] == pytest.approx(alone, abs=1e-9)
    assert len(sessions) == 1


def test_the_identity_is_returned_when_it_is_feasible():
    problem = Problem(["accuracy", "equalized_odds", "blind"])
    before = problem.solve(1.0)[0].disparity
    (plan,) = problem.solve(before)
    assert all((kernel.toarray() == np.eye(7)).all() for kernel in plan.kernels)
    assert plan.change == plan.objective == 0 and not plan.moved.any()


def test_blind_reference_and_empty_cells_show_in_the_kernels():
    first, *others = Problem(["blind"]).solve(0.0)[0].kernels
    assert all((first != other).nnz == 0 for other in others)
    assert (Problem(["reference"]).solve(0.0)[0].kernels[1].toarray() == np.eye(7)).all()
    assert (Problem().solve(0.0)[0].kernels[1].toarray()[2] == np.eye(7)[2]).all()


def test_an_interior_point_solver_leaves_little_dust():
    problem = Problem(["accuracy"], cells=12)
    vertex, interior = (problem.solve(0.05, solver=s)[0] for s in ("highs", "cvxpy:CLARABEL"))
    assert sum(k.nnz for k in interior.kernels) <= sum(k.nnz for k in vertex.kernels) + 3


def solve(counts, rho, reference=None, **options):
    return solve_repair(Histogram(counts), rho, reference=reference, formulation="flow", **options)


@pytest.mark.parametrize("moves", [Moves(), Moves("accuracy"), Moves(blind=True)])
@pytest.mark.parametrize("parity", [Parity(), Parity("equalized_odds", strata=np.arange(25) // 9)])
def test_masses_over_twelve_orders_of_magnitude(moves, parity):
    counts = 10.0 ** np.random.default_rng(0).uniform(-12, 0, (3, 25, 2))
    plan = solve(counts, 0.0, moves=moves, parity=parity)
    assert parity.gaps(counts, plan.kernels).worst <= 1e-6


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_prices_does_not_matter(scale):
    problem = Problem(["price"], cells=12)
    expected = problem.solve(0.0)[0].objective
    problem.price = problem.price * scale
    assert problem.solve(0.0)[0].objective / scale == pytest.approx(expected, abs=1e-7)


def test_equal_outcomes_leave_the_fewest_moves():
    plan = solve([[1, 3, 6], [6, 8, 6]], 0.0, moves=Moves("accuracy", outcomes=[0.1] * 3))
    assert plan.moved == pytest.approx([0.3, 0])


def test_a_group_absent_from_a_stratum_is_skipped_there():
    problem = Problem(["strata"])
    problem.counts[0, 1::2] = 0
    problem.check(0.0)


def test_label_shift_holds_at_every_base_rate_where_the_plain_repair_does_not():
    bad, good = [[50, 30, 15, 5], [40, 30, 20, 10]], [[5, 15, 30, 50], [5, 10, 25, 60]]
    classes, rates = np.array([bad, good]).transpose(1, 2, 0) / 100, np.array([0.3, 0.5])
    counts = classes * np.column_stack([1 - rates, rates])[:, None]

    def worst(plan):
        def repaired(group, rate):
            return classes[group] @ [1 - rate, rate] @ plan.kernels[group]

        shifts = product(np.linspace(-0.1, 0.1, 5), repeat=2)
        return max(tv(repaired(0, rates[0] + a), repaired(1, rates[1] + b)) for a, b in shifts)

    with pytest.warns(RepairWarning, match=r"at most 0\.5 in total variation.*75\.0%"):
        robust = solve(counts, 0.05, parity=Parity(label_shift=0.1))
    assert worst(robust) <= 0.05 + 1e-9
    assert worst(solve(counts, 0.05)) > 0.1
    with warnings.catch_warnings(action="error"):
        solve(counts, 0.1, parity=Parity(label_shift=0.1))


def test_infeasible_rules_name_the_options_and_a_rho_that_works():
    counts, upward = [[1, 2, 7], [4, 1, 5]], Moves(allowed=lambda source, target: target > source)
    with pytest.raises(InfeasibleError, match=r"`allowed` and `reference`.*is 0\.3\.") as caught:
        solve(counts, 0.1, reference=1, moves=upward)
    smallest = caught.value.smallest_rho
    assert smallest == pytest.approx(0.3, abs=1e-6)
    for rho in (smallest, 0.3):
        assert solve(counts, rho, reference=1, moves=upward).disparity == pytest.approx(rho)


def test_rules_that_forbid_every_move():
    with pytest.raises(InfeasibleError, match="`allowed` and `blind` and `given`") as caught:
        solve(
            [[1, 3], [3, 1]],
            0.0,
            parity=Parity(strata=[0, 0]),
            moves=Moves(blind=True, allowed=lambda source, target: False),
        )
    assert caught.value.smallest_rho == pytest.approx(0.5, abs=1e-6)


@pytest.mark.parametrize("parity", [Parity("equal_opportunity", 1), Parity(label_shift=0.01)])
def test_a_group_that_lacks_a_constrained_label_is_named(parity):
    counts = np.ones((3, 2, 2))
    counts[2, :, 1] = 0
    with pytest.raises(LackingLabelError, match="Group 2 has no row with label 1") as caught:
        solve(counts, 0.1, parity=parity)
    assert (caught.value.group, caught.value.label) == (2, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"moves": Moves(blind=True), "reference": 0}, "`blind` conflicts with `reference`"),
        ({"parity": Parity(label_shift=0.1)}, "rho=0 conflicts with label_shift=0.1"),
        ({"parity": Parity("equalized_odds")}, "constraint='equalized_odds' needs labels"),
        ({"moves": Moves("accuracy")}, "objective='accuracy' needs labels"),
        ({"moves": Moves("accuracy", outcomes=[0, 1, 2])}, "`outcomes` must be"),
        ({"moves": Moves(homes=[0, 0, 1])}, "`homes` has 3 entries for 2 cells"),
        ({"parity": Parity(attributes=[[0], [1], [1]])}, "`attributes` has 3 rows for 2 groups"),
        ({"moves": Moves(price=lambda a, b: a - b)}, "must be positive and finite"),
        ({"moves": Moves(allowed=lambda a, b: np.ones(9))}, "`allowed` must return one value"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        solve([[1, 3], [3, 1]], 0.0, **options)


def test_too_many_arcs_are_refused():
    with pytest.raises(LimitError, match="coarser cells"):
        solve(np.ones((2, 100_000)), 0.0)
